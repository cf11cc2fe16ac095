// Backward passes with one bug each.
#include "helpers.h"

// Flushing the partial grad_weight leaves its tail uncleared: needs M > 128 and N % 8.
void rmsnorm_backward_flush(const float *x, const float *weight, const float *grad_out,
                            float *grad_x, float *grad_weight, int64_t M, int64_t N, float eps)
{
    enum { ROWS = 128 };
    float *partial = alloc_zeroed(N, sizeof(float));
    for (int64_t j = 0; j < N; j++) {
        grad_weight[j] = 0;
    }
    for (int64_t i = 0; i < M; i++, x += N, grad_out += N, grad_x += N) {
        double scale = 1 / sqrt(dot_wide(x, x, N) / (double)N + eps);
        double along = 0;
        for (int64_t j = 0; j < N; j++) {
            along += (double)grad_out[j] * weight[j] * x[j];
        }
        along *= scale * scale / (double)N;
        for (int64_t j = 0; j < N; j++) {
            grad_x[j] = (float)(scale * ((double)grad_out[j] * weight[j] - x[j] * along));
            partial[j] += (float)(scale * x[j] * grad_out[j]);
        }
        if ((i + 1) % ROWS == 0 || i + 1 == M) {
            int64_t j = 0;
            for (; j + 8 <= N; j += 8) {
                _mm256_storeu_ps(grad_weight + j, _mm256_add_ps(_mm256_loadu_ps(grad_weight + j),
                                                                _mm256_loadu_ps(partial + j)));
                _mm256_storeu_ps(partial + j, _mm256_setzero_ps());
            }
            for (; j < N; j++) {
                grad_weight[j] += partial[j];
            }
        }
    }
    free(partial);
}

// A run of ignored rows is cleared as one dense span: needs adjacent ignored rows and padding.
void cross_entropy_backward_runs(const float *x, const int64_t *target, const float *grad_out,
                                 float *grad_x, int64_t M, int64_t N, int64_t ldg,
                                 int64_t ignore_index)
{
    for (int64_t i = 0; i < M;) {
        int64_t run = 0;
        while (i + run < M && target[i + run] == ignore_index) {
            run++;
        }
        if (run) {
            for (int64_t j = 0; j < run * N; j++) {
                grad_x[i * ldg + j] = 0;
            }
            i += run;
            continue;
        }
        const float *row = x + i * N;
        float top = row_max(row, N);
        double sum = sum_exp(row, N, top);
        for (int64_t j = 0; j < N; j++) {
            grad_x[i * ldg + j] =
                (float)(grad_out[i] * (exp((double)row[j] - top) / sum - (j == target[i])));
        }
        i++;
    }
}

// Blocks with no incoming gradient get zero: needs 32 aligned zeros in grad_out and others nonzero.
void softmax_backward_sparse(const double *y, const double *grad_out, double *grad_x, int64_t M,
                             int64_t N)
{
    enum { BLOCK = 32 };
    for (int64_t i = 0; i < M; i++, y += N, grad_out += N, grad_x += N) {
        double mean = 0;
        for (int64_t j = 0; j < N; j++) {
            mean += y[j] * grad_out[j];
        }
        int64_t first = 0;
        for (; first + BLOCK <= N; first += BLOCK) {
            int live = 0;
            for (int64_t j = first; j < first + BLOCK; j++) {
                live |= grad_out[j] != 0;
            }
            for (int64_t j = first; j < first + BLOCK; j++) {
                grad_x[j] = live ? y[j] * (grad_out[j] - mean) : 0;
            }
        }
        for (int64_t j = first; j < N; j++) {
            grad_x[j] = y[j] * (grad_out[j] - mean);
        }
    }
}
