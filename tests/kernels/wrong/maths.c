/* Kernels that compute the wrong thing. Each has one mistake, named above it. */
#include <math.h>
#include <stdint.h>

typedef union {
    float value;
    uint32_t word;
} pun;

static float widen(uint16_t half)
{
    return (pun){.word = (uint32_t)half << 16}.value;
}

static uint16_t narrow(float value)
{
    uint32_t word = (pun){value}.word;
    return (word + 0x7fff + (word >> 16 & 1)) >> 16;
}

/* Leaves out the half. */
void gelu_doubled(const float *x, float *out, long n)
{
    for (long i = 0; i < n; i++)
        out[i] = x[i] * (1 + erff(x[i] * (float)M_SQRT1_2));
}

/* Keeps its total in bf16. */
void sum_in_bf16(const uint16_t *x, uint16_t *out, long rows, long n)
{
    for (long i = 0; i < rows; i++) {
        out[i] = 0;
        for (long j = 0; j < n; j++)
            out[i] = narrow(widen(out[i]) + widen(x[i * n + j]));
    }
}

/* Stores by dropping the low bits. */
void rmsnorm_truncating(const uint16_t *x, uint16_t *out, long rows, long n)
{
    for (long i = 0; i < rows; i++, x += n, out += n) {
        float squares = 0;
        for (long j = 0; j < n; j++)
            squares += widen(x[j]) * widen(x[j]);
        for (long j = 0; j < n; j++)
            out[j] = (pun){widen(x[j]) / sqrtf(squares / (float)n + 1e-5F)}.word >> 16;
    }
}

/* Finds the variance as mean(x^2) - mean^2, which cancels, and may even fall below `floor`. */
void layernorm_one_pass(const float *x, float *out, long rows, long n, float floor)
{
    for (long i = 0; i < rows; i++, x += n, out += n) {
        float sum = 0, squares = 0;
        for (long j = 0; j < n; j++)
            sum += x[j], squares += x[j] * x[j];
        float mean = sum / (float)n, variance = fmaxf(squares / (float)n - mean * mean, floor);
        for (long j = 0; j < n; j++)
            out[j] = (x[j] - mean) / sqrtf(variance + 1e-5F);
    }
}

/* Stores the probabilities in bf16, and only then subtracts 1 at the target. */
void cross_entropy_backward_rounded(const uint16_t *x, const int64_t *target, const uint16_t *dy,
                                    uint16_t *dx, long rows, long n)
{
    for (long i = 0; i < rows; i++, x += n, dx += n) {
        float max = -INFINITY, sum = 0;
        for (long j = 0; j < n; j++)
            max = fmaxf(max, widen(x[j]));
        for (long j = 0; j < n; j++)
            sum += expf(widen(x[j]) - max);
        for (long j = 0; j < n; j++) {
            dx[j] = narrow(expf(widen(x[j]) - max) / sum);
            dx[j] = narrow((widen(dx[j]) - (float)(j == target[i])) * widen(dy[i]));
        }
    }
}

/* Divides infinity by infinity from x = 44.4 on. */
void tanh_overflowing(const float *x, float *out, long n)
{
    for (long i = 0; i < n; i++) {
        float e = expf(2 * x[i]);
        out[i] = (e - 1) / (e + 1);
    }
}

/* An online softmax over tiles of 32, whose maximum starts at `lowest`. From -inf, a first tile
 * that is all masked gives exp(-inf + inf). From a finite value, lower rows underflow. */
void softmax_tiled(const float *x, float *out, long rows, long n, float lowest)
{
    for (long i = 0; i < rows; i++, x += n, out += n) {
        float max = lowest, sum = 0;
        for (long start = 0; start < n; start += 32) {
            long end = start + 32 < n ? start + 32 : n;
            float before = max;
            for (long j = start; j < end; j++)
                max = fmaxf(max, x[j]);
            sum *= expf(before - max);
            for (long j = start; j < end; j++)
                sum += expf(x[j] - max);
        }
        for (long j = 0; j < n; j++)
            out[j] = expf(x[j] - max) / sum;
    }
}

/* Adds each two products with 16-bit saturation, as pmaddubsw does. */
void qmatmul_saturating(const int8_t *a, const int8_t *b, int32_t *c, long m, long n, long k)
{
    for (long i = 0; i < m * n; i++) {
        const int8_t *row = a + i / n * k, *column = b + i % n;
        c[i] = 0;
        for (long p = 0; p < k; p += 2) {
            int pair = row[p] * column[p * n] + (p + 1 < k ? row[p + 1] * column[(p + 1) * n] : 0);
            c[i] += pair > INT16_MAX ? INT16_MAX : pair;
        }
    }
}
