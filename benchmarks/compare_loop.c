/* ka_compare() on two agreeing f32 arrays, beside a loop that only reads both. Prints a line for
 * each kind of data: its name, and the two rates in GB/s. usage: compare_loop [LOG2_ELEMENTS] */
#include "base/random.h"
#include "tensor/compare.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

enum { THREADS = 2, ROUNDS = 15 };

typedef struct buffers {
    float *reference, *candidate;
    int64_t count;
    volatile uint32_t sinks[THREADS];
} buffers;

#ifdef __x86_64__
__attribute__((target_clones("avx512f", "avx2", "default")))
#endif
static void
only_read(void *context, int64_t begin, int64_t end, int thread)
{
    buffers *data = context;
    const float *reference = data->reference, *candidate = data->candidate;
    uint32_t bits = 0;
#pragma omp simd reduction(| : bits)
    for (int64_t i = begin; i < end; i++)
        bits |= ka_f32_bits(reference[i]) ^ ka_f32_bits(candidate[i]);
    data->sinks[thread] = bits;
}

static int by_value(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static double median_rate(double seconds[ROUNDS], int64_t count)
{
    qsort(seconds, ROUNDS, sizeof *seconds, by_value);
    return 8e-9 * (double)count / seconds[ROUNDS / 2];
}

static bool measure(const char *name, double relative, double absolute, buffers *data,
                    ka_pool *pool)
{
    ka_random random = {1};
    for (int64_t i = 0; i < data->count; i++) {
        double x = data->reference[i] = (float)(4 * ka_random_real(&random) - 2);
        data->candidate[i] =
            (float)(x + (relative * x + absolute) * (ka_random_real(&random) - 0.5));
    }
    ka_array reference = {KA_F32, 1, {data->count}, {4}, data->reference}, candidate = reference;
    candidate.data = data->candidate;
    double comparing[ROUNDS], reading[ROUNDS];
    for (int round = 0; round < ROUNDS; round++) {
        ka_comparison result;
        double start = ka_now_s();
        if (ka_compare(&reference, &candidate, ka_tolerance_default(KA_F32, KA_F32), pool, &result,
                       NULL) != KA_OK ||
            result.mismatch_count)
            return false;
        comparing[round] = ka_now_s() - start;
        ka_pool_for(pool, data->count, data->count / THREADS, only_read, data);
        reading[round] = ka_now_s() - start - comparing[round];
    }
    return printf("%s\t%.2f\t%.2f\n", name, median_rate(comparing, data->count),
                  median_rate(reading, data->count)) > 0;
}

int main(int argc, char **argv)
{
    int64_t power = 26;
    if (argc > 1 && (!ka_parse_int(argv[1], &power) || power < 20 || power > 32))
        return 2;
    buffers data = {.count = 1LL << power};
    data.reference = aligned_alloc(1 << 21, 8 * data.count);
    if (!data.reference)
        return 2;
    data.candidate = data.reference + data.count;
    /* As NumPy does for its large arrays. */
    madvise(data.reference, 8 * data.count, MADV_HUGEPAGE);
    ka_pool *pool = ka_pool_new(THREADS);
    bool measured = measure("identical", 0, 0, &data, pool) &&
                    measure("relative noise", 1e-6, 0, &data, pool) &&
                    measure("absolute noise", 0, 1e-5, &data, pool);
    ka_pool_free(pool);
    free(data.reference);
    return !measured;
}
