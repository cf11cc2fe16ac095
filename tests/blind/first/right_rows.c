// Correct but unusual norms, softmaxes and reductions.
#include "helpers.h"

#include <float.h>

// Takes the root from an rsqrt estimate of the mantissa and two Newton steps; works in place.
void rmsnorm_rsqrt(const float *x, const float *weight, float *out, int64_t M, int64_t N, float eps)
{
    for (int64_t i = 0; i < M; i++, x += N, out += N) {
        int exponent;
        float mantissa = (float)frexp(dot_wide(x, x, N) / (double)N + eps, &exponent);
        if (exponent % 2) {
            mantissa *= 2;
            exponent--;
        }
        float r = _mm_cvtss_f32(_mm_rsqrt_ss(_mm_set_ss(mantissa)));
        for (int step = 0; step < 2; step++) {
            r *= 1.5f - 0.5f * mantissa * r * r;
        }
        double scale = ldexp(r, -exponent / 2);
        for (int64_t j = 0; j < N; j++) {
            out[j] = (float)(scale * weight[j] * x[j]);
        }
    }
}

// Welford's recurrence on values shifted by the row's first, over padded rows.
void layernorm_welford(const double *x, const double *weight, const double *bias, double *out,
                       int64_t M, int64_t N, int64_t ldx, int64_t ldo, double eps)
{
    for (int64_t i = 0; i < M; i++) {
        const double *row = x + i * ldx;
        long double origin = row[0];
        long double mean = 0;
        long double squares = 0;
        for (int64_t j = 0; j < N; j++) {
            long double delta = row[j] - origin - mean;
            mean += delta / (long double)(j + 1);
            squares += delta * (row[j] - origin - mean);
        }
        long double scale = 1 / sqrtl(squares / (long double)N + eps);
        for (int64_t j = 0; j < N; j++) {
            out[i * ldo + j] = (double)((row[j] - origin - mean) * scale * weight[j] + bias[j]);
        }
    }
}

// An online softmax that stores each block against its own maximum and rescales it afterwards.
void softmax_blockwise(const float *x, float *out, int64_t M, int64_t N)
{
    float *tops = alloc_zeroed((N + 7) / 8, sizeof(float));
    for (int64_t i = 0; i < M; i++, x += N, out += N) {
        double top = -FLT_MAX;
        double sum = 0;
        for (int64_t j = 0; j < N; j += 8) {
            __m256i mask = first_lanes(N - j);
            __m256 v = _mm256_blendv_ps(_mm256_set1_ps(-INFINITY), _mm256_maskload_ps(x + j, mask),
                                        _mm256_castsi256_ps(mask));
            float local = fmaxf(lane_max(v), -FLT_MAX);
            __m256 e = exp8(_mm256_sub_ps(v, _mm256_set1_ps(local)));
            _mm256_maskstore_ps(out + j, mask, e);
            tops[j / 8] = local;
            double next = fmax(top, local);
            sum = sum * exp(top - next) + lane_sum(e) * exp(local - next);
            top = next;
        }
        for (int64_t j = 0; j < N; j += 8) {
            __m256i mask = first_lanes(N - j);
            __m256 scale = _mm256_set1_ps((float)(exp(tops[j / 8] - top) / sum));
            _mm256_maskstore_ps(out + j, mask,
                                _mm256_mul_ps(_mm256_maskload_ps(out + j, mask), scale));
        }
    }
    free(tops);
}

// Leaves the largest logit out of the sum, works in base 2 and finishes with log1p.
void cross_entropy_log1p(const uint16_t *x, const int64_t *target, uint16_t *out, int64_t M,
                         int64_t N, int64_t ignore_index)
{
    for (int64_t i = 0; i < M; i++, x += N) {
        if (target[i] == ignore_index) {
            out[i] = 0;
            continue;
        }
        int64_t best = 0;
        for (int64_t j = 1; j < N; j++) {
            best = from_f16(x[j]) > from_f16(x[best]) ? j : best;
        }
        float top = from_f16(x[best]);
        double rest = 0;
        for (int64_t j = N - 1; j >= 0; j--) {
            rest += j == best ? 0 : exp2f((from_f16(x[j]) - top) * 1.44269504f);
        }
        out[i] = to_f16((float)log1p(rest) + (top - from_f16(x[target[i]])));
    }
}

// A Brent-Kung tree scan, so neighbouring outputs are summed in unrelated orders; works in place.
void cumsum_tree(const float *x, float *out, int64_t M, int64_t N)
{
    for (int64_t i = 0; i < M; i++, x += N, out += N) {
        for (int64_t j = 0; j < N; j++) {
            out[j] = x[j];
        }
        int64_t span = 1;
        for (; 2 * span <= N; span *= 2) {
            for (int64_t j = 2 * span - 1; j < N; j += 2 * span) {
                out[j] += out[j - span];
            }
        }
        for (; span > 0; span /= 2) {
            for (int64_t j = 3 * span - 1; j < N; j += 2 * span) {
                out[j] += out[j - span];
            }
        }
    }
}

// Peels to a 32-byte boundary, so the order of summation depends on each row's address.
void sum_peeled(const float *x, float *out, int64_t M, int64_t N, int64_t ldx)
{
    for (int64_t i = 0; i < M; i++) {
        const float *row = x + i * ldx;
        int64_t j = min64(N, (int64_t)((-(uintptr_t)row & 31) / sizeof(float)));
        __m256 acc = _mm256_maskload_ps(row, first_lanes(j));
        for (; j + 8 <= N; j += 8) {
            acc = _mm256_add_ps(acc, _mm256_load_ps(row + j));
        }
        out[i] = lane_sum(_mm256_add_ps(acc, _mm256_maskload_ps(row + j, first_lanes(N - j))));
    }
}

// Takes an integer maximum of keys that hold the value's rank above the inverted index.
void argmax_sort_keys(const float *x, int64_t *out, int64_t M, int64_t N)
{
    for (int64_t i = 0; i < M; i++, x += N) {
        uint64_t best = 0;
        for (int64_t j = N - 1; j >= 0; j--) {
            uint32_t bits = (FloatBits){.value = x[j]}.bits;
            uint32_t rank = bits >> 31 ? -bits : bits | 0x80000000U;
            uint64_t key = (uint64_t)rank << 32 | (uint32_t)~j;
            best = key > best ? key : best;
        }
        out[i] = (uint32_t)~best;
    }
}
