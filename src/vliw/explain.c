/* Puts the machine's faults and cycles into words. */
#include "vliw/machine.h"
#include "vliw/names.h"

#include <inttypes.h>

static void add_operand_word(ka_text *text, const ka_vliw_machine *machine, int operand)
{
    const ka_vliw_failure *failure = &machine->failure;
    int32_t word = ka_vliw_word(machine->program, failure->slot->operands[operand], failure->lane);
    ka_vliw_add_word(text, machine->program, word);
}

static void explain_address(ka_text *text, const ka_vliw_machine *machine)
{
    const ka_vliw_program *program = machine->program;
    const ka_vliw_slot *slot = machine->failure.slot;
    const ka_vliw_form *form = &ka_vliw_forms[slot->op];
    if (slot->fault) {
        int operand = ka_vliw_operand_out_of_range(program, slot);
        ka_text_printf(text, "%sscratch address %d is out of range; the scratch has %d words",
                       ka_vliw_words_named(form->operands[operand]) > 1 ? "the vector at " : "",
                       slot->operands[operand], program->limits.scratch_words);
    } else if (form->memory_words) {
        int pointer = slot->engine == KA_VLIW_ENGINE_LOAD;
        ka_text_printf(text, "%smemory address %u, held in ",
                       form->memory_words > 1 ? "the vector at " : "",
                       machine->scratch[ka_vliw_word(program, slot->operands[pointer], 0)]);
        add_operand_word(text, machine, pointer);
        ka_text_printf(text, ", is out of range; the memory has %" PRId64 " words",
                       machine->memory_words);
    } else {
        ka_text_add(text, "the jump's target is out of range, before bundle 0");
    }
}

static void explain_count(ka_text *text, const ka_vliw_machine *machine)
{
    const ka_vliw_program *program = machine->program;
    const ka_vliw_slot *slot = machine->failure.slot, *last = slot;
    const ka_vliw_slot *end =
        &program->slots.items[program->bundles.items[machine->failure.bundle + 1].first_slot];
    while (last + 1 < end && last[1].engine == slot->engine)
        last++;
    ka_text_printf(text, "too many slots: %s has %d, and its limit is %d",
                   ka_vliw_engine_names[slot->engine], last->position + 1,
                   program->limits.slots[slot->engine]);
}

static void explain_comparison(ka_text *text, ka_vliw_machine *machine)
{
    ka_vliw_failure *failure = &machine->failure;
    const ka_vliw_key *key =
        &machine->program->keys.items[failure->slot->operands[1] + failure->lane];
    if (key->fact != KA_VLIW_FACTS)
        failure->walker = key->walker;
    if (failure->fault == KA_VLIW_UNKNOWN_KEY) {
        ka_text_add(text, "the reference has no value for the key ");
    } else {
        add_operand_word(text, machine, 0);
        ka_text_printf(text, " is %" PRId64 ", but the reference has ", failure->actual);
        if (failure->expected == KA_VLIW_NOT_A_WORD)
            ka_text_add(text, "something that is not a word for ");
        else
            ka_text_printf(text, "%" PRId64 " for ", failure->expected);
    }
    ka_vliw_add_key(text, machine->program, key);
    if (failure->walker >= 0)
        ka_text_printf(text, " (round %d, walker %d)", key->round, key->walker);
}

static void explain_slot(ka_text *text, ka_vliw_machine *machine)
{
    const ka_vliw_failure *failure = &machine->failure;
    if (failure->slot->op == KA_VLIW_INVALID) {
        ka_text_add(text, ka_vliw_string(machine->program, failure->slot->invalid.reason));
    } else if (failure->fault == KA_VLIW_TOO_MANY_SLOTS) {
        explain_count(text, machine);
    } else if (failure->fault == KA_VLIW_BAD_ADDRESS) {
        explain_address(text, machine);
    } else if (failure->fault == KA_VLIW_ZERO_DIVISOR) {
        ka_text_add(text, "division by zero: ");
        add_operand_word(text, machine, 2);
        ka_text_add(text, " is 0");
    } else if (failure->fault == KA_VLIW_BUFFER_FULL) {
        ka_text_printf(text, "the trace buffer is full at %" PRId64 " words",
                       machine->trace_buffer.count);
    } else {
        explain_comparison(text, machine);
    }
}

void ka_vliw_machine_explain(ka_vliw_machine *machine)
{
    ka_vliw_failure *failure = &machine->failure;
    ka_text text = {0};
    if (failure->slot) {
        ka_vliw_add_place(&text, machine->program, failure->bundle, failure->slot);
        ka_text_printf(&text, ", in cycle %" PRId64 ": ", failure->cycle);
        explain_slot(&text, machine);
    } else {
        ka_text_printf(&text,
                       "bundle %" PRId64 ": still running at the limit of %" PRId64
                       " cycles; if the loop does end, raise --max-cycles",
                       failure->bundle, machine->max_cycles);
    }
    ka_format(failure->message, sizeof failure->message, "%s",
              text.failed ? "out of memory" : ka_text_string(&text));
    ka_text_free(&text);
}

static void describe_effect(ka_text *line, const ka_vliw_program *program,
                            const ka_vliw_effect *effect)
{
    const ka_vliw_slot *slot = effect->slot;
    const ka_vliw_form *form = &ka_vliw_forms[slot->op];
    int words = ka_vliw_words_written(form->operands[0]);
    ka_text_printf(line, "  %-6s", ka_vliw_engine_names[slot->engine]);
    ka_vliw_add_slot(line, program, slot);
    if (words) {
        ka_text_add(line, "  ->  ");
        ka_vliw_add_operand(line, program, slot->operands[0], words);
        ka_text_add(line, " = ");
    } else if (slot->engine == KA_VLIW_ENGINE_STORE) {
        ka_text_printf(line, "  ->  memory[%u] = ", effect->address);
        words = form->memory_words;
    }
    ka_vliw_add_values(line, effect->values, words);
}

void ka_vliw_machine_print(const ka_vliw_machine *machine, const ka_vliw_cycle *cycle)
{
    for (int i = -1; i < cycle->count; i++) {
        ka_text line = {0};
        if (i < 0)
            ka_text_printf(&line, "cycle %" PRId64 ", bundle %" PRId64, cycle->number,
                           cycle->bundle);
        else
            describe_effect(&line, machine->program, &cycle->effects[i]);
        machine->printer(machine->printer_context, ka_text_string(&line));
        ka_text_free(&line);
    }
}
