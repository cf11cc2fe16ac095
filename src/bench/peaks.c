#define PEAK_LOOPS ka_peak_loops_portable
#define VECTOR_BYTES 16
#if defined(__aarch64__)
#include <arm_neon.h>
#define MULTIPLY_ADD(x, y, z) vfmaq_f32(x, y, z)
#else
#define MULTIPLY_ADD(x, y, z) ((x) * (y) + (z))
#endif
#include "bench/peaks_template.h"

#include "base/cpu.h"
#include "base/pool.h"
#include "bench/machine.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { ATTEMPTS = 6, STEPS = 400000, LEAST_TRAFFIC_BYTES = 32 << 20, LARGEST_BYTES = 512 << 20 };

static const ka_peak_loops *best_loops(void)
{
#if defined(__x86_64__)
    extern const ka_peak_loops ka_peak_loops_avx2, ka_peak_loops_avx512;
    ka_simd level = ka_cpu_simd();
    if (level != KA_SIMD_PORTABLE)
        return level == KA_SIMD_AVX512 ? &ka_peak_loops_avx512 : &ka_peak_loops_avx2;
#endif
    return &ka_peak_loops_portable;
}

/* One piece for each thread. */
typedef struct workload {
    const ka_peak_loops *loops;
    void (*pass)(char *at, int64_t bytes); /* NULL for arithmetic */
    char *memory;
    int64_t piece_bytes, passes;
    bool cold;
} workload;

static void work(void *context, int64_t piece, int64_t end, int thread)
{
    (void)end, (void)thread;
    const workload *w = context;
    if (!w->pass)
        w->loops->multiply_add(STEPS);
    for (int64_t i = 0; w->pass && i < w->passes; i++)
        w->pass(w->memory + piece * w->piece_bytes, w->piece_bytes);
}

static double best_s(workload *w, int threads)
{
    ka_pool *pool = ka_pool_new(threads);
    double least_s = INFINITY;
    for (int attempt = 0; attempt < ATTEMPTS; attempt++) {
        if (w->cold)
            ka_cache_evict(w->memory, threads * w->piece_bytes);
        double began_s = ka_now_s();
        ka_pool_for(pool, threads, 1, work, w);
        least_s = fmin(least_s, ka_now_s() - began_s);
    }
    ka_pool_free(pool);
    return least_s;
}

double ka_peak_flops_per_s(int threads, bool f64)
{
    if (threads > KA_MAX_THREADS)
        return NAN;
    workload w = {best_loops()};
    return threads * w.loops->multiply_add(1) * STEPS / (f64 ? 2 : 1) / best_s(&w, threads);
}

double ka_peak_bytes_per_s(int threads, int64_t bytes, bool cold)
{
    /* Main memory needs a long run to show its speed. */
    bytes = ka_min(cold ? ka_max(bytes, LEAST_TRAFFIC_BYTES) : bytes, LARGEST_BYTES);
    workload w = {best_loops(), .cold = cold};
    w.piece_bytes = ka_round_up(ka_max(bytes / threads, 4096), KA_PEAK_BLOCK_BYTES);
    w.passes = cold ? 1 : ka_ceil_div(LEAST_TRAFFIC_BYTES, w.piece_bytes);
    bytes = threads * w.piece_bytes;
    w.memory = threads > KA_MAX_THREADS ? NULL : aligned_alloc(KA_PEAK_BLOCK_BYTES, (size_t)bytes);
    if (!w.memory)
        return NAN;
    memset(w.memory, 1, (size_t)bytes);
    w.pass = w.loops->read;
    double reading_s = best_s(&w, threads);
    w.pass = w.loops->copy;
    double copying_s = best_s(&w, threads);
    free(w.memory);
    return (double)(bytes * w.passes) / fmin(reading_s, copying_s);
}
