// Matrix products with one bug each.
#include "helpers.h"

#include <pthread.h>

// Every K panel applies beta again: needs K over one panel and beta other than 0 or 1.
void matmul_panel_beta(const float *a, const float *b, float *out, int64_t M, int64_t N, int64_t K,
                       float alpha, float beta)
{
    enum { PANEL = 384 };
    for (int64_t k0 = 0; k0 < K; k0 += PANEL) {
        int64_t k1 = min64(K, k0 + PANEL);
        float keep = (k0 > 0 && beta == 0) ? 1.0f : beta;
        for (int64_t i = 0; i < M; i++) {
            for (int64_t j = 0; j < N; j += 8) {
                __m256i mask = first_lanes(N - j);
                __m256 acc = _mm256_setzero_ps();
                for (int64_t k = k0; k < k1; k++) {
                    acc = _mm256_fmadd_ps(_mm256_set1_ps(a[i * K + k]),
                                          _mm256_maskload_ps(b + k * N + j, mask), acc);
                }
                acc = _mm256_mul_ps(acc, _mm256_set1_ps(alpha));
                if (keep != 0) {
                    acc = _mm256_fmadd_ps(_mm256_set1_ps(keep),
                                          _mm256_maskload_ps(out + i * N + j, mask), acc);
                }
                _mm256_maskstore_ps(out + i * N + j, mask, acc);
            }
        }
    }
}

// The K tail of a four-column tile steps through b by K: needs padded b and K % 8 with N >= 4.
void matmul_nt_tail_stride(const float *a, const float *b, float *out, int64_t M, int64_t N,
                           int64_t K, int64_t ldb)
{
    for (int64_t i = 0; i < M; i++) {
        const float *row = a + i * K;
        int64_t j = 0;
        for (; j + 4 <= N; j += 4) {
            const float *tile = b + j * ldb;
            __m256 acc[4] = {{0}};
            int64_t k = 0;
            for (; k + 8 <= K; k += 8) {
                for (int64_t c = 0; c < 4; c++) {
                    acc[c] = _mm256_fmadd_ps(_mm256_loadu_ps(row + k),
                                             _mm256_loadu_ps(tile + c * ldb + k), acc[c]);
                }
            }
            for (int64_t c = 0; c < 4; c++) {
                out[i * N + j + c] =
                    lane_sum(acc[c]) + (float)dot_wide(row + k, tile + c * K + k, K - k);
            }
        }
        for (; j < N; j++) {
            out[i * N + j] = (float)dot_wide(row, b + j * ldb, K);
        }
    }
}

static void add_scaled_row(double scale, const double *x, double *y, int64_t n)
{
    for (int64_t j = 0; j < n; j++) {
        y[j] = fma(scale, x[j], y[j]);
    }
}

// The one-row shortcut takes a as contiguous: needs M = 1 and a transposed, padded a.
void matmul_gemv_shortcut(const double *a, const double *b, double *out, int64_t M, int64_t N,
                          int64_t K, int64_t lda, int transpose_a)
{
    for (int64_t i = 0; i < M * N; i++) {
        out[i] = 0;
    }
    if (M == 1) {
        for (int64_t k = 0; k < K; k++) {
            add_scaled_row(a[k], b + k * N, out, N);
        }
        return;
    }
    for (int64_t k = 0; k < K; k++) {
        for (int64_t i = 0; i < M; i++) {
            add_scaled_row(transpose_a ? a[k * lda + i] : a[i * lda + k], b + k * N, out + i * N,
                           N);
        }
    }
}

// Packed weights are cached by address and shape: needs a large b and new values at an old address.
void matmul_stale_pack(const uint16_t *a, const uint16_t *b, uint16_t *out, int64_t M, int64_t N,
                       int64_t K)
{
    enum { WORTH_CACHING = 4096 };
    static struct {
        const uint16_t *source;
        int64_t n, k;
        float *packed;
    } cache;
    if (N * K < WORTH_CACHING || cache.source != b || cache.n != N || cache.k != K) {
        free(cache.packed);
        cache.packed = alloc_zeroed(N * K, sizeof(float));
        cache.source = b;
        cache.n = N;
        cache.k = K;
        for (int64_t k = 0; k < K; k++) {
            for (int64_t j = 0; j < N; j++) {
                cache.packed[j * K + k] = from_bf16(b[k * N + j]);
            }
        }
    }
    float *row = alloc_zeroed(K, sizeof(float));
    for (int64_t i = 0; i < M; i++) {
        for (int64_t k = 0; k < K; k++) {
            row[k] = from_bf16(a[i * K + k]);
        }
        for (int64_t j = 0; j < N; j++) {
            out[i * N + j] = to_bf16((float)dot_wide(row, cache.packed + j * K, K));
        }
    }
    free(row);
}

// The zero-block test omits abs: needs a whole block of a with no positive value and an exact zero.
void matmul_skip_zero_blocks(const uint16_t *a, const uint16_t *b, uint16_t *out, int64_t M,
                             int64_t N, int64_t K)
{
    float *acc = alloc_zeroed(N, sizeof(float));
    for (int64_t i = 0; i < M; i++) {
        for (int64_t k0 = 0; k0 < K; k0 += 8) {
            if (k0 + 8 <= K && lane_max(load_f16(a + i * K + k0)) == 0) {
                continue;
            }
            for (int64_t k = k0; k < min64(K, k0 + 8); k++) {
                float scale = from_f16(a[i * K + k]);
                for (int64_t j = 0; j < N; j++) {
                    acc[j] += scale * from_f16(b[k * N + j]);
                }
            }
        }
        for (int64_t j = 0; j < N; j++) {
            out[i * N + j] = to_f16(acc[j]);
            acc[j] = 0;
        }
    }
    free(acc);
}

typedef struct {
    const double *a, *b;
    double *out;
    int64_t first, last, m, n, k;
} RowRange;

static void *multiply_rows(void *argument)
{
    const RowRange *job = argument;
    const double *b = job->b + job->first / job->m * job->k * job->n;
    for (int64_t i = job->first; i < job->last; i++) {
        double *row = job->out + i * job->n;
        for (int64_t j = 0; j < job->n; j++) {
            row[j] = 0;
        }
        for (int64_t k = 0; k < job->k; k++) {
            add_scaled_row(job->a[i * job->k + k], b + k * job->n, row, job->n);
        }
    }
    return NULL;
}

// A worker looks b up once for all its rows: needs enough work to thread and a batch of 3 or more.
void matmul_threaded_batch(const double *a, const double *b, double *out, int64_t B, int64_t M,
                           int64_t N, int64_t K)
{
    enum { WORTH_THREADS = 1 << 19 };
    if (B * M * N * K < WORTH_THREADS) {
        for (int64_t i = 0; i < B; i++) {
            multiply_rows(&(RowRange){a, b, out, i * M, (i + 1) * M, M, N, K});
        }
        return;
    }
    RowRange low = {a, b, out, 0, B * M / 2, M, N, K};
    RowRange high = {a, b, out, B * M / 2, B * M, M, N, K};
    pthread_t worker;
    if (pthread_create(&worker, NULL, multiply_rows, &high)) {
        abort();
    }
    multiply_rows(&low);
    pthread_join(worker, NULL);
}

// The sign trick cannot negate -128: needs K >= 32 and -128 in b against a negative a.
void qmatmul_sign_trick(const int8_t *a, const int8_t *b, int32_t *out, int64_t M, int64_t N,
                        int64_t K)
{
    int8_t *column = alloc_zeroed(K, 1);
    for (int64_t j = 0; j < N; j++) {
        for (int64_t k = 0; k < K; k++) {
            column[k] = b[k * N + j];
        }
        for (int64_t i = 0; i < M; i++) {
            __m256i acc = _mm256_setzero_si256();
            int64_t k = 0;
            for (; k + 32 <= K; k += 32) {
                __m256i va = _mm256_loadu_si256((const __m256i *)(a + i * K + k));
                __m256i vb = _mm256_loadu_si256((const __m256i *)(column + k));
                __m256i pairs = _mm256_maddubs_epi16(_mm256_abs_epi8(va), _mm256_sign_epi8(vb, va));
                acc = _mm256_add_epi32(acc, _mm256_madd_epi16(pairs, _mm256_set1_epi16(1)));
            }
            int32_t lanes[8];
            _mm256_storeu_si256((__m256i *)lanes, acc);
            int32_t sum = 0;
            for (int l = 0; l < 8; l++) {
                sum += lanes[l];
            }
            for (; k < K; k++) {
                sum += a[i * K + k] * column[k];
            }
            out[i * N + j] = sum;
        }
    }
    free(column);
}

// The fused ReLU runs after every K panel: needs relu set and K over one panel.
void qmatmul_panel_relu(const int8_t *a, const int8_t *b, const float *a_scale,
                        const float *b_scale, float *out, int64_t M, int64_t N, int64_t K, int relu)
{
    enum { PANEL = 2048 };
    int32_t *acc = alloc_zeroed(M * N, sizeof(int32_t));
    for (int64_t k0 = 0; k0 < K; k0 += PANEL) {
        for (int64_t i = 0; i < M; i++) {
            int32_t *row = acc + i * N;
            for (int64_t k = k0; k < min64(K, k0 + PANEL); k++) {
                for (int64_t j = 0; j < N; j++) {
                    row[j] += a[i * K + k] * b[k * N + j];
                }
            }
            for (int64_t j = 0; j < N; j++) {
                float value = (float)row[j] * a_scale[i] * b_scale[j];
                if (relu && value < 0) {
                    row[j] = 0;
                    value = 0;
                }
                out[i * N + j] = value;
            }
        }
    }
    free(acc);
}

// Column sums for the +128 offset are kept in 16 bits: needs K > 256 and columns of b with a bias.
void qmatmul_short_compensation(const int8_t *a, const int8_t *b, int32_t *out, int64_t M,
                                int64_t N, int64_t K)
{
    int16_t *sums = alloc_zeroed(N, sizeof(int16_t));
    for (int64_t k = 0; k < K; k++) {
        for (int64_t j = 0; j < N; j++) {
            sums[j] = (int16_t)(sums[j] + b[k * N + j]);
        }
    }
    for (int64_t i = 0; i < M; i++) {
        uint32_t *row = (uint32_t *)out + i * N;
        for (int64_t j = 0; j < N; j++) {
            row[j] = (uint32_t)(-128 * sums[j]);
        }
        for (int64_t k = 0; k < K; k++) {
            int shifted = a[i * K + k] + 128;
            for (int64_t j = 0; j < N; j++) {
                row[j] += (uint32_t)(shifted * b[k * N + j]);
            }
        }
    }
    free(sums);
}
