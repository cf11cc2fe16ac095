#include "common.h"
#define EACH8(i, n) for (idx i = 0; i < (n); i += 8)
// AVX-512 exp: Cody-Waite reduction, polynomial, vscalefps.
ZMM void exp_scalef(const float *x, float *y, idx N)
{
    for (idx i = 0; i < N; i += 16) {
        __mmask16 m = lanes16(N - i);
        __m512 v =
            _mm512_min_ps(_mm512_set1_ps(89),
                          _mm512_max_ps(_mm512_set1_ps(-105), _mm512_maskz_loadu_ps(m, x + i)));
        __m512 k = _mm512_roundscale_ps(v * 1.44269504f, 0);
        __m512 r = _mm512_fnmadd_ps(k, _mm512_set1_ps(-1.904654323e-9f),
                                    _mm512_fnmadd_ps(k, _mm512_set1_ps(0.693147182f), v));
        __m512 p =
            ((((0.00828929059f * r + 0.0418978221f) * r + 0.166676521f) * r + 0.499991506f) * r +
             0.999999701f) *
                r +
            1.f;
        _mm512_mask_storeu_ps(y + i, m, _mm512_scalef_ps(p, k));
    }
}
// Clamped 13/6 rational tanh.
void tanh_rational(const float *x, float *y, idx N)
{
    EACH8(i, N)
    {
        v8 u = ldn(x + i, N - i), v = clamp8(u, -7.99881172f, 7.99881172f), s = v * v;
        v8 p =
            (((((-2.76076847742355e-16f * s + 2.00018790482477e-13f) * s - 8.60467152213735e-11f) *
                   s +
               5.12229709037114e-08f) *
                  s +
              1.48572235717979e-05f) *
                 s +
             6.37261928875436e-04f) *
                s +
            4.89352455891786e-03f;
        v8 q =
            ((1.19825839466702e-06f * s + 1.18534705686654e-04f) * s + 2.26843463243900e-03f) * s +
            4.89352518554385e-03f;
        stn(y + i, _mm256_blendv_ps(v * p / q, u, (v8)(abs8(u) < 0.0004f)), N - i);
    }
}
// Sigmoid from exp(-|x|), rcpps and a Newton step.
void sigmoid_rcp(const float *x, float *y, idx N)
{
    EACH8(i, N) stn(y + i, sigmoid8(ldn(x + i, N - i)), N - i);
}
// GELU with a saturating 13/8 rational erf.
void gelu_rational(const float *x, float *y, idx N)
{
    EACH8(i, N)
    {
        v8 u = ldn(x + i, N - i), z = clamp8(u * 0.70710678f, -4, 4), s = z * z;
        v8 p =
            (((((-2.72614225801306e-10f * s + 2.77068142495902e-08f) * s - 2.10102402082508e-06f) *
                   s -
               5.69250639462346e-05f) *
                  s -
              7.34990630326855e-04f) *
                 s -
             2.95459980854025e-03f) *
                s -
            1.60960333262415e-02f;
        v8 q = (((-1.45660718464996e-05f * s - 2.13374055278905e-04f) * s - 1.68282697438203e-03f) *
                    s -
                7.37332916720468e-03f) *
                   s -
               1.42647390514189e-02f;
        v8 e = _mm256_blendv_ps(clamp8(z * p / q, -1, 1), clamp8(z, -1, 1),
                                (v8)(abs8(z) >= 3.8325069f));
        stn(y + i, 0.5f * u * (1.f + e), N - i);
    }
}
// bf16 tanh-GELU written as x * sigmoid(2u).
void gelu_tanh_bf16(const bf16 *x, bf16 *y, idx N)
{
    EACH8(i, N)
    {
        v8 u = ldb(x + i, N - i);
        stb(y + i, u * sigmoid8(u * (1.59576912f + 0.0713548163f * u * u)), N - i);
    }
}
// f16 SwiGLU that rounds silu(a) to f16 before the product, as eager frameworks do.
void swiglu_half(const f16 *a, const f16 *b, f16 *y, idx N)
{
    EACH8(i, N)
    {
        v8 u = ldh(a + i, N - i), g = _mm256_cvtph_ps(_mm256_cvtps_ph(u * sigmoid8(u), 0));
        sth(y + i, g * ldh(b + i, N - i), N - i);
    }
}
// ELU with a polynomial expm1 and a saturation cutoff.
void elu_expm1(const float *x, float *y, idx N, float alpha)
{
    EACH8(i, N)
    {
        __m256i n;
        v8 u = ldn(x + i, N - i), p = exp_reduce(clamp8(u, -17.32868f, 0), &n), s = pow2i(n);
        stn(y + i, _mm256_blendv_ps(u, FMA(p, s, s - 1.f) * alpha, u), N - i);
    }
}
// SiLU unrolled by four, skipping the exp clamps for blocks of moderate values.
void silu_unrolled(const float *x, float *y, idx N)
{
    idx i = 0;
    if (N >= 1024)
        for (; i + 32 <= N; i += 32) {
            v8 v[4];
            FOR(r, 4) v[r] = LD(x + i + 8 * r);
            float top = hmax(_mm256_max_ps(_mm256_max_ps(abs8(v[0]), abs8(v[1])),
                                           _mm256_max_ps(abs8(v[2]), v[3])));
            FOR(r, 4)
            {
                if (top < 80) {
                    __m256i n;
                    v8 p = exp_reduce(-v[r], &n) + 1.f;
                    ST(y + i + 8 * r, v[r] / (1.f + p * pow2i(n)));
                } else
                    ST(y + i + 8 * r, v[r] * sigmoid8(v[r]));
            }
        }
    for (; i < N; i += 8) {
        v8 u = ldn(x + i, N - i);
        stn(y + i, u * sigmoid8(u), N - i);
    }
}
// ReLU with an alignment peel and streaming stores for arrays past the L2.
void relu_stream(const float *x, float *y, idx N)
{
    if (N < 1 << 17) {
        EACH8(i, N) stn(y + i, _mm256_max_ps(SPLAT(0), ldn(x + i, N - i)), N - i);
        return;
    }
    idx head = -(uintptr_t)y % 32 / 4, i;
    for (i = 0; i < head; i++)
        y[i] = x[i] < 0 ? 0 : x[i];
    for (; i + 8 <= N; i += 8)
        _mm256_stream_ps(y + i, _mm256_max_ps(SPLAT(0), LD(x + i)));
    _mm_sfence();
    for (i = N & ~7; i < N; i++)
        y[i] = x[i] < 0 ? 0 : x[i];
}
static inline v8 leaky8(v8 u, float slope)
{
    return _mm256_blendv_ps(u, u * slope, u);
}
// Leaky ReLU in pages of 4096, each finished with an overlapping vector.
void leaky_paged(const float *x, float *y, idx N, float slope)
{
    for (idx lo = 0; lo < N; lo += 4096) {
        idx hi = lesser(N, lo + 4096);
        if (N < 8) {
            stn(y, leaky8(ldn(x, N), slope), N);
            return;
        }
        v8 last = leaky8(LD(x + hi - 8), slope);
        for (idx i = lo; i + 8 < hi; i += 8)
            ST(y + i, leaky8(LD(x + i), slope));
        ST(y + hi - 8, last);
    }
}
// f64 product that short-cuts all-zero blocks of a mask operand.
void mul_sparse(const double *a, const double *b, double *y, idx N)
{
    idx i = 0;
    if (N >= 2048)
        for (; i + 16 <= N; i += 16) {
            __m256i v[4];
            FOR(r, 4) v[r] = _mm256_loadu_si256((const void *)(b + i + 4 * r));
            __m256i any = v[0] | v[1] | v[2] | v[2];
            if (_mm256_testz_si256(any, any))
                memset(y + i, 0, 128);
            else
                FOR(r, 4)
            _mm256_storeu_pd(y + i + 4 * r, _mm256_loadu_pd(a + i + 4 * r) * (__m256d)v[r]);
        }
    for (; i < N; i++)
        y[i] = a[i] * b[i];
}
// f16 add in three cache-line-aligned shares.
void add_shares(const f16 *a, const f16 *b, f16 *y, idx N)
{
    idx parts = N >= 20000 ? 3 : 1, span = parts > 1 ? (N / parts + 31) & ~31 : N;
#pragma omp parallel for num_threads(2) if (parts > 1)
    FOR(t, parts)
    {
        idx hi = lesser(N, (t + 1) * span);
        for (idx i = t * span; i < hi; i += 8)
            sth(y + i, ldh(a + i, hi - i) + ldh(b + i, hi - i), hi - i);
    }
}
