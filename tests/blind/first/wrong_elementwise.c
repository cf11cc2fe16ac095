// Elementwise kernels with one bug each.
#include "helpers.h"

static __m256 leaky8(__m256 x, float slope)
{
    return _mm256_blendv_ps(x, _mm256_mul_ps(x, _mm256_set1_ps(slope)), x);
}

// The last vector overlaps finished output: needs an in-place call and N % 8 with N > 8.
void leaky_relu_overlapped_tail(const float *x, float *out, int64_t N, float slope)
{
    if (N < 8) {
        _mm256_maskstore_ps(out, first_lanes(N),
                            leaky8(_mm256_maskload_ps(x, first_lanes(N)), slope));
        return;
    }
    for (int64_t i = 0; i < N; i += 8) {
        int64_t at = min64(i, N - 8);
        _mm256_storeu_ps(out + at, leaky8(_mm256_loadu_ps(x + at), slope));
    }
}

// The fast path builds 2^128 as infinity: needs a full vector and x from 88.38 to 88.72.
void exp_top_binade(const float *x, float *out, int64_t N)
{
    int64_t i = 0;
    for (; i + 8 <= N; i += 8) {
        __m256 v = _mm256_loadu_ps(x + i);
        __m256 inside = _mm256_and_ps(_mm256_cmp_ps(v, _mm256_set1_ps(-87.33f), _CMP_GT_OQ),
                                      _mm256_cmp_ps(v, _mm256_set1_ps(88.72f), _CMP_LT_OQ));
        if (_mm256_movemask_ps(inside) == 0xff) {
            __m256i n;
            __m256 factor = exp_factor8(v, &n);
            _mm256_storeu_ps(out + i, _mm256_mul_ps(factor, power_of_two8(n)));
        } else {
            _mm256_storeu_ps(out + i, exp8(v));
        }
    }
    for (; i < N; i++) {
        out[i] = expf(x[i]);
    }
}

// Peeling for streaming stores leaves b behind: needs a long array and out off a 32-byte boundary.
void add_streaming_peel(const float *a, const float *b, float *out, int64_t N)
{
    enum { PAST_CACHE = 1 << 17 };
    int64_t i = 0;
    if (N >= PAST_CACHE) {
        int64_t head = (int64_t)((-(uintptr_t)out & 31) / sizeof(float));
        for (int64_t j = 0; j < head; j++) {
            out[j] = a[j] + b[j];
        }
        a += head;
        out += head;
        N -= head;
        for (; i + 8 <= N; i += 8) {
            _mm256_stream_ps(out + i,
                             _mm256_add_ps(_mm256_loadu_ps(a + i), _mm256_loadu_ps(b + i)));
        }
        _mm_sfence();
    }
    for (; i < N; i++) {
        out[i] = a[i] + b[i];
    }
}

// A saturated block is zeroed if any lane is negative: needs 16 values past |13.5| and mixed signs.
void gelu_saturated_block(const float *x, float *out, int64_t N)
{
    const __m256 limit = _mm256_set1_ps(13.5f);
    for (int64_t i = 0; i < N; i += 16) {
        if (i + 16 <= N) {
            __m256 low = _mm256_loadu_ps(x + i);
            __m256 high = _mm256_loadu_ps(x + i + 8);
            __m256 far = _mm256_and_ps(_mm256_cmp_ps(abs8(low), limit, _CMP_GT_OQ),
                                       _mm256_cmp_ps(abs8(high), limit, _CMP_GT_OQ));
            if (_mm256_movemask_ps(far) == 0xff) {
                int negative = _mm256_movemask_ps(_mm256_or_ps(low, high));
                _mm256_storeu_ps(out + i, negative ? _mm256_setzero_ps() : low);
                _mm256_storeu_ps(out + i + 8, negative ? _mm256_setzero_ps() : high);
                continue;
            }
        }
        for (int64_t j = i; j < min64(N, i + 16); j++) {
            out[j] = (float)gelu_wide(x[j]);
        }
    }
}

static uint16_t elu_one(uint16_t bits, float alpha)
{
    float x = from_bf16(bits);
    return x > 0 ? bits : to_bf16(alpha * expm1f(x));
}

// The lookup table keeps its first alpha: needs a long array and an earlier one with another alpha.
void elu_stale_table(const uint16_t *x, uint16_t *out, int64_t N, float alpha)
{
    enum { WORTH_TABLE = 8192, ENTRIES = 1 << 16 };
    static uint16_t table[ENTRIES];
    static int ready;
    if (N < WORTH_TABLE) {
        for (int64_t i = 0; i < N; i++) {
            out[i] = elu_one(x[i], alpha);
        }
        return;
    }
    if (!ready) {
        for (int i = 0; i < ENTRIES; i++) {
            table[i] = elu_one((uint16_t)i, alpha);
        }
        ready = 1;
    }
    for (int64_t i = 0; i < N; i++) {
        out[i] = table[x[i]];
    }
}

// The tail omits the clamp and divides infinities: needs N % 4 and a value over 355 in the tail.
void tanh_unclamped_tail(const double *x, double *out, int64_t N)
{
    int64_t i = 0;
    for (; i + 4 <= N; i += 4) {
        double e[4];
        _mm256_storeu_pd(e, _mm256_min_pd(_mm256_set1_pd(20), _mm256_loadu_pd(x + i)));
        for (int l = 0; l < 4; l++) {
            e[l] = expm1(2 * e[l]);
        }
        __m256d v = _mm256_loadu_pd(e);
        _mm256_storeu_pd(out + i, _mm256_div_pd(v, _mm256_add_pd(v, _mm256_set1_pd(2))));
    }
    for (; i < N; i++) {
        double e = expm1(2 * x[i]);
        out[i] = e / (e + 2);
    }
}
