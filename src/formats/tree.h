/** A YAML file as a tree, with errors that give the line. */
#ifndef KA_FORMATS_TREE_H
#define KA_FORMATS_TREE_H

#include "base/text.h"

#include <yaml.h>

typedef struct ka_tree {
    const char *label;
    ka_error *error;
    yaml_document_t document;
    int merges_left;
} ka_tree;

enum { KA_MOST_PAIRS = 128 };

/** The keys of a mapping, which are all text, with their values; start from {0}. */
typedef struct ka_pairs {
    const yaml_node_t *keys[KA_MOST_PAIRS], *values[KA_MOST_PAIRS];
    int count;
} ka_pairs;

/** Start from {label, error}. On failure there is nothing to free. `root` may become NULL. */
ka_code ka_tree_load(ka_tree *tree, const char *text, size_t size, const yaml_node_t **root);
void ka_tree_free(ka_tree *tree);

/** Records "LABEL, line N: " and the message. */
void ka_tree_complain(ka_tree *tree, const yaml_node_t *node, const char *format, ...) KA_PRINTF(3);
#define ka_tree_fail(...) (ka_tree_complain(__VA_ARGS__), KA_INVALID)

/** Adds the mapping's pairs, and those that it merges with <<, but none whose key `pairs` has
 * already. `what` names the mapping in messages. */
ka_code ka_tree_pairs(ka_tree *tree, const yaml_node_t *node, const char *what, ka_pairs *pairs);
/** False, adding nothing, if `pairs` has that key already or is full. */
bool ka_pairs_add(ka_pairs *pairs, const yaml_node_t *key, const yaml_node_t *value);
/** The value of that key, or NULL. */
const yaml_node_t *ka_pairs_find(const ka_pairs *pairs, const char *key);
/** A list's items in turn, then NULL. Anything else is a list of itself. */
const yaml_node_t *ka_tree_item(ka_tree *tree, const yaml_node_t *node, int index);
/** Adds a single value, without the space around it. `key` names it in messages. */
ka_code ka_tree_scalar(ka_tree *tree, const yaml_node_t *node, const char *key, ka_text *text);
bool ka_tree_is_null(const yaml_node_t *node);

static inline const char *ka_tree_key(const ka_pairs *pairs, int index)
{
    return (const char *)pairs->keys[index]->data.scalar.value;
}

#endif
