/** Finds the names in a call line, without parsing it: the compiler does that. */
#ifndef KA_TARGET_LINE_H
#define KA_TARGET_LINE_H

#include "cases/problem.h"

#define KA_WORD_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_0123456789"

/** Adds the identifiers of a C or Python line that stand for values, and, unless `called` is NULL,
 * those that are called. Members, strings and comments are passed over. */
void ka_line_scan(const char *line, ka_strings *values, ka_strings *called);
/** A bit for each tensor of the problem that the line names. The line may be NULL. */
unsigned ka_line_tensors(const char *line, const ka_problem *problem);
/** Past the string or comment at `at`; `at` itself if there is none. */
const char *ka_line_past_inert(const char *at);

#endif
