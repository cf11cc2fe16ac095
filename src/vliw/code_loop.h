/** The loop that runs fast code. Each file that includes this compiles it for its own instruction
 * set, where a lane loop becomes one or two vector instructions. */
#ifndef KA_VLIW_CODE_LOOP_H
#define KA_VLIW_CODE_LOOP_H

#include "vliw/code.h"

#include <string.h>

#define INLINE static inline __attribute__((always_inline))

/* Sets the vector at d. The lanes are all worked out first, since the inputs may overlap it. */
#define SET_LANES(value)                                                                           \
    do {                                                                                           \
        uint32_t lanes[KA_VLEN];                                                                   \
        _Pragma("omp simd") for (size_t i = 0; i < KA_VLEN; i++) lanes[i] = (value);               \
        memcpy(scratch + at->d, lanes, sizeof lanes);                                              \
    } while (0)

INLINE bool calculate(ka_vliw_op op, uint32_t *scratch, const ka_vliw_code *at)
{
    if (ka_vliw_op_divides(op) && !scratch[at->b])
        return false;
    scratch[at->d] = ka_vliw_compute(op, scratch[at->a], scratch[at->b]);
    return true;
}

INLINE bool calculate_lanes(ka_vliw_op op, uint32_t *scratch, const ka_vliw_code *at)
{
    const uint32_t *a = scratch + at->a, *b = scratch + at->b;
    for (int i = 0; i < KA_VLEN && ka_vliw_op_divides(op); i++)
        if (!b[i])
            return false;
    SET_LANES(ka_vliw_compute(op, a[i], b[i]));
    return true;
}

/* Without a branch: the condition is data, which the host cannot predict. */
INLINE uint32_t choose(uint32_t condition, uint32_t a, uint32_t b)
{
    return b ^ ((a ^ b) & -(uint32_t)(condition != 0));
}

INLINE bool append(ka_vliw_words *buffer, uint32_t word)
{
    if (buffer->count >= KA_VLIW_MAX_BUFFER_WORDS || !KA_RESERVE(*buffer, 1))
        return false;
    buffer->items[buffer->count++] = word;
    return true;
}

/* Runs on from `at` to an instruction that steers or leaves, and returns it; NULL on a fault. */
INLINE const ka_vliw_code *run_straight(ka_vliw_machine *machine, const ka_vliw_code *at)
{
    uint32_t *scratch = machine->scratch, *memory = machine->memory;
    const int64_t last_word = machine->memory_words - 1, last_vector = last_word - (KA_VLEN - 1);
    for (;; at++) {
        switch (at->op) {
#define ARITHMETIC(name, spelling, result)                                                         \
    case KA_VLIW_##name:                                                                           \
        if (!calculate(KA_VLIW_##name, scratch, at))                                               \
            return NULL;                                                                           \
        break;                                                                                     \
    case KA_VLIW_V##name:                                                                          \
        if (!calculate_lanes(KA_VLIW_##name, scratch, at))                                         \
            return NULL;                                                                           \
        break;
            KA_VLIW_ARITHMETIC(ARITHMETIC)
        case KA_VLIW_VBROADCAST:
            SET_LANES(scratch[at->a]);
            break;
        case KA_VLIW_MULTIPLY_ADD:
            SET_LANES(scratch[at->a + i] * scratch[at->b + i] + scratch[at->c + i]);
            break;
        case KA_VLIW_LOAD:
        case KA_VLIW_LOAD_OFFSET:
            if (scratch[at->a] > last_word)
                return NULL;
            scratch[at->d] = memory[scratch[at->a]];
            break;
        case KA_VLIW_VLOAD:
            if (scratch[at->a] > last_vector)
                return NULL;
            SET_LANES(memory[scratch[at->a] + i]);
            break;
        case KA_VLIW_CONST:
        case KA_VLIW_COREID:
            scratch[at->d] = at->c;
            break;
        case KA_VLIW_STORE:
            if (scratch[at->d] > last_word)
                return NULL;
            memory[scratch[at->d]] = scratch[at->a];
            break;
        case KA_VLIW_VSTORE:
            if (scratch[at->d] > last_vector)
                return NULL;
            memcpy(memory + scratch[at->d], scratch + at->a, KA_VLEN * sizeof *memory);
            break;
        case KA_VLIW_SELECT:
            scratch[at->d] = choose(scratch[at->a], scratch[at->b], scratch[at->c]);
            break;
        case KA_VLIW_VSELECT:
            SET_LANES(choose(scratch[at->a + i], scratch[at->b + i], scratch[at->c + i]));
            break;
        case KA_VLIW_ADD_IMM:
            scratch[at->d] = scratch[at->a] + at->c;
            break;
        case KA_VLIW_TRACE_WRITE:
            if (!append(&machine->trace_buffer, scratch[at->d]))
                return NULL;
            break;
        case KA_VLIW_COPY:
            scratch[at->d] = scratch[at->a];
            break;
        case KA_VLIW_VCOPY:
            SET_LANES(scratch[at->a + i]);
            break;
        default:
            return at;
        }
    }
}

/* The bundle after an instruction that steers. */
INLINE int64_t destination(const ka_vliw_code *at, const uint32_t *scratch)
{
    if (at->op == KA_VLIW_JUMP_INDIRECT)
        return scratch[at->d];
    bool taken = at->op == KA_VLIW_JUMP || (at->op != KA_VLIW_PAUSE && scratch[at->d]);
    return taken ? at->c : at->bundle + 1;
}

/* Cycles are counted once for each straight run, from the bundles' running totals. */
INLINE bool run_code(ka_vliw_machine *machine)
{
    const ka_vliw_bundle *bundles = machine->program->bundles.items;
    const int64_t count = machine->program->bundles.count;
    while (machine->next_bundle < count && machine->state == KA_VLIW_RUNNING) {
        const ka_vliw_bundle *first = &bundles[machine->next_bundle];
        if (bundles[count].cycles_before - first->cycles_before >
            machine->max_cycles - machine->cycles)
            break;
        const ka_vliw_code *last = run_straight(machine, machine->program->code + first->entry);
        if (!last)
            return false;
        machine->cycles += bundles[last->bundle].cycles_before - first->cycles_before;
        machine->next_bundle = last->bundle;
        if (last->op == KA_VLIW_LEAVE)
            break;
        machine->cycles++;
        machine->next_bundle = destination(last, machine->scratch);
        if (last->op == KA_VLIW_PAUSE && machine->pauses)
            machine->state = KA_VLIW_PAUSED;
    }
    return true;
}

#endif
