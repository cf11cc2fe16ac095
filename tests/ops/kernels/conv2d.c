/* Convolution by its definition, by Winograd's F(4x4, 3x3), and through FFTW. */
#include "element.h"

#include <fftw3.h>

typedef struct shape {
    int64_t b, c, h, w, f, r, s, p, q, stride, padding, dilation;
} shape;

typedef enum form { PLAIN, CHANNELS_LAST, CHEAP_OPERANDS, CHEAP_SUM } form;

static real pixel(const shape *z, const element *x, int64_t plane, int64_t row, int64_t column)
{
    row -= z->padding;
    column -= z->padding;
    int inside = row >= 0 && row < z->h && column >= 0 && column < z->w;
    return inside ? widen(x[(plane * z->h + row) * z->w + column]) : 0;
}

void direct(form how, shape z, const element *x, const element *weight, element *out)
{
    int64_t area = z.r * z.s, taps = z.c * area;
    for (int64_t i = 0; i < z.b * z.f * z.p * z.q; i++) {
        int64_t q = i % z.q, p = i / z.q % z.p, f = i / z.q / z.p % z.f, b = i / z.q / z.p / z.f;
        real sum = 0;
        for (int64_t k = 0; k < taps; k++) {
            int64_t c = how == CHANNELS_LAST ? k % z.c : k / area;
            int64_t at = how == CHANNELS_LAST ? k / z.c : k % area;
            real w = widen(weight[f * taps + c * area + at]);
            real v = pixel(&z, x, b * z.c + c, p * z.stride + at / z.s * z.dilation,
                           q * z.stride + at % z.s * z.dilation);
            sum += how == CHEAP_OPERANDS ? cheapened(w) * cheapened(v) : w * v;
            sum = how == CHEAP_SUM ? cheapened(sum) : sum;
        }
        out[i] = narrow(sum);
    }
}

typedef real square[6][6];

/* to = m*from*transpose(m) */
static void sandwich(const square m, square from, square to)
{
    square half = {0};
    memset(to, 0, sizeof(square));
    for (int i = 0; i < 216; i++)
        half[i / 36][i % 6] += m[i / 36][i / 6 % 6] * from[i / 6 % 6][i % 6];
    for (int i = 0; i < 216; i++)
        to[i / 36][i % 6] += half[i / 36][i / 6 % 6] * m[i % 6][i / 6 % 6];
}

/* Interpolation at 0, 1, -1, 2, -2 and infinity. The filter's matrix is 24 times the usual one. */
static const square of_data = {{4, 0, -5, 0, 1, 0},  {0, -4, -4, 1, 1, 0}, {0, 4, -4, -1, 1, 0},
                               {0, -2, -1, 2, 1, 0}, {0, 2, -1, -2, 1, 0}, {0, 4, 0, -5, 0, 1}};
static const square of_filter = {{6}, {-4, -4, -4}, {-4, 4, -4}, {1, 2, 4}, {1, -2, 4}, {0, 0, 24}};
static const square of_result = {
    {1, 1, 1, 1, 1, 0}, {0, 1, -1, 2, -2, 0}, {0, 1, 1, 4, 4, 0}, {0, 1, -1, 8, -8, 1}};

static void winograd_tile(const shape *z, const element *x, const element *filter, int64_t b,
                          int64_t top, int64_t left, element *plane)
{
    square sum = {0}, raw, data, weights;
    for (int64_t c = 0; c < z->c; c++) {
        for (int i = 0; i < 36; i++)
            raw[i / 6][i % 6] = pixel(z, x, b * z->c + c, top + i / 6, left + i % 6);
        sandwich(of_data, raw, data);
        for (int i = 0; i < 36; i++)
            raw[i / 6][i % 6] =
                i < 18 && i % 6 < 3 ? widen(filter[9 * c + i / 6 * 3 + i % 6]) / 576 : 0;
        sandwich(of_filter, raw, weights);
        for (int i = 0; i < 36; i++)
            sum[i / 6][i % 6] += data[i / 6][i % 6] * weights[i / 6][i % 6];
    }
    sandwich(of_result, sum, raw);
    for (int i = 0; i < 16; i++)
        if (top + i / 4 < z->p && left + i % 4 < z->q)
            plane[(top + i / 4) * z->q + left + i % 4] = narrow(raw[i / 4][i % 4]);
}

void winograd(shape z, const element *x, const element *weight, element *out)
{
    for (int64_t plane = 0; plane < z.b * z.f; plane++)
        for (int64_t top = 0; top < z.p; top += 4)
            for (int64_t left = 0; left < z.q; left += 4)
                winograd_tile(&z, x, weight + plane % z.f * z.c * 9, plane / z.f, top, left,
                              out + plane * z.p * z.q);
}

#ifdef ELEMENT_f64
#define FFTW(name) fftw_##name
#else
#define FFTW(name) fftwf_##name
#endif

void by_fft(shape z, const element *x, const element *weight, element *out)
{
    int64_t h = z.h + 2 * z.padding, w = z.w + 2 * z.padding, n = h * w;
    FFTW(complex) *image = FFTW(alloc_complex)(3 * n), *filter = image + n, *sum = filter + n;
    FFTW(plan)
    plan = FFTW(plan_dft_2d)((int)h, (int)w, image, image, FFTW_FORWARD,
                             FFTW_ESTIMATE | FFTW_UNALIGNED);
    for (int64_t plane = 0; plane < z.b * z.f; plane++) {
        memset(sum, 0, n * sizeof *sum);
        for (int64_t c = 0; c < z.c; c++) {
            memset(image, 0, 2 * n * sizeof *image);
            for (int64_t i = 0; i < n; i++)
                image[i][0] = pixel(&z, x, plane / z.f * z.c + c, i / w, i % w);
            for (int64_t i = 0; i < z.r * z.s; i++)
                filter[(i / z.s * w + i % z.s) * z.dilation][0] =
                    widen(weight[(plane % z.f * z.c + c) * z.r * z.s + i]);
            FFTW(execute_dft)(plan, image, image);
            FFTW(execute_dft)(plan, filter, filter);
            for (int64_t i = 0; i < n; i++) {
                sum[i][0] += image[i][0] * filter[i][0] + image[i][1] * filter[i][1];
                sum[i][1] += image[i][0] * filter[i][1] - image[i][1] * filter[i][0];
            }
        }
        FFTW(execute_dft)(plan, sum, sum);
        for (int64_t i = 0; i < z.p * z.q; i++)
            *out++ = narrow(sum[(i / z.q * w + i % z.q) * z.stride][0] / (real)n);
    }
    FFTW(destroy_plan)(plan);
    FFTW(free)(image);
}
