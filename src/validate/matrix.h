/** A kernel's `matrix` in kassay.yaml: it stands for one kernel in each cell. */
#ifndef KA_VALIDATE_MATRIX_H
#define KA_VALIDATE_MATRIX_H

#include "formats/tree.h"

#include <jansson.h>

enum { KA_MOST_AXES = 8, KA_MOST_VALUE_BYTES = 100000 };

typedef struct ka_matrix_axis {
    const yaml_node_t *key; /**< NULL if the matrix is just a list of rows */
    const yaml_node_t *values;
    int count, at;
    int first, end; /**< its variables, among the cell's */
} ka_matrix_axis;

/** Start from the first three fields. */
typedef struct ka_matrix {
    ka_tree *tree;
    bool (*is_kernels_key)(const char *key);
    /** Shared by the file's matrices. For each variable: true once it is used, and until then its
     * line. */
    json_t *uses;

    ka_matrix_axis axes[KA_MOST_AXES];
    int count;
    ka_pairs cell; /**< the variables of the present cell */
} ka_matrix;

/** Adds the axes that it lacks. More than `most_cells` cells are refused. */
ka_code ka_matrix_add(ka_matrix *matrix, const yaml_node_t *node, int most_cells);
/** Sets `cell`, which is at first the first one. */
ka_code ka_matrix_enter(ka_matrix *matrix);
/** Moves on to the next cell, for ka_matrix_enter(). False after the last. */
bool ka_matrix_step(ka_matrix *matrix);

/** Adds the cell's variables that are keys of a kernel, but those that `pairs` has. */
void ka_matrix_add_keys(ka_matrix *matrix, ka_pairs *pairs);
/** Adds `value`, with each {VARIABLE} replaced. It stops soon after KA_MOST_VALUE_BYTES. */
void ka_matrix_fill(ka_matrix *matrix, const char *value, ka_text *text);
/** Adds " [f16, -O3]": what tells the cell apart, beyond what its `name` as written says. */
void ka_matrix_label(const ka_matrix *matrix, const char *name, ka_text *text);
/** Refuses a variable that no kernel of the file has used, which is most likely misspelt. */
ka_code ka_matrix_check_uses(ka_tree *tree, json_t *uses);

#endif
