/** A line on the terminal that says how far a slow command has got. Silent anywhere else. */
#ifndef KA_CLI_PROGRESS_H
#define KA_CLI_PROGRESS_H

#include "base/common.h"

/** Start from {0}. */
typedef struct ka_progress {
    double next_s;
    bool shown;
} ka_progress;

/** A `total` of 0 shows no count. */
void ka_progress_show(ka_progress *progress, const char *what, int done, int total);
void ka_progress_clear(ka_progress *progress);

#endif
