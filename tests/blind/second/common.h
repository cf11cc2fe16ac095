/* Types and vector helpers shared by the kernels. Needs -mavx2 -mfma -mf16c. */
#pragma once
#include <immintrin.h>
#include <math.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
typedef int64_t idx;
typedef uint16_t bf16;
typedef _Float16 f16;
typedef __m256 v8;
#define ZMM __attribute__((target("avx512f,avx512bw,avx512vl,avx512dq")))
#define FOR(i, n) for (idx i = 0; i < (n); i++)
#define SPLAT _mm256_set1_ps
#define LD _mm256_loadu_ps
#define ST _mm256_storeu_ps
#define FMA _mm256_fmadd_ps
static inline idx lesser(idx p, idx q)
{
    return p < q ? p : q;
}
static inline idx ceil_div(idx p, idx q)
{
    return (p + q - 1) / q;
}
static inline float from_bf(bf16 h)
{
    uint32_t u = (uint32_t)h << 16;
    float f;
    memcpy(&f, &u, 4);
    return f;
}
static inline bf16 to_bf(float f)
{
    uint32_t u;
    memcpy(&u, &f, 4);
    if ((u & 0x7fffffff) > 0x7f800000)
        return u >> 16 | 0x40;
    return (u + 0x7fff + (u >> 16 & 1)) >> 16;
}
static inline __m256i lanes8(idx n)
{
    return _mm256_cmpgt_epi32(_mm256_set1_epi32(n > 8   ? 8
                                                : n < 0 ? 0
                                                        : n),
                              _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7));
}
static inline uint16_t lanes16(idx n)
{
    return n >= 16 ? 0xffff : n <= 0 ? 0 : (1u << n) - 1;
}
static inline v8 ldn(const float *p, idx n)
{
    return n >= 8 ? LD(p) : _mm256_maskload_ps(p, lanes8(n));
}
static inline v8 ldn_or(const float *p, idx n, float fill)
{
    return _mm256_blendv_ps(SPLAT(fill), ldn(p, n), (v8)lanes8(n));
}
static inline void stn(float *p, v8 v, idx n)
{
    if (n >= 8)
        ST(p, v);
    else
        _mm256_maskstore_ps(p, lanes8(n), v);
}
static inline v8 ldh(const f16 *p, idx n)
{
    __m128i t = {0};
    if (n >= 8)
        t = _mm_loadu_si128((const void *)p);
    else
        memcpy(&t, p, 2 * n);
    return _mm256_cvtph_ps(t);
}
static inline void sth(f16 *p, v8 v, idx n)
{
    __m128i t = _mm256_cvtps_ph(v, 0);
    memcpy(p, &t, 2 * lesser(n, 8));
}
static inline v8 ldb(const bf16 *p, idx n)
{
    __m128i t = {0};
    if (n >= 8)
        t = _mm_loadu_si128((const void *)p);
    else
        memcpy(&t, p, 2 * n);
    return (v8)_mm256_slli_epi32(_mm256_cvtepu16_epi32(t), 16);
}
static inline void stb(bf16 *p, v8 v, idx n)
{
    FOR(l, lesser(n, 8)) p[l] = to_bf(v[l]);
}
static inline float hsum(v8 v)
{
    return ((v[0] + v[4]) + (v[2] + v[6])) + ((v[1] + v[5]) + (v[3] + v[7]));
}
static inline float hmax(v8 v)
{
    float m = v[0];
    FOR(l, 8) m = v[l] > m ? v[l] : m;
    return m;
}
static inline v8 abs8(v8 v)
{
    return _mm256_andnot_ps(SPLAT(-0.f), v);
}
static inline v8 clamp8(v8 v, float lo, float hi)
{
    return _mm256_min_ps(SPLAT(hi), _mm256_max_ps(SPLAT(lo), v));
}
static inline v8 pow2i(__m256i n)
{
    return (v8)_mm256_slli_epi32(_mm256_add_epi32(n, _mm256_set1_epi32(127)), 23);
}
/* x = n ln2 + r; returns exp(r) - 1. */
static inline v8 exp_reduce(v8 x, __m256i *n)
{
    v8 k = _mm256_round_ps(x * 1.44269504f, 8);
    v8 r = FMA(k, SPLAT(2.12194440e-4f), FMA(k, SPLAT(-0.693359375f), x));
    v8 p = ((((1.9875691500e-4f * r + 1.3981999507e-3f) * r + 8.3334519073e-3f) * r +
             4.1665795894e-2f) *
                r +
            1.6666665459e-1f) *
               r +
           0.5f;
    *n = _mm256_cvtps_epi32(k);
    return FMA(p, r * r, r);
}
static inline v8 exp8(v8 x)
{
    __m256i n;
    v8 p = exp_reduce(clamp8(x, -105.f, 89.f), &n) + 1.f;
    __m256i h = _mm256_srai_epi32(n, 1);
    return p * pow2i(h) * pow2i(_mm256_sub_epi32(n, h));
}
static inline v8 sigmoid8(v8 x)
{
    v8 e = exp8(-abs8(x)), d = e + 1.f, r = _mm256_rcp_ps(d);
    r = FMA(FMA(-d, r, SPLAT(1)), r, r);
    return _mm256_blendv_ps(r, e * r, x);
}
static inline float dot8(const float *p, const float *q, idx n)
{
    v8 s = {0};
    for (idx i = 0; i < n; i += 8)
        s = FMA(ldn(p + i, n - i), ldn(q + i, n - i), s);
    return hsum(s);
}
static inline float max8(const float *p, idx n)
{
    v8 m = SPLAT(-INFINITY);
    for (idx i = 0; i < n; i += 8)
        m = _mm256_max_ps(m, ldn_or(p + i, n - i, -INFINITY));
    return hmax(m);
}
static inline float sumexp8(const float *p, idx n, float m)
{
    v8 s = {0};
    for (idx i = 0; i < n; i += 8)
        s += exp8(ldn_or(p + i, n - i, -INFINITY) - m);
    return hsum(s);
}
static inline float *widen_bf(const bf16 *p, idx n)
{
    float *f = malloc(4 * n);
    FOR(i, n) f[i] = from_bf(p[i]);
    return f;
}
static inline float *widen_h(const f16 *p, idx n)
{
    float *f = malloc(4 * n);
    FOR(i, n) f[i] = p[i];
    return f;
}
/* exp(-2 pi i k / n) for 0 <= k < n, reduced to an octant in integers. */
static inline _Complex float unit_root(idx k, idx n)
{
    idx q = (8 * k + n) / (2 * n);
    float t = 1.57079632679f * ((float)(4 * k - q * n) / (float)n), c = cosf(t), s = sinf(t);
    switch (q & 3) {
    case 0:
        return __builtin_complex(c, -s);
    case 1:
        return __builtin_complex(-s, -c);
    case 2:
        return __builtin_complex(-c, s);
    default:
        return __builtin_complex(s, c);
    }
}
static inline _Complex float *root_table(idx n)
{
    _Complex float *w = malloc(8 * n);
    FOR(k, n) w[k] = unit_root(k, n);
    return w;
}
/* In-place radix-2 over n elements that lie s apart. */
static inline void radix2(_Complex float *z, idx n, idx s, const _Complex float *w, int inv)
{
    for (idx i = 1, j = 0; i < n; i++) {
        idx bit = n >> 1;
        for (; j & bit; bit >>= 1)
            j ^= bit;
        j ^= bit;
        if (i < j) {
            _Complex float t = z[i * s];
            z[i * s] = z[j * s];
            z[j * s] = t;
        }
    }
    for (idx h = 1, step = n / 2; h < n; h *= 2, step /= 2)
        for (idx i = 0; i < n; i += 2 * h)
            FOR(j, h)
            {
                _Complex float u = z[(i + j) * s],
                               t = z[(i + j + h) * s] *
                                   (inv ? __builtin_conjf(w[j * step]) : w[j * step]);
                z[(i + j) * s] = u + t;
                z[(i + j + h) * s] = u - t;
            }
}
/* Dense c = a b with one accumulator per output. */
static inline void small_gemm(const float *a, idx lda, const float *b, idx ldb_, float *c, idx ldc,
                              idx m, idx n, idx k)
{
    FOR(i, m) for (idx j = 0; j < n; j += 8)
    {
        v8 s = {0};
        FOR(p, k) s = FMA(SPLAT(a[i * lda + p]), ldn(b + p * ldb_ + j, n - j), s);
        stn(c + i * ldc + j, s, n - j);
    }
}
