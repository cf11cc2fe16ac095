#include "common.h"
static int8_t *pack_columns(const int8_t *b, idx K, idx N, idx kp)
{
    int8_t *t = calloc(N, kp);
    FOR(p, K) FOR(j, N) t[j * kp + p] = b[p * N + j];
    return t;
}
static inline int32_t hsum_i32(__m256i v)
{
    uint32_t s = 0;
    FOR(l, 8) s += ((__v8su)v)[l];
    return s;
}
static inline int32_t dot_madd(const int8_t *u, const int8_t *v, idx K)
{
    __m256i s = {0};
    idx p = 0;
    for (; p + 16 <= K; p += 16)
        s = _mm256_add_epi32(
            s, _mm256_madd_epi16(_mm256_cvtepi8_epi16(_mm_loadu_si128((const void *)(u + p))),
                                 _mm256_cvtepi8_epi16(_mm_loadu_si128((const void *)(v + p)))));
    int32_t t = hsum_i32(s);
    for (; p < K; p++)
        t += u[p] * v[p];
    return t;
}
// VNNI s8s8 GEMM: a is offset by 128 and the column sums compensate, modulo 2^32.
__attribute__((target("avx512f,avx512bw,avx512vl,avx512vnni"))) void
igemm_vnni(const int8_t *a, const int8_t *b, int32_t *c, idx B, idx M, idx N, idx K)
{
    idx kp = (K + 31) & ~31;
    FOR(z, B)
    {
        int8_t *t = pack_columns(b + z * K * N, K, N, kp);
        FOR(j, N)
        {
            uint32_t comp = 0;
            FOR(p, K) comp += 128 * t[j * kp + p];
            FOR(i, M)
            {
                __m256i s = {0};
                for (idx p = 0; p < K; p += 32) {
                    __m256i u = _mm256_maskz_loadu_epi8(K - p >= 32 ? ~0u : (1u << (K - p)) - 1,
                                                        a + (z * M + i) * K + p);
                    s = _mm256_dpbusd_epi32(s, u ^ _mm256_set1_epi8(-128),
                                            _mm256_loadu_si256((void *)(t + j * kp + p)));
                }
                c[(z * M + i) * N + j] = (uint32_t)hsum_i32(s) - comp;
            }
        }
        free(t);
    }
}
// AVX2 pmaddwd GEMM with the two scales folded into one.
void qgemm_madd(const int8_t *a, const int8_t *b, const float *sa, const float *sb, float *c, idx B,
                idx M, idx N, idx K, int relu)
{
    FOR(z, B)
    {
        int8_t *t = pack_columns(b + z * K * N, K, N, K);
        FOR(i, M) FOR(j, N)
        {
            float v = (float)dot_madd(a + (z * M + i) * K, t + j * K, K) *
                      (sa[z * M + i] * sb[z * N + j]);
            c[(z * M + i) * N + j] = relu && v < 0 ? 0 : v;
        }
        free(t);
    }
}
// int8 GEMM with a psignb and pmaddubsw path for wide single-token decoding.
void igemm_decode(const int8_t *a, const int8_t *b, int32_t *c, idx M, idx N, idx K)
{
    int8_t *t = pack_columns(b, K, N, K);
    FOR(i, M) FOR(j, N)
    {
        __m256i s = {0};
        idx p = 0;
        if (M == 1 && N >= 128 && K >= 128)
            for (; p + 32 <= K; p += 32) {
                __m256i u = _mm256_loadu_si256((const void *)(a + p)),
                        v = _mm256_loadu_si256((void *)(t + j * K + p));
                s = _mm256_add_epi32(s,
                                     _mm256_madd_epi16(_mm256_maddubs_epi16(_mm256_sign_epi8(v, v),
                                                                            _mm256_sign_epi8(u, v)),
                                                       _mm256_set1_epi16(1)));
            }
        c[i * N + j] = hsum_i32(s) + dot_madd(a + i * K + p, t + j * K + p, K - p);
    }
    free(t);
}
// Scaled int8 GEMM; with enough rows it goes u8s8 with packed column sums.
void qgemm_offset(const int8_t *a, const int8_t *b, const float *sa, const float *sb, float *c,
                  idx M, idx N, idx K, int relu)
{
    int8_t *t = pack_columns(b, K, N, K);
    int16_t *colsum = calloc(N, sizeof *colsum);
    if (M >= 16)
        FOR(p, K) FOR(j, N) colsum[j] += b[p * N + j];
    FOR(i, M) FOR(j, N)
    {
        uint32_t s = 0;
        if (M >= 16) {
            FOR(p, K) s += (uint8_t)(a[i * K + p] ^ 0x80) * t[j * K + p];
            s -= 128 * colsum[j];
        } else
            s = dot_madd(a + i * K, t + j * K, K);
        float v = (int32_t)s * sa[i] * sb[j];
        c[i * N + j] = relu && v < 0 ? 0 : v;
    }
    free(t);
    free(colsum);
}
