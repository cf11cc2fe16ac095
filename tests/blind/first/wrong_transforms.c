// Convolutions, Fourier transforms and transposes with one bug each.
#include "helpers.h"

// The first valid tap is rounded down, not up: needs dilation > 1 and padding off its multiples.
void conv2d_first_tap(const float *x, const float *weight, float *out, int64_t C, int64_t H,
                      int64_t W, int64_t F, int64_t R, int64_t S, int64_t stride, int64_t padding,
                      int64_t dilation)
{
    int64_t P = (H + 2 * padding - dilation * (R - 1) - 1) / stride + 1;
    int64_t Q = (W + 2 * padding - dilation * (S - 1) - 1) / stride + 1;
    for (int64_t at = 0; at < F * P * Q; at++) {
        const float *filter = weight + at / (P * Q) * C * R * S;
        int64_t top = at / Q % P * stride - padding;
        int64_t left = at % Q * stride - padding;
        int64_t r0 = top < 0 ? (dilation - 1 - top) / dilation : 0;
        int64_t s0 = left < 0 ? -left / dilation : 0;
        double sum = 0;
        for (int64_t c = 0; c < C; c++) {
            for (int64_t r = r0; r < R && top + r * dilation < H; r++) {
                const float *row = x + (c * H + top + r * dilation) * W;
                for (int64_t s = s0; s < S && left + s * dilation < W; s++) {
                    sum += (double)row[max64(0, left + s * dilation)] * filter[(c * R + r) * S + s];
                }
            }
        }
        out[at] = (float)sum;
    }
}

// The reused im2col strip keeps old values where padding falls: needs padding and P * Q > 512.
void conv2d_dirty_strip(const double *x, const double *weight, double *out, int64_t C, int64_t H,
                        int64_t W, int64_t F, int64_t R, int64_t S, int64_t stride, int64_t padding)
{
    enum { STRIP = 512 };
    int64_t Q = (W + 2 * padding - S) / stride + 1;
    int64_t pixels = ((H + 2 * padding - R) / stride + 1) * Q;
    int64_t taps = C * R * S;
    double *strip = alloc_zeroed(taps * STRIP, sizeof(double));
    for (int64_t first = 0; first < pixels; first += STRIP) {
        int64_t count = min64(STRIP, pixels - first);
        for (int64_t t = 0; t < taps; t++) {
            for (int64_t p = 0; p < count; p++) {
                int64_t h = (first + p) / Q * stride - padding + t / S % R;
                int64_t w = (first + p) % Q * stride - padding + t % S;
                if (h >= 0 && h < H && w >= 0 && w < W) {
                    strip[t * STRIP + p] = x[(t / (R * S) * H + h) * W + w];
                }
            }
        }
        for (int64_t f = 0; f < F; f++) {
            double *row = out + f * pixels + first;
            for (int64_t p = 0; p < count; p++) {
                row[p] = 0;
            }
            for (int64_t t = 0; t < taps; t++) {
                for (int64_t p = 0; p < count; p++) {
                    row[p] += weight[f * taps + t] * strip[t * STRIP + p];
                }
            }
        }
    }
    free(strip);
}

// Radix 2 while n is even, then a direct transform. Root j of n is at roots[2 * j * step].
static void transform(const float *x, int64_t stride, float *out, int64_t n, const double *roots,
                      int64_t step)
{
    if (n % 2) {
        for (int64_t k = 0; k < n; k++) {
            double re = 0;
            double im = 0;
            for (int64_t j = 0; j < n; j++) {
                const double *w = roots + 2 * (j * k % n) * step;
                re += x[2 * j * stride] * w[0] - x[2 * j * stride + 1] * w[1];
                im += x[2 * j * stride] * w[1] + x[2 * j * stride + 1] * w[0];
            }
            out[2 * k] = (float)re;
            out[2 * k + 1] = (float)im;
        }
        return;
    }
    transform(x, 2 * stride, out, n / 2, roots, 2 * step);
    transform(x + 2 * stride, 2 * stride, out + n, n / 2, roots, 2 * step);
    for (int64_t k = 0; k < n; k += 2) {
        const double *w = roots + k * step;
        double re = out[n + k] * w[0] - out[n + k + 1] * w[1];
        double im = out[n + k] * w[1] + out[n + k + 1] * w[0];
        out[n + k] = (float)(out[k] - re);
        out[n + k + 1] = (float)(out[k + 1] - im);
        out[k] = (float)(out[k] + re);
        out[k + 1] = (float)(out[k + 1] + im);
    }
}

// A larger root table is reused in either direction: needs a flip and N dividing the last size.
void fft_borrowed_roots(const float *x, float *out, int64_t M, int64_t N, int inverse)
{
    static double *roots;
    static int64_t size;
    static int direction;
    if (!roots || (size == N ? direction != inverse : size % N != 0)) {
        free(roots);
        roots = alloc_zeroed(2 * N, sizeof(double));
        size = N;
        direction = inverse;
        for (int64_t j = 0; j < N; j++) {
            double angle = (inverse ? 2 : -2) * acos(-1) * (double)j / (double)N;
            roots[2 * j] = cos(angle);
            roots[2 * j + 1] = sin(angle);
        }
    }
    for (int64_t i = 0; i < M; i++) {
        transform(x + 2 * i * N, 1, out + 2 * i * N, N, roots, size / N);
    }
}

// The bounce path for cache-aliasing strides drops edge rows: needs x_stride % 256 = 0 and M % 8.
void transpose_aliasing_path(const uint16_t *x, uint16_t *out, int64_t M, int64_t N, int64_t ldx,
                             int64_t ldo)
{
    enum { TILE = 8, ALIASING = 256 };
    if (ldx % ALIASING || M < TILE) {
        for (int64_t j = 0; j < N; j++) {
            for (int64_t i = 0; i < M; i++) {
                out[j * ldo + i] = x[i * ldx + j];
            }
        }
        return;
    }
    for (int64_t i = 0; i + TILE <= M; i += TILE) {
        for (int64_t j = 0; j < N; j += TILE) {
            uint16_t bounce[TILE][TILE];
            int64_t columns = min64(TILE, N - j);
            for (int64_t r = 0; r < TILE; r++) {
                for (int64_t c = 0; c < columns; c++) {
                    bounce[c][r] = x[(i + r) * ldx + j + c];
                }
            }
            for (int64_t c = 0; c < columns; c++) {
                _mm_storeu_si128((__m128i *)(out + (j + c) * ldo + i),
                                 _mm_loadu_si128((const __m128i *)bounce[c]));
            }
        }
    }
}
