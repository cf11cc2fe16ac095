/* Turns bundles into fast code. Running the slots in the order written lets the later write win.
 * Stores go last, so that loads see the old memory, and then the jump. An input that an earlier
 * slot would have overwritten is first copied to a spare word. */
#include "vliw/code.h"

#include <string.h>

typedef struct compiler {
    ka_vliw_program *program;
    KA_ARRAY(ka_vliw_code) code;
    uint32_t *writer; /* for each scratch word, 1 + the latest bundle to write it */
    int32_t bundle, spare;
} compiler;

static bool wraps_around(const ka_vliw_slot *slot)
{
    const char *operands = ka_vliw_forms[slot->op].operands;
    for (int i = 0; slot->negative && operands[i]; i++)
        if (slot->operands[i] < 0 && slot->operands[i] + ka_vliw_words_named(operands[i]) > 0)
            return true;
    return false;
}

static int64_t jump_target(const ka_vliw_slot *slot, int64_t bundle)
{
    if (slot->op == KA_VLIW_COND_JUMP_REL)
        return bundle + 1 + slot->operands[1];
    return slot->op == KA_VLIW_JUMP        ? slot->operands[0]
           : slot->op == KA_VLIW_COND_JUMP ? slot->operands[1]
                                           : 0;
}

/* Puts the slots in the order they will run, and returns how many; -1 if it must be stepped. */
static int arrange(const compiler *c, const ka_vliw_slot *order[KA_VLIW_FAST_SLOTS])
{
    const ka_vliw_bundle *bundle = &c->program->bundles.items[c->bundle];
    const ka_vliw_slot *stores[KA_VLIW_FAST_SLOTS], *steering = NULL;
    int count = 0, store_count = 0;
    for (int32_t i = bundle[0].first_slot; i < bundle[1].first_slot; i++) {
        const ka_vliw_slot *slot = &c->program->slots.items[i];
        if (slot->engine == KA_VLIW_ENGINE_DEBUG)
            continue;
        if (slot->fault || wraps_around(slot) || count + store_count == KA_VLIW_FAST_SLOTS - 1)
            return -1;
        if (slot->engine == KA_VLIW_ENGINE_STORE)
            stores[store_count++] = slot;
        else if (!ka_vliw_op_steers(slot->op))
            order[count++] = slot;
        else if (steering || slot->op == KA_VLIW_HALT || jump_target(slot, c->bundle) < 0)
            return -1;
        else
            steering = slot;
    }
    for (int i = 0; i < store_count; i++)
        order[count++] = stores[i];
    if (steering)
        order[count++] = steering;
    return count;
}

/* Field by field: a copy of a struct just built from narrow fields would stall the host. */
static ka_vliw_code *emit(compiler *c, int op, uint32_t d, uint32_t a)
{
    ka_vliw_code *code = &c->code.items[c->code.count++];
    code->op = code->route = (uint8_t)op;
    code->d = (uint16_t)d;
    code->a = (uint16_t)a;
    return code;
}

/* Where the bundle will find these words as they were before it. */
static int32_t preserve(compiler *c, int32_t address, int words)
{
    bool overwritten = false;
    for (int lane = 0; lane < words; lane++)
        overwritten |= c->writer[address + lane] == (uint32_t)c->bundle + 1;
    if (!overwritten)
        return address;
    c->spare += KA_VLEN;
    emit(c, words > 1 ? KA_VLIW_VCOPY : KA_VLIW_COPY, c->spare - KA_VLEN, address);
    return c->spare - KA_VLEN;
}

/* Turns each scratch operand into the word to use. */
static void resolve(compiler *c, const ka_vliw_slot *slot, int32_t *resolved)
{
    const char *operands = ka_vliw_forms[slot->op].operands;
    memcpy(resolved, slot->operands, sizeof slot->operands);
    for (int i = 0; operands[i]; i++)
        if (ka_vliw_words_named(operands[i]))
            resolved[i] = preserve(c, ka_vliw_word(c->program, resolved[i], 0),
                                   ka_vliw_words_read(operands[i]));
    for (int lane = 0; lane < ka_vliw_words_written(operands[0]); lane++)
        c->writer[resolved[0] + lane] = (uint32_t)c->bundle + 1;
}

static inline ka_vliw_code *translate(compiler *c, const ka_vliw_slot *slot,
                                      const int32_t *operands)
{
    ka_vliw_op op = slot->op;
    ka_vliw_code *code = emit(c, op, operands[0], operands[1]);
    code->b = (uint16_t)operands[2];
    code->c = operands[op == KA_VLIW_CONST ? 1 : op == KA_VLIW_ADD_IMM ? 2 : 3];
    if (ka_vliw_op_steers(op)) {
        code->bundle = c->bundle;
        code->c = (uint32_t)jump_target(slot, c->bundle);
    }
    return code;
}

static void translate_together(compiler *c, const ka_vliw_slot **slots, int count)
{
    int32_t operands[KA_VLIW_FAST_SLOTS][KA_VLIW_MAX_OPERANDS];
    c->spare = (int32_t)ka_round_up(c->program->limits.scratch_words, KA_VLEN);
    for (int i = 0; i < count; i++)
        resolve(c, slots[i], operands[i]);
    for (int i = 0; i < count; i++) {
        ka_vliw_code *code = translate(c, slots[i], operands[i]);
        ka_vliw_op op = slots[i]->op;
        if (op < KA_VLIW_DIV)
            code->route = KA_VLIW_ANY_SCALAR;
        if ((op >= KA_VLIW_VADD && op < KA_VLIW_VDIV) || op == KA_VLIW_MULTIPLY_ADD)
            code->route = KA_VLIW_ANY_VECTOR;
    }
}

static bool compile_bundle(compiler *c)
{
    const ka_vliw_slot *order[KA_VLIW_FAST_SLOTS];
    if (!KA_RESERVE(c->code, KA_VLIW_FAST_SLOTS * KA_VLIW_MAX_OPERANDS))
        return false;
    c->program->bundles.items[c->bundle].entry = (int32_t)c->code.count;
    int count = c->bundle < c->program->bundles.count ? arrange(c, order) : -1;
    if (count < 0)
        emit(c, KA_VLIW_LEAVE, 0, 0)->bundle = c->bundle;
    else if (count == 1 && !order[0]->negative)
        translate(c, order[0], order[0]->operands);
    else if (count)
        translate_together(c, order, count);
    return true;
}

bool ka_vliw_code_make(ka_vliw_program *program)
{
    int32_t scratch_words = program->limits.scratch_words;
    if (scratch_words + KA_VLIW_SPARE_WORDS > UINT16_MAX)
        return true;
    compiler c = {.program = program, .writer = calloc((size_t)scratch_words, sizeof *c.writer)};
    bool made = c.writer && KA_RESERVE(c.code, program->slots.count +
                                                   KA_VLIW_FAST_SLOTS * KA_VLIW_MAX_OPERANDS);
    for (; made && c.bundle <= program->bundles.count; c.bundle++)
        made = compile_bundle(&c);
    free(c.writer);
    program->code = c.code.items;
    return made;
}
