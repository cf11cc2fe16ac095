#include "validate/reader.h"

#include "bench/bench.h"
#include "validate/requires.h"
#include "validate/variables.h"

#include <stdlib.h>

/* Aliases can make a small file stand for a huge one. */
enum { MOST_VALUES = 1000, MOST_REQUIREMENTS = 32 };

const char *const ka_top_keys[] = {"style", "test", "repair", "defaults", "kernels", NULL};
static const char *const entry_keys[] = {"name", "source", "matrix", "requires", "expect", NULL};

static int index_of(const char *const *words, const char *word)
{
    for (int i = 0; words[i]; i++)
        if (strcasecmp(words[i], word) == 0)
            return i;
    return -1;
}

int ka_key_index(const char *const *keys, const char *key)
{
    int index = index_of(keys, key);
    return index >= 0 && strcmp(keys[index], key) == 0 ? index : -1;
}

ka_code ka_reader_unknown_key(ka_reader *r, const ka_pairs *pairs, int at, const char *const *keys)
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
    else if (keys != ka_top_keys && ka_key_index(ka_top_keys, key) >= 0)
        hint = "; that key belongs at the top of the file";
    else if (keys == ka_top_keys && (ka_entry_option(key) || ka_key_index(entry_keys, key) >= 0))
        hint = "; that key belongs in an entry of 'kernels', or in 'defaults'";
    return ka_tree_fail(&r->tree, pairs->keys[at], "unknown key '%s'%s", key, hint);
}

bool ka_is_kernels_key(const char *key)
{
    return strcmp(key, "matrix") != 0 &&
           (ka_entry_option(key) || ka_key_index(entry_keys, key) >= 0);
}

/* A line of C keeps its dollars, and a command leaves them to the shell. */
static bool takes_variables(const char *key)
{
    static const char *const forms[] = {"FLAGS", "HEADER", "COMPILER", "PROGRAM", "REVISION", NULL};
    const ka_option *option = ka_entry_option(key);
    return option ? option->traits & KA_OPTION_PATH || strstr(option->name, "runner") ||
                        (option->value && ka_key_index(forms, option->value) >= 0)
                  : strcmp(key, "source") == 0;
}

/* Adds one value, with the matrix's variables filled in, and then the environment's. */
static ka_code read_scalar(ka_reader *r, const yaml_node_t *node, const char *key, ka_text *text)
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

ka_code ka_reader_string(ka_reader *r, const yaml_node_t *node, const char *key, char **string)
{
    ka_text text = {0};
    ka_code code = read_scalar(r, node, key, &text);
    if (code == KA_OK && !text.length)
        code = ka_tree_fail(&r->tree, node, "'%s' is empty", key);
    *string = ka_text_take(&text);
    return code;
}

/* A list stands for what the flag separates with spaces, a colon or commas. */
static ka_code join(ka_reader *r, const yaml_node_t *node, const ka_option *option, ka_text *text)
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

static ka_code add_value(ka_reader *r, ka_entry *entry, const ka_option *option, const char *name,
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

static ka_code read_switch(ka_reader *r, ka_entry *entry, const ka_option *option,
                           const yaml_node_t *node)
{
    static const char *const words[] = {"false", "true", "no", "yes", "off", "on", NULL};
    char *word = NULL;
    ka_code code = ka_reader_string(r, node, option->name, &word);
    int index = code == KA_OK ? index_of(words, word) : 0;
    if (index < 0)
        code = ka_tree_fail(&r->tree, node, "'%s' is true or false, not '%s'", option->name, word);
    free(word);
    return code == KA_OK ? ka_entry_set(entry, option->name, words[index % 2], r->tree.error)
                         : code;
}

static ka_code read_option(ka_reader *r, ka_entry *entry, const ka_option *option,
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

static ka_code read_files(ka_reader *r, ka_entry *entry, const yaml_node_t *node)
{
    const yaml_node_t *item;
    for (int i = 0; (item = ka_tree_item(&r->tree, node, i)); i++) {
        char *path = NULL;
        ka_code code = ka_reader_string(r, item, "source", &path);
        if (code == KA_OK && (i >= MOST_VALUES || strlen(path) > KA_MOST_VALUE_BYTES))
            code = ka_tree_fail(&r->tree, node, "'source' has too many files, or too long a path");
        if (code == KA_OK)
            ka_strings_add(&entry->files, path);
        free(path);
        KA_TRY(code);
    }
    return entry->files.failed ? ka_fail_memory(r->tree.error) : KA_OK;
}

static ka_code read_requirements(ka_reader *r, ka_entry *entry, const yaml_node_t *node)
{
    ka_text lacking = {0};
    ka_code code = KA_OK;
    const yaml_node_t *item;
    for (int i = 0; code == KA_OK && (item = ka_tree_item(&r->tree, node, i)); i++) {
        char *name = NULL;
        ka_error mistake;
        code = i < MOST_REQUIREMENTS ? ka_reader_string(r, item, "requires", &name)
                                     : ka_tree_fail(&r->tree, node, "'requires' may list %d things",
                                                    MOST_REQUIREMENTS);
        if (code == KA_OK && ka_requirement_check(name, &r->features, &lacking, &mistake) != KA_OK)
            code = ka_tree_fail(&r->tree, item, "%s", mistake.message);
        free(name);
    }
    entry->lacking = lacking.length ? ka_text_take(&lacking) : NULL;
    return code;
}

static ka_code read_expectation(ka_reader *r, ka_entry *entry, const yaml_node_t *node)
{
    char *word = NULL;
    ka_code code = ka_reader_string(r, node, "expect", &word);
    int index = code == KA_OK ? index_of((const char *const[]){"pass", "fail", NULL}, word) : 0;
    if (index < 0)
        code = ka_tree_fail(&r->tree, node, "'expect' is pass or fail, not '%s'", word);
    entry->expects_failure = index == 1;
    free(word);
    return code;
}

/* The defaults, on their own, have no matrix to fill them in. */
static bool awaits_a_kernel(ka_reader *r, const yaml_node_t *node, const yaml_node_t *value)
{
    const yaml_node_t *item;
    for (int i = 0; node == r->defaults && (item = ka_tree_item(&r->tree, value, i)); i++)
        if (item->type == YAML_SCALAR_NODE && strchr((const char *)item->data.scalar.value, '{'))
            return true;
    return false;
}

ka_code ka_reader_entry(ka_reader *r, const yaml_node_t *node, ka_entry *entry)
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
            (ka_is_kernels_key(key) && awaits_a_kernel(r, node, pairs.values[i])))
            continue;
        if (strcmp(key, "name") == 0)
            KA_TRY(ka_reader_string(r, pairs.values[i], key, &entry->name));
        else if (strcmp(key, "source") == 0)
            KA_TRY(read_files(r, entry, pairs.values[i]));
        else if (strcmp(key, "requires") == 0)
            KA_TRY(read_requirements(r, entry, pairs.values[i]));
        else if (strcmp(key, "expect") == 0)
            KA_TRY(read_expectation(r, entry, pairs.values[i]));
        else if (option)
            KA_TRY(read_option(r, entry, option, pairs.values[i]));
        else
            return ka_reader_unknown_key(r, &pairs, i, entry_keys);
    }
    return KA_OK;
}
