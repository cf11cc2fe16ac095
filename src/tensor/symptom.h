/** What the wrong elements of an output have in common. */
#ifndef KA_TENSOR_SYMPTOM_H
#define KA_TENSOR_SYMPTOM_H

#include "base/text.h"

typedef enum ka_cell { KA_CELL_RIGHT, KA_CELL_WRONG, KA_CELL_UNWRITTEN } ka_cell;

/** An output as a row-major grid: the last axis across, all the others down. */
typedef struct ka_grid {
    int64_t rows, columns;
    const double *got, *expected;
    const double *bound;  /**< how far each element may be from `expected` */
    const uint8_t *cells; /**< a ka_cell for each */
} ka_grid;

/** Writes one clause without a full stop, such as "every output is 2.000 times the reference".
 * False, and an empty string, when the evidence supports nothing. */
bool ka_symptom_describe(const ka_grid *grid, char *buffer, size_t size);

/** Adds a map of at most 8 lines of 64 characters, each ending in a newline: '.' right, 'x' wrong,
 * '?' never written. In a larger grid a character stands for a block, and shows its worst cell. */
void ka_symptom_draw(const ka_grid *grid, ka_text *map);

#endif
