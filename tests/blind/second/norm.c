#include "common.h"
static inline float sum8(const float *p, idx n)
{
    v8 s = {0};
    for (idx i = 0; i < n; i += 8)
        s += ldn(p + i, n - i);
    return hsum(s);
}
static inline float centred8(const float *p, idx n, float mu)
{
    v8 s = {0};
    for (idx i = 0; i < n; i += 8) {
        v8 d = ldn_or(p + i, n - i, mu) - mu;
        s = FMA(d, d, s);
    }
    return hsum(s);
}
// LayerNorm with Welford in eight lanes and Chan's merge.
void layernorm_welford(const float *x, const float *w, const float *b, float *y, idx M, idx N,
                       float eps)
{
    FOR(r, M)
    {
        const float *p = x + r * N;
        v8 vm = {0}, vq = {0};
        idx steps = N / 8;
        float mu = 0, q = 0, n = 0;
        FOR(i, steps)
        {
            v8 v = LD(p + 8 * i), d = v - vm;
            vm += d * (1.f / (i + 1));
            vq += d * (v - vm);
        }
        if (steps)
            FOR(l, 8)
            {
                float d = vm[l] - mu, f = steps / (n + steps);
                mu += d * f;
                q += vq[l] + d * n * f * d;
                n += steps;
            }
        for (idx i = 8 * steps; i < N; i++) {
            float d = p[i] - mu;
            mu += d / ++n;
            q += d * (p[i] - mu);
        }
        float rs = 1 / sqrtf(q / N + eps);
        FOR(i, N) y[r * N + i] = (p[i] - mu) * rs * w[i] + b[i];
    }
}
// f16 LayerNorm: moments of the row shifted by a first estimate of its mean.
void layernorm_shifted_half(const f16 *x, const f16 *w, const f16 *b, f16 *y, idx M, idx N,
                            float eps)
{
    FOR(r, M)
    {
        float *p = widen_h(x + r * N, N), shift = sum8(p, N) / N;
        FOR(i, N) p[i] -= shift;
        float mu = sum8(p, N) / N, rs = 1 / sqrtf(fmaxf(dot8(p, p, N) / N - mu * mu, 0) + eps);
        FOR(i, N) y[r * N + i] = (p[i] - mu) * rs * (float)w[i] + (float)b[i];
        free(p);
    }
}
// bf16 RMSNorm that rounds before the weight, as Llama does.
void rmsnorm_llama(const bf16 *x, const bf16 *w, bf16 *y, idx M, idx N, float eps)
{
    FOR(r, M)
    {
        float *p = widen_bf(x + r * N, N), rs = 1 / sqrtf(dot8(p, p, N) / N + eps);
        FOR(i, N) y[r * N + i] = to_bf(from_bf(to_bf(p[i] * rs)) * from_bf(w[i]));
        free(p);
    }
}
// L2 normalisation with rsqrtss and a Newton step.
void l2norm_rsqrt(const float *x, idx ldx, float *y, idx ldy, idx M, idx N, float eps)
{
    FOR(r, M)
    {
        const float *p = x + r * ldx;
        float s = dot8(p, p, N) + eps, e = _mm_rsqrt_ss(_mm_set_ss(s))[0];
        e = s == INFINITY ? 0 : e * (1.5f - 0.5f * s * e * e);
        for (idx i = 0; i < N; i += 8)
            stn(y + r * ldy + i, ldn(p + i, N - i) * e, N - i);
    }
}
// LayerNorm that saves a pass on rows that do not fit the L1.
void layernorm_streaming(const float *x, const float *w, const float *b, float *y, idx M, idx N,
                         float eps)
{
    FOR(r, M)
    {
        const float *p = x + r * N;
        float mu = sum8(p, N) / N;
        float var = N > 8192 ? fmaxf(dot8(p, p, N) / N - mu * mu, 0) : centred8(p, N, mu) / N,
              rs = 1 / sqrtf(var + eps);
        FOR(i, N) y[r * N + i] = (p[i] - mu) * rs * w[i] + b[i];
    }
}
// bf16 LayerNorm from the moments of up to four equal segments.
void layernorm_segments(const bf16 *x, const bf16 *w, const bf16 *b, bf16 *y, idx M, idx N,
                        float eps)
{
    idx parts = N >= 2048 && N % 4 == 0 ? 4 : 1, n = N / parts;
    FOR(r, M)
    {
        float *p = widen_bf(x + r * N, N), mu = 0, q = 0;
        FOR(t, parts)
        {
            float m = sum8(p + t * n, n) / n;
            mu += m / parts;
            q += centred8(p + t * n, n, m);
        }
        float rs = 1 / sqrtf(q / N + eps);
        FOR(i, N) y[r * N + i] = to_bf((p[i] - mu) * rs * from_bf(w[i]) + from_bf(b[i]));
        free(p);
    }
}
// RMSNorm that takes four rows at a time in big batches.
void rmsnorm_rows4(const float *x, idx ldx, const float *w, float *y, idx M, idx N, float eps)
{
    idx r = 0;
    if (M >= 64 && N >= 32)
        for (; r + 4 <= M; r += 4) {
            const float *p = x + r * ldx;
            v8 s[4] = {0};
            idx i = 0;
            for (; i + 8 <= N; i += 8)
                FOR(u, 4)
                {
                    v8 v = LD(p + u * ldx + i);
                    s[u] = FMA(v, v, s[u]);
                }
            if (i < N)
                FOR(u, 4)
                {
                    v8 v = ldn(p + u * N + i, N - i);
                    s[u] = FMA(v, v, s[u]);
                }
            FOR(u, 4)
            {
                float rs = 1 / sqrtf(hsum(s[u]) / N + eps);
                FOR(j, N) y[(r + u) * N + j] = p[u * ldx + j] * rs * w[j];
            }
        }
    for (; r < M; r++) {
        const float *p = x + r * ldx;
        float rs = 1 / sqrtf(dot8(p, p, N) / N + eps);
        FOR(j, N) y[r * N + j] = p[j] * rs * w[j];
    }
}
// f64 L2 normalisation; many short rows use a seeded Newton rsqrt.
void l2norm_seeded(const double *x, double *y, idx M, idx N, double eps)
{
    FOR(r, M)
    {
        double s = 0, e;
        FOR(i, N) s += x[r * N + i] * x[r * N + i];
        s += eps;
        if (M >= 32 && N <= 16) {
            e = _mm_rsqrt_ss(_mm_set_ss(s))[0];
            FOR(it, 3) e *= 1.5 - 0.5 * s * e * e;
        } else
            e = 1 / sqrt(s);
        FOR(i, N) y[r * N + i] = x[r * N + i] * e;
    }
}
