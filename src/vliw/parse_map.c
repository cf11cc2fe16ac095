/* Reads the scratch map: {"address": [name, length], ...}. */
#include "formats/unicode.h"
#include "vliw/parser.h"

/* Keeps the latest string as text that any output can hold. Python lets a name be any value, so
 * another kind of token is kept as it is spelt. */
static int32_t keep_name(ka_vliw_parser *parser)
{
    ka_text name = {0}, *strings = &parser->program->strings;
    if (parser->json.token == KA_TOKEN_STRING)
        ka_json_unescape(&parser->json, &name);
    else
        ka_text_add_bytes(&name, parser->json.text, parser->json.length);
    size_t first = strings->length;
    for (size_t at = 0, length; at < name.length; at += length) {
        uint32_t code;
        length = (size_t)ka_max(1, ka_utf8_decode(name.data + at, name.data + name.length, &code));
        if (code && !ka_is_surrogate(code))
            ka_text_add_bytes(strings, name.data + at, length);
        else
            ka_text_add(strings, "\xef\xbf\xbd");
    }
    strings->failed |= name.failed;
    ka_text_free(&name);
    return ka_vliw_string_finish(parser->program, first);
}

static ka_code parse_variable(ka_vliw_parser *parser)
{
    ka_json_reader *json = &parser->json;
    ka_vliw_program *program = parser->program;
    char key[32];
    ka_format(key, sizeof key, "%.*s", (int)ka_min((int64_t)json->length, 31), json->text);
    int64_t address, size = program->limits.scratch_words;
    if (!ka_parse_int(key, &address))
        return ka_json_fail(json, "scratch_map: the key '%s' is not an address", key);

    bool listed = ka_json_next(json) == KA_TOKEN_ARRAY;
    bool named = listed && ka_json_next(json) >= KA_TOKEN_STRING;
    int32_t name = named ? keep_name(parser) : 0;
    bool sized = named && ka_json_next(json) == KA_TOKEN_NUMBER && json->fits && json->integer >= 0;
    int64_t length = json->integer;
    if (!sized || ka_json_next(json) != KA_TOKEN_ARRAY_END)
        return ka_json_fail(json, "scratch_map: address %s must have [name, length]", key);

    address += address < 0 ? size : 0;
    if (address < 0 || address >= size || !length)
        return KA_OK;
    if (!KA_RESERVE(program->variables, 1))
        return ka_fail_memory(parser->error);
    program->variables.items[program->variables.count++] = (ka_vliw_variable){
        .address = (int32_t)address,
        .end = (int32_t)(address + ka_min(length, size - address)),
        .name = name,
    };
    return KA_OK;
}

static int by_address(const void *left, const void *right)
{
    const ka_vliw_variable *a = left, *b = right;
    return a->address != b->address ? a->address - b->address : a->name - b->name;
}

ka_code ka_vliw_parse_scratch_map(ka_vliw_parser *parser)
{
    ka_json_reader *json = &parser->json;
    if (json->token == KA_TOKEN_NULL)
        return KA_OK;
    if (json->token != KA_TOKEN_OBJECT)
        return ka_json_fail(json, "scratch_map must map addresses to [name, length], not be %s",
                            ka_token_name(json->token));
    while (ka_json_next(json) == KA_TOKEN_KEY)
        KA_TRY(parse_variable(parser));

    ka_vliw_variable *variables = parser->program->variables.items;
    int64_t count = parser->program->variables.count;
    if (count)
        qsort(variables, (size_t)count, sizeof *variables, by_address);
    for (int64_t i = 0; i < count; i++)
        variables[i].reach = (int32_t)ka_max(variables[i].end, i ? variables[i - 1].reach : 0);
    return json->token == KA_TOKEN_OBJECT_END ? KA_OK : KA_INVALID;
}
