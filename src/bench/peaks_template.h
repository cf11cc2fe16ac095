/* The loops of peaks.h. Define PEAK_LOOPS, VECTOR_BYTES and MULTIPLY_ADD(x, y, z) first. */
#include "bench/peaks.h"

typedef float floats __attribute__((vector_size(VECTOR_BYTES)));

/* Enough independent chains to fill every pipeline, and few enough to stay in registers. */
enum { CHAINS = 12, STREAMS = 4 };

static double multiply_add(int64_t steps)
{
    volatile floats opaque = {0};
    floats chains[CHAINS], factor = opaque + 0.5F, term = opaque + 1;
#pragma GCC unroll 12
    for (int i = 0; i < CHAINS; i++)
        chains[i] = opaque;
    for (int64_t step = 0; step < steps; step++) {
#pragma GCC unroll 12
        for (int i = 0; i < CHAINS; i++)
            chains[i] = MULTIPLY_ADD(chains[i], factor, term);
    }
#pragma GCC unroll 12
    for (int i = 0; i < CHAINS; i++)
        opaque = chains[i];
    return 2.0 * (double)steps * CHAINS * (double)sizeof(floats) / sizeof(float);
}

/* Prefetchers fetch more for several streams than for one. */
static void read_all(char *at, int64_t bytes) // NOLINT(readability-non-const-parameter)
{
    const volatile floats *from = (const volatile floats *)at;
    int64_t length = bytes / VECTOR_BYTES / STREAMS;
    for (int64_t i = 0; i < length; i++) {
#pragma GCC unroll 4
        for (int stream = 0; stream < STREAMS; stream++)
            (void)from[stream * length + i];
    }
}

static void copy_half(char *at, int64_t bytes)
{
    volatile floats *from = (volatile floats *)at;
    int64_t length = bytes / VECTOR_BYTES / 2;
#pragma GCC unroll 4
    for (int64_t i = 0; i < length; i++)
        from[length + i] = from[i];
}

const ka_peak_loops PEAK_LOOPS = {multiply_add, read_all, copy_half};
