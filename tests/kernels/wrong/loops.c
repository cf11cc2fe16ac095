/* Kernels that visit the wrong elements. Each has one mistake, named above it. */
#include <math.h>
#include <stdint.h>

/* Unrolled by 8, with no loop for the rest. */
void relu_no_tail(const float *x, float *out, long n)
{
    for (long i = 0; i + 8 <= n; i += 8)
        for (int u = 0; u < 8; u++)
            out[i + u] = x[i + u] < 0 ? 0 : x[i + u];
}

/* Loads past the row as 0 where it should load -inf. */
void softmax_zero_padded(const float *x, float *out, long rows, long n)
{
    long padded = (n + 15) / 16 * 16;
    for (long i = 0; i < rows; i++, x += n, out += n) {
        float max = -INFINITY, sum = 0;
        for (long j = 0; j < padded; j++)
            max = fmaxf(max, j < n ? x[j] : 0);
        for (long j = 0; j < padded; j++)
            sum += expf((j < n ? x[j] : 0) - max);
        for (long j = 0; j < n; j++)
            out[j] = expf(x[j] - max) / sum;
    }
}

/* Rows of 1,025 to 2,048 are folded in half, which loses the middle of an odd one. */
void sum_with_band(const float *x, float *out, long rows, long n)
{
    for (long i = 0; i < rows; i++, x += n) {
        out[i] = 0;
        if (n > 1024 && n <= 2048)
            for (long j = 0; j < n / 2; j++)
                out[i] += x[j] + x[n - 1 - j];
        else
            for (long j = 0; j < n; j++)
                out[i] += x[j];
    }
}

/* Keeps the winner's index in 16 bits. */
void argmax_short_index(const float *x, int64_t *out, long rows, long n)
{
    for (long i = 0; i < rows; i++, x += n) {
        uint16_t best = 0;
        float record = x[0];
        for (long j = 1; j < n; j++)
            if (x[j] > record)
                record = x[j], best = (uint16_t)j;
        out[i] = best;
    }
}

/* Has >= for >, so the last of equal maxima wins. */
void argmax_last_tie(const float *x, int64_t *out, long rows, long n)
{
    for (long i = 0; i < rows; i++, x += n) {
        long best = 0;
        for (long j = 1; j < n; j++)
            best = x[j] >= x[best] ? j : best;
        out[i] = best;
    }
}

/* Forgets to step `b` from one batch to the next. */
void matmul_first_b(const float *a, const float *b, float *c, long batch, long m, long n, long k)
{
    for (long i = 0; i < batch * m; i++)
        for (long j = 0; j < n; j++) {
            float sum = 0;
            for (long p = 0; p < k; p++)
                sum += a[i * k + p] * b[p * n + j];
            c[i * n + j] = sum;
        }
}

/* Right, but takes its dimensions in another order than a caller may expect. */
void cumsum_columns_first(const float *x, float *out, long n, long rows)
{
    for (long i = 0; i < rows * n; i++)
        out[i] = i % n ? out[i - 1] + x[i] : x[i];
}

/* Takes the upstream gradient to be one number, as it is after a mean. */
void silu_backward_scalar(const float *x, const float *dy, float *dx, long n)
{
    for (long i = 0; i < n; i++) {
        float s = 1 / (1 + expf(-x[i]));
        dx[i] = *dy * (s + x[i] * s * (1 - s));
    }
}
