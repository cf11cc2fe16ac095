/** Keeps the worst error of a kernel that is held to ULPs. */
#ifndef KA_JUDGE_ULPS_H
#define KA_JUDGE_ULPS_H

#include "judge/finding.h"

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
/** Where one argument is all that a wrong value comes from, adds it to the finding's message. That
 * is under --ulp, and in a sweep of every input. */
void ka_word_argument(const ka_problem *problem, const ka_task *task, ka_finding *finding);
/** Of equal errors it keeps that of the smaller argument, whatever order they came in. */
void ka_worst_ulps_merge(ka_worst_ulps *worst, const ka_worst_ulps *other);

#endif
