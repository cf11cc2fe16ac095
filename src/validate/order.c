#include "validate/order.h"

#include "bench/bench.h"

/* Together these stay well within what Linux passes to a program. */
enum { MOST_SETTINGS = 1000, MOST_VALUE_BYTES = 64 << 10 };

static const char *const own_keys[] = {"id",           "name",  "source",   "code", "filename",
                                       "problem_code", "bench", "diagnose", NULL};

static ka_code add_scalar(const json_t *value, const char *key, ka_text *text, ka_error *error)
{
    char number[32];
    if (json_is_string(value))
        ka_text_add(text, json_string_value(value));
    else if (json_is_integer(value))
        ka_text_printf(text, "%lld", (long long)json_integer_value(value));
    else if (json_is_real(value))
        ka_text_add(text, ka_real_text(number, json_real_value(value)));
    else if (json_is_boolean(value))
        ka_text_add(text, json_is_true(value) ? "true" : "false");
    else
        return ka_fail(error, KA_INVALID, "'%s' needs a string, a number, true or false here", key);
    return KA_OK;
}

/* After NAME=, a list is one value with commas. */
static ka_code add_value(ka_entry *entry, const ka_option *option, const char *name,
                         const json_t *value, ka_error *error)
{
    ka_text text = {0};
    bool listed = name && json_is_array(value);
    ka_text_printf(&text, "%s%s", name ? name : "", name ? "=" : "");
    ka_code code = listed ? KA_OK : add_scalar(value, option->name, &text, error);
    for (size_t i = 0; listed && code == KA_OK && i < json_array_size(value); i++) {
        ka_text_add(&text, i ? "," : "");
        code = add_scalar(json_array_get(value, i), option->name, &text, error);
    }
    if (code == KA_OK && (entry->settings.count == MOST_SETTINGS || text.length > MOST_VALUE_BYTES))
        code = ka_fail(error, KA_INVALID, "'%s' has too many values, or one above %d KiB",
                       option->name, MOST_VALUE_BYTES >> 10);
    if (code == KA_OK)
        code = text.failed ? ka_fail_memory(error)
                           : ka_entry_set(entry, option->name, ka_text_string(&text), error);
    ka_text_free(&text);
    return code;
}

static ka_code read_option(ka_entry *entry, const ka_option *option, json_t *value, ka_error *error)
{
    bool listed = json_is_array(value);
    if ((listed || json_is_object(value)) && !(option->traits & KA_OPTION_REPEATS))
        return ka_fail(error, KA_INVALID, "'%s' takes one value", option->name);
    for (size_t i = 0; i < (listed ? json_array_size(value) : 1); i++) {
        json_t *item = listed ? json_array_get(value, i) : value, *member;
        const char *name;
        if (!json_is_object(item))
            KA_TRY(add_value(entry, option, NULL, item, error));
        json_object_foreach (item, name, member)
            KA_TRY(add_value(entry, option, name, member, error));
    }
    return KA_OK;
}

static ka_code refuse_key(const char *key, ka_error *error)
{
    const ka_option_group *const *const lists[] = {ka_check_option_groups, ka_bench_option_groups};
    ka_suggestion near = {.typed = key};
    for (const char *const *own = own_keys; *own; own++)
        ka_suggestion_offer(&near, *own);
    for (int i = 0; i < KA_COUNT(lists); i++)
        for (const ka_option_group *const *group = lists[i]; *group; group++)
            for (const ka_option *option = (*group)->options; option->name; option++)
                ka_suggestion_offer(&near, option->name);
    return ka_fail(error, KA_INVALID, "unknown key '%.100s'%s", key, ka_suggestion_hint(&near, ""));
}

static ka_code read_options(ka_grading_order *order, const ka_settings *defaults, ka_error *error)
{
    const char *key;
    json_t *value;
    json_object_foreach (order->json, key, value) {
        const char *const *own = own_keys;
        while (*own && strcmp(*own, key) != 0)
            own++;
        const ka_option *option = ka_entry_option(key);
        if (!*own && !option)
            return refuse_key(key, error);
        if (!*own && !json_is_null(value))
            KA_TRY(read_option(&order->entry, option, value, error));
    }
    ka_strings given = {0};
    for (int i = 0; i < order->entry.settings.count; i++)
        ka_strings_add(&given, order->entry.settings.items[i].option->name);
    ka_code code = given.failed ? ka_fail_memory(error) : KA_OK;
    for (int i = 0; code == KA_OK && i < defaults->count; i++) {
        const char *name = defaults->items[i].option->name;
        bool replaced = order->problem_code && strcmp(name, "problem") == 0;
        if (ka_entry_option(name) && !ka_strings_contain(&given, name) && !replaced)
            code = ka_entry_set(&order->entry, name, defaults->items[i].value, error);
    }
    ka_strings_free(&given);
    return code;
}

static ka_code read_text(const json_t *json, const char *key, const char **text, ka_error *error)
{
    const json_t *value = json_object_get(json, key);
    *text = json_string_value(value);
    return *text || !value || json_is_null(value)
               ? KA_OK
               : ka_fail(error, KA_INVALID, "'%s' must be a string", key);
}

static ka_code read_switch(const json_t *json, const char *key, bool *on, ka_error *error)
{
    const json_t *value = json_object_get(json, key);
    if (json_is_boolean(value))
        *on = json_is_true(value);
    else if (value && !json_is_null(value))
        return ka_fail(error, KA_INVALID, "'%s' must be true or false", key);
    return KA_OK;
}

static ka_code read_files(ka_grading_order *order, ka_error *error)
{
    const json_t *source = json_object_get(order->json, "source");
    bool listed = json_is_array(source);
    size_t count = listed ? json_array_size(source) : source && !json_is_null(source);
    for (size_t i = 0; i < count; i++) {
        const char *path = json_string_value(listed ? json_array_get(source, i) : source);
        if (!path || strlen(path) >= PATH_MAX || count > MOST_SETTINGS)
            return ka_fail(error, KA_INVALID, "'source' must be a file's path, or a list of them");
        ka_strings_add(&order->entry.files, path);
    }
    const char *name = order->filename;
    if (name && (!order->code || !*name || *name == '.' || strchr(name, '/')))
        return ka_fail(error, KA_INVALID,
                       "'filename' goes with 'code', and is a plain name such as kernel.c");
    return order->entry.files.failed ? ka_fail_memory(error) : KA_OK;
}

ka_code ka_grading_order_read(ka_grading_order *order, const char *line, size_t length,
                              const ka_settings *defaults, ka_error *error)
{
    json_error_t trouble;
    if (!(order->json =
              json_loadb(line, length, JSON_REJECT_DUPLICATES | JSON_DECODE_ANY, &trouble)))
        return ka_fail(error, KA_INVALID, "the request is not JSON: %s, at byte %d", trouble.text,
                       trouble.position);
    if (!json_is_object(order->json))
        return ka_fail(error, KA_INVALID, "a request is one JSON object, on a line of its own");
    const char *name;
    KA_TRY(read_text(order->json, "name", &name, error));
    KA_TRY(read_text(order->json, "code", &order->code, error));
    KA_TRY(read_text(order->json, "filename", &order->filename, error));
    KA_TRY(read_text(order->json, "problem_code", &order->problem_code, error));
    KA_TRY(read_switch(order->json, "bench", &order->bench, error));
    KA_TRY(read_switch(order->json, "diagnose", &order->diagnose, error));
    KA_TRY(read_files(order, error));
    KA_TRY(read_options(order, defaults, error));
    if (order->problem_code && ka_settings_get(&order->entry.settings, "problem"))
        return ka_fail(error, KA_INVALID, "give 'problem' or 'problem_code', not both");
    if (order->code && !order->filename)
        order->filename = "solution.py";
    if (!name)
        name = order->code                ? order->filename
               : order->entry.files.count ? order->entry.files.items[0]
                                          : "kernel";
    order->entry.name = strdup(name);
    return order->entry.name ? KA_OK : ka_fail_memory(error);
}

void ka_grading_order_free(ka_grading_order *order)
{
    json_decref(order->json);
    ka_entry_free(&order->entry);
}
