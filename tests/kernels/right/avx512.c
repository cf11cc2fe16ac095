/* Right kernels for AVX-512, in which masks replace the tail. */
#include <immintrin.h>
#include <math.h>
#include <stdint.h>

static __mmask16 live(long left)
{
    return left >= 16 ? 0xffff : (1U << left) - 1;
}

static __m512 exp16(__m512 x)
{
    x = _mm512_min_ps(_mm512_set1_ps(100), _mm512_max_ps(_mm512_set1_ps(-120), x));
    __m512 n = _mm512_roundscale_ps(x * 1.44269504F, 0);
    __m512 r = x - n * 0.693359375F + n * 2.12194440e-4F;
    __m512 high = 1.0F / 24 + r * (1.0F / 120 + r * (1.0F / 720 + r * (1.0F / 5040)));
    return _mm512_scalef_ps(1 + r * (1 + r * (0.5F + r * (1.0F / 6 + r * high))), n);
}

void softmax_masked(const float *x, long ldx, float *out, long ldo, long rows, long n)
{
    for (long i = 0; i < rows; i++, x += ldx, out += ldo) {
        __m512 lowest = _mm512_set1_ps(-INFINITY), maxima = lowest, sums = _mm512_setzero_ps();
        for (long j = 0; j < n; j += 16)
            maxima = _mm512_max_ps(maxima, _mm512_mask_loadu_ps(lowest, live(n - j), x + j));
        float max = _mm512_reduce_max_ps(maxima);
        for (long j = 0; j < n; j += 16) {
            __m512 e = exp16(_mm512_mask_loadu_ps(lowest, live(n - j), x + j) - max);
            _mm512_mask_storeu_ps(out + j, live(n - j), e);
            sums += e;
        }
        float scale = 1 / _mm512_reduce_add_ps(sums);
        for (long j = 0; j < n; j += 16)
            _mm512_mask_storeu_ps(out + j, live(n - j),
                                  _mm512_maskz_loadu_ps(live(n - j), out + j) * scale);
    }
}

/* The 14-bit reciprocal, refined by one Newton step. Its argument is kept finite. */
void sigmoid_newton(const float *x, float *out, long n)
{
    for (long i = 0; i < n; i += 16) {
        __m512 v = _mm512_maskz_loadu_ps(live(n - i), x + i);
        __m512 d = 1 + exp16(_mm512_min_ps(_mm512_set1_ps(87), -v)), r = _mm512_rcp14_ps(d);
        _mm512_mask_storeu_ps(out + i, live(n - i), r + r * (1 - d * r));
    }
}

void layernorm_masked(const float *x, const float *gamma, const float *beta, float *out, long rows,
                      long n, float eps)
{
    for (long i = 0; i < rows; i++, x += n, out += n) {
        __m512 sums = _mm512_setzero_ps(), squares = sums;
        for (long j = 0; j < n; j += 16)
            sums += _mm512_maskz_loadu_ps(live(n - j), x + j);
        float mean = _mm512_reduce_add_ps(sums) / (float)n;
        for (long j = 0; j < n; j += 16) {
            __m512 d = _mm512_maskz_loadu_ps(live(n - j), x + j) - mean;
            squares = _mm512_mask3_fmadd_ps(d, d, squares, live(n - j));
        }
        float rstd = 1 / sqrtf(_mm512_reduce_add_ps(squares) / (float)n + eps);
        for (long j = 0; j < n; j += 16) {
            __mmask16 m = live(n - j);
            __m512 unit = (_mm512_maskz_loadu_ps(m, x + j) - mean) * rstd;
            _mm512_mask_storeu_ps(out + j, m,
                                  unit * _mm512_maskz_loadu_ps(m, gamma + j) +
                                      _mm512_maskz_loadu_ps(m, beta + j));
        }
    }
}

/* b is stored transposed, so each output is a dot product in 16 lanes. */
void matmul_by_dots(const float *a, const float *bt, float *c, long m, long n, long k)
{
    for (long i = 0; i < m; i++)
        for (long j = 0; j < n; j++) {
            __m512 sums = _mm512_setzero_ps();
            for (long p = 0; p < k; p += 16)
                sums += _mm512_maskz_loadu_ps(live(k - p), a + i * k + p) *
                        _mm512_maskz_loadu_ps(live(k - p), bt + j * k + p);
            c[i * n + j] = _mm512_reduce_add_ps(sums);
        }
}
