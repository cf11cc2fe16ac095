#include "tensor/rows.h"

#include <math.h>

static void map(double (*function)(double), const double *x, double *y, int64_t n)
{
    for (int64_t i = 0; i < n; i++)
        y[i] = function(x[i]);
}

static void precise_exp(const double *x, double *y, int64_t n)
{
    map(exp, x, y, n);
}

static void precise_erfc(const double *x, double *y, int64_t n)
{
    map(erfc, x, y, n);
}

static void precise_tanh(const double *x, double *y, int64_t n)
{
    map(tanh, x, y, n);
}

const ka_row_maths ka_maths_precise = {precise_exp, precise_erfc, precise_tanh};

const ka_rows *ka_rows_for(ka_simd level)
{
    extern const ka_rows ka_rows_portable;
#if defined(__x86_64__)
    extern const ka_rows ka_rows_avx2, ka_rows_avx512;
    if (level != KA_SIMD_PORTABLE)
        return level == KA_SIMD_AVX512 ? &ka_rows_avx512 : &ka_rows_avx2;
#elif defined(__aarch64__)
    extern const ka_rows ka_rows_neon;
    if (level != KA_SIMD_PORTABLE)
        return &ka_rows_neon;
#endif
    (void)level;
    return &ka_rows_portable;
}
