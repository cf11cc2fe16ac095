#include "validate/matrix.h"

#include <string.h>

/* A list of mappings is as deep as a kernel's value goes; an alias may go round for ever. */
enum { DEEPEST_VALUE = 3, LONGEST_VARIABLE = 64 };

static const char *text_of(const yaml_node_t *node)
{
    return (const char *)node->data.scalar.value;
}

static ka_code add_axis(ka_matrix *matrix, const yaml_node_t *key, const yaml_node_t *values)
{
    for (int i = 0; key && i < matrix->count; i++)
        if (matrix->axes[i].key && strcmp(text_of(matrix->axes[i].key), text_of(key)) == 0)
            return KA_OK;
    int count = values->type == YAML_SEQUENCE_NODE
                    ? (int)(values->data.sequence.items.top - values->data.sequence.items.start)
                    : !ka_tree_is_null(values);
    if (!count)
        return ka_tree_fail(matrix->tree, values, "'%s' has no values; write [A, B]",
                            key ? text_of(key) : "matrix");
    if (matrix->count == KA_MOST_AXES)
        return ka_tree_fail(matrix->tree, values, "a matrix may have %d axes", KA_MOST_AXES);
    matrix->axes[matrix->count++] = (ka_matrix_axis){key, values, count};
    return KA_OK;
}

ka_code ka_matrix_add(ka_matrix *matrix, const yaml_node_t *node, int most_cells)
{
    ka_pairs pairs = {0};
    KA_TRY(node->type == YAML_SEQUENCE_NODE
               ? add_axis(matrix, NULL, node)
               : ka_tree_pairs(matrix->tree, node, "'matrix'", &pairs));
    for (int i = 0; i < pairs.count; i++)
        KA_TRY(add_axis(matrix, pairs.keys[i], pairs.values[i]));
    double cells = 1;
    for (int i = 0; i < matrix->count; i++)
        cells *= matrix->axes[i].count;
    return cells > most_cells
               ? ka_tree_fail(matrix->tree, node, "the matrix has %.0f cells; the limit is %d",
                              cells, most_cells)
               : KA_OK;
}

static void note_use(ka_matrix *matrix, int variable)
{
    json_object_set_new_nocheck(matrix->uses, ka_tree_key(&matrix->cell, variable), json_true());
}

ka_code ka_matrix_enter(ka_matrix *matrix)
{
    ka_pairs *cell = &matrix->cell;
    cell->count = 0;
    for (ka_matrix_axis *axis = matrix->axes; axis < matrix->axes + matrix->count; axis++) {
        const yaml_node_t *value = ka_tree_item(matrix->tree, axis->values, axis->at);
        bool is_row = !axis->key || (value->type == YAML_MAPPING_NODE &&
                                     !matrix->is_kernels_key(text_of(axis->key)));
        axis->first = cell->count;
        if (is_row)
            KA_TRY(ka_tree_pairs(matrix->tree, value, "a row of 'matrix'", cell));
        else
            ka_pairs_add(cell, axis->key, value);
        axis->end = cell->count;
        for (int i = axis->first; i < axis->end; i++)
            if (!json_object_get(matrix->uses, ka_tree_key(cell, i)))
                json_object_set_new_nocheck(
                    matrix->uses, ka_tree_key(cell, i),
                    json_integer((json_int_t)cell->keys[i]->start_mark.line + 1));
        /* A row's first value may be there only to label it. */
        if (is_row && axis->end > axis->first)
            note_use(matrix, axis->first);
    }
    return KA_OK;
}

bool ka_matrix_step(ka_matrix *matrix)
{
    for (int i = matrix->count - 1; i >= 0; i--) {
        if (++matrix->axes[i].at < matrix->axes[i].count)
            return true;
        matrix->axes[i].at = 0;
    }
    return false;
}

void ka_matrix_add_keys(ka_matrix *matrix, ka_pairs *pairs)
{
    const ka_pairs *cell = &matrix->cell;
    for (int i = 0; i < cell->count; i++)
        if (matrix->is_kernels_key(ka_tree_key(cell, i)) &&
            ka_pairs_add(pairs, cell->keys[i], cell->values[i]))
            note_use(matrix, i);
}

/* A list becomes words, as of flags; and a mapping NAME=VALUE. */
static void add_flat(ka_tree *tree, const yaml_node_t *node, int depth, ka_text *text)
{
    if (node->type == YAML_SCALAR_NODE) {
        ka_text_add(text, text_of(node));
        return;
    }
    bool is_list = node->type == YAML_SEQUENCE_NODE;
    const yaml_node_pair_t *pairs = is_list ? NULL : node->data.mapping.pairs.start;
    ptrdiff_t count = is_list ? node->data.sequence.items.top - node->data.sequence.items.start
                              : node->data.mapping.pairs.top - pairs;
    for (int i = 0;
         i < count && depth < DEEPEST_VALUE && text->length <= KA_MOST_VALUE_BYTES && !text->failed;
         i++) {
        ka_text_add(text, i ? " " : "");
        if (!is_list) {
            add_flat(tree, yaml_document_get_node(&tree->document, pairs[i].key), depth + 1, text);
            ka_text_add(text, "=");
        }
        add_flat(tree,
                 is_list ? ka_tree_item(tree, node, i)
                         : yaml_document_get_node(&tree->document, pairs[i].value),
                 depth + 1, text);
    }
}

/* The variable whose name starts here, and ends at a closing brace; or -1. */
static int variable_at(const ka_matrix *matrix, const char *name)
{
    size_t length = strnlen(name, LONGEST_VARIABLE);
    const char *end = memchr(name, '}', length);
    for (int i = 0; end && i < matrix->cell.count; i++) {
        const char *key = ka_tree_key(&matrix->cell, i);
        if (strncmp(key, name, (size_t)(end - name)) == 0 && !key[end - name])
            return i;
    }
    return -1;
}

void ka_matrix_fill(ka_matrix *matrix, const char *value, ka_text *text)
{
    const char *rest = value;
    for (const char *at = value; (at = strchr(at, '{')) && text->length <= KA_MOST_VALUE_BYTES;
         at++) {
        int variable =
            at < rest || (at > value && at[-1] == '$') ? -1 : variable_at(matrix, at + 1);
        if (variable < 0)
            continue;
        ka_text_add_bytes(text, rest, (size_t)(at - rest));
        add_flat(matrix->tree, matrix->cell.values[variable], 0, text);
        note_use(matrix, variable);
        rest = strchr(at, '}') + 1;
    }
    ka_text_add(text, rest);
}

static bool is_told_by(const ka_matrix *matrix, const ka_matrix_axis *axis, const char *name)
{
    bool told = axis->count == 1 || axis->first == axis->end;
    for (int i = axis->first; i < axis->end; i++)
        told |= matrix->cell.values[i]->type == YAML_SCALAR_NODE &&
                text_of(matrix->cell.values[i]) == name;
    for (const char *at = name; !told && (at = strchr(at, '{')); at++) {
        int variable = variable_at(matrix, at + 1);
        told = variable >= axis->first && variable < axis->end;
    }
    return told;
}

void ka_matrix_label(const ka_matrix *matrix, const char *name, ka_text *text)
{
    bool any = false;
    for (const ka_matrix_axis *axis = matrix->axes; axis < matrix->axes + matrix->count; axis++) {
        if (is_told_by(matrix, axis, name))
            continue;
        ka_text_add(text, any ? ", " : " [");
        add_flat(matrix->tree, matrix->cell.values[axis->first], 0, text);
        any = true;
    }
    ka_text_add(text, any ? "]" : "");
}

ka_code ka_matrix_check_uses(ka_tree *tree, json_t *uses)
{
    const char *name;
    json_t *line;
    json_object_foreach (uses, name, line)
        if (json_is_integer(line))
            return ka_fail(
                tree->error, KA_INVALID,
                "%s, line %lld: the matrix's '%.100s' changes nothing. It should be a key "
                "that the kernel does not give itself, or stand in a value as {%.100s}",
                tree->label, (long long)json_integer_value(line), name, name);
    return KA_OK;
}
