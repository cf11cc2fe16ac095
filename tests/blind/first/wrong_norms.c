// Normalisations with one bug each.
#include "helpers.h"

// Long rows use E[x^2] - E[x]^2 in float: needs a row past L1 and a mean far above the spread.
void layernorm_long_one_pass(const float *x, const float *weight, const float *bias, float *out,
                             int64_t M, int64_t N, float eps)
{
    enum { FITS_L1 = 6144 };
    for (int64_t i = 0; i < M; i++, x += N, out += N) {
        double mean = 0;
        double variance = 0;
        for (int64_t j = 0; j < N; j++) {
            mean += x[j];
        }
        mean /= (double)N;
        if (N > FITS_L1) {
            variance = fmaxf(0, (float)(dot_wide(x, x, N) / (double)N) - (float)(mean * mean));
        } else {
            for (int64_t j = 0; j < N; j++) {
                variance += (x[j] - mean) * (x[j] - mean);
            }
            variance /= (double)N;
        }
        double scale = 1 / sqrt(variance + eps);
        for (int64_t j = 0; j < N; j++) {
            out[j] = (float)((x[j] - mean) * scale * weight[j] + bias[j]);
        }
    }
}

// Four-row groups floor the mean square at eps, not add it: needs M >= 4 and x^2 comparable to eps.
void rmsnorm_grouped_floor(const float *x, const float *weight, float *out, int64_t M, int64_t N)
{
    const double eps = 1e-12;
    for (int64_t i = 0; i < M; i += 4) {
        int64_t rows = min64(4, M - i);
        double root[4] = {0};
        for (int64_t r = 0; r < rows; r++) {
            root[r] = dot_wide(x + (i + r) * N, x + (i + r) * N, N) / (double)N;
        }
        if (rows == 4) {
            _mm256_storeu_pd(
                root, _mm256_sqrt_pd(_mm256_max_pd(_mm256_set1_pd(eps), _mm256_loadu_pd(root))));
        } else {
            for (int64_t r = 0; r < rows; r++) {
                root[r] = sqrt(root[r] + eps);
            }
        }
        for (int64_t r = 0; r < rows; r++) {
            for (int64_t j = 0; j < N; j++) {
                out[(i + r) * N + j] = (float)(x[(i + r) * N + j] / root[r] * weight[j]);
            }
        }
    }
}

// Merging chunks drops the spread of their means: needs several chunks and a drift along the row.
void layernorm_chunk_merge(const uint16_t *x, uint16_t *out, int64_t M, int64_t N, float eps)
{
    enum { CHUNK = 1024 };
    for (int64_t i = 0; i < M; i++, x += N, out += N) {
        double total = 0;
        double squares = 0;
        int64_t chunks = (N + CHUNK - 1) / CHUNK;
        for (int64_t c = 0; c < chunks; c++) {
            int64_t first = N * c / chunks;
            int64_t last = N * (c + 1) / chunks;
            double sum = 0;
            for (int64_t j = first; j < last; j++) {
                sum += from_bf16(x[j]);
            }
            double centre = sum / (double)(last - first);
            for (int64_t j = first; j < last; j++) {
                squares += (from_bf16(x[j]) - centre) * (from_bf16(x[j]) - centre);
            }
            total += sum;
        }
        double mean = total / (double)N;
        double scale = 1 / sqrt(squares / (double)N + eps);
        for (int64_t j = 0; j < N; j++) {
            out[j] = to_bf16((float)((from_bf16(x[j]) - mean) * scale));
        }
    }
}

// The tail rounds each square to half: needs N % 8 and a value of 256 or more in the tail.
void l2norm_half_tail(const uint16_t *x, uint16_t *out, int64_t M, int64_t N, float eps)
{
    for (int64_t i = 0; i < M; i++, x += N, out += N) {
        __m256 acc = _mm256_setzero_ps();
        int64_t j = 0;
        for (; j + 8 <= N; j += 8) {
            acc = _mm256_fmadd_ps(load_f16(x + j), load_f16(x + j), acc);
        }
        float sum = lane_sum(acc);
        for (; j < N; j++) {
            sum += from_f16(to_f16(from_f16(x[j]) * from_f16(x[j])));
        }
        float scale = 1 / sqrtf(sum + eps);
        for (j = 0; j < N; j++) {
            out[j] = to_f16(from_f16(x[j]) * scale);
        }
    }
}

// The scratch row's padding is cleared only on growth: needs N % 8 and an earlier, longer row.
void rmsnorm_stale_padding(const uint16_t *x, const uint16_t *weight, uint16_t *out, int64_t M,
                           int64_t N, float eps)
{
    static float *row;
    static int64_t capacity;
    int64_t padded = (N + 7) / 8 * 8;
    if (!row || padded > capacity) {
        free(row);
        row = alloc_zeroed(padded, sizeof(float));
        capacity = padded;
    }
    for (int64_t i = 0; i < M; i++, x += N, out += N) {
        for (int64_t j = 0; j < N; j++) {
            row[j] = from_bf16(x[j]);
        }
        double scale = 1 / sqrt(dot_wide(row, row, padded) / (double)N + eps);
        for (int64_t j = 0; j < N; j++) {
            out[j] = to_bf16((float)(row[j] * scale * from_bf16(weight[j])));
        }
    }
}
