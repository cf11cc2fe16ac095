// Correct but unusual convolutions, Fourier transforms and transposes.
#include "helpers.h"

#include <complex.h>

// Winograd F(2, 3) along each row of a 3 x 3 filter, with the products summed in double.
void conv2d_winograd(const float *x, const float *weight, float *out, int64_t B, int64_t C,
                     int64_t H, int64_t W, int64_t F, int64_t padding)
{
    int64_t P = H + 2 * padding - 2;
    int64_t Q = W + 2 * padding - 2;
    for (int64_t row = 0; row < B * F * P; row++, out += Q) {
        const float *image = x + row / (F * P) * C * H * W;
        const float *filter = weight + row / P % F * C * 9;
        for (int64_t q = 0; q < Q; q += 2) {
            double m[4] = {0};
            for (int64_t t = 0; t < 3 * C; t++) {
                int64_t h = row % P - padding + t % 3;
                double d[4];
                for (int64_t s = 0; s < 4; s++) {
                    int64_t w = q - padding + s;
                    d[s] = h >= 0 && h < H && w >= 0 && w < W ? image[(t / 3 * H + h) * W + w] : 0;
                }
                const float *g = filter + 3 * t;
                m[0] += (d[0] - d[2]) * g[0];
                m[1] += (d[1] + d[2]) * ((double)g[0] + g[1] + g[2]) / 2;
                m[2] += (d[2] - d[1]) * ((double)g[0] - g[1] + g[2]) / 2;
                m[3] += (d[1] - d[3]) * g[2];
            }
            out[q] = (float)(m[0] + m[1] + m[2]);
            if (q + 1 < Q) {
                out[q + 1] = (float)(m[1] - m[2] - m[3]);
            }
        }
    }
}

// exp(-2 pi i j / n).
static double complex unit_root(int64_t j, int64_t n)
{
    long double angle = -2 * acosl(-1) * (long double)j / (long double)n;
    return (double)cosl(angle) + (double)sinl(angle) * I;
}

// A forward Stockham transform of x in place; n is a power of two and roots has n / 2 entries.
static void stockham(double complex *x, double complex *spare, int64_t n,
                     const double complex *roots)
{
    double complex *from = x;
    for (int64_t half = n / 2, step = 1; half > 0; half /= 2, step *= 2) {
        for (int64_t p = 0; p < half; p++) {
            for (int64_t q = 0; q < step; q++) {
                double complex low = from[q + step * p];
                double complex high = from[q + step * (p + half)];
                spare[q + step * 2 * p] = low + high;
                spare[q + step * (2 * p + 1)] = (low - high) * roots[p * step];
            }
        }
        double complex *filled = spare;
        spare = from;
        from = filled;
    }
    for (int64_t j = 0; from != x && j < n; j++) {
        x[j] = from[j];
    }
}

typedef struct {
    int64_t n, size;
    double complex *chirp, *roots, *filter, *work, *spare;
} BluesteinPlan;

BluesteinPlan bluestein_create(int64_t n)
{
    BluesteinPlan plan = {.n = n, .size = 1};
    while (plan.size < 2 * n - 1) {
        plan.size *= 2;
    }
    plan.chirp = alloc_zeroed(n + 4 * plan.size, sizeof(double complex));
    plan.roots = plan.chirp + n;
    plan.filter = plan.roots + plan.size;
    plan.work = plan.filter + plan.size;
    plan.spare = plan.work + plan.size;
    for (int64_t j = 0; j < plan.size / 2; j++) {
        plan.roots[j] = unit_root(j, plan.size);
    }
    for (int64_t j = 0; j < n; j++) {
        plan.chirp[j] = unit_root(j * j % (2 * n), 2 * n);
        plan.filter[j] = conj(plan.chirp[j]) / (double)plan.size;
        plan.filter[j ? plan.size - j : 0] = plan.filter[j];
    }
    stockham(plan.filter, plan.spare, plan.size, plan.roots);
    return plan;
}

void bluestein_destroy(BluesteinPlan *plan)
{
    free(plan->chirp);
}

// Bluestein's chirp transform for every N, from a plan; the inverse swaps the two components.
void fft_bluestein(const BluesteinPlan *plan, const double *x, double *out, int64_t M, int inverse)
{
    int64_t n = plan->n;
    int64_t re = inverse != 0;
    int64_t im = 1 - re;
    double complex *work = plan->work;
    for (int64_t i = 0; i < M; i++, x += 2 * n, out += 2 * n) {
        for (int64_t j = 0; j < plan->size; j++) {
            work[j] = j < n ? (x[2 * j + re] + x[2 * j + im] * I) * plan->chirp[j] : 0;
        }
        stockham(work, plan->spare, plan->size, plan->roots);
        for (int64_t j = 0; j < plan->size; j++) {
            work[j] = conj(work[j] * plan->filter[j]);
        }
        stockham(work, plan->spare, plan->size, plan->roots);
        for (int64_t j = 0; j < n; j++) {
            double complex value = conj(work[j]) * plan->chirp[j];
            out[2 * j + re] = creal(value);
            out[2 * j + im] = cimag(value);
        }
    }
}

// Copies x to out, then transposes there by following the cycles of the permutation.
void transpose_cycles(const double *x, double *out, int64_t M, int64_t N)
{
    uint8_t *moved = alloc_zeroed(M * N, 1);
    for (int64_t i = 0; i < M * N; i++) {
        out[i] = x[i];
    }
    for (int64_t start = 0; start < M * N; start++) {
        double held = out[start];
        for (int64_t at = start; !moved[at];) {
            moved[at] = 1;
            at = at % N * M + at / N;
            double displaced = out[at];
            out[at] = held;
            held = displaced;
        }
    }
    free(moved);
}
