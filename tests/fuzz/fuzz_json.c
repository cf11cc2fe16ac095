/* The JSON reader, against jansson: whatever jansson accepts, it must. */
#include "formats/json_reader.h"

#include <jansson.h>
#include <math.h>
#include <stdlib.h>

static void check_number(const ka_json_reader *json)
{
    char *text = strndup(json->text, json->length);
    double value = ka_json_real(json);
    if (value != ka_strtod(text, NULL) && !isnan(value))
        abort();
    free(text);
}

static void check_string(const ka_json_reader *json)
{
    ka_text value = {0};
    ka_json_unescape(json, &value);
    if (ka_json_is(json, value.data) != (strlen(value.data) == value.length))
        abort();
    ka_text_free(&value);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    ka_error error;
    ka_json_reader json;
    ka_json_reader_start(&json, (const char *)data, size, &error);
    while (ka_json_next(&json) > KA_TOKEN_END) {
        if (json.token == KA_TOKEN_NUMBER)
            check_number(&json);
        if (json.token == KA_TOKEN_STRING || json.token == KA_TOKEN_KEY)
            check_string(&json);
    }
    /* jansson lets a NUL follow a number. */
    json_t *peer = memchr(data, 0, size) ? NULL
                                         : json_loadb((const char *)data, size,
                                                      JSON_DECODE_ANY | JSON_ALLOW_NUL, NULL);
    if (peer && json.token != KA_TOKEN_END && json.depth < KA_JSON_MAX_DEPTH)
        abort();
    json_decref(peer);
    return 0;
}
