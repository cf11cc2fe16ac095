/** The values that inputs take. */
#ifndef KA_CASES_VALUES_H
#define KA_CASES_VALUES_H

#include "cases/problem.h"

/* Further traits of a pattern. They matter for a user's own operator, whose bound is estimated. */
enum {
    KA_PATTERN_DEGENERATE = 1 << 16, /**< singular for many operators, so a miss only warns */
    KA_PATTERN_DELICATE = 1 << 17,   /**< right formulas differ here, so only a gross miss fails */
    KA_PATTERN_UNBOUNDED = 1 << 18   /**< holds values that no --range admits */
};

enum { KA_MAX_PATTERNS = 64 };

/** The patterns for every operator, ending at a NULL name. */
extern const ka_pattern ka_patterns[];

/** Lists those that suit the problem, "normal" first, and returns how many. */
int ka_patterns_for(const ka_problem *problem, const ka_pattern *list[KA_MAX_PATTERNS]);
/** NULL if the problem has no such pattern. */
const ka_pattern *ka_pattern_find(const ka_problem *problem, const char *name);

/** Fills the inputs of a shaped, allocated task from its pattern, key and origin. */
void ka_values_generate(const ka_problem *problem, ka_task *task, const ka_rows *rows,
                        ka_pool *pool);

#endif
