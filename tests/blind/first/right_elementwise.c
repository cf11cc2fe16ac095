// Correct but unusual elementwise kernels.
#include "helpers.h"

// A polynomial exp that walks backwards, with a masked tail; works in place.
void exp_backwards(const float *x, float *out, int64_t N)
{
    for (int64_t i = (N - 1) / 8 * 8; i >= 0; i -= 8) {
        __m256i mask = first_lanes(N - i);
        _mm256_maskstore_ps(out + i, mask, exp8(_mm256_maskload_ps(x + i, mask)));
    }
}

// Looks every half up in a table that the first call builds.
void gelu_table(const uint16_t *x, uint16_t *out, int64_t N)
{
    enum { ENTRIES = 1 << 16 };
    static uint16_t table[ENTRIES];
    static int ready;
    if (!ready) {
        for (int i = 0; i < ENTRIES; i++) {
            table[i] = to_f16((float)gelu_wide(from_f16((uint16_t)i)));
        }
        ready = 1;
    }
    for (int64_t i = 0; i < N; i++) {
        out[i] = table[x[i]];
    }
}

// Uses exp(-|x|) and a reciprocal estimate with two Newton steps in place of a division.
void sigmoid_newton(const float *x, float *out, int64_t N)
{
    const __m256 one = _mm256_set1_ps(1);
    for (int64_t i = 0; i < N; i += 8) {
        __m256i mask = first_lanes(N - i);
        __m256 v = _mm256_maskload_ps(x + i, mask);
        __m256 e = exp8(_mm256_or_ps(v, _mm256_set1_ps(-0.0f)));
        __m256 divisor = _mm256_add_ps(one, e);
        __m256 r = _mm256_rcp_ps(divisor);
        for (int step = 0; step < 2; step++) {
            r = _mm256_fmadd_ps(r, _mm256_fnmadd_ps(divisor, r, one), r);
        }
        _mm256_maskstore_ps(out + i, mask, _mm256_blendv_ps(r, _mm256_mul_ps(e, r), v));
    }
}

// Sets the rounding mode and restores it, and gets 1 - sigmoid from the same exp(-|a|).
void swiglu_backward_symmetric(const uint16_t *a, const uint16_t *b, const uint16_t *grad_out,
                               uint16_t *grad_a, uint16_t *grad_b, int64_t N)
{
    unsigned mode = _mm_getcsr();
    _mm_setcsr(mode | _MM_ROUND_TOWARD_ZERO);
    for (int64_t i = 0; i < N; i++) {
        double x = from_bf16(a[i]);
        double g = from_bf16(grad_out[i]);
        double e = exp(-fabs(x));
        double s = (x < 0 ? e : 1) / (1 + e);
        double rest = (x < 0 ? 1 : e) / (1 + e);
        grad_a[i] = to_bf16((float)(g * from_bf16(b[i]) * s * (1 + x * rest)));
        grad_b[i] = to_bf16((float)(g * x * s));
    }
    _mm_setcsr(mode);
}
