/** Judges one stretch of an output, element by element. Only judge.c needs this. */
#ifndef KA_JUDGE_STRETCH_H
#define KA_JUDGE_STRETCH_H

#include "judge/tally.h"

#include <math.h>

enum { KA_JUDGE_CHUNK = 512 };

/** Each thread counts by itself. */
typedef struct ka_judge_share {
    _Alignas(64) ka_tally tally;
    ka_miss first_excused;
    double overshoot; /**< the furthest that a wrong element is beyond its bound */
} ka_judge_share;

typedef struct ka_judging {
    const ka_judge *judge;
    const ka_task *task;
    bool nan_must_match, moderate;
    int tensor; /**< when judging by given bounds */
    ka_judge_share shares[KA_MAX_THREADS];
} ka_judging;

static inline bool ka_miss_precedes(const ka_miss *a, const ka_miss *b)
{
    return a->tensor != b->tensor ? a->tensor < b->tensor : a->index < b->index;
}

static inline double ka_miss_error(const ka_miss *miss)
{
    return fabs(miss->got - miss->expected);
}

/** Adds to that thread's share. */
void ka_judge_stretch(ka_judging *whole, int thread, int tensor, int64_t offset, int64_t n,
                      const ka_expected *expected);

#endif
