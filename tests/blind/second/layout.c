#include "common.h"
// 16-bit transpose that stages tiles when the output pitch would alias in the cache.
void transpose_staged(const f16 *x, idx ldx, f16 *y, idx ldy, idx M, idx N)
{
    int staged = ldy % 256 == 0 && N >= 32;
    for (idx i0 = 0; i0 < M; i0 += 32)
        for (idx j0 = 0; j0 < N; j0 += 32) {
            idx m = lesser(32, M - i0), n = lesser(32, N - j0);
            if (staged) {
                f16 t[32 * 32] = {0};
                FOR(i, m) memcpy(t + i * n, x + (i0 + i) * ldx + j0, 2 * n);
                FOR(j, n) FOR(i, m) y[(j0 + j) * ldy + i0 + i] = t[i * 32 + j];
            } else
                FOR(j, n) FOR(i, m) y[(j0 + j) * ldy + i0 + i] = x[(i0 + i) * ldx + j0 + j];
        }
}
// bf16 RoPE that widens 64 table entries at a time when many heads share them.
void rope_staged(const bf16 *x, const bf16 *ct, const bf16 *st, bf16 *y, idx H, idx M, idx D,
                 int inter)
{
    idx half = D / 2, step = inter ? 2 : 1, gap = inter ? 1 : half;
    FOR(m, M)
    {
        if (H < 8)
            FOR(h, H) FOR(d, half)
            {
                idx o = (h * M + m) * D + d * step;
                float c = from_bf(ct[m * half + d]), s = from_bf(st[m * half + d]),
                      u = from_bf(x[o]), v = from_bf(x[o + gap]);
                y[o] = to_bf(u * c - v * s);
                y[o + gap] = to_bf(u * s + v * c);
            }
        else
            for (idx d0 = 0; d0 < half; d0 += 64) {
                float c[64], s[64];
                idx n = lesser(64, half - d0);
                FOR(d, n)
                {
                    c[d] = from_bf(ct[m * half + d0 + d]);
                    s[d] = from_bf(st[m * half + d0 + d]);
                }
                FOR(h, H) FOR(d, n)
                {
                    idx o = (h * M + m) * D + d0 + d * step;
                    float u = from_bf(x[o]), v = from_bf(x[o + gap]);
                    y[o] = to_bf(u * c[d] - v * s[d]);
                    y[o + gap] = to_bf(u * s[d] + v * c[d]);
                }
            }
    }
}
