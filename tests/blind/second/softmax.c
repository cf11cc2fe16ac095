#include "common.h"
#include <float.h>
// Two-pass online softmax with a running maximum in each lane.
void softmax_online(const float *x, idx ldx, float *y, idx ldy, idx M, idx N)
{
    FOR(r, M)
    {
        const float *p = x + r * ldx;
        v8 m = SPLAT(-FLT_MAX), s = {0};
        for (idx i = 0; i < N; i += 32) {
            v8 v[4], m2 = m, t = {0};
            FOR(u, 4)
            {
                v[u] = ldn_or(p + i + 8 * u, N - i - 8 * u, -INFINITY);
                m2 = _mm256_max_ps(m2, v[u]);
            }
            FOR(u, 4) t += exp8(v[u] - m2);
            s = FMA(s, exp8(m - m2), t);
            m = m2;
        }
        float top = hmax(m), inv = 1 / hsum(s * exp8(m - top));
        for (idx i = 0; i < N; i += 8)
            stn(y + r * ldy + i, exp8(ldn(p + i, N - i) - top) * inv, N - i);
    }
}
// bf16 log-softmax computed in float.
void log_softmax_bf16(const bf16 *x, bf16 *y, idx M, idx N)
{
    FOR(r, M)
    {
        float *p = widen_bf(x + r * N, N), m = max8(p, N), l = logf(sumexp8(p, N, m));
        FOR(i, N) y[r * N + i] = to_bf((p[i] - m) - l);
        free(p);
    }
}
// Cross entropy with a chunked online log-sum-exp.
void xent_online(const float *x, const int64_t *t, float *y, idx M, idx N, idx ignore)
{
    FOR(r, M)
    {
        if (t[r] == ignore) {
            y[r] = 0;
            continue;
        }
        const float *p = x + r * N;
        float m = -FLT_MAX, s = 0;
        for (idx i = 0; i < N; i += 512) {
            idx n = lesser(512, N - i);
            float m2 = fmaxf(m, max8(p + i, n));
            s = s * expf(m - m2) + sumexp8(p + i, n, m2);
            m = m2;
        }
        y[r] = (m - p[t[r]]) + logf(s);
    }
}
// f64 log-softmax; long rows go by independent tiles whose statistics are merged.
void log_softmax_tiles(const double *x, double *y, idx M, idx N)
{
    idx tile = N > 2048 ? 512 : N;
    FOR(r, M)
    {
        const double *p = x + r * N;
        double m = -INFINITY, s = 0;
        for (idx i = 0; i < N; i += tile) {
            idx n = lesser(tile, N - i);
            double tm = -INFINITY, ts = 0;
            FOR(j, n) tm = fmax(tm, p[i + j]);
            if (tm == -INFINITY) {
                if (s > 0)
                    break;
                continue;
            }
            FOR(j, n) ts += exp(p[i + j] - tm);
            double m2 = fmax(m, tm);
            s = s * exp(m - m2) + ts * exp(tm - m2);
            m = m2;
        }
        s = log(s);
        FOR(i, N) y[r * N + i] = (p[i] - m) - s;
    }
}
// Cross entropy over vocabulary shards, each of which picks up its own target logit.
void xent_sharded(const float *x, const int64_t *t, float *y, idx M, idx N)
{
    FOR(r, M)
    {
        const float *p = x + r * N;
        float m = max8(p, N), s = 0, picked = 0;
        for (idx lo = 0; lo < N; lo += 4096) {
            idx n = lesser(4096, N - lo);
            s += sumexp8(p + lo, n, m);
            if (t[r] >= lo && t[r] <= lo + n)
                picked += p[t[r]] - m;
        }
        y[r] = logf(s) - picked;
    }
}
// f16 softmax that shifts by the first tile's maximum unless a later one is far above it.
void softmax_lazy_half(const f16 *x, f16 *y, idx M, idx N)
{
    FOR(r, M)
    {
        float *p = widen_h(x + r * N, N), m = max8(p, lesser(N, 1024)), top = max8(p, N);
        f16 *o = y + r * N;
        v8 s = {0};
        if (top - m > 16)
            m = top;
        for (idx i = 0; i < N; i += 8) {
            v8 e = exp8(ldn_or(p + i, N - i, -INFINITY) - m);
            s += e;
            sth(o + i, e, N - i);
        }
        float inv = 1 / hsum(s);
        for (idx i = 0; i < N; i += 8)
            sth(o + i, ldh(o + i, N - i) * inv, N - i);
        free(p);
    }
}
