/** Cuts text into lines, and lines into cells. */
#ifndef KA_FORMATS_CELLS_H
#define KA_FORMATS_CELLS_H

#include "base/common.h"

typedef struct ka_slice {
    const char *start, *end;
} ka_slice;

/** Start from {.rest = the text}. */
typedef struct ka_text_lines {
    ka_slice rest, line;
    int64_t number; /**< of `line`, from 1 */
} ka_text_lines;

/** Takes any of the three line endings. False at the end. */
bool ka_text_lines_next(ka_text_lines *lines);
/** False for a comment, and for a line of nothing but delimiters and space. */
bool ka_line_is_filled(ka_slice line);
bool ka_text_lines_next_filled(ka_text_lines *lines);

/** What the line's cells seem to be separated by; ' ' stands for any run of white space. */
char ka_line_delimiter(ka_slice line);

/** Start from {line, delimiter}. */
typedef struct ka_cells {
    ka_slice rest;
    char delimiter;
    ka_slice cell; /**< without quotes and surrounding space */
    bool quoted;
    int64_t number; /**< of `cell`, from 1 */
} ka_cells;

/** False at the end. Empty cells at the end of the line do not count. */
bool ka_cells_next(ka_cells *cells);

/** Whether two lines hold the same cells, however they are delimited. */
bool ka_same_cells(ka_slice a, ka_slice b);

#endif
