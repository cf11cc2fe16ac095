#include "common.h"
#define SHAPE idx B, idx H, idx G, idx M, idx N, idx D, float scale, int causal
#define KV_OFFSET ((z * G + h / (H / G)) * N * D)
/* Online softmax in base 2 over keys [lo, hi); acc is left unnormalised. */
static void attend(const float *q, const float *k, const float *v, idx lo, idx hi, idx D, float c,
                   int round_p, float *acc, float *pm, float *pl)
{
    float m = -INFINITY, l = 0, s[64];
    memset(acc, 0, 4 * D);
    for (idx j0 = lo; j0 < hi; j0 += 64) {
        idx n = lesser(64, hi - j0);
        FOR(j, n) s[j] = dot8(q, k + (j0 + j) * D, D) * c;
        float m2 = fmaxf(m, max8(s, n)), f = exp2f(m - m2), t = 0;
        FOR(j, n)
        {
            s[j] = exp2f(s[j] - m2);
            t += s[j];
            if (round_p)
                s[j] = from_bf(to_bf(s[j]));
        }
        l = l * f + t;
        m = m2;
        for (idx d = 0; d < D; d += 8) {
            v8 o = ldn(acc + d, D - d) * f;
            FOR(j, n) o = FMA(SPLAT(s[j]), ldn(v + (j0 + j) * D + d, D - d), o);
            stn(acc + d, o, D - d);
        }
    }
    *pm = m;
    *pl = l;
}
// Flash attention with scale * log2(e) folded into the query.
void flash_exp2(const float *q, const float *k, const float *v, float *y, SHAPE)
{
#pragma omp parallel for collapse(3) num_threads(2) if (B * H * M * N * D > 1 << 21)
    FOR(z, B) FOR(h, H) FOR(i, M)
    {
        idx o = ((z * H + h) * M + i) * D;
        float qs[D], acc[D], m, l;
        FOR(d, D) qs[d] = q[o + d] * (scale * 1.44269504f);
        attend(qs, k + KV_OFFSET, v + KV_OFFSET, 0, causal ? lesser(N, i + 1) : N, D, 1, 0, acc, &m,
               &l);
        l = 1 / l;
        FOR(d, D) y[o + d] = acc[d] * l;
    }
}
// f16 flash decoding: keys split by 128, float partials merged by their maxima.
void flash_split_half(const f16 *q, const f16 *k, const f16 *v, f16 *y, SHAPE)
{
    float *fq = widen_h(q, B * H * M * D), *fk = widen_h(k, B * G * N * D),
          *fv = widen_h(v, B * G * N * D);
    idx most = ceil_div(N, 128);
    float *acc = malloc(4 * most * (D + 2)), *m = acc + most * D, *l = m + most;
    FOR(z, B) FOR(h, H) FOR(i, M)
    {
        idx o = ((z * H + h) * M + i) * D, n = causal ? lesser(N, i + 1) : N,
            parts = ceil_div(n, 128);
        FOR(t, parts)
        attend(fq + o, fk + KV_OFFSET, fv + KV_OFFSET, 128 * t, lesser(n, 128 * t + 128), D,
               scale * 1.44269504f, 0, acc + t * D, m + t, l + t);
        float top = max8(m, parts), total = 0;
        FOR(t, parts)
        {
            m[t] = exp2f(m[t] - top);
            total += m[t] * l[t];
        }
        FOR(d, D)
        {
            float s = 0;
            FOR(t, parts) s += m[t] * acc[t * D + d];
            y[o + d] = s / total;
        }
    }
    free(fq);
    free(fk);
    free(fv);
    free(acc);
}
// bf16 flash attention that rounds the probabilities to bf16 for the second product.
void flash_bf16(const bf16 *q, const bf16 *k, const bf16 *v, bf16 *y, SHAPE)
{
    float *fq = widen_bf(q, B * H * M * D), *fk = widen_bf(k, B * G * N * D),
          *fv = widen_bf(v, B * G * N * D);
    FOR(z, B) FOR(h, H) FOR(i, M)
    {
        idx o = ((z * H + h) * M + i) * D;
        float acc[D], m, l;
        attend(fq + o, fk + KV_OFFSET, fv + KV_OFFSET, 0, causal ? lesser(N, i + 1) : N, D,
               scale * 1.44269504f, 1, acc, &m, &l);
        FOR(d, D) y[o + d] = to_bf(acc[d] / l);
    }
    free(fq);
    free(fk);
    free(fv);
}
// Attention whose long-context decode path walks the heads of one group together.
void attn_gqa_decode(const float *q, const float *k, const float *v, float *y, SHAPE)
{
    float acc[D], m, l, c = scale * 1.44269504f;
    if (M == 1 && N >= 256 && !causal) {
        FOR(z, B) FOR(g, G) FOR(r, H / G)
        {
            idx o = (z * H + r * G + g) * D, kv = (z * G + g) * N * D;
            attend(q + o, k + kv, v + kv, 0, N, D, c, 0, acc, &m, &l);
            FOR(d, D) y[o + d] = acc[d] / l;
        }
    } else
        FOR(z, B) FOR(h, H) FOR(i, M)
        {
            idx o = ((z * H + h) * M + i) * D;
            attend(q + o, k + KV_OFFSET, v + KV_OFFSET, 0, causal ? lesser(N, i + 1) : N, D, c, 0,
                   acc, &m, &l);
            FOR(d, D) y[o + d] = acc[d] / l;
        }
}
// Split-key attention that merges every split against the maximum of the first.
void attn_split_anchor(const float *q, const float *k, const float *v, float *y, SHAPE)
{
    idx span = M <= 4 ? 512 : N;
    FOR(z, B) FOR(h, H) FOR(i, M)
    {
        idx o = ((z * H + h) * M + i) * D, n = causal ? lesser(N, i + 1) : N;
        float acc[D], more[D], m, l, m2, l2, c = scale * 1.44269504f;
        attend(q + o, k + KV_OFFSET, v + KV_OFFSET, 0, lesser(n, span), D, c, 0, acc, &m, &l);
        for (idx lo = span; lo < n; lo += span) {
            attend(q + o, k + KV_OFFSET, v + KV_OFFSET, lo, lesser(n, lo + span), D, c, 0, more,
                   &m2, &l2);
            float f = exp2f(m2 - m);
            l += f * l2;
            FOR(d, D) acc[d] += f * more[d];
        }
        FOR(d, D) y[o + d] = acc[d] / l;
    }
}
// bf16 flash attention with 128 output columns in registers and the rest spilled.
void flash_spill(const bf16 *q, const bf16 *k, const bf16 *v, bf16 *y, SHAPE)
{
    float *fq = widen_bf(q, B * H * M * D), *fk = widen_bf(k, B * G * N * D);
    idx near = lesser(D, 128);
    FOR(z, B) FOR(h, H) FOR(i, M)
    {
        idx o = ((z * H + h) * M + i) * D, n = causal ? lesser(N, i + 1) : N;
        float acc[D], s[256], m = -INFINITY, l = 0;
        memset(acc, 0, 4 * D);
        for (idx lo = 0; lo < n; lo += 256) {
            idx w = lesser(256, n - lo);
            FOR(j, w) s[j] = dot8(fq + o, fk + KV_OFFSET + (lo + j) * D, D) * scale;
            float m2 = max8(s, w);
            if (m2 > m) {
                float f = expf(m - m2);
                l *= f;
                FOR(d, near) acc[d] *= f;
                m = m2;
            }
            FOR(j, w)
            {
                const bf16 *row = v + KV_OFFSET + (lo + j) * D;
                float p = expf(s[j] - m);
                l += p;
                FOR(d, near) acc[d] += p * from_bf(row[d]);
                for (idx d = near; d < D; d++)
                    acc[d] += p * from_bf(row[d]);
            }
        }
        FOR(d, D) y[o + d] = to_bf(acc[d] / l);
    }
    free(fq);
    free(fk);
}
// f16 attention that, in prefill, widens keys and values once for each group.
void attn_prefill_half(const f16 *q, const f16 *k, const f16 *v, f16 *y, SHAPE)
{
    float *fq = widen_h(q, B * H * M * D), *fk = 0, *fv = 0;
    idx held = -1;
    FOR(z, B) FOR(h, H)
    {
        if (M < 48 || H == G || h / (H / G) != held) {
            free(fk);
            free(fv);
            fk = widen_h(k + KV_OFFSET, N * D);
            fv = widen_h(v + KV_OFFSET, N * D);
            held = h / (H / G);
        }
        FOR(i, M)
        {
            idx o = ((z * H + h) * M + i) * D;
            float acc[D], m, l;
            attend(fq + o, fk, fv, 0, causal ? lesser(N, i + 1) : N, D, scale * 1.44269504f, 0, acc,
                   &m, &l);
            FOR(d, D) y[o + d] = acc[d] / l;
        }
    }
    free(fq);
    free(fk);
    free(fv);
}
