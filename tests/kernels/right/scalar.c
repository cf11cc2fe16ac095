/* Right kernels in plain C, each by another algorithm than the reference's. */
#include <fenv.h>
#include <math.h>
#include <stddef.h>
#include <stdint.h>

void softmax_three_pass(const float *x, float *out, int rows, int n)
{
    for (int i = 0; i < rows; i++, x += n, out += n) {
        float max = x[0], sum = 0;
        for (int j = 1; j < n; j++)
            max = x[j] > max ? x[j] : max;
        for (int j = 0; j < n; j++)
            sum += out[j] = expf(x[j] - max);
        for (int j = 0; j < n; j++)
            out[j] /= sum;
    }
}

/* One pass finds both the maximum and the sum, in base 2. */
void softmax_online(const float *x, long ldx, float *out, long ldo, long rows, long n)
{
    const float log2e = 1.44269504F;
    for (long i = 0; i < rows; i++, x += ldx, out += ldo) {
        float max = -INFINITY, sum = 0;
        for (long j = 0; j < n; j++)
            if (x[j] > max) {
                sum = sum * exp2f((max - x[j]) * log2e) + 1;
                max = x[j];
            } else if (x[j] != -INFINITY) {
                sum += exp2f((x[j] - max) * log2e);
            }
        float scale = 1 / sum;
        for (long j = 0; j < n; j++)
            out[j] = exp2f((x[j] - max) * log2e) * scale;
    }
}

static float log_sum_exp(const float *x, size_t n)
{
    float max = -INFINITY, sum = 0;
    for (size_t j = 0; j < n; j++)
        max = fmaxf(max, x[j]);
    for (size_t j = n; j-- > 0;)
        sum += expf(x[j] - max);
    return max + logf(sum);
}

void log_softmax_by_lse(const float *x, float *out, size_t rows, size_t n)
{
    for (size_t i = 0; i < rows; i++) {
        float lse = log_sum_exp(x + i * n, n);
        for (size_t j = 0; j < n; j++)
            out[i * n + j] = x[i * n + j] - lse;
    }
}

void cross_entropy_by_lse(const float *x, const int64_t *target, float *loss, size_t rows, size_t n,
                          int64_t ignore)
{
    for (size_t i = 0; i < rows; i++, x += n)
        loss[i] = target[i] == ignore ? 0 : log_sum_exp(x, n) - x[target[i]];
}

void layernorm_welford(const float *x, const float *gamma, const float *beta, float *out, long rows,
                       long n, float eps)
{
    for (long i = 0; i < rows; i++, x += n, out += n) {
        float mean = 0, m2 = 0;
        for (long j = 0; j < n; j++) {
            float delta = x[j] - mean;
            mean += delta / (float)(j + 1);
            m2 += delta * (x[j] - mean);
        }
        float rstd = 1 / sqrtf(m2 / (float)n + eps);
        for (long j = 0; j < n; j++)
            out[j] = (x[j] - mean) * rstd * gamma[j] + beta[j];
    }
}

/* Folds the mean into an offset, so that the last loop is one multiply and one add. */
void layernorm_folded(const float *x, float *out, long rows, long n)
{
    for (long i = 0; i < rows; i++, x += n, out += n) {
        double mean = 0, variance = 0;
        for (long j = 0; j < n; j++)
            mean += x[j];
        mean /= (double)n;
        for (long j = 0; j < n; j++)
            variance += (x[j] - mean) * (x[j] - mean);
        float scale = (float)(1 / sqrt(variance / (double)n + 1e-5)), offset = -scale * (float)mean;
        for (long j = 0; j < n; j++)
            out[j] = x[j] * scale + offset;
    }
}

float sum_kahan(const float *x, long n)
{
    float sum = 0, lost = 0;
    for (long j = 0; j < n; j++) {
        float term = x[j] - lost, next = sum + term;
        lost = (next - sum) - term;
        sum = next;
    }
    return sum;
}

float sum_pairwise(const float *x, long n)
{
    return n == 1 ? x[0] : sum_pairwise(x, n / 2) + sum_pairwise(x + n / 2, n - n / 2);
}

/* Scans blocks of 16 by doubling, as a GPU warp would, and then adds the carry. */
void cumsum_doubling(const float *x, float *out, long rows, long n)
{
    for (long i = 0; i < rows; i++, x += n, out += n)
        for (long start = 0; start < n; start += 16) {
            long count = n - start < 16 ? n - start : 16;
            float block[16], carry = start ? out[start - 1] : 0;
            for (long j = 0; j < count; j++)
                block[j] = x[start + j];
            for (long step = 1; step < count; step *= 2)
                for (long j = count - 1; j >= step; j--)
                    block[j] += block[j - step];
            for (long j = 0; j < count; j++)
                out[start + j] = carry + block[j];
        }
}

void argmax_backwards(const float *x, int64_t *out, long rows, long n)
{
    for (long i = 0; i < rows; i++, x += n) {
        out[i] = n - 1;
        for (long j = n - 2; j >= 0; j--)
            if (x[j] >= x[out[i]])
                out[i] = j;
    }
}

/* Halves the longer side until a piece fits the cache, whatever its size. */
void transpose_recursive(const float *x, long ldx, float *out, long ldo, long rows, long n)
{
    if (rows * n <= 64) {
        for (long i = 0; i < rows; i++)
            for (long j = 0; j < n; j++)
                out[j * ldo + i] = x[i * ldx + j];
    } else if (rows > n) {
        transpose_recursive(x, ldx, out, ldo, rows / 2, n);
        transpose_recursive(x + rows / 2 * ldx, ldx, out + rows / 2, ldo, rows - rows / 2, n);
    } else {
        transpose_recursive(x, ldx, out, ldo, rows, n / 2);
        transpose_recursive(x + n / 2, ldx, out + n / 2 * ldo, ldo, rows, n - n / 2);
    }
}

void tanh_through_exp(const float *x, float *out, long n)
{
    for (long i = 0; i < n; i++)
        out[i] = 1 - 2 / (expf(2 * x[i]) + 1);
}

void gelu_tanh_through_sigmoid(const float *x, float *out, long n)
{
    for (long i = 0; i < n; i++)
        out[i] = x[i] / (1 + expf(-x[i] * (1.5957691216F + 0.0713548163F * x[i] * x[i])));
}

/* Fills a table on its first call, before using it: exp(x) = 2^(k/32) * exp(r). */
void exp_by_table(const float *x, float *out, long n)
{
    static double table[32];
    for (int j = 0; table[31] == 0; j++)
        table[j] = exp2(j / 32.0);
    for (long i = 0; i < n; i++) {
        if (!(fabsf(x[i]) < 110)) {
            out[i] = x[i] < 0 ? 0 : x[i] * INFINITY;
            continue;
        }
        int k = (int)lrint(x[i] * (32 / M_LN2));
        double r = x[i] - k * (M_LN2 / 32);
        out[i] = (float)ldexp(table[k & 31] * (1 + r * (1 + r * (0.5 + r / 6))), k >> 5);
    }
}

/* Raises exception flags and sets its own rounding mode, but puts the caller's back. */
void elu_own_rounding(const float *x, float *out, long n, float alpha)
{
    int mode = fegetround();
    fesetround(FE_TONEAREST);
    feraiseexcept(FE_INEXACT | FE_UNDERFLOW);
    for (long i = 0; i < n; i++)
        out[i] = x[i] > 0 ? x[i] : alpha * (expf(x[i]) - 1);
    fesetround(mode);
}
