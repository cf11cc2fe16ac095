#include "validate/config.h"

#include "validate/pattern.h"
#include "validate/reader.h"

#include <stdlib.h>
#include <string.h>

/* Aliases, globs and matrices can make a small file stand for a huge one. */
enum { MOST_TOTAL_BYTES = 512 << 20 };

typedef struct parser {
    ka_reader reader;
    ka_config *config;
    json_t *names; /* how often each has been asked for */
    int room;
    size_t total_bytes;
} parser;

static const char *const style_keys[] = {"check", "fix", NULL};

/* A name that the file gives must be unique; one that is made up gets a number. */
static ka_code name_kernel(parser *p, const yaml_node_t *node, const ka_entry *model, bool matched,
                           const char *path, ka_entry *entry)
{
    const char *op = ka_settings_get(&model->settings, "op");
    ka_text name = {0};
    ka_pattern_fill(&name, model->name ? model->name : "", path);
    if (!model->name)
        ka_text_add(&name, *path ? path : op ? op : "kernel");
    else if (matched && !strstr(model->name, "{stem}"))
        ka_text_printf(&name, ":%s", path);
    ka_text_add(&name, ka_text_string(&p->reader.label));
    for (json_int_t uses = 1; uses;) {
        uses = json_integer_value(json_object_get(p->names, ka_text_string(&name)));
        json_object_set_new_nocheck(p->names, ka_text_string(&name), json_integer(uses + 1));
        if (uses && (model->name || name.failed)) {
            ka_tree_complain(&p->reader.tree, node, "two kernels are named '%s'",
                             ka_text_string(&name));
            ka_text_free(&name);
            return KA_INVALID;
        }
        if (uses)
            ka_text_printf(&name, " (%d)", (int)uses + 1);
    }
    p->total_bytes += name.length;
    entry->name = ka_text_take(&name);
    return entry->name ? KA_OK : ka_fail_memory(p->reader.tree.error);
}

/* `match` takes the place of the model's file number `globbed`, if that is not -1. */
static ka_code add_kernel(parser *p, const yaml_node_t *node, const ka_entry *model, int globbed,
                          const char *match)
{
    ka_config *config = p->config;
    if (config->count == KA_MOST_KERNELS || p->total_bytes > MOST_TOTAL_BYTES)
        return ka_tree_fail(&p->reader.tree, node,
                            "above the limit of %d kernels, or %d MiB of settings", KA_MOST_KERNELS,
                            MOST_TOTAL_BYTES >> 20);
    if (config->count == p->room) {
        p->room = 2 * p->room + 16;
        ka_entry *entries = realloc(config->entries, (size_t)p->room * sizeof *entries);
        if (!entries)
            return ka_fail_memory(p->reader.tree.error);
        config->entries = entries;
    }
    ka_entry *entry = &config->entries[config->count++];
    *entry = (ka_entry){.expects_failure = model->expects_failure};
    if (model->lacking && !(entry->lacking = strdup(model->lacking)))
        return ka_fail_memory(p->reader.tree.error);
    ka_code code = name_kernel(p, node, model, globbed >= 0, match, entry);
    int files = model->files.count;
    for (int i = 0; code == KA_OK && i < files + model->settings.count; i++) {
        const ka_setting *item = i < files ? NULL : &model->settings.items[i - files];
        ka_text value = {0};
        ka_pattern_fill(&value, item ? item->value : model->files.items[i], match);
        p->total_bytes += value.length + 64;
        if (item)
            code = ka_entry_set(entry, item->option->name, ka_text_string(&value),
                                p->reader.tree.error);
        else
            ka_strings_add(&entry->files, i == globbed ? match : ka_text_string(&value));
        entry->files.failed |= value.failed;
        ka_text_free(&value);
    }
    return entry->files.failed ? ka_fail_memory(p->reader.tree.error) : code;
}

static ka_code expand(parser *p, const yaml_node_t *node, const ka_entry *model)
{
    const ka_strings *files = &model->files;
    int globbed = -1;
    for (int i = 0; i < files->count; i++) {
        if (!ka_is_pattern(files->items[i]))
            continue;
        if (globbed >= 0)
            return ka_tree_fail(&p->reader.tree, node,
                                "'source' may hold one glob, since each match is a kernel");
        globbed = i;
    }
    if (globbed < 0)
        return add_kernel(p, node, model, -1, files->count ? files->items[0] : "");
    ka_strings matches = {0};
    ka_pattern_match(files->items[globbed], &matches);
    ka_code code = matches.failed ? ka_fail_memory(p->reader.tree.error) : KA_OK;
    if (code == KA_OK && !matches.count)
        code = ka_tree_fail(&p->reader.tree, node, "no file matches '%s'", files->items[globbed]);
    /* A file that all the kernels share is not one of them. */
    for (int i = 0; code == KA_OK && i < matches.count; i++)
        if (!ka_strings_contain(files, matches.items[i]))
            code = add_kernel(p, node, model, globbed, matches.items[i]);
    ka_strings_free(&matches);
    return code;
}

static ka_code read_cells(parser *p, const yaml_node_t *node)
{
    const yaml_node_t *owners[] = {node, p->reader.defaults};
    p->reader.matrix.count = 0;
    for (int i = 0; i < KA_COUNT(owners) && owners[i]; i++) {
        ka_pairs pairs = {0};
        KA_TRY(ka_tree_pairs(&p->reader.tree, owners[i], "a kernel", &pairs));
        if (ka_pairs_find(&pairs, "matrix"))
            KA_TRY(
                ka_matrix_add(&p->reader.matrix, ka_pairs_find(&pairs, "matrix"), KA_MOST_KERNELS));
    }
    do {
        ka_entry model = {0};
        KA_TRY(ka_matrix_enter(&p->reader.matrix));
        ka_code code = ka_reader_entry(&p->reader, node, &model);
        if (code == KA_OK)
            code = expand(p, node, &model);
        ka_entry_free(&model);
        KA_TRY(code);
    } while (ka_matrix_step(&p->reader.matrix));
    return KA_OK;
}

static ka_code read_kernels(parser *p, const yaml_node_t *list)
{
    if (list->type != YAML_SEQUENCE_NODE)
        return ka_tree_fail(&p->reader.tree, list,
                            "'kernels' must be a list: start each one with '- '");
    const yaml_node_t *node;
    for (int i = 0; (node = ka_tree_item(&p->reader.tree, list, i)); i++)
        KA_TRY(read_cells(p, node));
    KA_TRY(ka_matrix_check_uses(&p->reader.tree, p->reader.matrix.uses));
    return p->config->count ? KA_OK
                            : ka_tree_fail(&p->reader.tree, list, "'kernels' lists no kernel");
}

static ka_code read_style(parser *p, const yaml_node_t *node)
{
    ka_config *config = p->config;
    if (node->type == YAML_SCALAR_NODE)
        return ka_reader_string(&p->reader, node, "style", &config->style_check);
    ka_pairs pairs = {0};
    KA_TRY(ka_tree_pairs(&p->reader.tree, node, "'style'", &pairs));
    for (int i = 0; i < pairs.count; i++) {
        int key = ka_key_index(style_keys, ka_tree_key(&pairs, i));
        if (key < 0)
            return ka_reader_unknown_key(&p->reader, &pairs, i, style_keys);
        KA_TRY(ka_reader_string(&p->reader, pairs.values[i], style_keys[key],
                                key ? &config->style_fix : &config->style_check));
    }
    return config->style_check ? KA_OK
                               : ka_tree_fail(&p->reader.tree, node, "'style' needs a 'check'");
}

static ka_code read_root(parser *p, const yaml_node_t *root)
{
    enum { STYLE, TEST, REPAIR, DEFAULTS, KERNELS };
    const yaml_node_t *values[KERNELS + 1] = {0};
    ka_pairs pairs = {0};
    if (root && !ka_tree_is_null(root))
        KA_TRY(ka_tree_pairs(&p->reader.tree, root, "the file", &pairs));
    for (int i = 0; i < pairs.count; i++) {
        int key = ka_key_index(ka_top_keys, ka_tree_key(&pairs, i));
        if (key < 0)
            return ka_reader_unknown_key(&p->reader, &pairs, i, ka_top_keys);
        values[key] = pairs.values[i];
    }
    if (values[STYLE])
        KA_TRY(read_style(p, values[STYLE]));
    if (values[TEST])
        KA_TRY(ka_reader_string(&p->reader, values[TEST], "test", &p->config->test));
    if (values[REPAIR])
        KA_TRY(ka_reader_string(&p->reader, values[REPAIR], "repair", &p->config->repair));
    if ((p->reader.defaults = values[DEFAULTS])) {
        /* Read on its own first, for the mistakes in keys that every kernel overrides. */
        ka_entry defaults = {0};
        ka_code code = ka_reader_entry(&p->reader, p->reader.defaults, &defaults);
        ka_entry_free(&defaults);
        KA_TRY(code);
    }
    if (!values[KERNELS])
        return ka_fail(p->reader.tree.error, KA_INVALID,
                       "%s has no 'kernels'; 'kassay init' writes a file that works",
                       p->reader.tree.label);
    return read_kernels(p, values[KERNELS]);
}

ka_code ka_config_parse(ka_config *config, const char *text, size_t size, const char *label,
                        ka_error *error)
{
    *config = (ka_config){0};
    parser p = {{{label, error}}, config};
    const yaml_node_t *root;
    KA_TRY(ka_tree_load(&p.reader.tree, text, size, &root));
    p.names = json_object();
    p.reader.matrix = (ka_matrix){&p.reader.tree, ka_is_kernels_key, json_object()};
    ka_code code = p.names && p.reader.matrix.uses ? read_root(&p, root) : ka_fail_memory(error);
    json_decref(p.reader.matrix.uses);
    ka_text_free(&p.reader.label);
    ka_strings_free(&p.reader.features);
    json_decref(p.names);
    ka_tree_free(&p.reader.tree);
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
