/** Reads the keys of kassay.yaml: one kernel's, as they are written for one cell of its matrix. */
#ifndef KA_VALIDATE_READER_H
#define KA_VALIDATE_READER_H

#include "validate/entry.h"
#include "validate/matrix.h"

typedef struct ka_reader {
    ka_tree tree;
    const yaml_node_t *defaults;
    ka_matrix matrix;
    ka_text label; /**< of the matrix's present cell */
    ka_strings features;
} ka_reader;

/** Those of the file itself, then NULL. */
extern const char *const ka_top_keys[];

/** -1 if it is not among the keys, which end at NULL. */
int ka_key_index(const char *const *keys, const char *key);
bool ka_is_kernels_key(const char *key);
/** The error for pair number `at`, which is none of `keys`. */
ka_code ka_reader_unknown_key(ka_reader *r, const ka_pairs *pairs, int at, const char *const *keys);
/** One value, which may not be empty. Free the string whatever this returns. */
ka_code ka_reader_string(ka_reader *r, const yaml_node_t *node, const char *key, char **string);
/** A kernel's own keys come before its cell's, and those before the defaults. Sets `label` too. */
ka_code ka_reader_entry(ka_reader *r, const yaml_node_t *node, ka_entry *entry);

#endif
