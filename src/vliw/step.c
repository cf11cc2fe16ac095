/* What a bundle does: every slot works out its effect from the old state, and then the effects
 * land in the order written. */
#include "vliw/machine.h"

/* Where the machine goes after the bundle. */
typedef struct course {
    int64_t bundle;
    ka_vliw_state state;
} course;

static bool fail(ka_vliw_machine *machine, ka_vliw_fault fault, const ka_vliw_slot *slot, int lane)
{
    ka_vliw_failure *failure = &machine->failure;
    failure->fault = fault;
    failure->bundle = machine->next_bundle;
    failure->cycle = machine->cycles;
    failure->slot = slot;
    failure->lane = lane;
    failure->walker = -1;
    ka_vliw_machine_explain(machine);
    machine->state = KA_VLIW_FAILED;
    return false;
}

static uint32_t operand(const ka_vliw_machine *machine, const ka_vliw_slot *slot, int index,
                        int lane)
{
    return machine->scratch[ka_vliw_word(machine->program, slot->operands[index], lane)];
}

static bool compare(ka_vliw_machine *machine, const ka_vliw_slot *slot)
{
    for (int lane = 0; lane < (slot->op == KA_VLIW_VCOMPARE ? KA_VLEN : 1); lane++) {
        int64_t actual = operand(machine, slot, 0, lane);
        int64_t expected =
            machine->oracle(machine->oracle_context, machine->next_bundle, slot, lane);
        if (actual != expected) {
            machine->failure.actual = actual;
            machine->failure.expected = expected;
            bool unknown = expected == KA_VLIW_NO_SUCH_KEY;
            return fail(machine, unknown ? KA_VLIW_UNKNOWN_KEY : KA_VLIW_MISMATCH, slot, lane);
        }
    }
    return true;
}

static bool calculate(ka_vliw_machine *machine, const ka_vliw_slot *slot, uint32_t *values)
{
    bool vector = slot->op >= KA_VLIW_VADD;
    ka_vliw_op op = vector ? slot->op - KA_VLIW_VADD : slot->op;
    for (int lane = 0; lane < (vector ? KA_VLEN : 1); lane++) {
        uint32_t a = operand(machine, slot, 1, lane), b = operand(machine, slot, 2, lane);
        if (!b && ka_vliw_op_divides(op))
            return fail(machine, KA_VLIW_ZERO_DIVISOR, slot, lane);
        values[lane] = ka_vliw_compute(op, a, b);
    }
    return true;
}

static bool transfer(ka_vliw_machine *machine, const ka_vliw_slot *slot, ka_vliw_effect *effect)
{
    bool stores = slot->engine == KA_VLIW_ENGINE_STORE;
    int words = ka_vliw_forms[slot->op].memory_words;
    effect->address = operand(machine, slot, stores ? 0 : 1, 0);
    if ((int64_t)effect->address + words > machine->memory_words)
        return fail(machine, KA_VLIW_BAD_ADDRESS, slot, 0);
    for (int lane = 0; lane < words; lane++)
        effect->values[lane] =
            stores ? operand(machine, slot, 1, lane) : machine->memory[effect->address + lane];
    return true;
}

static bool steer(ka_vliw_machine *machine, const ka_vliw_slot *slot, course *next)
{
    switch (slot->op) {
    case KA_VLIW_HALT:
        next->state = KA_VLIW_ENDED;
        break;
    case KA_VLIW_PAUSE:
        next->state = machine->pauses ? KA_VLIW_PAUSED : next->state;
        break;
    case KA_VLIW_JUMP:
        next->bundle = slot->operands[0];
        break;
    case KA_VLIW_JUMP_INDIRECT:
        next->bundle = operand(machine, slot, 0, 0);
        break;
    default:
        if (operand(machine, slot, 0, 0))
            next->bundle = slot->operands[1] + (slot->op == KA_VLIW_COND_JUMP ? 0 : next->bundle);
    }
    return next->bundle >= 0 || fail(machine, KA_VLIW_BAD_ADDRESS, slot, 0);
}

/* One lane of an operation that cannot fail. */
static uint32_t move(const ka_vliw_machine *machine, const ka_vliw_slot *slot, int lane)
{
    switch (slot->op) {
    case KA_VLIW_VBROADCAST:
        return operand(machine, slot, 1, 0);
    case KA_VLIW_MULTIPLY_ADD:
        return operand(machine, slot, 1, lane) * operand(machine, slot, 2, lane) +
               operand(machine, slot, 3, lane);
    case KA_VLIW_CONST:
        return (uint32_t)slot->operands[1];
    case KA_VLIW_SELECT:
    case KA_VLIW_VSELECT:
        return operand(machine, slot, operand(machine, slot, 1, lane) ? 2 : 3, lane);
    case KA_VLIW_ADD_IMM:
        return operand(machine, slot, 1, 0) + (uint32_t)slot->operands[2];
    default: /* coreid */
        return 0;
    }
}

static bool evaluate(ka_vliw_machine *machine, ka_vliw_effect *effect, course *next)
{
    const ka_vliw_slot *slot = effect->slot;
    const ka_vliw_form *form = &ka_vliw_forms[slot->op];
    if (slot->op <= KA_VLIW_VMOD)
        return calculate(machine, slot, effect->values);
    if (form->memory_words)
        return transfer(machine, slot, effect);
    if (ka_vliw_op_steers(slot->op))
        return steer(machine, slot, next);
    if (slot->op == KA_VLIW_TRACE_WRITE) {
        effect->values[0] = operand(machine, slot, 0, 0);
        return (machine->trace_buffer.count < KA_VLIW_MAX_BUFFER_WORDS &&
                KA_RESERVE(machine->trace_buffer, slot->position + 1)) ||
               fail(machine, KA_VLIW_BUFFER_FULL, slot, 0);
    }
    for (int lane = 0; lane < ka_vliw_words_written(form->operands[0]); lane++)
        effect->values[lane] = move(machine, slot, lane);
    return true;
}

static void land(ka_vliw_machine *machine, const ka_vliw_effect *effect)
{
    const ka_vliw_slot *slot = effect->slot;
    const ka_vliw_form *form = &ka_vliw_forms[slot->op];
    for (int lane = 0, words = ka_vliw_words_written(form->operands[0]); lane < words; lane++)
        machine->scratch[ka_vliw_word(machine->program, slot->operands[0], lane)] =
            effect->values[lane];
    if (slot->engine == KA_VLIW_ENGINE_STORE)
        for (int lane = 0; lane < form->memory_words; lane++)
            machine->memory[effect->address + lane] = effect->values[lane];
    if (slot->op == KA_VLIW_TRACE_WRITE)
        machine->trace_buffer.items[machine->trace_buffer.count++] = effect->values[0];
}

static bool evaluate_all(ka_vliw_machine *machine, ka_vliw_cycle *cycle, course *next)
{
    const ka_vliw_bundle *bundle = &machine->program->bundles.items[cycle->bundle];
    for (int32_t i = bundle[0].first_slot; i < bundle[1].first_slot; i++) {
        const ka_vliw_slot *slot = &machine->program->slots.items[i];
        bool debug = slot->engine == KA_VLIW_ENGINE_DEBUG;
        if (debug && !machine->oracle)
            continue;
        if (slot->fault)
            return fail(machine, slot->fault, slot, 0);
        ka_vliw_effect *effect = &machine->effects[cycle->count];
        effect->slot = slot;
        if (!(debug ? compare(machine, slot) : evaluate(machine, effect, next)))
            return false;
        cycle->count += !debug;
    }
    return true;
}

ka_vliw_state ka_vliw_machine_step(ka_vliw_machine *machine)
{
    if (machine->next_bundle >= machine->program->bundles.count)
        return machine->state = KA_VLIW_ENDED;
    const ka_vliw_bundle *bundle = &machine->program->bundles.items[machine->next_bundle];
    bool costs = bundle[1].cycles_before > bundle[0].cycles_before;
    if (costs && machine->cycles >= machine->max_cycles) {
        fail(machine, KA_VLIW_CYCLE_LIMIT, NULL, 0);
        return machine->state;
    }
    ka_vliw_cycle cycle = {machine->cycles, machine->next_bundle, machine->effects};
    course next = {machine->next_bundle + 1, KA_VLIW_RUNNING};
    if (!evaluate_all(machine, &cycle, &next))
        return machine->state;

    for (int i = 0; i < cycle.count; i++)
        land(machine, &cycle.effects[i]);
    if (costs && machine->printer)
        ka_vliw_machine_print(machine, &cycle);
    if (costs && machine->observer && !machine->observer(machine->observer_context, &cycle))
        machine->observer = NULL;
    machine->cycles += costs;
    machine->next_bundle = next.bundle;
    return machine->state = next.state;
}
