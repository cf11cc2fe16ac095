#include "formats/tree.h"

#include <ctype.h>
#include <string.h>

enum { MOST_DEPTH = 16, MOST_MERGES = 1000, MOST_ANCHORS = 10000 };

static ka_code explain(ka_tree *tree, const yaml_parser_t *parser, const char *text, size_t size)
{
    if (parser->error == YAML_MEMORY_ERROR)
        return ka_fail_memory(tree->error);
    const char *problem = parser->problem ? parser->problem : "this is not YAML";
    if (parser->error == YAML_READER_ERROR) {
        size_t line = 1;
        for (size_t i = 0; i < parser->problem_offset && i < size; i++)
            line += text[i] == '\n';
        return ka_fail(tree->error, KA_INVALID, "%s, line %zu: %s; save the file as UTF-8 text",
                       tree->label, line, problem);
    }
    char context[160] = "";
    if (parser->context)
        ka_format(context, sizeof context, " (%s, from line %zu)", parser->context,
                  parser->context_mark.line + 1);
    static const char *const hints[][2] = {
        {"tab", "; indent with plain spaces, not tabs"},
        {"cannot start any token",
         "; indent with plain spaces, not tabs, and quote a value that starts with a symbol"},
        {"expected ':'", "; write 'key: value', where a plain space follows the colon"},
        {"alias", "; a glob that starts with * needs quotes"},
        {"mapping values",
         "; here and on the line before, check the indentation, that a plain space follows the "
         "key's ':', and that a value with ': ' in it has quotes"},
    };
    const char *hint = "";
    for (int i = 0; i < KA_COUNT(hints) && !*hint; i++)
        if (strstr(problem, hints[i][0]) || strstr(context, hints[i][0]))
            hint = hints[i][1];
    return ka_fail(tree->error, KA_INVALID, "%s, line %zu: %s%s%s", tree->label,
                   parser->problem_mark.line + 1, problem, context, hint);
}

/* libyaml takes quadratic time over deep nesting and many anchors, and would load only the first
 * of several documents; so the events are looked at first. */
static ka_code survey(ka_tree *tree, yaml_parser_t *parser, const char *text, size_t size)
{
    int depth = 0, roots = 0, anchors = 0;
    for (yaml_event_t event; yaml_parser_parse(parser, &event);) {
        yaml_event_type_t type = event.type;
        size_t line = event.start_mark.line + 1;
        bool scalar = type == YAML_SCALAR_EVENT;
        bool opens = type == YAML_MAPPING_START_EVENT || type == YAML_SEQUENCE_START_EVENT;
        roots += !depth && (opens || (scalar && (event.data.scalar.length || !roots)));
        depth += opens - (type == YAML_MAPPING_END_EVENT || type == YAML_SEQUENCE_END_EVENT);
        anchors += (scalar && event.data.scalar.anchor) ||
                   (type == YAML_MAPPING_START_EVENT && event.data.mapping_start.anchor) ||
                   (type == YAML_SEQUENCE_START_EVENT && event.data.sequence_start.anchor);
        bool zero = scalar && memchr(event.data.scalar.value, 0, event.data.scalar.length);
        yaml_event_delete(&event);
        const char *fault = depth > MOST_DEPTH       ? "nested more than 16 deep"
                            : anchors > MOST_ANCHORS ? "more than 10,000 anchors"
                            : roots > 1              ? "a second document; the file holds one"
                            : zero                   ? "a value holds a zero byte"
                                                     : NULL;
        if (fault)
            return ka_fail(tree->error, KA_INVALID, "%s, line %zu: %s", tree->label, line, fault);
        if (type == YAML_STREAM_END_EVENT)
            return KA_OK;
    }
    return explain(tree, parser, text, size);
}

ka_code ka_tree_load(ka_tree *tree, const char *text, size_t size, const yaml_node_t **root)
{
    ka_code code = KA_OK;
    for (int pass = 0; pass < 2 && code == KA_OK; pass++) {
        yaml_parser_t parser;
        if (!yaml_parser_initialize(&parser))
            return ka_fail_memory(tree->error);
        yaml_parser_set_input_string(&parser, (const unsigned char *)text, size);
        if (pass == 0)
            code = survey(tree, &parser, text, size);
        else if (!yaml_parser_load(&parser, &tree->document))
            code = explain(tree, &parser, text, size);
        yaml_parser_delete(&parser);
    }
    *root = code == KA_OK ? yaml_document_get_root_node(&tree->document) : NULL;
    return code;
}

void ka_tree_free(ka_tree *tree)
{
    yaml_document_delete(&tree->document);
}

void ka_tree_complain(ka_tree *tree, const yaml_node_t *node, const char *format, ...)
{
    char message[1024];
    va_list args;
    va_start(args, format);
    ka_vformat(message, sizeof message, format, args);
    va_end(args);
    ka_error_set(tree->error, KA_INVALID, "%s, line %zu: %s", tree->label,
                 node->start_mark.line + 1, message);
}

const yaml_node_t *ka_tree_item(ka_tree *tree, const yaml_node_t *node, int index)
{
    if (node->type != YAML_SEQUENCE_NODE)
        return index == 0 ? node : NULL;
    const yaml_node_item_t *items = node->data.sequence.items.start;
    return index < node->data.sequence.items.top - items
               ? yaml_document_get_node(&tree->document, items[index])
               : NULL;
}

/* As with flags, an underscore stands for a dash. */
static int find_key(const ka_pairs *pairs, const char *key)
{
    for (int i = 0; i < pairs->count; i++) {
        const char *a = ka_tree_key(pairs, i), *b = key;
        for (; *a && *b && (*a == *b || (strchr("-_", *a) && strchr("-_", *b))); a++)
            b++;
        if (!*a && !*b)
            return i;
    }
    return -1;
}

const yaml_node_t *ka_pairs_find(const ka_pairs *pairs, const char *key)
{
    int index = find_key(pairs, key);
    return index < 0 ? NULL : pairs->values[index];
}

bool ka_pairs_add(ka_pairs *pairs, const yaml_node_t *key, const yaml_node_t *value)
{
    if (pairs->count == KA_MOST_PAIRS || find_key(pairs, (const char *)key->data.scalar.value) >= 0)
        return false;
    pairs->keys[pairs->count] = key;
    pairs->values[pairs->count++] = value;
    return true;
}

static ka_code add_pairs(ka_tree *tree, const yaml_node_t *node, const char *what, ka_pairs *pairs)
{
    if (node->type != YAML_MAPPING_NODE)
        return ka_tree_fail(tree, node, "%s must be a mapping, of the form 'key: value'", what);
    if (tree->merges_left-- == 0)
        return ka_tree_fail(tree, node, "a mapping merges itself, or more than %d others",
                            MOST_MERGES);
    const yaml_node_t *merged = NULL;
    int first = pairs->count;
    for (const yaml_node_pair_t *pair = node->data.mapping.pairs.start;
         pair < node->data.mapping.pairs.top; pair++) {
        const yaml_node_t *key = yaml_document_get_node(&tree->document, pair->key);
        const yaml_node_t *value = yaml_document_get_node(&tree->document, pair->value);
        if (key->type != YAML_SCALAR_NODE)
            return ka_tree_fail(tree, key, "a key must be a name; put a value with { in quotes");
        const char *name = (const char *)key->data.scalar.value;
        int found = find_key(pairs, name);
        bool merges = strcmp(name, "<<") == 0;
        if (found >= first || (merges && merged))
            return ka_tree_fail(tree, key, "'%s' is given twice", name);
        if (merges)
            merged = value;
        if (merges || found >= 0)
            continue;
        if (!ka_pairs_add(pairs, key, value))
            return ka_tree_fail(tree, key, "%s has more than %d keys", what, KA_MOST_PAIRS);
    }
    const yaml_node_t *item;
    for (int i = 0; merged && (item = ka_tree_item(tree, merged, i)); i++)
        KA_TRY(add_pairs(tree, item, "what << merges", pairs));
    return KA_OK;
}

ka_code ka_tree_pairs(ka_tree *tree, const yaml_node_t *node, const char *what, ka_pairs *pairs)
{
    tree->merges_left = MOST_MERGES;
    return add_pairs(tree, node, what, pairs);
}

bool ka_tree_is_null(const yaml_node_t *node)
{
    if (node->type != YAML_SCALAR_NODE || node->data.scalar.style != YAML_PLAIN_SCALAR_STYLE)
        return false;
    const char *value = (const char *)node->data.scalar.value;
    return !*value || strcmp(value, "~") == 0 || strcasecmp(value, "null") == 0;
}

ka_code ka_tree_scalar(ka_tree *tree, const yaml_node_t *node, const char *key, ka_text *text)
{
    if (node->type != YAML_SCALAR_NODE)
        return ka_tree_fail(tree, node, "'%s' takes a single value here, not a %s", key,
                            node->type == YAML_MAPPING_NODE ? "mapping" : "list");
    if (ka_tree_is_null(node))
        return ka_tree_fail(tree, node, "'%s' has no value", key);
    const unsigned char *start = node->data.scalar.value, *end = start + node->data.scalar.length;
    while (start < end && isspace(*start))
        start++;
    while (start < end && isspace(end[-1]))
        end--;
    ka_text_add_bytes(text, start, (size_t)(end - start));
    return text->failed ? ka_fail_memory(tree->error) : KA_OK;
}
