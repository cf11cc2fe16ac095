/** Seeded random streams (SplitMix64). */
#ifndef KA_BASE_RANDOM_H
#define KA_BASE_RANDOM_H

#include "base/common.h"

#define KA_GOLDEN 0x9e3779b97f4a7c15ULL

typedef struct ka_random {
    uint64_t state;
} ka_random;

static inline uint64_t ka_mix(uint64_t x)
{
    x = (x ^ x >> 30) * 0xbf58476d1ce4e5b9ULL;
    x = (x ^ x >> 27) * 0x94d049bb133111ebULL;
    return x ^ x >> 31;
}

/** The key of the independent stream number `index` under `key`. */
static inline uint64_t ka_key(uint64_t key, uint64_t index)
{
    return ka_mix(ka_mix(key + KA_GOLDEN) + index * KA_GOLDEN);
}

static inline uint64_t ka_random_bits(ka_random *random)
{
    return ka_mix(random->state += KA_GOLDEN);
}

/** In [low, high], both included. */
static inline int64_t ka_random_int(ka_random *random, int64_t low, int64_t high)
{
    return low + (int64_t)(ka_random_bits(random) % (uint64_t)(high - low + 1));
}

/** In [0, 1). */
static inline double ka_random_real(ka_random *random)
{
    return (double)(ka_random_bits(random) >> 11) * 0x1p-53;
}

/** True once in `n` draws. */
static inline bool ka_random_one_in(ka_random *random, int n)
{
    return ka_random_int(random, 1, n) == 1;
}

#define KA_RANDOM_PICK(random, array) ((array)[ka_random_int((random), 0, KA_COUNT(array) - 1)])

/** Bits that no earlier run could predict. */
uint64_t ka_entropy(void);

#endif
