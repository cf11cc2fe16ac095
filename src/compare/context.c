#include "compare/context.h"

#include "formats/unicode.h"

/* White space as Python's str.strip() knows it. */
static bool is_space(uint32_t code)
{
    static const uint32_t ranges[][2] = {
        {0x09, 0x0d},     {0x1c, 0x20},     {0x85, 0x85},     {0xa0, 0xa0},     {0x1680, 0x1680},
        {0x2000, 0x200a}, {0x2028, 0x2029}, {0x202f, 0x202f}, {0x205f, 0x205f}, {0x3000, 0x3000}};
    for (int i = 0; i < KA_COUNT(ranges); i++)
        if (code >= ranges[i][0] && code <= ranges[i][1])
            return true;
    return false;
}

/* `string` is the value if that is a string, and otherwise empty. */
typedef bool field_test(const ka_json_reader *value, const ka_text *string);

static bool is_filled(const ka_json_reader *value, const ka_text *string)
{
    (void)value;
    uint32_t code = ' ';
    for (size_t at = 0; at < string->length && is_space(code);)
        at += ka_utf8_decode(string->data + at, string->data + string->length, &code);
    return !is_space(code);
}

static bool is_digest(const ka_json_reader *value, const ka_text *string)
{
    (void)value;
    return string->length == 64 && strspn(string->data, "0123456789abcdef") == 64;
}

static bool is_count(const ka_json_reader *value, const ka_text *string)
{
    (void)string;
    return value->token == KA_TOKEN_NUMBER && value->is_integer && ka_json_real(value) >= 0;
}

static bool is_positive_count(const ka_json_reader *value, const ka_text *string)
{
    return is_count(value, string) && ka_json_real(value) > 0;
}

static bool is_true(const ka_json_reader *value, const ka_text *string)
{
    (void)string;
    return value->token == KA_TOKEN_TRUE;
}

static const struct {
    const char *name;
    field_test *holds;
    const char *rule;
} required[] = {
    {"hardware", is_filled, "text that is not blank"},
    {"dtype", is_filled, "text that is not blank"},
    {"measurement_method", is_filled, "text that is not blank"},
    {"input_sha256", is_digest, "64 lower-case hex digits"},
    {"threads", is_positive_count, "an integer above 0"},
    {"warmup", is_count, "an integer of 0 or more"},
    {"synchronized", is_true, "true"},
};

static ka_code check_complete(const ka_json_reader *json, const char *name,
                              const ka_json_members *fields, ka_strings *withheld, ka_error *error)
{
    for (int i = 0; i < KA_COUNT(required); i++) {
        const ka_json_member *field = ka_json_member_find(fields, required[i].name);
        if (!field) {
            ka_strings_printf(withheld, "%s lacks %s", name, required[i].name);
            continue;
        }
        ka_json_reader value = ka_json_member_reader(json, field);
        ka_text string = {0};
        if (value.token == KA_TOKEN_STRING)
            ka_json_unescape(&value, &string);
        bool failed = string.failed;
        if (!failed && !required[i].holds(&value, &string))
            ka_strings_printf(withheld, "%s.%s must be %s", name, required[i].name,
                              required[i].rule);
        ka_text_free(&string);
        if (failed)
            return ka_fail_memory(error);
    }
    return KA_OK;
}

static ka_code values_differ(const ka_json_reader *json, const ka_json_member *a,
                             const ka_json_member *b, bool *differ, ka_error *error)
{
    char first[KA_DIGEST_SIZE], second[KA_DIGEST_SIZE];
    ka_json_reader value = ka_json_member_reader(json, a);
    KA_TRY(ka_json_digest(&value, true, first, error));
    value = ka_json_member_reader(json, b);
    KA_TRY(ka_json_digest(&value, true, second, error));
    *differ = strcmp(first, second) != 0;
    return KA_OK;
}

static ka_code list_differences(const ka_json_reader *json, const ka_json_members sides[2],
                                ka_strings *names, ka_strings *withheld, ka_error *error)
{
    for (int i = 0, j = 0; i < sides[0].count || j < sides[1].count;) {
        int order = i == sides[0].count ? 1
                    : j == sides[1].count
                        ? -1
                        : ka_json_key_order(&sides[0].items[i], &sides[1].items[j]);
        const ka_json_member *field = order <= 0 ? &sides[0].items[i] : &sides[1].items[j];
        bool differ = true;
        if (order == 0)
            KA_TRY(values_differ(json, field, &sides[1].items[j], &differ, error));
        if (differ)
            ka_strings_add(names, field->key.data);
        i += order <= 0;
        j += order >= 0;
    }
    ka_text reason = {0};
    for (int i = 0; i < names->count; i++)
        ka_text_printf(&reason, "%s%s", i ? ", " : "the contexts differ in ", names->items[i]);
    if (reason.length)
        ka_strings_add(withheld, reason.data);
    bool failed = reason.failed || names->failed;
    ka_text_free(&reason);
    return failed ? ka_fail_memory(error) : KA_OK;
}

ka_code ka_contexts_judge(const ka_json_reader *json, const ka_json_members *members,
                          ka_strings *differing, ka_strings *withheld, ka_error *error)
{
    static const char *const names[] = {"reference_context", "candidate_context"};
    ka_json_members sides[2] = {0};
    bool present[2] = {false, false};
    ka_code code = KA_OK;
    for (int side = 0; side < 2 && code == KA_OK; side++) {
        const ka_json_member *member = ka_json_member_find(members, names[side]);
        ka_json_reader value =
            member ? ka_json_member_reader(json, member) : (ka_json_reader){KA_TOKEN_NULL};
        if (value.token != KA_TOKEN_OBJECT) {
            ka_strings_printf(withheld, "%s is %s", names[side],
                              value.token == KA_TOKEN_NULL ? "missing" : "not an object");
            continue;
        }
        present[side] = true;
        code = ka_json_members_read(&value, &sides[side], error);
    }
    ka_strings differences = {0};
    if (code == KA_OK && present[0] && present[1])
        code = list_differences(json, sides, differing, &differences, error);
    /* A context that equals a complete one needs no test of its own, where 1.0 would not do for 1.
     */
    bool equal = present[0] && present[1] && !differences.count;
    for (int side = 0; side < (equal ? 1 : 2) && code == KA_OK; side++)
        if (present[side])
            code = check_complete(json, names[side], &sides[side], withheld, error);
    if (differences.count)
        ka_strings_add(withheld, differences.items[0]);
    withheld->failed |= differences.failed;
    ka_strings_free(&differences);
    ka_json_members_free(&sides[0]);
    ka_json_members_free(&sides[1]);
    return code;
}
