/* The exponential, erfc and tanh of a ka_rows table. */
#ifndef KA_TENSOR_FUNCTIONS_TEMPLATE_H
#define KA_TENSOR_FUNCTIONS_TEMPLATE_H

#include "tensor/lanes_template.h"

/* Masks make very negative arguments common, and the C library takes a slow path for each. */
static const double least_exponent = -600;

#ifdef VECTOR_MATHS
vector VECTOR_MATHS(exp)(vector), VECTOR_MATHS(erfc)(vector), VECTOR_MATHS(tanh)(vector);
#endif

#if defined(__AVX512F__)
/* Under half the cost of libmvec's, since its table stays in two registers. With k the nearest
 * sixteenth to x/log(2), and r = x - k*log(2): exp(x) = 2^floor(k) * 2^frac(k) * exp(r). As |r| is
 * under 0.022, Taylor's series to r^7 is within 2^-59, and the whole within 2 ulp. */
static inline vector exponential(vector x)
{
    const vector low = {0x1.0000000000000p+0, 0x1.0b5586cf9890fp+0, 0x1.172b83c7d517bp+0,
                        0x1.2387a6e756238p+0, 0x1.306fe0a31b715p+0, 0x1.3dea64c123422p+0,
                        0x1.4bfdad5362a27p+0, 0x1.5ab07dd485429p+0};
    const vector high = {0x1.6a09e667f3bcdp+0, 0x1.7a11473eb0187p+0, 0x1.8ace5422aa0dbp+0,
                         0x1.9c49182a3f090p+0, 0x1.ae89f995ad3adp+0, 0x1.c199bdd85529cp+0,
                         0x1.d5818dcfba487p+0, 0x1.ea4afa2a490dap+0};
    /* Adding this rounds to sixteenths, and leaves their count in the lowest bits. */
    const vector rounder = splat(0x1.8p48);
    __mmask8 kept = _mm512_cmp_pd_mask(x, splat(least_exponent), _CMP_NLT_UQ);
    x = _mm512_min_pd(splat(710), x);
    vector rounded = multiply_add(x, splat(M_LOG2E), rounder), k = rounded - rounder;
    vector r = multiply_add(k, splat(-0x1.abc9e3b39803fp-56), multiply_add(k, splat(-M_LN2), x));
    vector series = multiply_add(r, splat(1.0 / 5040), splat(1.0 / 720));
    series = multiply_add(r, series, splat(1.0 / 120));
    series = multiply_add(r, series, splat(1.0 / 24));
    series = multiply_add(r, series, splat(1.0 / 6));
    series = multiply_add(r, series, splat(0.5));
    series = multiply_add(r * r, series, r);
    vector power = _mm512_permutex2var_pd(low, (__m512i)rounded, high);
    return _mm512_maskz_scalef_pd(kept, multiply_add(power, series, power), k);
}
#elif defined(NEON)
/* With k the nearest integer to x/log(2), and r = x - k*log(2): exp(x) = 2^k * exp(r). As |r| is
 * under 0.35, Taylor's series to r^13 is within 2^-57, and the whole within 2 ulp. */
static inline vector exponential(vector x)
{
    static const double factorials[] = {6227020800, 479001600, 39916800, 3628800, 362880, 40320,
                                        5040,       720,       120,      24,      6,      2};
    mask vanishes = x < least_exponent;
    x = choose(vanishes, splat(0), choose(x > 710, splat(710), x));
    vector k = vrndnq_f64(x * M_LOG2E);
    vector r = multiply_add(k, splat(-0x1.abc9e3b39803fp-56), multiply_add(k, splat(-M_LN2), x));
    vector series = {0};
#pragma GCC unroll 12
    for (int i = 0; i < KA_COUNT(factorials); i++)
        series = multiply_add(r, series, splat(1 / factorials[i]));
    /* 2^k itself may be past the largest double, where the result is not. */
    vector half_power = (vector)((words)(vcvtq_s64_f64(k) + 1022) << 52);
    return choose(vanishes, splat(0), (2 + 2 * multiply_add(r * r, series, r)) * half_power);
}
#elif defined(VECTOR_MATHS)
static inline vector exponential(vector x)
{
    mask vanishes = x < least_exponent;
    return choose(vanishes, splat(0), VECTOR_MATHS(exp)(choose(vanishes, splat(0), x)));
}
#else
static inline vector exponential(vector x)
{
    for (int lane = 0; lane < LANES; lane++)
        x[lane] = x[lane] < least_exponent ? 0 : exp(x[lane]);
    return x;
}
#endif

static void row_exp(const double *x, double *y, int64_t n)
{
    for (int64_t i = 0; i < n; i += LANES)
        put_some(y + i, n - i, exponential(get_some(x + i, n - i, 0)));
}

#ifdef VECTOR_MATHS
static void row_erfc(const double *x, double *y, int64_t n)
{
    for (int64_t i = 0; i < n; i += LANES)
        put_some(y + i, n - i, VECTOR_MATHS(erfc)(get_some(x + i, n - i, 0)));
}

static void row_tanh(const double *x, double *y, int64_t n)
{
    for (int64_t i = 0; i < n; i += LANES)
        put_some(y + i, n - i, VECTOR_MATHS(tanh)(get_some(x + i, n - i, 0)));
}
#else
static void row_erfc(const double *x, double *y, int64_t n)
{
    ka_maths_precise.erfc(x, y, n);
}

static void row_tanh(const double *x, double *y, int64_t n)
{
    ka_maths_precise.tanh(x, y, n);
}
#endif

#endif
