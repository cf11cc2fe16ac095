#include "common.h"
#define CONV                                                                                       \
    const float *x, const float *w, float *y, idx B, idx C, idx H, idx W, idx F, idx R, idx S,     \
        idx P, idx Q, idx st, idx pad, idx dil
#define PASS x, w, y, B, C, H, W, F, R, S, P, Q, st, pad, dil
static inline float pixel(const float *p, idx H, idx W, idx i, idx j)
{
    return i >= 0 && i < H && j >= 0 && j < W ? p[i * W + j] : 0;
}
/* o = t s t', for t of r x c. */
static void sandwich(float *o, const float *t, const float *s, int r, int c)
{
    float u[36];
    FOR(i, r) FOR(j, c)
    {
        float a = 0;
        FOR(k, c) if (t[i * c + k] != 0) a += t[i * c + k] * s[k * c + j];
        u[i * c + j] = a;
    }
    FOR(i, r) FOR(j, r)
    {
        float a = 0;
        FOR(k, c) if (t[j * c + k] != 0) a += u[i * c + k] * t[j * c + k];
        o[i * r + j] = a;
    }
}
static void winograd(CONV, int m, const float *bt, const float *g, const float *at)
{
    int n = m + 2, e = n * n;
    float *u = malloc(4 * e * (F + 1) * C), *v = u + e * F * C, d[36], o[16];
    FOR(i, F * C) sandwich(u + i * e, g, w + 9 * i, n, 3);
    FOR(z, B) for (idx p = 0; p < P; p += m) for (idx q = 0; q < Q; q += m)
    {
        FOR(c, C)
        {
            FOR(i, n)
            FOR(j, n) d[i * n + j] = pixel(x + (z * C + c) * H * W, H, W, p + i - pad, q + j - pad);
            sandwich(v + c * e, bt, d, n, n);
        }
        FOR(f, F)
        {
            memset(d, 0, sizeof d);
            FOR(c, C) FOR(i, e) d[i] += u[(f * C + c) * e + i] * v[c * e + i];
            sandwich(o, at, d, m, n);
            FOR(i, lesser(m, P - p))
            FOR(j, lesser(m, Q - q)) y[((z * F + f) * P + p + i) * Q + q + j] = o[i * m + j];
        }
    }
    free(u);
}
// im2col in tiles of 256 pixels, then GEMM.
void conv_im2col(CONV)
{
    idx K = C * R * S;
    float *col = malloc(4 * K * 256);
    FOR(z, B) for (idx lo = 0; lo < P * Q; lo += 256)
    {
        idx n = lesser(256, P * Q - lo);
        FOR(c, C)
        FOR(r, R)
        FOR(s, S)
        FOR(t, n)
        col[((c * R + r) * S + s) * n + t] =
            pixel(x + (z * C + c) * H * W, H, W, (lo + t) / Q * st + r * dil - pad,
                  (lo + t) % Q * st + s * dil - pad);
        small_gemm(w, K, col, n, y + z * F * P * Q + lo, P * Q, F, n, K);
    }
    free(col);
}
// Winograd F(2,3), for 3x3 filters at unit stride and dilation.
void conv_winograd2(CONV)
{
    static const float bt[] = {1, 0, -1, 0, 0, 1, 1, 0, 0, -1, 1, 0, 0, 1, 0, -1},
                       g[] = {1, 0, 0, .5f, .5f, .5f, .5f, -.5f, .5f, 0, 0, 1},
                       at[] = {1, 1, 1, 0, 0, 1, -1, -1};
    winograd(PASS, 2, bt, g, at);
}
// Winograd F(4,3), for 3x3 filters at unit stride and dilation.
void conv_winograd4(CONV)
{
    static const float bt[] = {4, 0,  -5, 0, 1, 0, 0, -4, -4, 1,  1, 0, 0, 4, -4, -1, 1, 0,
                               0, -2, -1, 2, 1, 0, 0, 2,  -1, -2, 1, 0, 0, 4, 0,  -5, 0, 1},
                       g[] = {.25f,     0,         0,        -1 / 6.f, -1 / 6.f, -1 / 6.f,
                              -1 / 6.f, 1 / 6.f,   -1 / 6.f, 1 / 24.f, 1 / 12.f, 1 / 6.f,
                              1 / 24.f, -1 / 12.f, 1 / 6.f,  0,        0,        1},
                       at[] = {1, 1, 1, 1, 1, 0, 0, 1, -1, 2, -2, 0,
                               0, 1, 1, 4, 4, 0, 0, 1, -1, 8, -8, 1};
    winograd(PASS, 4, bt, g, at);
}
static void fft_plane(_Complex float *z, idx h, idx n, const _Complex float *wh,
                      const _Complex float *wn, int inv)
{
    FOR(i, h) radix2(z + i * n, n, 1, wn, inv);
    FOR(j, n) radix2(z + j, h, n, wh, inv);
}
// FFT convolution on power-of-two planes, channels summed in the frequency domain.
void conv_fft(CONV)
{
    idx h = 1, n = 1;
    while (h < H + 2 * pad)
        h *= 2;
    while (n < W + 2 * pad)
        n *= 2;
    idx e = h * n;
    _Complex float *wh = root_table(h), *wn = root_table(n), *u = calloc((B * C + B + 1) * e, 8),
                   *acc = u + B * C * e, *t = acc + B * e;
    FOR(c, B * C)
    {
        FOR(i, H) FOR(j, W) u[c * e + (i + pad) * n + j + pad] = x[(c * H + i) * W + j];
        fft_plane(u + c * e, h, n, wh, wn, 0);
    }
    FOR(f, F)
    {
        memset(acc, 0, 8 * B * e);
        FOR(c, C)
        {
            memset(t, 0, 8 * e);
            FOR(r, R) FOR(s, S) t[r * dil * n + s * dil] = w[((f * C + c) * R + r) * S + s];
            fft_plane(t, h, n, wh, wn, 0);
            FOR(z, B) FOR(i, e) acc[z * e + i] += u[(z * C + c) * e + i] * __builtin_conjf(t[i]);
        }
        FOR(z, B)
        {
            FOR(i, e) acc[z * e + i] *= 1.f / e;
            fft_plane(acc + z * e, h, n, wh, wn, 1);
            FOR(p, P)
            FOR(q, Q)
            y[((z * F + f) * P + p) * Q + q] = __builtin_crealf(acc[z * e + p * st * n + q * st]);
        }
    }
    free(u);
    free(wh);
    free(wn);
}
// Convolution that is a plain GEMM for size-preserving 1x1 filters.
void conv_pointwise(CONV)
{
    if (R == 1 && S == 1 && P == H && Q == W)
        FOR(z, B) small_gemm(w, C, x + z * C * H * W, H * W, y + z * F * P * Q, P * Q, F, P * Q, C);
    else
        conv_im2col(PASS);
}
// Convolution that picks Winograd when there are channels enough to pay for the transforms.
void conv_dispatch(CONV)
{
    if (R == 3 && S == 3 && st == 1 && C >= 16 && F >= 16)
        conv_winograd2(PASS);
    else
        conv_im2col(PASS);
}
// f64 direct convolution over a padded plane that is filled in bands of output rows.
void conv_banded(const double *x, const double *w, double *y, idx B, idx C, idx H, idx W, idx F,
                 idx R, idx S, idx P, idx Q, idx st, idx pad, idx dil)
{
    idx wp = W + 2 * pad, band = C * wp * H > 32768 ? 16 : P,
        rows = (band - 1) * st + (R - 1) * dil + 1;
    FOR(z, B)
    {
        double *t = calloc(C * rows * wp, 8);
        for (idx p0 = 0; p0 < P; p0 += band) {
            FOR(c, C) FOR(i, rows)
            {
                idx h = p0 * st + i - pad;
                if (h >= 0 && h < H)
                    memcpy(t + (c * rows + i) * wp + pad, x + ((z * C + c) * H + h) * W, 8 * W);
            }
            FOR(f, F) FOR(p, lesser(band, P - p0)) FOR(q, Q)
            {
                double a = 0;
                FOR(c, C)
                FOR(r, R)
                FOR(s, S)
                a += t[(c * rows + p * st + r * dil) * wp + q * st + s * dil] *
                     w[((f * C + c) * R + r) * S + s];
                y[((z * F + f) * P + p0 + p) * Q + q] = a;
            }
        }
        free(t);
    }
}
