/* Vectors of LANES doubles, for the parts of rows_template.h. */
#ifndef KA_TENSOR_LANES_TEMPLATE_H
#define KA_TENSOR_LANES_TEMPLATE_H

#include "tensor/dtype.h"

#include <math.h>
#ifdef __F16C__
#include <immintrin.h>
#endif

typedef double vector __attribute__((vector_size(8 * LANES)));
typedef int64_t mask __attribute__((vector_size(8 * LANES)));
typedef uint64_t words __attribute__((vector_size(8 * LANES)));
typedef float loose_float __attribute__((aligned(1), may_alias));
typedef uint16_t loose_half __attribute__((aligned(1), may_alias));

static inline vector get(const double *from)
{
    vector v;
    memcpy(&v, from, sizeof v);
    return v;
}

static inline void put(double *to, vector v)
{
    memcpy(to, &v, sizeof v);
}

/* The first `n` lanes, which may be all of them; the rest of a load is `filler`. */
static inline vector get_some(const double *from, int64_t n, double filler)
{
    if (n >= LANES)
        return get(from);
#ifdef __AVX512F__
    return _mm512_mask_loadu_pd(_mm512_set1_pd(filler), (__mmask8)((1U << n) - 1), from);
#else
    vector v = {0};
    for (int lane = 0; lane < LANES; lane++)
        v[lane] = lane < n ? from[lane] : filler;
    return v;
#endif
}

static inline void put_some(double *to, int64_t n, vector v)
{
    if (n >= LANES) {
        put(to, v);
        return;
    }
#ifdef __AVX512F__
    _mm512_mask_storeu_pd(to, (__mmask8)((1U << n) - 1), v);
#else
    for (int lane = 0; lane < n; lane++)
        to[lane] = v[lane];
#endif
}

static inline vector splat(double value)
{
    return value - (vector){0};
}

static inline vector choose(mask which, vector yes, vector no)
{
    return (vector)((which & (mask)yes) | (~which & (mask)no));
}

static inline vector magnitude(vector v)
{
    return (vector)((mask)v & INT64_MAX);
}

/* `kept` wherever `v` is NaN. */
static inline vector larger(vector v, vector kept)
{
#if defined(__AVX512F__)
    return _mm512_max_pd(v, kept);
#elif defined(__AVX2__)
    return _mm256_max_pd(v, kept);
#else
    return choose(v > kept, v, kept);
#endif
}

static inline vector multiply_add(vector a, vector b, vector c)
{
#if defined(__AVX512F__)
    return _mm512_fmadd_pd(a, b, c);
#elif defined(__AVX2__)
    return _mm256_fmadd_pd(a, b, c);
#elif defined(NEON)
    return vfmaq_f64(c, a, b);
#else
    return a * b + c;
#endif
}

static inline double lane_sum(vector v)
{
#ifdef __AVX512F__
    return _mm512_reduce_add_pd(v);
#else
    double total = 0;
    for (int lane = 0; lane < LANES; lane += 2)
        total += v[lane] + v[lane + 1];
    return total;
#endif
}

/* No lane may be NaN. */
static inline double lane_max(vector v)
{
#ifdef __AVX512F__
    return _mm512_reduce_max_pd(v);
#else
    double most = v[0];
    for (int lane = 1; lane < LANES; lane++)
        most = v[lane] > most ? v[lane] : most;
    return most;
#endif
}

/* Up to this many elements, a row is done sooner one element at a time. */
enum { SHORT_ROW = 4 };

#endif
