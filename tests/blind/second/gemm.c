#include "common.h"
enum { DEPTH = 384 };
static void pack_panel(float *d, const float *s, idx across, idx along, idx n, idx width, idx kc)
{
    FOR(p, kc) FOR(i, width) d[p * width + i] = i < n ? s[i * across + p * along] : 0;
}
static inline void micro_6x16(const float *pa, const float *pb, idx kc, v8 c[6][2])
{
    FOR(i, 6) c[i][0] = c[i][1] = SPLAT(0);
    FOR(p, kc)
    {
        v8 b0 = LD(pb + 16 * p), b1 = LD(pb + 16 * p + 8);
        FOR(i, 6)
        {
            v8 t = SPLAT(pa[6 * p + i]);
            c[i][0] = FMA(t, b0, c[i][0]);
            c[i][1] = FMA(t, b1, c[i][1]);
        }
    }
}
// Packed 6x16 AVX2 SGEMM with masked edges.
void sgemm_packed(int ta, int tb, idx M, idx N, idx K, float alpha, const float *a, idx lda,
                  const float *b, idx ldB, float beta, float *c, idx ldc)
{
    float pa[6 * DEPTH], *pb = malloc(64 * DEPTH * ceil_div(N, 16));
    for (idx p = 0; p < K; p += DEPTH) {
        idx kc = lesser(DEPTH, K - p);
        float be = p ? 1 : beta;
        for (idx j = 0; j < N; j += 16)
            pack_panel(pb + j * kc, tb ? b + j * ldB + p : b + p * ldB + j, tb ? ldB : 1,
                       tb ? 1 : ldB, N - j, 16, kc);
        for (idx i = 0; i < M; i += 6) {
            pack_panel(pa, ta ? a + p * lda + i : a + i * lda + p, ta ? 1 : lda, ta ? lda : 1,
                       M - i, 6, kc);
            for (idx j = 0; j < N; j += 16) {
                v8 t[6][2];
                micro_6x16(pa, pb + j * kc, kc, t);
                FOR(r, lesser(6, M - i)) FOR(h, 2)
                {
                    idx n = N - j - 8 * h;
                    if (n <= 0)
                        break;
                    float *o = c + (i + r) * ldc + j + 8 * h;
                    v8 v = t[r][h] * alpha;
                    stn(o, be == 0 ? v : FMA(SPLAT(be), ldn(o, n), v), n);
                }
            }
        }
    }
    free(pb);
}
// Packed SGEMM with a scalar epilogue for the corner tile.
void sgemm_corner(idx M, idx N, idx K, float alpha, const float *a, const float *b, float beta,
                  float *c)
{
    float pa[6 * DEPTH], pb[16 * DEPTH];
    for (idx p = 0; p < K; p += DEPTH)
        for (idx j = 0; j < N; j += 16) {
            idx kc = lesser(DEPTH, K - p);
            float be = p ? 1 : beta;
            pack_panel(pb, b + p * N + j, 1, N, N - j, 16, kc);
            for (idx i = 0; i < M; i += 6) {
                v8 t[6][2];
                pack_panel(pa, a + i * K + p, K, 1, M - i, 6, kc);
                micro_6x16(pa, pb, kc, t);
                if (i && j && M - i < 6 && N - j < 16) {
                    FOR(r, M - i) FOR(s, N - j)
                    {
                        float *o = c + (i + r) * N + j + s, v = alpha * t[r][s / 8][s % 8];
                        if (beta != 0)
                            *o = beta * *o + v;
                        else
                            *o = p ? *o + v : v;
                    }
                } else
                    FOR(r, lesser(6, M - i)) FOR(h, 2)
                    {
                        idx n = N - j - 8 * h;
                        if (n <= 0)
                            break;
                        float *o = c + (i + r) * N + j + 8 * h;
                        v8 v = t[r][h] * alpha;
                        stn(o, be == 0 ? v : FMA(SPLAT(be), ldn(o, n), v), n);
                    }
            }
        }
}
// Batched 4x32 AVX-512 SGEMM, OpenMP over row tiles, one accumulation chain over K.
ZMM void sgemm_zmm(const float *a, const float *b, float *c, idx B, idx M, idx N, idx K)
{
#pragma omp parallel for collapse(2) num_threads(2) if (B * M * N * K > 1 << 20)
    FOR(z, B) for (idx i = 0; i < M; i += 4) for (idx j = 0; j < N; j += 32)
    {
        __mmask16 m0 = lanes16(N - j), m1 = lanes16(N - j - 16);
        __m512 t[4][2] = {0};
        const float *row[4];
        FOR(r, 4) row[r] = a + (z * M + lesser(i + r, M - 1)) * K;
        FOR(p, K)
        {
            const float *s = b + (z * K + p) * N + j;
            __m512 b0 = _mm512_maskz_loadu_ps(m0, s), b1 = _mm512_maskz_loadu_ps(m1, s + 16);
            FOR(r, 4)
            {
                t[r][0] += row[r][p] * b0;
                t[r][1] += row[r][p] * b1;
            }
        }
        FOR(r, lesser(4, M - i))
        {
            float *o = c + (z * M + i + r) * N + j;
            _mm512_mask_storeu_ps(o, m0, t[r][0]);
            _mm512_mask_storeu_ps(o + 16, m1, t[r][1]);
        }
    }
}
static void quad_sum(float *d, const float *s, idx R, idx C, int u, int v, float sign)
{
    idx r = (R + 1) / 2, c = (C + 1) / 2;
    FOR(i, r) FOR(j, c)
    {
        idx i0 = i + u / 2 * r, j0 = j + u % 2 * c, i1 = i + v / 2 * r, j1 = j + v % 2 * c;
        float t = i0 < R && j0 < C ? s[i0 * C + j0] : 0;
        d[i * c + j] = sign != 0 && i1 < R && j1 < C ? t + sign * s[i1 * C + j1] : t;
    }
}
// Float Strassen with virtual zero padding, down to a cutoff of 128.
void sgemm_strassen(const float *a, const float *b, float *c, idx M, idx N, idx K)
{
    if (M < 128 || N < 128 || K < 128) {
        small_gemm(a, K, b, N, c, N, M, N, K);
        return;
    }
    static const signed char plan[7][10] = {
        {0, 3, 1, 0, 3, 1, 1, 0, 0, 1},  {2, 3, 1, 0, 0, 0, 0, 0, 1, -1},
        {0, 0, 0, 1, 3, -1, 0, 1, 0, 1}, {3, 0, 0, 2, 0, -1, 1, 0, 1, 0},
        {0, 1, 1, 3, 0, 0, -1, 1, 0, 0}, {2, 0, -1, 0, 1, 1, 0, 0, 0, 1},
        {1, 3, -1, 2, 3, 1, 1, 0, 0, 0}};
    idx m = (M + 1) / 2, n = (N + 1) / 2, k = (K + 1) / 2;
    float *u = malloc(4 * (m * k + k * n + m * n)), *v = u + m * k, *w = v + k * n;
    memset(c, 0, 4 * M * N);
    FOR(t, 7)
    {
        const signed char *p = plan[t];
        quad_sum(u, a, M, K, p[0], p[1], p[2]);
        quad_sum(v, b, K, N, p[3], p[4], p[5]);
        sgemm_strassen(u, v, w, m, n, k);
        FOR(q, 4)
        if (p[6 + q])
            FOR(i, lesser(m, M - q / 2 * m))
        FOR(j, lesser(n, N - q % 2 * n))
        c[(q / 2 * m + i) * N + q % 2 * n + j] += p[6 + q] * w[i * n + j];
    }
    free(u);
}
// bf16 linear layer (b stored [N,K]) on vdpbf16ps.
__attribute__((target("avx512f,avx512bw,avx512vl,avx512bf16"))) void
linear_dpbf16(const bf16 *a, const bf16 *b, bf16 *c, idx M, idx N, idx K)
{
    FOR(i, M) FOR(j, N)
    {
        __m512 s = {0};
        for (idx p = 0; p < K; p += 32) {
            __mmask32 m = K - p >= 32 ? ~0u : (1u << (K - p)) - 1;
            s = _mm512_dpbf16_ps(s, (__m512bh)_mm512_maskz_loadu_epi16(m, a + i * K + p),
                                 (__m512bh)_mm512_maskz_loadu_epi16(m, b + j * K + p));
        }
        c[i * N + j] = to_bf(_mm512_reduce_add_ps(s));
    }
}
// F16C GEMM with float accumulators, alpha and beta.
void hgemm_f16c(const f16 *a, const f16 *b, f16 *c, idx M, idx N, idx K, float alpha, float beta,
                idx ldc)
{
    FOR(i, M) for (idx j = 0; j < N; j += 8)
    {
        v8 s = {0};
        f16 *o = c + i * ldc + j;
        FOR(p, K) s = FMA(SPLAT(a[i * K + p]), ldh(b + p * N + j, N - j), s);
        s *= alpha;
        if (beta != 0)
            s += beta * ldh(o, N - j);
        sth(o, s, N - j);
    }
}
// Cache-blocked DGEMM left to the vectoriser, alpha folded into a.
void dgemm_auto(const double *restrict a, const double *restrict b, double *restrict c, idx M,
                idx N, idx K, double alpha, double beta)
{
    FOR(i, M * N) c[i] = beta == 0 ? 0 : beta * c[i];
    for (idx j0 = 0; j0 < N; j0 += 256)
        for (idx p0 = 0; p0 < K; p0 += 64)
            FOR(i, M)
    for (idx p = p0; p < lesser(K, p0 + 64); p++) {
        double t = alpha * a[i * K + p];
        for (idx j = j0; j < lesser(N, j0 + 256); j++)
            c[i * N + j] += t * b[p * N + j];
    }
}
// Strided SGEMM that hands big matrix-vector products to a dot kernel.
void sgemm_or_gemv(const float *a, idx lda, const float *b, idx ldB, float *c, idx ldc, idx M,
                   idx N, idx K)
{
    if (N == 1 && M >= 48 && K >= 64)
        FOR(i, M) c[i * ldc] = dot8(a + i * lda, b, K);
    else
        small_gemm(a, lda, b, ldB, c, ldc, M, N, K);
}
// Goto-style DGEMM that keeps the packed block of a across column blocks.
void dgemm_goto(const double *a, const double *b, double *c, idx M, idx N, idx K)
{
    enum { MC = 120, NC = 512, KC = 128 };
    double *pa = malloc(8 * MC * KC);
    memset(c, 0, 8 * M * N);
    for (idx j0 = 0; j0 < N; j0 += NC)
        for (idx p0 = 0; p0 < K; p0 += KC)
            for (idx i0 = 0; i0 < M; i0 += MC) {
                idx mc = lesser(MC, M - i0), kc = lesser(KC, K - p0), nc = lesser(NC, N - j0);
                if (j0 == 0 || K > KC)
                    FOR(i, mc) memcpy(pa + i * KC, a + (i0 + i) * K + p0, 8 * kc);
                FOR(i, mc)
                FOR(p, kc)
                FOR(j, nc) c[(i0 + i) * N + j0 + j] += pa[i * KC + p] * b[(p0 + p) * N + j0 + j];
            }
    free(pa);
}
// bf16 GEMM that widens both operands into a grow-only arena, K padded to a vector.
void bgemm_arena(const bf16 *a, const bf16 *b, bf16 *c, idx M, idx N, idx K)
{
    static _Thread_local float *arena;
    static _Thread_local idx room;
    if (M < 16 || N < 16 || K < 64) {
        FOR(i, M) FOR(j, N)
        {
            float s = 0;
            FOR(p, K) s += from_bf(a[i * K + p]) * from_bf(b[p * N + j]);
            c[i * N + j] = to_bf(s);
        }
        return;
    }
    idx kp = (K + 7) & ~7;
    if ((M + N) * kp > room) {
        free(arena);
        room = (M + N) * kp;
        arena = calloc(room, 4);
    }
    float *pa = arena, *pb = arena + M * kp;
    FOR(p, K)
    {
        FOR(i, M) pa[i * kp + p] = from_bf(a[i * K + p]);
        FOR(j, N) pb[j * kp + p] = from_bf(b[p * N + j]);
    }
    FOR(i, M) FOR(j, N) c[i * N + j] = to_bf(dot8(pa + i * kp, pb + j * kp, kp));
}
// f16 GEMM that splits K four ways when the output is small and K is deep.
void hgemm_splitk(const f16 *a, const f16 *b, f16 *c, idx M, idx N, idx K, int tb)
{
    idx parts = M * N <= 256 && K >= 2048 ? 4 : 1, span = ceil_div(K, parts);
    FOR(i, M) FOR(j, N)
    {
        float total = 0;
        FOR(t, parts)
        {
            idx p0 = t * span, n = lesser(span, K - p0);
            float s = 0;
            if (tb) {
                const f16 *u = a + i * K + p0, *v = b + j * K + p0;
                v8 w = {0};
                for (idx p = 0; p < n; p += 8)
                    w = FMA(ldh(u + p, K - p0 - p), ldh(v + p, K - p0 - p), w);
                s = hsum(w);
            } else
                FOR(p, n) s += (float)a[i * K + p0 + p] * (float)b[(p0 + p) * N + j];
            total += s;
        }
        c[i * N + j] = total;
    }
}
