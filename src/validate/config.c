#include "validate/config.h"

#include "bench/bench.h"
#include "report/json.h"
#include "validate/matrix.h"
#include "validate/pattern.h"
#include "validate/requires.h"
#include "validate/variables.h"

#include <stdlib.h>

/* Aliases can make a small file stand for a huge one. */
enum { MOST_VALUES = 1000, MOST_REQUIREMENTS = 32, MOST_TOTAL_BYTES = 512 << 20 };

typedef struct reader {
    ka_tree tree;
    ka_config *config;
    const yaml_node_t *defaults;
    json_t *names; /* how often each has been asked for */
    ka_matrix matrix;
    ka_text label; /* of the matrix's present cell */
    ka_strings features;
    int room;
    size_t total_bytes;
} reader;

static const char *const top_keys[] = {"style", "test", "repair", "defaults", "kernels", NULL};
static const char *const style_keys[] = {"check", "fix", NULL};
static const char *const entry_keys[] = {"name", "source", "matrix", "requires", "expect", NULL};

static int index_of(const char *const *words, const char *word)
{
    for (int i = 0; words[i]; i++)
        if (strcasecmp(words[i], word) == 0)
            return i;
    return -1;
}

static int key_index(const char *const *keys, const char *key)
{
    int index = index_of(keys, key);
    return index >= 0 && strcmp(keys[index], key) == 0 ? index : -1;
}

static ka_code unknown_key(reader *r, const ka_pairs *pairs, int at, const char *const *keys)
{
    const char *key = ka_tree_key(pairs, at);
    bool in_entry = keys == entry_keys;
    char known[192] = "; the keys here are";
    ka_suggestion near = {.typed = key + strspn(key, "-")};
    for (int i = 0; keys[i]; i++) {
        ka_suggestion_offer(&near, keys[i]);
        ka_append(known, sizeof known, "%s %s", i ? "," : "", keys[i]);
    }
    const ka_option_group *const *lists[] = {ka_check_option_groups, ka_bench_option_groups};
    for (int i = 0; in_entry && i < KA_COUNT(lists); i++)
        for (const ka_option_group *const *group = lists[i]; *group; group++)
            for (const ka_option *option = (*group)->options; option->name; option++)
                ka_suggestion_offer(&near, option->name);
    if (in_entry)
        ka_append(known, sizeof known, " and the long flags of kassay check and kassay bench");

    const char *hint = near.best ? ka_suggestion_hint(&near, "") : known;
    const yaml_node_t *before = at ? pairs->values[at - 1] : NULL;
    if (ka_tree_is_null(pairs->values[at]) && before && before->type == YAML_SCALAR_NODE &&
        before->end_mark.line == pairs->keys[at]->start_mark.line)
        hint = "; inside { }, a value with a comma needs quotes";
    else if (keys != top_keys && key_index(top_keys, key) >= 0)
        hint = "; that key belongs at the top of the file";
    else if (keys == top_keys && (ka_entry_option(key) || key_index(entry_keys, key) >= 0))
        hint = "; that key belongs in an entry of 'kernels', or in 'defaults'";
    return ka_tree_fail(&r->tree, pairs->keys[at], "unknown key '%s'%s", key, hint);
}

static bool is_kernels_key(const char *key)
{
    return strcmp(key, "matrix") != 0 && (ka_entry_option(key) || key_index(entry_keys, key) >= 0);
}

/* A line of C keeps its dollars, and a command leaves them to the shell. */
static bool takes_variables(const char *key)
{
    static const char *const forms[] = {"FLAGS", "HEADER", "COMPILER", "PROGRAM", "REVISION", NULL};
    const ka_option *option = ka_entry_option(key);
    return option ? option->traits & KA_OPTION_PATH || strstr(option->name, "runner") ||
                        (option->value && key_index(forms, option->value) >= 0)
                  : strcmp(key, "source") == 0;
}

/* Adds one value, with the matrix's variables filled in, and then the environment's. */
static ka_code read_scalar(reader *r, const yaml_node_t *node, const char *key, ka_text *text)
{
    ka_text written = {0}, filled = {0};
    ka_error unset;
    ka_code code = ka_tree_scalar(&r->tree, node, key, &written);
    ka_matrix_fill(&r->matrix, ka_text_string(&written), &filled);
    if (!takes_variables(key))
        ka_text_add(text, ka_text_string(&filled));
    else if (code == KA_OK &&
             ka_variables_fill(ka_text_string(&filled), KA_MOST_VALUE_BYTES, text, &unset) != KA_OK)
        code = ka_tree_fail(&r->tree, node, "%s", unset.message);
    if (code == KA_OK && (written.failed || filled.failed || text->failed))
        code = ka_fail_memory(r->tree.error);
    ka_text_free(&written);
    ka_text_free(&filled);
    return code;
}

static ka_code read_string(reader *r, const yaml_node_t *node, const char *key, char **string)
{
    ka_text text = {0};
    ka_code code = read_scalar(r, node, key, &text);
    if (code == KA_OK && !text.length)
        code = ka_tree_fail(&r->tree, node, "'%s' is empty", key);
    *string = ka_text_take(&text);
    return code;
}

/* A list stands for what the flag separates with spaces, a colon or commas. */
static ka_code join(reader *r, const yaml_node_t *node, const ka_option *option, ka_text *text)
{
    const char *form = option->value;
    bool list = strcmp(form, "LINE") != 0;
    const char *between = strcmp(form, "FLAGS") == 0 ? " " : strchr(form, ':') ? ":" : ",";
    if (!list)
        return read_scalar(r, node, option->name, text);
    const yaml_node_t *item;
    for (int i = 0; text->length <= KA_MOST_VALUE_BYTES && (item = ka_tree_item(&r->tree, node, i));
         i++) {
        ka_text_add(text, i ? between : "");
        KA_TRY(read_scalar(r, item, option->name, text));
    }
    return KA_OK;
}

static ka_code add_value(reader *r, ka_entry *entry, const ka_option *option, const char *name,
                         const yaml_node_t *node)
{
    ka_text text = {0};
    ka_text_printf(&text, "%s%s", name ? name : "", name ? "=" : "");
    ka_code code = join(r, node, option, &text);
    if (code == KA_OK &&
        (text.length > KA_MOST_VALUE_BYTES || entry->settings.count >= MOST_VALUES))
        code = ka_tree_fail(&r->tree, node, "a kernel may have %d values of up to %d bytes",
                            MOST_VALUES, KA_MOST_VALUE_BYTES);
    if (code == KA_OK)
        code = ka_entry_set(entry, option->name, ka_text_string(&text), r->tree.error);
    ka_text_free(&text);
    return code;
}

static ka_code read_switch(reader *r, ka_entry *entry, const ka_option *option,
                           const yaml_node_t *node)
{
    static const char *const words[] = {"false", "true", "no", "yes", "off", "on", NULL};
    char *word = NULL;
    ka_code code = read_string(r, node, option->name, &word);
    int index = code == KA_OK ? index_of(words, word) : 0;
    if (index < 0)
        code = ka_tree_fail(&r->tree, node, "'%s' is true or false, not '%s'", option->name, word);
    free(word);
    return code == KA_OK ? ka_entry_set(entry, option->name, words[index % 2], r->tree.error)
                         : code;
}

static ka_code read_option(reader *r, ka_entry *entry, const ka_option *option,
                           const yaml_node_t *node)
{
    if (!option->value)
        return read_switch(r, entry, option, node);
    if (!(option->traits & KA_OPTION_REPEATS))
        return add_value(r, entry, option, NULL, node);
    const yaml_node_t *item;
    for (int i = 0; (item = ka_tree_item(&r->tree, node, i)); i++) {
        ka_pairs pairs = {0};
        if (item->type != YAML_MAPPING_NODE) {
            KA_TRY(add_value(r, entry, option, NULL, item));
            continue;
        }
        KA_TRY(ka_tree_pairs(&r->tree, item, option->name, &pairs));
        for (int j = 0; j < pairs.count; j++) {
            if (ka_tree_is_null(pairs.values[j]))
                return ka_tree_fail(&r->tree, pairs.keys[j],
                                    "'%s' in '%s' has no value; write {N: 64}, or {N: [8, 16]}",
                                    ka_tree_key(&pairs, j), option->name);
            KA_TRY(add_value(r, entry, option, ka_tree_key(&pairs, j), pairs.values[j]));
        }
    }
    return KA_OK;
}

static ka_code read_files(reader *r, ka_entry *entry, const yaml_node_t *node)
{
    const yaml_node_t *item;
    for (int i = 0; (item = ka_tree_item(&r->tree, node, i)); i++) {
        char *path = NULL;
        ka_code code = read_string(r, item, "source", &path);
        if (code == KA_OK && (i >= MOST_VALUES || strlen(path) > KA_MOST_VALUE_BYTES))
            code = ka_tree_fail(&r->tree, node, "'source' has too many files, or too long a path");
        if (code == KA_OK)
            ka_strings_add(&entry->files, path);
        free(path);
        KA_TRY(code);
    }
    return entry->files.failed ? ka_fail_memory(r->tree.error) : KA_OK;
}

static ka_code read_requirements(reader *r, ka_entry *entry, const yaml_node_t *node)
{
    ka_text lacking = {0};
    ka_code code = KA_OK;
    const yaml_node_t *item;
    for (int i = 0; code == KA_OK && (item = ka_tree_item(&r->tree, node, i)); i++) {
        char *name = NULL;
        ka_error mistake;
        code = i < MOST_REQUIREMENTS ? read_string(r, item, "requires", &name)
                                     : ka_tree_fail(&r->tree, node, "'requires' may list %d things",
                                                    MOST_REQUIREMENTS);
        if (code == KA_OK && ka_requirement_check(name, &r->features, &lacking, &mistake) != KA_OK)
            code = ka_tree_fail(&r->tree, item, "%s", mistake.message);
        free(name);
    }
    entry->lacking = lacking.length ? ka_text_take(&lacking) : NULL;
    return code;
}

static ka_code read_expectation(reader *r, ka_entry *entry, const yaml_node_t *node)
{
    char *word = NULL;
    ka_code code = read_string(r, node, "expect", &word);
    int index = code == KA_OK ? index_of((const char *const[]){"pass", "fail", NULL}, word) : 0;
    if (index < 0)
        code = ka_tree_fail(&r->tree, node, "'expect' is pass or fail, not '%s'", word);
    entry->expects_failure = index == 1;
    free(word);
    return code;
}

/* The defaults, on their own, have no matrix to fill them in. */
static bool awaits_a_kernel(reader *r, const yaml_node_t *node, const yaml_node_t *value)
{
    const yaml_node_t *item;
    for (int i = 0; node == r->defaults && (item = ka_tree_item(&r->tree, value, i)); i++)
        if (item->type == YAML_SCALAR_NODE && strchr((const char *)item->data.scalar.value, '{'))
            return true;
    return false;
}

/* A kernel's own keys come before its cell's, and those before the defaults. */
static ka_code read_entry(reader *r, const yaml_node_t *node, ka_entry *entry)
{
    ka_pairs pairs = {0};
    KA_TRY(ka_tree_pairs(&r->tree, node, node == r->defaults ? "'defaults'" : "a kernel", &pairs));
    ka_matrix_add_keys(&r->matrix, &pairs);
    if (r->defaults)
        KA_TRY(ka_tree_pairs(&r->tree, r->defaults, "'defaults'", &pairs));
    const yaml_node_t *name = ka_pairs_find(&pairs, "name");
    ka_text_free(&r->label);
    ka_matrix_label(&r->matrix,
                    name && name->type == YAML_SCALAR_NODE ? (const char *)name->data.scalar.value
                                                           : "",
                    &r->label);
    for (int i = 0; i < pairs.count; i++) {
        const char *key = ka_tree_key(&pairs, i);
        const ka_option *option = ka_entry_option(key);
        if (strcmp(key, "matrix") == 0 ||
            (is_kernels_key(key) && awaits_a_kernel(r, node, pairs.values[i])))
            continue;
        if (strcmp(key, "name") == 0)
            KA_TRY(read_string(r, pairs.values[i], key, &entry->name));
        else if (strcmp(key, "source") == 0)
            KA_TRY(read_files(r, entry, pairs.values[i]));
        else if (strcmp(key, "requires") == 0)
            KA_TRY(read_requirements(r, entry, pairs.values[i]));
        else if (strcmp(key, "expect") == 0)
            KA_TRY(read_expectation(r, entry, pairs.values[i]));
        else if (option)
            KA_TRY(read_option(r, entry, option, pairs.values[i]));
        else
            return unknown_key(r, &pairs, i, entry_keys);
    }
    return KA_OK;
}

/* A name that the file gives must be unique; one that is made up gets a number. */
static ka_code name_kernel(reader *r, const yaml_node_t *node, const ka_entry *model, bool matched,
                           const char *path, ka_entry *entry)
{
    const char *op = ka_settings_get(&model->settings, "op");
    ka_text name = {0};
    ka_pattern_fill(&name, model->name ? model->name : "", path);
    if (!model->name)
        ka_text_add(&name, *path ? path : op ? op : "kernel");
    else if (matched && !strstr(model->name, "{stem}"))
        ka_text_printf(&name, ":%s", path);
    ka_text_add(&name, ka_text_string(&r->label));
    for (json_int_t uses = 1; uses;) {
        uses = json_integer_value(json_object_get(r->names, ka_text_string(&name)));
        json_object_set_new_nocheck(r->names, ka_text_string(&name), json_integer(uses + 1));
        if (uses && (model->name || name.failed)) {
            ka_tree_complain(&r->tree, node, "two kernels are named '%s'", ka_text_string(&name));
            ka_text_free(&name);
            return KA_INVALID;
        }
        if (uses)
            ka_text_printf(&name, " (%d)", (int)uses + 1);
    }
    r->total_bytes += name.length;
    entry->name = ka_text_take(&name);
    return entry->name ? KA_OK : ka_fail_memory(r->tree.error);
}

/* `match` takes the place of the model's file number `globbed`, if that is not -1. */
static ka_code add_kernel(reader *r, const yaml_node_t *node, const ka_entry *model, int globbed,
                          const char *match)
{
    ka_config *config = r->config;
    if (config->count == KA_MOST_KERNELS || r->total_bytes > MOST_TOTAL_BYTES)
        return ka_tree_fail(&r->tree, node, "above the limit of %d kernels, or %d MiB of settings",
                            KA_MOST_KERNELS, MOST_TOTAL_BYTES >> 20);
    if (config->count == r->room) {
        r->room = 2 * r->room + 16;
        ka_entry *entries = realloc(config->entries, (size_t)r->room * sizeof *entries);
        if (!entries)
            return ka_fail_memory(r->tree.error);
        config->entries = entries;
    }
    ka_entry *entry = &config->entries[config->count++];
    *entry = (ka_entry){.expects_failure = model->expects_failure};
    if (model->lacking && !(entry->lacking = strdup(model->lacking)))
        return ka_fail_memory(r->tree.error);
    ka_code code = name_kernel(r, node, model, globbed >= 0, match, entry);
    int files = model->files.count;
    for (int i = 0; code == KA_OK && i < files + model->settings.count; i++) {
        const ka_setting *item = i < files ? NULL : &model->settings.items[i - files];
        ka_text value = {0};
        ka_pattern_fill(&value, item ? item->value : model->files.items[i], match);
        r->total_bytes += value.length + 64;
        if (item)
            code = ka_entry_set(entry, item->option->name, ka_text_string(&value), r->tree.error);
        else
            ka_strings_add(&entry->files, i == globbed ? match : ka_text_string(&value));
        entry->files.failed |= value.failed;
        ka_text_free(&value);
    }
    return entry->files.failed ? ka_fail_memory(r->tree.error) : code;
}

static ka_code expand(reader *r, const yaml_node_t *node, const ka_entry *model)
{
    const ka_strings *files = &model->files;
    int globbed = -1;
    for (int i = 0; i < files->count; i++) {
        if (!ka_is_pattern(files->items[i]))
            continue;
        if (globbed >= 0)
            return ka_tree_fail(&r->tree, node,
                                "'source' may hold one glob, since each match is a kernel");
        globbed = i;
    }
    if (globbed < 0)
        return add_kernel(r, node, model, -1, files->count ? files->items[0] : "");
    ka_strings matches = {0};
    ka_pattern_match(files->items[globbed], &matches);
    ka_code code = matches.failed ? ka_fail_memory(r->tree.error) : KA_OK;
    if (code == KA_OK && !matches.count)
        code = ka_tree_fail(&r->tree, node, "no file matches '%s'", files->items[globbed]);
    /* A file that all the kernels share is not one of them. */
    for (int i = 0; code == KA_OK && i < matches.count; i++)
        if (!ka_strings_contain(files, matches.items[i]))
            code = add_kernel(r, node, model, globbed, matches.items[i]);
    ka_strings_free(&matches);
    return code;
}

static ka_code read_cells(reader *r, const yaml_node_t *node)
{
    const yaml_node_t *owners[] = {node, r->defaults};
    r->matrix.count = 0;
    for (int i = 0; i < KA_COUNT(owners) && owners[i]; i++) {
        ka_pairs pairs = {0};
        KA_TRY(ka_tree_pairs(&r->tree, owners[i], "a kernel", &pairs));
        if (ka_pairs_find(&pairs, "matrix"))
            KA_TRY(ka_matrix_add(&r->matrix, ka_pairs_find(&pairs, "matrix"), KA_MOST_KERNELS));
    }
    do {
        ka_entry model = {0};
        KA_TRY(ka_matrix_enter(&r->matrix));
        ka_code code = read_entry(r, node, &model);
        if (code == KA_OK)
            code = expand(r, node, &model);
        ka_entry_free(&model);
        KA_TRY(code);
    } while (ka_matrix_step(&r->matrix));
    return KA_OK;
}

static ka_code read_kernels(reader *r, const yaml_node_t *list)
{
    if (list->type != YAML_SEQUENCE_NODE)
        return ka_tree_fail(&r->tree, list, "'kernels' must be a list: start each one with '- '");
    const yaml_node_t *node;
    for (int i = 0; (node = ka_tree_item(&r->tree, list, i)); i++)
        KA_TRY(read_cells(r, node));
    KA_TRY(ka_matrix_check_uses(&r->tree, r->matrix.uses));
    return r->config->count ? KA_OK : ka_tree_fail(&r->tree, list, "'kernels' lists no kernel");
}

static ka_code read_style(reader *r, const yaml_node_t *node)
{
    ka_config *config = r->config;
    if (node->type == YAML_SCALAR_NODE)
        return read_string(r, node, "style", &config->style_check);
    ka_pairs pairs = {0};
    KA_TRY(ka_tree_pairs(&r->tree, node, "'style'", &pairs));
    for (int i = 0; i < pairs.count; i++) {
        int key = key_index(style_keys, ka_tree_key(&pairs, i));
        if (key < 0)
            return unknown_key(r, &pairs, i, style_keys);
        KA_TRY(read_string(r, pairs.values[i], style_keys[key],
                           key ? &config->style_fix : &config->style_check));
    }
    return config->style_check ? KA_OK : ka_tree_fail(&r->tree, node, "'style' needs a 'check'");
}

static ka_code read_root(reader *r, const yaml_node_t *root)
{
    enum { STYLE, TEST, REPAIR, DEFAULTS, KERNELS };
    const yaml_node_t *values[KERNELS + 1] = {0};
    ka_pairs pairs = {0};
    if (root && !ka_tree_is_null(root))
        KA_TRY(ka_tree_pairs(&r->tree, root, "the file", &pairs));
    for (int i = 0; i < pairs.count; i++) {
        int key = key_index(top_keys, ka_tree_key(&pairs, i));
        if (key < 0)
            return unknown_key(r, &pairs, i, top_keys);
        values[key] = pairs.values[i];
    }
    if (values[STYLE])
        KA_TRY(read_style(r, values[STYLE]));
    if (values[TEST])
        KA_TRY(read_string(r, values[TEST], "test", &r->config->test));
    if (values[REPAIR])
        KA_TRY(read_string(r, values[REPAIR], "repair", &r->config->repair));
    if ((r->defaults = values[DEFAULTS])) {
        /* Read on its own first, for the mistakes in keys that every kernel overrides. */
        ka_entry defaults = {0};
        ka_code code = read_entry(r, r->defaults, &defaults);
        ka_entry_free(&defaults);
        KA_TRY(code);
    }
    if (!values[KERNELS])
        return ka_fail(r->tree.error, KA_INVALID,
                       "%s has no 'kernels'; 'kassay init' writes a file that works",
                       r->tree.label);
    return read_kernels(r, values[KERNELS]);
}

ka_code ka_config_parse(ka_config *config, const char *text, size_t size, const char *label,
                        ka_error *error)
{
    *config = (ka_config){0};
    reader r = {.tree = {label, error}, .config = config};
    const yaml_node_t *root;
    KA_TRY(ka_tree_load(&r.tree, text, size, &root));
    r.names = json_object();
    r.matrix = (ka_matrix){&r.tree, is_kernels_key, json_object()};
    ka_code code = r.names && r.matrix.uses ? read_root(&r, root) : ka_fail_memory(error);
    json_decref(r.matrix.uses);
    ka_text_free(&r.label);
    ka_strings_free(&r.features);
    json_decref(r.names);
    ka_tree_free(&r.tree);
    return code;
}

void ka_config_free(ka_config *config)
{
    for (int i = 0; i < config->count; i++)
        ka_entry_free(&config->entries[i]);
    void *owned[] = {config->entries, config->style_check, config->style_fix, config->test,
                     config->repair};
    for (int i = 0; i < KA_COUNT(owned); i++)
        free(owned[i]);
    *config = (ka_config){0};
}
