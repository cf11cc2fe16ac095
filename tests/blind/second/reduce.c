#include "common.h"
// Kahan sum in eight lanes.
void sum_kahan(const float *x, idx ldx, float *y, idx M, idx N)
{
    FOR(r, M)
    {
        v8 s = {0}, c = {0};
        for (idx i = 0; i < N; i += 8) {
            v8 v = ldn(x + r * ldx + i, N - i) - c, t = s + v;
            c = (t - s) - v;
            s = t;
        }
        y[r] = hsum(s - c);
    }
}
static double pairwise(const double *p, idx n)
{
    if (n > 128) {
        idx h = n / 2 & ~7;
        return pairwise(p, h) + pairwise(p + h, n - h);
    }
    double s[8] = {0};
    FOR(i, n) s[i & 7] += p[i];
    return ((s[0] + s[1]) + (s[2] + s[3])) + ((s[4] + s[5]) + (s[6] + s[7]));
}
// Pairwise f64 sum with leaves of 128.
void sum_pairwise(const double *x, double *y, idx M, idx N)
{
    FOR(r, M) y[r] = pairwise(x + r * N, N);
}
// Dot product as an OpenMP SIMD reduction.
float dot_omp(const float *a, const float *b, idx N)
{
    float s = 0;
#pragma omp parallel for simd reduction(+ : s) num_threads(2) if (parallel : N > 65536)
    FOR(i, N) s += a[i] * b[i];
    return s;
}
// Blocked prefix sum: in-register scans, with an offset for each block of 512.
void cumsum_blocked(const float *x, float *y, idx M, idx N)
{
    FOR(r, M)
    {
        float base = 0;
        for (idx lo = 0; lo < N; lo += 512) {
            float carry = 0;
            for (idx i = lo; i < lesser(N, lo + 512); i += 8) {
                v8 v = ldn(x + r * N + i, N - i);
                v += (v8)_mm256_slli_si256((__m256i)v, 4);
                v += (v8)_mm256_slli_si256((__m256i)v, 8);
                v += _mm256_permute_ps(_mm256_permute2f128_ps(v, v, 8), 0xff);
                v += carry;
                carry = v[7];
                stn(y + r * N + i, v + base, N - i);
            }
            base += carry;
        }
    }
}
// AVX-512 argmax: the maximum, then its first position.
ZMM void argmax_zmm(const float *x, int64_t *y, idx M, idx N)
{
    FOR(r, M)
    {
        const float *p = x + r * N;
        __m512 m = _mm512_set1_ps(-INFINITY);
        for (idx i = 0; i < N; i += 16)
            m = _mm512_max_ps(_mm512_mask_loadu_ps(m, lanes16(N - i), p + i), m);
        m = _mm512_set1_ps(_mm512_reduce_max_ps(m));
        y[r] = 0;
        for (idx i = 0; i < N; i += 16) {
            __mmask16 k = lanes16(N - i), hit = _mm512_mask_cmp_ps_mask(
                                              k, _mm512_maskz_loadu_ps(k, p + i), m, _CMP_EQ_OQ);
            if (hit) {
                y[r] = i + __builtin_ctz(hit);
                break;
            }
        }
    }
}
// f64 row sums; a few long rows are each split among workers.
void sum_split(const double *x, idx ldx, double *y, idx M, idx N)
{
    if (M >= 8 || N < 16384) {
        FOR(r, M) y[r] = pairwise(x + r * ldx, N);
        return;
    }
    idx parts = 8 / M, span = ceil_div(N, parts);
    double part[8] = {0};
#pragma omp parallel for num_threads(2)
    FOR(t, M * parts)
    part[t] = pairwise(x + t / parts * ldx + t % parts * span, lesser(span, N - t % parts * span));
    FOR(r, M) y[r] = pairwise(part + r * 8 / M, parts);
}
// bf16 row maximum on the integer units for long rows.
void max_bits(const bf16 *x, bf16 *y, idx M, idx N)
{
    FOR(r, M)
    {
        const bf16 *p = x + r * N;
        float m = -INFINITY;
        idx i = 0;
        if (N >= 512) {
            __m256i top = _mm256_set1_epi16(INT16_MIN);
            for (; i + 16 <= N; i += 16)
                top = _mm256_max_epi16(top, _mm256_loadu_si256((const void *)(p + i)));
            FOR(l, 16) m = fmaxf(m, from_bf(((__v16hu)top)[l]));
        }
        for (; i < N; i++)
            m = fmaxf(m, from_bf(p[i]));
        y[r] = to_bf(m);
    }
}
// f16 argmax with 16-bit lane positions, in slabs of 8192.
void argmax_slabs(const f16 *x, int64_t *y, idx M, idx N)
{
    FOR(r, M)
    {
        const f16 *p = x + r * N;
        float best = -INFINITY;
        idx at = 0;
        uint16_t at_local = UINT16_MAX;
        for (idx lo = 0; lo < N; lo += 8192) {
            float m[8];
            uint16_t pos[8] = {0};
            FOR(l, 8) m[l] = -INFINITY;
            FOR(i, lesser(8192, N - lo)) if ((float)p[lo + i] > m[i & 7])
            {
                m[i & 7] = p[lo + i];
                pos[i & 7] = i;
            }
            FOR(l, 8) if (m[l] > best || (m[l] == best && pos[l] < at_local))
            {
                best = m[l];
                at_local = pos[l];
                at = lo + pos[l];
            }
        }
        y[r] = at;
    }
}
// f64 prefix sum; a single long row is scanned by blocks and then offset.
void cumsum_two_phase(const double *x, double *y, idx M, idx N)
{
    idx span = M == 1 && N > 8192 ? 4096 : N;
    FOR(r, M) for (idx lo = 0; lo < N; lo += span)
    {
        double s = 0;
        for (idx i = lo; i < lesser(N, lo + span); i++)
            y[r * N + i] = s += x[r * N + i];
    }
    double base = 0;
    for (idx lo = span; lo < N; lo += span) {
        base += pairwise(x + lo - span, span);
        for (idx i = lo; i < lesser(N, lo + span); i++)
            y[i] += base;
    }
}
// Dot product that peels to alignment and unrolls by four.
float dot_peeled(const float *a, const float *b, idx N)
{
    if (N < 256)
        return dot8(a, b, N);
    idx head = -(uintptr_t)a % 32 / 4, i = head;
    float edge = dot8(a, b, head);
    v8 s[4] = {0};
    for (; i + 32 <= N; i += 32)
        FOR(u, 4) s[u] = FMA(_mm256_load_ps(a + i + 8 * u), LD(b + i + 8 * u), s[u]);
    if (N - i >= 16) {
        FOR(u, 2) s[u] = FMA(_mm256_load_ps(a + i + 8 * u), LD(b + i + 8 * u), s[u]);
        i += 16;
    }
    float body = hsum((s[0] + s[1]) + (s[2] + s[3]));
    if (i == N)
        return body;
    return body + edge + dot8(a + i, b + i, N - i);
}
