/* The vector loops of compare_tally.h. The including file defines VECTOR_BYTES, LOOPS (the table's
 * name), INTRINSIC(name) and LOAD_HALF(address), which loads half a vector of integers. */
#include "tensor/compare_tally.h"

#include <float.h>
#include <immintrin.h>
#include <math.h>

typedef float floats __attribute__((vector_size(VECTOR_BYTES)));
typedef double doubles __attribute__((vector_size(VECTOR_BYTES)));
typedef int32_t float_masks __attribute__((vector_size(VECTOR_BYTES)));
typedef uint32_t float_bits __attribute__((vector_size(VECTOR_BYTES)));
typedef int64_t double_masks __attribute__((vector_size(VECTOR_BYTES)));

/* The loop is too long for the processor to run far enough ahead by itself. */
enum { PREFETCH_BYTES = 2048 };

static inline double_masks exceeds_double(doubles error, doubles size, double atol, double rtol)
{
    return error > atol + rtol * size;
}

#define REAL double
#define VALUES doubles
#define MASKS double_masks
#define EXPONENT_BITS (0x7ffLL << 52)
#define NAMED(name) name##_double
#define SIMD(name) INTRINSIC(name##_pd)
#include "tensor/compare_loop.h"

/* Rounding is monotonic and happens once, so a result below atol was below it exactly. */
static inline float_masks exceeds_float(floats error, floats size, float atol, float rtol)
{
    return (floats)INTRINSIC(fnmadd_ps)(INTRINSIC(set1_ps)(rtol), size, error) >= atol;
}

#define REAL float
#define VALUES floats
#define MASKS float_masks
#define EXPONENT_BITS (0xff << 23)
#define NAMED(name) name##_float
#define SIMD(name) INTRINSIC(name##_ps)
#include "tensor/compare_loop.h"

static inline doubles load_f64(const void *data, int64_t i)
{
    doubles values;
    memcpy(&values, (const char *)data + 8 * i, sizeof values);
    return values;
}

static inline floats load_f32(const void *data, int64_t i)
{
    floats values;
    memcpy(&values, (const char *)data + 4 * i, sizeof values);
    return values;
}

static inline floats load_f16(const void *data, int64_t i)
{
    return INTRINSIC(cvtph_ps)(LOAD_HALF((const void *)((const char *)data + 2 * i)));
}

static inline floats load_bf16(const void *data, int64_t i)
{
    const void *address = (const char *)data + 2 * i;
    return (floats)((float_bits)INTRINSIC(cvtepu16_epi32)(LOAD_HALF(address)) << 16);
}

static bool tally_exact(const ka_rule *rule, const void *reference, const void *candidate,
                        int64_t count, ka_run_tally *tally)
{
    return tally_double(rule, rule->tolerance.atol, rule->tolerance.rtol, load_f64, 8, reference,
                        candidate, count, tally);
}

/* A little stricter than asked, to cover the roundings of f32 and of fp64. */
static float narrowed(double tolerance)
{
    if (tolerance < 2 * FLT_MIN)
        return 0;
    return (float)((tolerance < FLT_MAX ? tolerance : FLT_MAX) * (1 - 0x1p-20));
}

#define SCREEN(type, element_bytes)                                                                \
    static bool screen_##type(const ka_rule *rule, const void *reference, const void *candidate,   \
                              int64_t count, ka_run_tally *tally)                                  \
    {                                                                                              \
        return tally_float(rule, narrowed(rule->tolerance.atol), narrowed(rule->tolerance.rtol),   \
                           load_##type, element_bytes, reference, candidate, count, tally);        \
    }

SCREEN(f32, 4)
SCREEN(f16, 2)
SCREEN(bf16, 2)

const ka_tally_loops LOOPS = {
    .exact = tally_exact,
    .screen = {[KA_F32] = screen_f32, [KA_F16] = screen_f16, [KA_BF16] = screen_bf16},
};
