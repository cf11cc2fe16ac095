/* Right kernels for attention, rope, convolution, the FFT and gradients. */
#include <complex.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

static float inner(const float *a, const float *b, long n)
{
    float sum = 0;
    for (long j = 0; j < n; j++)
        sum += a[j] * b[j];
    return sum;
}

/* Keeps the output normalised after every key, as the first flash attention did. */
static void flash_row(const float *q, const float *k, const float *v, float *out, long keys, long d,
                      float scale)
{
    float max = -INFINITY, sum = 0;
    memset(out, 0, d * sizeof *out);
    for (long j = 0; j < keys; j++, k += d, v += d) {
        float score = scale * inner(q, k, d), top = fmaxf(max, score);
        float weight = expf(score - top), earlier = sum * expf(max - top);
        sum = earlier + weight;
        max = top;
        for (long e = 0; e < d; e++)
            out[e] = (earlier * out[e] + weight * v[e]) / sum;
    }
}

void attention_flash(const float *q, const float *k, const float *v, float *out, long heads,
                     long groups, long m, long n, long d, float scale, int causal)
{
    for (long row = 0; row < heads * m; row++) {
        long group = row / m * groups / heads, keys = causal && row % m < n ? row % m + 1 : n;
        flash_row(q + row * d, k + group * n * d, v + group * n * d, out + row * d, keys, d, scale);
    }
}

/* Writes each row of probabilities out in full, into `p`. */
void attention_materialised(const float *q, const float *k, const float *v, float *out, long m,
                            long n, long d, float *p)
{
    for (long i = 0; i < m; i++, q += d, out += d) {
        float max = -INFINITY, sum = 0;
        for (long j = 0; j < n; j++)
            max = fmaxf(max, p[j] = inner(q, k + j * d, d) / sqrtf((float)d));
        for (long j = 0; j < n; j++)
            sum += p[j] = expf(p[j] - max);
        memset(out, 0, d * sizeof *out);
        for (long j = 0; j < n; j++)
            for (long e = 0; e < d; e++)
                out[e] += p[j] / sum * v[j * d + e];
    }
}

/* Treats each interleaved pair as a complex number. */
void rope_complex(const float *x, const float *c, const float *s, float *out, long heads,
                  long pairs)
{
    for (long i = 0; i < heads * pairs; i++) {
        float complex turned = (x[2 * i] + I * x[2 * i + 1]) * (c[i % pairs] + I * s[i % pairs]);
        memcpy(out + 2 * i, &turned, sizeof turned);
    }
}

/* Gathers each window into a zero-padded column, and multiplies every filter by it. */
void conv2d_im2col(const float *x, const float *weight, float *out, long channels, long height,
                   long width, long filters, long r, long s, long p, long q, long stride, long pad)
{
    long taps = channels * r * s;
    float *column = malloc(taps * sizeof *column);
    for (long at = 0; column && at < p * q; at++) {
        for (long t = 0; t < taps; t++) {
            long i = at / q * stride - pad + t / s % r, j = at % q * stride - pad + t % s;
            int inside = i >= 0 && i < height && j >= 0 && j < width;
            column[t] = inside ? x[(t / (r * s) * height + i) * width + j] : 0;
        }
        for (long f = 0; f < filters; f++)
            out[f * p * q + at] = inner(weight + f * taps, column, taps);
    }
    free(column);
}

float complex *fft_plan(long n)
{
    float complex *roots = malloc(n * sizeof *roots);
    for (long j = 0; roots && j < n; j++)
        roots[j] = (float complex)cexp(-2 * M_PI * I * (double)j / (double)n);
    return roots;
}

/* Recursive decimation in time, for powers of two. */
void fft_recursive(const float complex *roots, const float complex *x, float complex *out, long n,
                   long step)
{
    if (n == 1) {
        *out = *x;
        return;
    }
    fft_recursive(roots, x, out, n / 2, 2 * step);
    fft_recursive(roots, x + step, out + n / 2, n / 2, 2 * step);
    for (long j = 0; j < n / 2; j++) {
        float complex odd = roots[j * step] * out[j + n / 2];
        out[j + n / 2] = out[j] - odd;
        out[j] += odd;
    }
}

/* Multiplies out, where the definition factors y. */
void softmax_backward_expanded(const float *y, const float *dy, float *dx, long rows, long n)
{
    for (long i = 0; i < rows; i++, y += n, dy += n, dx += n) {
        float total = inner(y, dy, n);
        for (long j = 0; j < n; j++)
            dx[j] = y[j] * dy[j] - y[j] * total;
    }
}

void rmsnorm_backward_cubed(const float *x, const float *w, const float *dy, float *dx, float *dw,
                            long rows, long n)
{
    memset(dw, 0, n * sizeof *dw);
    for (long i = 0; i < rows; i++, x += n, dy += n, dx += n) {
        float r = 1 / sqrtf(inner(x, x, n) / (float)n + 1e-5F), total = 0;
        for (long j = 0; j < n; j++)
            total += dy[j] * w[j] * x[j];
        for (long j = 0; j < n; j++) {
            dx[j] = r * dy[j] * w[j] - x[j] * r * (r * r * total / (float)n);
            dw[j] += dy[j] * x[j] * r;
        }
    }
}

void silu_backward_from_sigmoid(const float *x, const float *dy, float *dx, long n)
{
    for (long i = 0; i < n; i++) {
        float s = 1 / (1 + expf(-x[i]));
        dx[i] = dy[i] * s * (1 + x[i] * (1 - s));
    }
}
