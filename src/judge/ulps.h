/** Errors in units in the last place of the true result. */
#ifndef KA_JUDGE_ULPS_H
#define KA_JUDGE_ULPS_H

#include "judge/judge.h"

/** The errors of `got`, where the truth is `value` plus `low` ULPs; `low` may be NULL. An infinity
 * counts as the number after the type's largest, and as right for any result beyond that. An error
 * is 0 where both are NaN, and NaN where one is. */
void ka_ulps_between(ka_dtype dtype, const double *got, const double *value, const double *low,
                     int64_t n, double *errors);

/** The worst error of a check under --ulp. Start from {0}. */
typedef struct ka_worst_ulps {
    double ulps, got, expected;
    ka_dtype dtype;
    /** Of an elementwise operator: each input, at that element. */
    double arguments[KA_MAX_TENSORS];
    int argument_count;
} ka_worst_ulps;

/** Takes in a judged task. It does nothing unless the problem is held to ULPs. */
void ka_worst_ulps_note(ka_worst_ulps *worst, const ka_problem *problem, const ka_task *task,
                        const ka_tally *tally);
/** Of equal errors it keeps that of the smaller argument, whatever order they came in. */
void ka_worst_ulps_merge(ka_worst_ulps *worst, const ka_worst_ulps *other);

#endif
