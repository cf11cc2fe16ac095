/* The vector loops of compare_tally.h. The including file defines VECTOR_BYTES, LOOPS (the table's
 * name), SIMD(name) for an intrinsic, LOAD_HALF(address) for half a vector of integers, and
 * COUNT_IF(counts, lanes, a, predicate, b), which adds 1 where a comparison of `ps` or `pd` holds.
 *
 * Both loops measure an error in halves of the reference's binade, because the reciprocal of that
 * is just the complement of the exponent's bits. */
#include "tensor/compare_tally.h"

#include <float.h>
#include <math.h>

typedef float floats __attribute__((vector_size(VECTOR_BYTES)));
typedef double doubles __attribute__((vector_size(VECTOR_BYTES)));
typedef uint32_t float_bits __attribute__((vector_size(VECTOR_BYTES)));
typedef long long long_lanes __attribute__((vector_size(VECTOR_BYTES)));
typedef int64_t double_bits __attribute__((vector_size(VECTOR_BYTES)));

enum { FLOATS = VECTOR_BYTES / 4, DOUBLES = VECTOR_BYTES / 8 };

/* The loops are too long for the processor to run far enough ahead by itself. */
enum { PREFETCH_BYTES = 2048 };

static inline double largest_float(floats x)
{
    float most = x[0];
    for (int lane = 1; lane < FLOATS; lane++)
        most = x[lane] > most ? x[lane] : most;
    return most;
}

static inline double largest_double(doubles x)
{
    double most = x[0];
    for (int lane = 1; lane < DOUBLES; lane++)
        most = x[lane] > most ? x[lane] : most;
    return most;
}

/* No count reaches 2^32, so this serves for wide lanes too. */
static inline int64_t total(float_bits counts)
{
    uint32_t sum = 0;
    for (int lane = 0; lane < FLOATS; lane++)
        sum += counts[lane];
    return sum;
}

static inline doubles where(double_bits mask, doubles x)
{
    return (doubles)((double_bits)x & mask);
}

static bool tally_exact(const ka_rule *rule, const void *reference, const void *candidate,
                        int64_t count, ka_run_tally *tally)
{
    const double atol = rule->tolerance.atol, rtol = rule->tolerance.rtol;
    const double halves_per_ulp = 2 * rule->ulp_per_binade;
    const doubles lowest = SIMD(set1_pd)(rule->ulp_floor),
                  highest = SIMD(set1_pd)(rule->ulp_ceiling);
    const double_bits unsigned_bits = INT64_MAX + (double_bits){0};
    doubles absolute = {0}, relative = {0}, most_halves = {0}, largest = {0}, mismatch_error = {0};
    double_bits unusual = {0}, mismatches = {0}, above[KA_ULP_EDGES] = {0};

    for (int64_t at = 0; at < 8 * count; at += VECTOR_BYTES) {
        doubles r, c;
        __builtin_prefetch((const char *)reference + at + PREFETCH_BYTES);
        __builtin_prefetch((const char *)candidate + at + PREFETCH_BYTES);
        memcpy(&r, (const char *)reference + at, sizeof r);
        memcpy(&c, (const char *)candidate + at, sizeof c);
        /* Equal infinities get an error of zero. */
        doubles error = where((r != c) & unsigned_bits, c - r), size = where(unsigned_bits, r);
        doubles allowed = atol + rtol * size;
        doubles binade = SIMD(min_pd)(SIMD(max_pd)(size, lowest), highest);
        doubles halves = error * (doubles)(~(double_bits)binade & 0x7ffLL << 52);

        unusual |= ~(halves < INFINITY);
        mismatch_error = SIMD(max_pd)(where(error > allowed, error), mismatch_error);
        absolute = SIMD(max_pd)(error, absolute);
        relative = SIMD(max_pd)(where(size > 0, error / size), relative);
        most_halves = SIMD(max_pd)(halves, most_halves);
        largest = SIMD(max_pd)(size, largest);
        COUNT_IF(mismatches, pd, error, _CMP_GT_OQ, allowed);
        COUNT_IF(above[0], pd, r, _CMP_NEQ_UQ, c);
#pragma GCC unroll 4
        for (int edge = 1; edge < KA_ULP_EDGES; edge++)
            COUNT_IF(above[edge], pd, halves, _CMP_GT_OQ,
                     SIMD(set1_pd)(ka_ulp_edges[edge] * halves_per_ulp));
    }

    *tally = (ka_run_tally){.mismatches = total((float_bits)mismatches),
                            .absolute = largest_double(absolute),
                            .relative = largest_double(relative),
                            .ulps = largest_double(most_halves) / halves_per_ulp,
                            .size = largest_double(largest),
                            .mismatch_error = largest_double(mismatch_error)};
    for (int edge = 0; edge < KA_ULP_EDGES; edge++)
        tally->above[edge] = total((float_bits)above[edge]);
    return total((float_bits)unusual) == 0;
}

static inline floats load_floats(ka_dtype dtype, const char *address)
{
    if (dtype == KA_F16)
        return SIMD(cvtph_ps)(LOAD_HALF((const void *)address));
    if (dtype == KA_BF16)
        return (floats)((float_bits)SIMD(cvtepu16_epi32)(LOAD_HALF((const void *)address)) << 16);
    floats values;
    memcpy(&values, address, sizeof values);
    return values;
}

/* Floats without a sign order as integers do, with NaN on top, and more units can compare those. */
static inline floats max_unsigned(floats a, floats b)
{
    return (floats)SIMD(max_epu32)((long_lanes)a, (long_lanes)b);
}

/* A little stricter than asked, to cover the roundings of f32 and of fp64. */
static float narrowed(double tolerance)
{
    if (tolerance < 2 * FLT_MIN)
        return 0;
    return (float)((tolerance < FLT_MAX ? tolerance : FLT_MAX) * (1 - 0x1p-20));
}

__attribute__((always_inline)) static inline bool screen(ka_dtype dtype, const ka_rule *rule,
                                                         const char *reference,
                                                         const char *candidate, int64_t count,
                                                         ka_run_tally *tally)
{
    const float atol = narrowed(rule->tolerance.atol), rtol = narrowed(rule->tolerance.rtol);
    const float halves_per_ulp = (float)(2 * rule->ulp_per_binade);
    const floats lowest = SIMD(set1_ps)((float)rule->ulp_floor);
    floats absolute = {0}, relative = {0}, most_halves = {0}, largest = {0}, excess = {0};
    float_bits above[KA_ULP_EDGES] = {0};

    const int64_t element_bytes = dtype == KA_F32 ? 4 : 2;
    for (int64_t at = 0; at < count * element_bytes; at += FLOATS * element_bytes) {
        __builtin_prefetch(reference + at + PREFETCH_BYTES);
        __builtin_prefetch(candidate + at + PREFETCH_BYTES);
        floats r = load_floats(dtype, reference + at), c = load_floats(dtype, candidate + at);
        floats error = (floats)((float_bits)(c - r) & INT32_MAX);
        floats size = (floats)((float_bits)r & INT32_MAX);
        floats halves = error * (floats)(~(float_bits)max_unsigned(size, lowest) & 0xff << 23);

        excess = SIMD(max_ps)(SIMD(fnmadd_ps)(SIMD(set1_ps)(rtol), size, error), excess);
        absolute = max_unsigned(error, absolute);
        /* Given 0/0, the instruction keeps its second operand. */
        relative = SIMD(max_ps)(error / size, relative);
        most_halves = max_unsigned(halves, most_halves);
        largest = max_unsigned(size, largest);
        COUNT_IF(above[0], ps, r, _CMP_NEQ_UQ, c);
#pragma GCC unroll 4
        for (int edge = 1; edge < KA_ULP_EDGES; edge++)
            COUNT_IF(above[edge], ps, halves, _CMP_GT_OQ,
                     SIMD(set1_ps)((float)ka_ulp_edges[edge] * halves_per_ulp));
    }

    *tally = (ka_run_tally){.absolute = largest_float(absolute),
                            .relative = largest_float(relative),
                            .ulps = largest_float(most_halves) / halves_per_ulp,
                            .size = largest_float(largest)};
    for (int edge = 0; edge < KA_ULP_EDGES; edge++)
        tally->above[edge] = total(above[edge]);
    /* Rounding is monotonic and happens once, so a result below a tolerance was below it exactly.
     */
    return total((float_bits) ~(most_halves < INFINITY)) == 0 &&
           (!tally->above[0] || largest_float(excess) < atol || tally->relative < rtol);
}

#define SCREEN(name, dtype)                                                                        \
    static bool name(const ka_rule *rule, const void *reference, const void *candidate,            \
                     int64_t count, ka_run_tally *tally)                                           \
    {                                                                                              \
        return screen(dtype, rule, reference, candidate, count, tally);                            \
    }

SCREEN(screen_f32, KA_F32)
SCREEN(screen_f16, KA_F16)
SCREEN(screen_bf16, KA_BF16)

const ka_tally_loops LOOPS = {
    .exact = tally_exact,
    .screen = {[KA_F32] = screen_f32, [KA_F16] = screen_f16, [KA_BF16] = screen_bf16},
};
