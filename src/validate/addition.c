#include "validate/addition.h"

#include "formats/tree.h"

#include <stdlib.h>
#include <string.h>

/* JSON is YAML. */
static void add_json(ka_text *text, const json_t *value)
{
    char *json = json_dumps(value, JSON_ENCODE_ANY);
    ka_text_add(text, json ? json : "");
    text->failed |= !json;
    free(json);
}

void ka_yaml_add_kernel(ka_text *text, const json_t *kernel, int indent, const char *newline)
{
    const char *key;
    json_t *value;
    char mark = '-';
    json_object_foreach ((json_t *)kernel, key, value) {
        ka_text_printf(text, "%*s%c %s: ", indent, "", mark, key);
        add_json(text, value);
        ka_text_add(text, newline);
        mark = ' ';
    }
}

/* A mark counts characters, and leaves out a byte order mark. */
static size_t offset_of(const char *file, yaml_mark_t mark)
{
    const char *at = file + (strncmp(file, "\xef\xbb\xbf", 3) == 0 ? 3 : 0);
    for (size_t line = 0; line < mark.line && *at; line++)
        at += strcspn(at, "\n") + (strchr(at, '\n') != NULL);
    for (size_t column = 0; column < mark.column && *at; column++)
        for (at++; (*at & 0xc0) == 0x80;)
            at++;
    return (size_t)(at - file);
}

/* The list ends where the next key starts; the comments just before that are the key's. */
static size_t end_of_block(const char *file, const yaml_node_t *list)
{
    size_t end = offset_of(file, (yaml_mark_t){.line = list->end_mark.line});
    if (!file[offset_of(file, list->end_mark)])
        return strlen(file);
    while (end) {
        size_t start = end - 1;
        while (start && file[start - 1] != '\n')
            start--;
        if (!strchr("#\r\n", file[start]))
            break;
        end = start;
    }
    return end;
}

static void insert(ka_text *text, const char *file, ka_tree *tree, const yaml_node_t *list,
                   const json_t *kernel)
{
    const char *newline = strstr(file, "\r\n") ? "\r\n" : "\n";
    size_t end = 0;
    if (list->data.sequence.style == YAML_FLOW_SEQUENCE_STYLE) {
        end = (size_t)ka_max((int64_t)offset_of(file, list->end_mark) - 1, 0);
        const yaml_node_t *last = NULL;
        for (int i = 0; ka_tree_item(tree, list, i); i++)
            last = ka_tree_item(tree, list, i);
        const char *after = last ? file + offset_of(file, last->end_mark) : ",";
        ka_text_add_bytes(text, file, end);
        ka_text_add(text, after[strspn(after, " \t\r\n")] == ',' ? "" : ", ");
        add_json(text, kernel);
    } else {
        end = end_of_block(file, list);
        ka_text_add_bytes(text, file, end);
        ka_text_add(text, end && file[end - 1] != '\n' ? newline : "");
        ka_yaml_add_kernel(text, kernel, (int)list->start_mark.column, newline);
    }
    ka_text_add(text, file + end);
}

ka_code ka_yaml_append_kernel(ka_text *text, const ka_text *file, const char *label,
                              const json_t *kernel, ka_error *error)
{
    ka_tree tree = {label, error};
    const yaml_node_t *root;
    ka_pairs pairs = {0};
    if (strlen(ka_text_string(file)) != file->length)
        return ka_fail(error, KA_INVALID, "%s: save the file as UTF-8 text first", label);
    KA_TRY(ka_tree_load(&tree, ka_text_string(file), file->length, &root));
    ka_code code = root ? ka_tree_pairs(&tree, root, "the file", &pairs) : KA_OK;
    const yaml_node_t *list = ka_pairs_find(&pairs, "kernels");
    if (code == KA_OK && (!list || list->type != YAML_SEQUENCE_NODE))
        code = ka_fail(error, KA_INVALID, "%s has no list of 'kernels' to add to", label);
    if (code == KA_OK)
        insert(text, file->data, &tree, list, kernel);
    ka_tree_free(&tree);
    return code;
}
