/* Turns bundles into fast code. Running the slots in the order written lets the later write win.
 * Stores go last, so that loads see the old memory, and then the jump. An input that an earlier
 * slot would have overwritten is first copied to a spare word. */
#include "vliw/code.h"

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

static void emit(compiler *c, ka_vliw_code code)
{
    c->code.items[c->code.count++] = code;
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
    emit(c, (ka_vliw_code){.op = words > 1 ? KA_VLIW_VCOPY : KA_VLIW_COPY,
                           .d = (uint16_t)(c->spare - KA_VLEN),
                           .a = (uint16_t)address});
    return c->spare - KA_VLEN;
}

static ka_vliw_code translate(compiler *c, const ka_vliw_slot *slot)
{
    const char *operands = ka_vliw_forms[slot->op].operands;
    uint32_t fields[KA_VLIW_MAX_OPERANDS] = {0};
    for (int i = 0; operands[i]; i++) {
        int32_t word = ka_vliw_word(c->program, slot->operands[i], 0);
        if (operands[i] == 'v')
            fields[3] = (uint32_t)slot->operands[i];
        else if (ka_vliw_words_named(operands[i]))
            fields[i] = (uint32_t)preserve(c, word, ka_vliw_words_read(operands[i]));
    }
    for (int lane = 0; lane < ka_vliw_words_written(operands[0]); lane++)
        c->writer[fields[0] + lane] = (uint32_t)c->bundle + 1;

    ka_vliw_code code = {.op = slot->op, .d = (uint16_t)fields[0], .c = fields[3]};
    if (ka_vliw_op_steers(slot->op)) {
        code.bundle = (uint32_t)c->bundle;
        code.c = (uint32_t)jump_target(slot, c->bundle);
    } else {
        code.a = (uint16_t)fields[1];
        code.b = (uint16_t)fields[2];
    }
    return code;
}

static bool compile_bundle(compiler *c)
{
    const ka_vliw_slot *order[KA_VLIW_FAST_SLOTS];
    ka_vliw_code body[KA_VLIW_FAST_SLOTS];
    if (!KA_RESERVE(c->code, KA_VLIW_FAST_SLOTS * KA_VLIW_MAX_OPERANDS))
        return false;
    c->program->bundles.items[c->bundle].entry = (int32_t)c->code.count;
    int count = c->bundle < c->program->bundles.count ? arrange(c, order) : -1;
    if (count < 0)
        emit(c, (ka_vliw_code){.op = KA_VLIW_LEAVE, .bundle = (uint32_t)c->bundle});
    c->spare = (int32_t)ka_round_up(c->program->limits.scratch_words, KA_VLEN);
    for (int i = 0; i < count; i++)
        body[i] = translate(c, order[i]);
    for (int i = 0; i < count; i++)
        emit(c, body[i]);
    return true;
}

bool ka_vliw_code_make(ka_vliw_program *program)
{
    int32_t scratch_words = program->limits.scratch_words;
    if (scratch_words + KA_VLIW_SPARE_WORDS > UINT16_MAX)
        return true;
    compiler c = {.program = program, .writer = calloc((size_t)scratch_words, sizeof *c.writer)};
    bool made = c.writer && KA_RESERVE(c.code, program->slots.count);
    for (; made && c.bundle <= program->bundles.count; c.bundle++)
        made = compile_bundle(&c);
    free(c.writer);
    program->code = c.code.items;
    return made;
}
