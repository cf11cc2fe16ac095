#include "vliw/names.h"

#include <inttypes.h>

const char *const ka_vliw_fact_names[KA_VLIW_FACTS] = {
    "idx",        "val",        "node_val",   "hash_stage", "hash_stage", "hash_stage",
    "hash_stage", "hash_stage", "hash_stage", "hashed_val", "next_idx",   "wrapped_idx"};

static int64_t count_starting_by(const ka_vliw_program *program, int32_t word)
{
    int64_t low = 0, high = program->variables.count;
    while (low < high) {
        int64_t middle = (low + high) / 2;
        if (program->variables.items[middle].address <= word)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

const ka_vliw_variable *ka_vliw_variable_at(const ka_vliw_program *program, int32_t word,
                                            const ka_vliw_variable *previous)
{
    const ka_vliw_variable *variables = program->variables.items;
    int64_t i = previous ? previous - variables : count_starting_by(program, word);
    while (--i >= 0 && variables[i].reach > word)
        if (variables[i].end > word)
            return &variables[i];
    return NULL;
}

/* False if the first of these words has no name. */
static bool add_name(ka_text *text, const ka_vliw_program *program, int32_t word, int words)
{
    const ka_vliw_variable *variable = ka_vliw_variable_at(program, word, NULL);
    if (!variable)
        return false;
    ka_text_add(text, ka_vliw_string(program, variable->name));
    if (word != variable->address || variable->end - word > words)
        ka_text_printf(text, "[%d]", word - variable->address);
    return true;
}

void ka_vliw_add_operand(ka_text *text, const ka_vliw_program *program, int32_t address, int words)
{
    if (!add_name(text, program, ka_vliw_word(program, address, 0), words))
        ka_text_printf(text, "@%d", address);
}

void ka_vliw_add_word(ka_text *text, const ka_vliw_program *program, int32_t word)
{
    bool named = add_name(text, program, word, 1);
    ka_text_printf(text, "%sscratch %d%s", named ? " (" : "", word, named ? ")" : "");
}

void ka_vliw_add_key(ka_text *text, const ka_vliw_program *program, const ka_vliw_key *key)
{
    if (key->fact == KA_VLIW_FACTS) {
        ka_text_add(text, ka_vliw_string(program, key->source));
        return;
    }
    ka_text_printf(text, "[%d, %d, \"%s\"", key->round, key->walker, ka_vliw_fact_names[key->fact]);
    if (key->fact >= KA_VLIW_FACT_HASH_STAGE && key->fact < KA_VLIW_FACT_HASHED)
        ka_text_printf(text, ", %d", (int)(key->fact - KA_VLIW_FACT_HASH_STAGE));
    ka_text_add(text, "]");
}

void ka_vliw_add_slot(ka_text *text, const ka_vliw_program *program, const ka_vliw_slot *slot)
{
    const ka_vliw_form *form = &ka_vliw_forms[slot->op];
    bool invalid = slot->op == KA_VLIW_INVALID;
    ka_text_add(text, invalid ? ka_vliw_string(program, slot->invalid.source) : form->name);
    int32_t offset = slot->op == KA_VLIW_LOAD_OFFSET ? slot->operands[2] : 0;
    for (int i = 0; form->operands[i] && (form->operands[i] | 0x20) != 'k'; i++) {
        int32_t operand = slot->operands[i];
        int words = ka_vliw_words_named(form->operands[i]);
        ka_text_add(text, " ");
        if (words)
            ka_vliw_add_operand(text, program, operand - offset,
                                slot->op == KA_VLIW_LOAD_OFFSET ? KA_VLEN : words);
        else if (form->operands[i] == 'v')
            ka_text_printf(text, "%u", (uint32_t)operand);
        else
            ka_text_printf(text, "%d", operand);
    }
}

void ka_vliw_add_place(ka_text *text, const ka_vliw_program *program, int64_t bundle,
                       const ka_vliw_slot *slot)
{
    ka_text_printf(text, "bundle %" PRId64, bundle);
    if (slot->engine == KA_VLIW_ENGINE_UNKNOWN)
        return;
    ka_text_printf(text, ", %s slot %d (", ka_vliw_engine_names[slot->engine], slot->position);
    ka_vliw_add_slot(text, program, slot);
    ka_text_add(text, ")");
}

void ka_vliw_add_values(ka_text *text, const uint32_t *values, int64_t count)
{
    for (int64_t i = 0; i < count; i++)
        ka_text_printf(text, "%s%u", i ? ", " : "", values[i]);
}
