#include "common.h"
/* One row: recomputes the statistics, writes dx, and adds to dw and db. */
static void layernorm_row_grad(const float *x, const float *w, const float *g, float *dx, float *dw,
                               float *db, idx N, float eps)
{
    v8 s = {0}, q = {0}, s1 = {0}, s2 = {0};
    for (idx i = 0; i < N; i += 8)
        s += ldn(x + i, N - i);
    float mu = hsum(s) / N;
    s = SPLAT(0);
    for (idx i = 0; i < N; i += 8)
        s += ldn_or(x + i, N - i, mu) - mu;
    mu += hsum(s) / N;
    for (idx i = 0; i < N; i += 8) {
        v8 d = ldn_or(x + i, N - i, mu) - mu, t = ldn(g + i, N - i) * ldn(w + i, N - i);
        q += d * d;
        s1 += t;
        s2 += t * d;
    }
    float rs = 1 / sqrtf(hsum(q) / N + eps), c1 = hsum(s1) / N, c2 = hsum(s2) * rs / N;
    FOR(i, N)
    {
        float h = (x[i] - mu) * rs;
        dx[i] = rs * (g[i] * w[i] - c1 - h * c2);
        dw[i] += g[i] * h;
        db[i] += g[i];
    }
}
// LayerNorm backward that recomputes the mean and variance.
void layernorm_bwd(const float *x, const float *w, const float *b, const float *g, float *dx,
                   float *dw, float *db, idx M, idx N, float eps)
{
    (void)b;
    memset(dw, 0, 4 * N);
    memset(db, 0, 4 * N);
    FOR(r, M) layernorm_row_grad(x + r * N, w, g + r * N, dx + r * N, dw, db, N, eps);
}
// GELU backward: cdf plus x times pdf.
void gelu_bwd(const float *x, const float *g, float *dx, idx N)
{
    FOR(i, N)
    dx[i] = g[i] * (0.5f * (1 + erff(x[i] * 0.70710678f)) +
                    x[i] * (0.39894228f * expf(-0.5f * x[i] * x[i])));
}
// bf16 tanh-GELU backward in float, clamped where the derivative has saturated.
void gelu_tanh_bwd_bf16(const bf16 *x, const bf16 *g, bf16 *dx, idx N)
{
    for (idx i = 0; i < N; i += 8) {
        v8 u = clamp8(ldb(x + i, N - i), -12, 12), z = u * (1.59576912f + 0.0713548163f * u * u),
           s = sigmoid8(z);
        stb(dx + i,
            ldb(g + i, N - i) * (s + u * s * sigmoid8(-z) * (1.59576912f + 0.214064449f * u * u)),
            N - i);
    }
}
// f64 SiLU backward from exp(-|x|), left to the vectoriser.
void silu_bwd_f64(const double *x, const double *g, double *dx, idx N)
{
    FOR(i, N)
    {
        double e = exp(-fabs(x[i])), r = 1 / (1 + e), s = x[i] < 0 ? e * r : r;
        dx[i] = g[i] * (s + x[i] * (e * r * r));
    }
}
// LayerNorm backward whose big batches reduce per-block partials as a tree.
void layernorm_bwd_tree(const float *x, const float *w, const float *b, const float *g, float *dx,
                        float *dw, float *db, idx M, idx N, float eps)
{
    (void)b;
    idx parts = M >= 256 && N >= 64 ? lesser(16, M / 64) : 1;
    float *t = calloc(parts * 2 * N, 4);
    FOR(p, parts)
    for (idx r = M * p / parts; r < M * (p + 1) / parts; r++)
        layernorm_row_grad(x + r * N, w, g + r * N, dx + r * N, t + 2 * p * N, t + (2 * p + 1) * N,
                           N, eps);
    for (idx h = parts / 2; h; h /= 2)
        FOR(i, 2 * N * h) t[i] += t[2 * N * h + i];
    memcpy(dw, t, 4 * N);
    memcpy(db, t + N, 4 * N);
    free(t);
}
// bf16 RMSNorm backward; rows too wide for the stack accumulate straight into the output.
void rmsnorm_bwd_bf16(const bf16 *x, const bf16 *w, const bf16 *g, bf16 *dx, bf16 *dw, idx M, idx N,
                      float eps)
{
    float acc[1024] = {0};
    int wide = N > 1024;
    memset(dw, 0, 2 * N);
    FOR(r, M)
    {
        float *p = widen_bf(x + r * N, N), *t = widen_bf(g + r * N, N),
              rs = 1 / sqrtf(dot8(p, p, N) / N + eps);
        FOR(i, N)
        {
            p[i] *= rs;
            if (wide)
                dw[i] = to_bf(from_bf(dw[i]) + t[i] * p[i]);
            else
                acc[i] += t[i] * p[i];
            t[i] *= from_bf(w[i]);
        }
        float c = dot8(p, t, N) / N;
        FOR(i, N) dx[r * N + i] = to_bf(rs * (t[i] - p[i] * c));
        free(p);
        free(t);
    }
    if (!wide)
        FOR(i, N) dw[i] = to_bf(acc[i]);
}
// Cross-entropy backward that clears a run of ignored rows with one memset.
void xent_bwd_runs(const float *x, const int64_t *t, const float *g, float *dx, idx ldd, idx M,
                   idx N, idx ignore)
{
    for (idx r = 0; r < M;) {
        idx run = 0;
        while (r + run < M && t[r + run] == ignore)
            run++;
        if (run >= 4) {
            memset(dx + r * ldd, 0, 4 * run * N);
            r += run;
            continue;
        }
        const float *p = x + r * N;
        float *o = dx + r * ldd;
        if (run)
            memset(o, 0, 4 * N);
        else {
            float m = max8(p, N), f = g[r] / sumexp8(p, N, m);
            for (idx i = 0; i < N; i += 8)
                stn(o + i, exp8(ldn(p + i, N - i) - m) * f, N - i);
            o[t[r]] -= g[r];
        }
        r++;
    }
}
// Softmax backward that, on long rows, stops at the masked tail.
void softmax_bwd_trim(const float *y, const float *g, float *dx, idx M, idx N)
{
    FOR(r, M)
    {
        const float *p = y + r * N, *t = g + r * N;
        idx n = N;
        int seen = 0;
        if (N >= 512)
            for (idx i = 0; i + 64 <= N; i += 64) {
                if (max8(p + i, 64) > 0)
                    seen = 1;
                else if (seen) {
                    n = i;
                    break;
                }
            }
        float s = dot8(p, t, n);
        FOR(i, N) dx[r * N + i] = i < n ? p[i] * (t[i] - s) : 0;
    }
}
// f16 SwiGLU backward; long arrays share the product of the gradient and b through the output.
void swiglu_bwd_half(const f16 *a, const f16 *b, const f16 *g, f16 *da, f16 *db, idx N)
{
    int staged = N >= 4096;
    if (staged)
        for (idx i = 0; i < N; i += 8)
            sth(da + i, ldh(g + i, N - i) * ldh(b + i, N - i), N - i);
    for (idx i = 0; i < N; i += 8) {
        v8 u = ldh(a + i, N - i), t = ldh(g + i, N - i), s = sigmoid8(u), gb;
        if (staged)
            gb = ldh(da + i, N - i);
        else
            gb = t * ldh(b + i, N - i);
        sth(da + i, gb * s * (1.f + u * sigmoid8(-u)), N - i);
        sth(db + i, t * u * s, N - i);
    }
}
