// Correct but unusual matrix products.
#include "helpers.h"

#include <pthread.h>

// Quadrant `which` of a matrix, zero-padded to rows x columns, is added to `sum` with a sign.
static void add_quadrant(double *sum, const float *x, int64_t height, int64_t width, int which,
                         int sign)
{
    int64_t rows = (height + 1) / 2;
    int64_t columns = (width + 1) / 2;
    int64_t top = which / 2 * rows;
    int64_t left = which % 2 * columns;
    for (int64_t i = 0; sign && i < min64(rows, height - top); i++) {
        for (int64_t j = 0; j < min64(columns, width - left); j++) {
            sum[i * columns + j] += sign * (double)x[(top + i) * width + left + j];
        }
    }
}

// One level of Strassen on zero-padded quadrants, carried out in double.
void matmul_strassen(const float *a, const float *b, float *out, int64_t M, int64_t N, int64_t K)
{
    static const int from_a[7][4] = {{1, 0, 0, 1}, {0, 0, 1, 1},  {1, 0, 0, 0}, {0, 0, 0, 1},
                                     {1, 1, 0, 0}, {-1, 0, 1, 0}, {0, 1, 0, -1}};
    static const int from_b[7][4] = {{1, 0, 0, 1}, {1, 0, 0, 0}, {0, 1, 0, -1}, {-1, 0, 1, 0},
                                     {0, 0, 0, 1}, {1, 1, 0, 0}, {0, 0, 1, 1}};
    static const int to_out[4][7] = {{1, 0, 0, 1, -1, 0, 1},
                                     {0, 0, 1, 0, 1, 0, 0},
                                     {0, 1, 0, 1, 0, 0, 0},
                                     {1, -1, 1, 0, 0, 1, 0}};
    int64_t m = (M + 1) / 2;
    int64_t n = (N + 1) / 2;
    int64_t k = (K + 1) / 2;
    double *products = alloc_zeroed(7 * m * n, sizeof(double));
    for (int64_t p = 0; p < 7; p++) {
        double *left = alloc_zeroed(m * k + k * n, sizeof(double));
        double *right = left + m * k;
        for (int which = 0; which < 4; which++) {
            add_quadrant(left, a, M, K, which, from_a[p][which]);
            add_quadrant(right, b, K, N, which, from_b[p][which]);
        }
        for (int64_t i = 0; i < m; i++) {
            for (int64_t t = 0; t < k; t++) {
                for (int64_t j = 0; j < n; j++) {
                    products[(p * m + i) * n + j] += left[i * k + t] * right[t * n + j];
                }
            }
        }
        free(left);
    }
    for (int64_t i = 0; i < M; i++) {
        for (int64_t j = 0; j < N; j++) {
            int64_t quadrant = i / m * 2 + j / n;
            double sum = 0;
            for (int64_t p = 0; p < 7; p++) {
                sum += to_out[quadrant][p] * products[(p * m + i % m) * n + j % n];
            }
            out[i * N + j] = (float)sum;
        }
    }
    free(products);
}

typedef struct {
    const float *a, *b;
    float *partial;
    int64_t m, n, k, first, a_row, a_step, b_step, b_column;
} Slice;

enum { SLICES = 3 };

static void *multiply_slice(void *argument)
{
    const Slice *s = argument;
    for (int64_t i = 0; i < s->m; i++) {
        float *row = s->partial + i * s->n;
        for (int64_t j = 0; j < s->n; j++) {
            row[j] = 0;
        }
        for (int64_t k = s->first; k < s->k; k += SLICES) {
            float scale = s->a[i * s->a_row + k * s->a_step];
            for (int64_t j = 0; j < s->n; j++) {
                row[j] = fmaf(scale, s->b[k * s->b_step + j * s->b_column], row[j]);
            }
        }
    }
    return NULL;
}

// Interleaved split-K over three threads, with the partial products in a workspace.
void matmul_split_k(const float *a, const float *b, float *out, int64_t M, int64_t N, int64_t K,
                    int64_t lda, int64_t ldb, int64_t ldo, int transpose_a, int transpose_b,
                    float alpha, float beta, void *workspace)
{
    float *partial = (float *)((char *)workspace + (-(uintptr_t)workspace & 31));
    Slice slices[SLICES];
    pthread_t threads[SLICES];
    int started[SLICES];
    for (int64_t s = 0; s < SLICES; s++) {
        slices[s] = (Slice){a,
                            b,
                            partial + s * M * N,
                            M,
                            N,
                            K,
                            s,
                            transpose_a ? 1 : lda,
                            transpose_a ? lda : 1,
                            transpose_b ? 1 : ldb,
                            transpose_b ? ldb : 1};
        started[s] =
            M * N * K > 32768 && !pthread_create(&threads[s], NULL, multiply_slice, &slices[s]);
        if (!started[s]) {
            multiply_slice(&slices[s]);
        }
    }
    for (int s = 0; s < SLICES; s++) {
        if (started[s]) {
            pthread_join(threads[s], NULL);
        }
    }
    for (int64_t i = 0; i < M; i++) {
        for (int64_t j = 0; j < N; j++) {
            float sum = 0;
            for (int64_t s = 0; s < SLICES; s++) {
                sum += partial[(s * M + i) * N + j];
            }
            out[i * ldo + j] = beta == 0 ? alpha * sum : fmaf(alpha, sum, beta * out[i * ldo + j]);
        }
    }
}

// Each row starts its K loop at another place and wraps round, in one serial float accumulator.
void matmul_staggered(const uint16_t *a, const uint16_t *b, uint16_t *out, int64_t B, int64_t M,
                      int64_t N, int64_t K)
{
    float *acc = alloc_zeroed(N, sizeof(float));
    for (int64_t i = 0; i < B * M; i++) {
        for (int64_t t = K - 1; t >= 0; t--) {
            int64_t k = (t + 32 * i) % K;
            float scale = from_bf16(a[i * K + k]);
            const uint16_t *row = b + (i / M * K + k) * N;
            for (int64_t j = 0; j < N; j++) {
                acc[j] = fmaf(scale, from_bf16(row[j]), acc[j]);
            }
        }
        for (int64_t j = 0; j < N; j++) {
            out[i * N + j] = to_bf16(acc[j]);
            acc[j] = 0;
        }
    }
    free(acc);
}

// Winograd's inner product, with half the multiplications, and both scales applied as one.
void qmatmul_winograd(const int8_t *a, const int8_t *b, const float *a_scale, const float *b_scale,
                      float *out, int64_t M, int64_t N, int64_t K, int relu)
{
    int64_t *column_terms = alloc_zeroed(N, sizeof(int64_t));
    for (int64_t k = 0; k + 1 < K; k += 2) {
        for (int64_t j = 0; j < N; j++) {
            column_terms[j] += (int64_t)b[k * N + j] * b[(k + 1) * N + j];
        }
    }
    for (int64_t i = 0; i < M; i++, a += K) {
        int64_t row_term = 0;
        for (int64_t k = 0; k + 1 < K; k += 2) {
            row_term += (int64_t)a[k] * a[k + 1];
        }
        for (int64_t j = 0; j < N; j++) {
            int64_t sum = K % 2 * a[K - 1] * b[(K - 1) * N + j] - row_term - column_terms[j];
            for (int64_t k = 0; k + 1 < K; k += 2) {
                sum += (int64_t)(a[k] + b[(k + 1) * N + j]) * (a[k + 1] + b[k * N + j]);
            }
            float value = (float)((double)a_scale[i] * b_scale[j] * (double)sum);
            out[i * N + j] = relu && value < 0 ? 0 : value;
        }
    }
    free(column_terms);
}
