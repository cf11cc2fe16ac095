// Conversions and small vector routines shared by the kernels. Needs AVX2, FMA and F16C.
#ifndef BLIND_HELPERS_H
#define BLIND_HELPERS_H

#include <immintrin.h>
#include <math.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

static inline int64_t min64(int64_t a, int64_t b)
{
    return a < b ? a : b;
}

static inline int64_t max64(int64_t a, int64_t b)
{
    return a > b ? a : b;
}

static inline void *alloc_zeroed(int64_t count, size_t size)
{
    void *p = calloc((size_t)max64(count, 1), size);
    if (!p) {
        abort();
    }
    return p;
}

static inline float from_f16(uint16_t h)
{
    return _mm_cvtss_f32(_mm_cvtph_ps(_mm_cvtsi32_si128(h)));
}

static inline uint16_t to_f16(float f)
{
    return (uint16_t)_mm_cvtsi128_si32(_mm_cvtps_ph(_mm_set_ss(f), _MM_FROUND_TO_NEAREST_INT));
}

static inline __m256 load_f16(const uint16_t *p)
{
    return _mm256_cvtph_ps(_mm_loadu_si128((const __m128i *)p));
}

typedef union {
    float value;
    uint32_t bits;
} FloatBits;

static inline float from_bf16(uint16_t h)
{
    return (FloatBits){.bits = (uint32_t)h << 16}.value;
}

static inline uint16_t to_bf16(float f)
{
    uint32_t u = (FloatBits){.value = f}.bits;
    return (uint16_t)(isnan(f) ? (u >> 16) | 0x40 : (u + 0x7fff + ((u >> 16) & 1)) >> 16);
}

// Selects the first min(count, 8) lanes.
static inline __m256i first_lanes(int64_t count)
{
    return _mm256_cmpgt_epi32(_mm256_set1_epi32((int)min64(count, 8)),
                              _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7));
}

static inline float lane_sum(__m256 v)
{
    __m128 s = _mm_add_ps(_mm256_castps256_ps128(v), _mm256_extractf128_ps(v, 1));
    s = _mm_hadd_ps(s, s);
    return _mm_cvtss_f32(_mm_hadd_ps(s, s));
}

static inline float lane_max(__m256 v)
{
    __m128 s = _mm_max_ps(_mm256_castps256_ps128(v), _mm256_extractf128_ps(v, 1));
    s = _mm_max_ps(s, _mm_movehl_ps(s, s));
    return _mm_cvtss_f32(_mm_max_ss(s, _mm_movehdup_ps(s)));
}

static inline __m256 abs8(__m256 v)
{
    return _mm256_andnot_ps(_mm256_set1_ps(-0.0f), v);
}

// 2^n, for n from -126 to 127.
static inline __m256 power_of_two8(__m256i n)
{
    return _mm256_castsi256_ps(_mm256_slli_epi32(_mm256_add_epi32(n, _mm256_set1_epi32(127)), 23));
}

// Splits exp(x) into the returned factor and 2^n.
static inline __m256 exp_factor8(__m256 x, __m256i *n)
{
    static const float terms[] = {1.0f / 720, 1.0f / 120, 1.0f / 24, 1.0f / 6, 0.5f, 1.0f, 1.0f};
    *n = _mm256_cvtps_epi32(_mm256_mul_ps(x, _mm256_set1_ps(1.44269504f)));
    __m256 whole = _mm256_cvtepi32_ps(*n);
    __m256 r = _mm256_fnmadd_ps(whole, _mm256_set1_ps(0.693359375f), x);
    r = _mm256_fnmadd_ps(whole, _mm256_set1_ps(-2.12194440e-4f), r);
    __m256 p = _mm256_set1_ps(1.0f / 5040);
    for (int i = 0; i < 7; i++) {
        p = _mm256_fmadd_ps(p, r, _mm256_set1_ps(terms[i]));
    }
    return p;
}

// exp(x) to about one ulp, over the whole range.
static inline __m256 exp8(__m256 x)
{
    __m256i n;
    __m256 p =
        exp_factor8(_mm256_min_ps(_mm256_set1_ps(90), _mm256_max_ps(_mm256_set1_ps(-110), x)), &n);
    __m256i half = _mm256_srai_epi32(n, 1);
    return _mm256_mul_ps(_mm256_mul_ps(p, power_of_two8(half)),
                         power_of_two8(_mm256_sub_epi32(n, half)));
}

static inline double dot_wide(const float *a, const float *b, int64_t n)
{
    double sum = 0;
    for (int64_t i = 0; i < n; i++) {
        sum += (double)a[i] * b[i];
    }
    return sum;
}

static inline float row_max(const float *x, int64_t n)
{
    float top = -INFINITY;
    for (int64_t i = 0; i < n; i++) {
        top = fmaxf(top, x[i]);
    }
    return top;
}

// The sum of exp(x - shift).
static inline double sum_exp(const float *x, int64_t n, float shift)
{
    double sum = 0;
    for (int64_t i = 0; i < n; i++) {
        sum += exp((double)x[i] - shift);
    }
    return sum;
}

static inline double gelu_wide(double x)
{
    return 0.5 * x * erfc(-x * 0.7071067811865476);
}

#endif
