/* Decodes one slot. One that breaks a rule is kept with the reason, since it may never run. */
#include "vliw/parser.h"

/* Numbers are clamped to this, so that the sum of two fits. It is past any scratch or program. */
enum { FAR = (1 << 30) - 1, SOURCE_BYTES = 120 };

static bool is_integer(const ka_json_reader *json)
{
    return (json->token == KA_TOKEN_NUMBER && json->is_integer) || json->token == KA_TOKEN_TRUE ||
           json->token == KA_TOKEN_FALSE;
}

/* Python counts True and False as integers, and so do programs built with it. */
static int32_t wrapped(const ka_json_reader *json)
{
    return json->token == KA_TOKEN_NUMBER ? (int32_t)json->integer : json->token == KA_TOKEN_TRUE;
}

static int32_t clamped(const ka_json_reader *json)
{
    if (json->token == KA_TOKEN_NUMBER &&
        (!json->fits || json->integer > FAR || json->integer < -FAR))
        return *json->text == '-' ? -FAR : FAR;
    return wrapped(json);
}

static const char *token_start(const ka_json_reader *json)
{
    return json->text - (json->token == KA_TOKEN_STRING || json->token == KA_TOKEN_KEY);
}

/* Keeps the JSON from `start` to the end of the latest token, on one line and not too long. */
static int32_t keep_source(ka_vliw_parser *parser, const char *start)
{
    const ka_json_reader *json = &parser->json;
    const char *end = json->text + json->length + (token_start(json) != json->text);
    ka_text *strings = &parser->program->strings;
    size_t first = strings->length;
    for (const char *at = start; at < end; at++) {
        if (strings->length - first >= SOURCE_BYTES && (*at & 0xc0) != 0x80) {
            ka_text_add(strings, "...");
            break;
        }
        if ((uint8_t)*at > ' ')
            ka_text_add_bytes(strings, at, 1);
        else if ((uint8_t)at[-1] > ' ')
            ka_text_add(strings, " ");
    }
    return ka_vliw_string_finish(parser->program, first);
}

/* Reads to the end of the array that is open at `depth`. */
static bool leave_array(ka_json_reader *json, int depth)
{
    while (json->depth >= depth && ka_json_next(json))
        continue;
    return json->token != KA_TOKEN_ERROR;
}

static bool next_count(ka_json_reader *json, int32_t *count)
{
    ka_json_next(json);
    if (!is_integer(json))
        return false;
    *count = clamped(json);
    return *count >= 0 && *count < FAR;
}

static bool names_fact(const ka_json_reader *json, ka_vliw_fact fact)
{
    const char *name = ka_vliw_fact_names[fact];
    return (json->escaped || *json->text == *name) && ka_json_is(json, name);
}

/* Reads the rest of [round, walker, NAME] or [round, walker, "hash_stage", stage]. */
static bool read_reference_key(ka_json_reader *json, ka_vliw_key *key)
{
    if (!next_count(json, &key->round) || !next_count(json, &key->walker) ||
        ka_json_next(json) != KA_TOKEN_STRING)
        return false;
    ka_vliw_fact fact = 0;
    while (fact < KA_VLIW_FACTS && !names_fact(json, fact))
        fact++;
    int32_t stage = 0;
    if (fact == KA_VLIW_FACT_HASH_STAGE &&
        (!next_count(json, &stage) || fact + stage >= KA_VLIW_FACT_HASHED))
        return false;
    key->fact = fact + stage;
    return fact != KA_VLIW_FACTS && ka_json_next(json) == KA_TOKEN_ARRAY_END;
}

/* The latest token starts the key. The caller has made room. */
static void read_key(ka_vliw_parser *parser)
{
    ka_json_reader *json = &parser->json;
    const char *start = token_start(json);
    int inside = json->depth + (json->token != KA_TOKEN_ARRAY && json->token != KA_TOKEN_OBJECT);
    ka_vliw_key key = {0};
    if (json->token != KA_TOKEN_ARRAY || !read_reference_key(json, &key)) {
        key.fact = KA_VLIW_FACTS;
        key.source = leave_array(json, inside) ? keep_source(parser, start) : 0;
    }
    parser->program->keys.items[parser->program->keys.count++] = key;
}

static bool read_keys(ka_vliw_parser *parser)
{
    ka_json_reader *json = &parser->json;
    if (json->token != KA_TOKEN_ARRAY)
        return false;
    for (int lane = 0; lane < KA_VLEN; lane++) {
        if (!ka_json_next(json) || json->token == KA_TOKEN_ARRAY_END)
            return false;
        read_key(parser);
    }
    return ka_json_next(json) == KA_TOKEN_ARRAY_END;
}

/* Reads through the slot's closing bracket, or stops at the first token that breaks the form. */
static bool read_operands(ka_vliw_parser *parser, ka_vliw_slot *slot)
{
    ka_json_reader *json = &parser->json;
    const char *operands = ka_vliw_forms[slot->op].operands;
    for (int i = 0; operands[i]; i++) {
        if (!ka_json_next(json) || json->token == KA_TOKEN_ARRAY_END)
            return false;
        if (operands[i] == 'k' || operands[i] == 'K') {
            slot->operands[i] = (int32_t)parser->program->keys.count;
            if (operands[i] == 'k')
                read_key(parser);
            else if (!read_keys(parser))
                return false;
        } else if (is_integer(json)) {
            slot->operands[i] = operands[i] == 'v' ? wrapped(json) : clamped(json);
        } else {
            return false;
        }
    }
    return ka_json_next(json) == KA_TOKEN_ARRAY_END;
}

static ka_vliw_op read_op(ka_json_reader *json, ka_vliw_engine engine)
{
    if (ka_json_next(json) != KA_TOKEN_STRING)
        return KA_VLIW_INVALID;
    if (!json->escaped)
        return ka_vliw_op_find(engine, json->text, json->length);
    ka_vliw_op op = 0;
    while (op < KA_VLIW_INVALID &&
           (ka_vliw_forms[op].engine != engine || !ka_json_is(json, ka_vliw_forms[op].name)))
        op++;
    return op;
}

static void explain_unknown_op(ka_text *reason, ka_vliw_engine engine, const ka_json_reader *json)
{
    if (json->token != KA_TOKEN_STRING) {
        ka_text_add(reason, "a slot must start with the name of an operation");
        return;
    }
    char typed[32];
    ka_format(typed, sizeof typed, "%.*s", (int)ka_min((int64_t)json->length, 31), json->text);
    ka_text_printf(reason, "unknown slot: %s has no such operation", ka_vliw_engine_names[engine]);
    for (ka_vliw_engine other = 0; other < KA_VLIW_ENGINE_UNKNOWN; other++)
        if (ka_vliw_op_find(other, json->text, json->length) != KA_VLIW_INVALID) {
            ka_text_printf(reason, "; '%s' belongs to %s", typed, ka_vliw_engine_names[other]);
            return;
        }
    ka_suggestion near = {.typed = typed};
    for (ka_vliw_op op = 0; op < KA_VLIW_INVALID; op++)
        if (ka_vliw_forms[op].engine == engine && strlen(ka_vliw_forms[op].name) > 2)
            ka_suggestion_offer(&near, ka_vliw_forms[op].name);
    ka_text_add(reason, ka_suggestion_hint(&near, ""));
}

static void explain_operands(ka_text *reason, ka_vliw_op op)
{
    const ka_vliw_form *form = &ka_vliw_forms[op];
    size_t count = strlen(form->operands);
    ka_text_printf(reason, "'%s' takes ", form->name);
    if (form->engine == KA_VLIW_ENGINE_DEBUG)
        ka_text_printf(reason, "an address and %s",
                       op == KA_VLIW_COMPARE ? "a key" : "a list of 8 keys");
    else
        ka_text_printf(reason, "%zu integer operand%s", count, count == 1 ? "" : "s");
}

/* True if the slot is one of the machine's. Otherwise sets its fault, and says why in `reason`. */
static bool decode(ka_vliw_parser *parser, ka_vliw_slot *slot, ka_text *reason)
{
    if (!read_operands(parser, slot)) {
        slot->fault = KA_VLIW_BAD_SLOT;
        explain_operands(reason, slot->op);
        return false;
    }
    int32_t *operands = slot->operands;
    if (slot->op == KA_VLIW_LOAD_OFFSET) {
        operands[0] += operands[2];
        operands[1] += operands[2];
    }
    /* Nearly every slot has only operands that would do as any kind of address. */
    uint32_t highest = 0;
    for (int i = 0; i < KA_VLIW_MAX_OPERANDS; i++)
        highest = (uint32_t)ka_max(highest, (uint32_t)operands[i]);
    if ((int64_t)highest + KA_VLEN <= parser->program->limits.scratch_words)
        return true;

    int operand = ka_vliw_operand_out_of_range(parser->program, slot);
    if (operand < 0) {
        slot->negative = ka_vliw_negative_operand(slot) >= 0;
        return true;
    }
    slot->fault = KA_VLIW_BAD_ADDRESS;
    if (abs(operands[operand]) < FAR / 2)
        return true;
    ka_text_printf(reason, "the scratch address in operand %d is out of range", operand + 1);
    return false;
}

/* Makes the slot invalid, and frees `reason`. The latest token ends the slot's source. */
static void invalidate(ka_vliw_parser *parser, ka_vliw_slot *slot, const char *start,
                       ka_text *reason)
{
    ka_text *strings = &parser->program->strings;
    slot->op = KA_VLIW_INVALID;
    slot->invalid.source = keep_source(parser, start);
    size_t first = strings->length;
    ka_text_add(strings, ka_text_string(reason));
    slot->invalid.reason = ka_vliw_string_finish(parser->program, first);
    strings->failed |= reason->failed;
    ka_text_free(reason);
}

static ka_code make_room(ka_vliw_parser *parser)
{
    ka_vliw_program *program = parser->program;
    if (program->strings.length > KA_VLIW_MAX_FILE_BYTES / 8)
        return ka_json_fail(&parser->json, "the program has too many malformed slots to go on");
    if (!KA_RESERVE(program->slots, 1) || !KA_RESERVE(program->keys, KA_VLEN))
        return ka_fail_memory(parser->error);
    return KA_OK;
}

ka_code ka_vliw_parse_slot(ka_vliw_parser *parser, ka_vliw_engine engine, int32_t position)
{
    ka_vliw_program *program = parser->program;
    ka_json_reader *json = &parser->json;
    KA_TRY(make_room(parser));
    const char *start = json->text;
    int depth = json->depth;
    bool debug = engine == KA_VLIW_ENGINE_DEBUG;
    ka_vliw_slot *slot = &program->slots.items[program->slots.count];
    *slot = (ka_vliw_slot){(uint8_t)read_op(json, engine), (uint8_t)engine, .position = position};
    if (slot->op == KA_VLIW_INVALID && debug)
        return leave_array(json, depth) ? KA_OK : KA_INVALID;

    program->slots.count++;
    program->compares |= debug;
    ka_text reason = {0};
    if (slot->op == KA_VLIW_INVALID) {
        slot->fault = KA_VLIW_BAD_SLOT;
        explain_unknown_op(&reason, engine, json);
    } else if (decode(parser, slot, &reason)) {
        if (!debug && position >= program->limits.slots[engine])
            slot->fault = KA_VLIW_TOO_MANY_SLOTS;
        return KA_OK;
    }
    if (!leave_array(json, depth)) {
        ka_text_free(&reason);
        return KA_INVALID;
    }
    invalidate(parser, slot, start, &reason);
    return KA_OK;
}

ka_code ka_vliw_parse_unknown_engine(ka_vliw_parser *parser)
{
    ka_vliw_program *program = parser->program;
    KA_TRY(make_room(parser));
    char typed[SOURCE_BYTES];
    ka_format(typed, sizeof typed, "%.*s", (int)ka_min((int64_t)parser->json.length, SOURCE_BYTES),
              parser->json.text);
    ka_suggestion near = {.typed = typed};
    for (const char *const *name = ka_vliw_engine_names; *name; name++)
        ka_suggestion_offer(&near, *name);
    ka_text reason = {0};
    ka_text_printf(&reason, "unknown engine '%s'%s", typed, ka_suggestion_hint(&near, ""));
    ka_vliw_slot *slot = &program->slots.items[program->slots.count++];
    *slot = (ka_vliw_slot){.engine = KA_VLIW_ENGINE_UNKNOWN, .fault = KA_VLIW_BAD_SLOT};
    invalidate(parser, slot, token_start(&parser->json), &reason);
    return KA_OK;
}
