/* Chooses between fast code and stepping. */
#include "vliw/machine.h"

#include "vliw/code.h"

#include <string.h>

ka_code ka_vliw_machine_start(ka_vliw_machine *machine, const ka_vliw_program *program,
                              ka_error *error)
{
    *machine = (ka_vliw_machine){.program = program, .max_cycles = INT64_MAX};
    /* Aligned so that a vector at a multiple of its length lies in one cache line. */
    size_t bytes = (size_t)ka_round_up(
        (program->limits.scratch_words + KA_VLIW_SPARE_WORDS) * (int64_t)sizeof(uint32_t), 64);
    machine->scratch = aligned_alloc(64, bytes);
    machine->effects = calloc((size_t)program->widest_bundle + 1, sizeof *machine->effects);
    if (!machine->scratch || !machine->effects)
        return ka_fail_memory(error);
    memset(machine->scratch, 0, bytes);
    return KA_OK;
}

void ka_vliw_machine_free(ka_vliw_machine *machine)
{
    free(machine->scratch);
    free(machine->effects);
    free(machine->trace_buffer.items);
    *machine = (ka_vliw_machine){0};
}

static bool is_watched(const ka_vliw_machine *machine)
{
    return machine->observer || machine->printer || (machine->oracle && machine->program->compares);
}

static void copy_words(uint32_t *to, const uint32_t *from, int64_t count)
{
    if (count)
        memcpy(to, from, (size_t)count * sizeof *to);
}

/* Fast code that faults stops in the middle of a bundle. Then this puts the machine back as it
 * was, still running, and stepping finds the same fault with the state intact. */
static void run_fast(ka_vliw_machine *machine)
{
    int64_t scratch_words = machine->program->limits.scratch_words;
    uint32_t *saved = malloc((size_t)(scratch_words + machine->memory_words) * sizeof *saved);
    if (!saved)
        return;
    copy_words(saved, machine->scratch, scratch_words);
    copy_words(saved + scratch_words, machine->memory, machine->memory_words);
    int64_t bundle = machine->next_bundle, cycles = machine->cycles;
    int64_t buffered = machine->trace_buffer.count;

    ka_vliw_code_runner *run = ka_vliw_code_best_runner();
    while (machine->state == KA_VLIW_RUNNING && run(machine))
        if (machine->state == KA_VLIW_RUNNING)
            ka_vliw_machine_step(machine);

    if (machine->state == KA_VLIW_RUNNING) {
        copy_words(machine->scratch, saved, scratch_words);
        copy_words(machine->memory, saved + scratch_words, machine->memory_words);
        machine->next_bundle = bundle;
        machine->cycles = cycles;
        machine->trace_buffer.count = buffered;
    }
    free(saved);
}

ka_vliw_state ka_vliw_machine_run(ka_vliw_machine *machine)
{
    if (machine->state != KA_VLIW_ENDED)
        machine->state = KA_VLIW_RUNNING;
    machine->failure.fault = KA_VLIW_NO_FAULT;
    while (machine->state == KA_VLIW_RUNNING && is_watched(machine))
        ka_vliw_machine_step(machine);
    if (machine->state == KA_VLIW_RUNNING && machine->program->code)
        run_fast(machine);
    while (machine->state == KA_VLIW_RUNNING)
        ka_vliw_machine_step(machine);
    return machine->state;
}
