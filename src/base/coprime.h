/** Common divisors, and steps that visit every index once, for shuffles that need no table. */
#ifndef KA_BASE_COPRIME_H
#define KA_BASE_COPRIME_H

#include <stdint.h>

static inline int64_t ka_common_divisor(int64_t a, int64_t b)
{
    return b ? ka_common_divisor(b, a % b) : a < 0 ? -a : a;
}

/** The largest number up to `most` that shares no factor with `n`. Both are at least 1. */
static inline int64_t ka_coprime_below(int64_t most, int64_t n)
{
    while (ka_common_divisor(most, n) != 1)
        most--;
    return most;
}

#endif
