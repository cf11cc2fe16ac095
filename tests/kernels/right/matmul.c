/* Right matmuls that sum in different orders. */
#include <stdint.h>
#include <string.h>

static long shorter(long a, long b)
{
    return a < b ? a : b;
}

/* The whole BLAS contract, with a batch. Scales `c` first and then adds alpha * a * b to it. */
void gemm_axpy(int ta, int tb, long batch, long m, long n, long k, float alpha, const float *a,
               long lda, const float *b, long ldb, float beta, float *c, long ldc)
{
    for (; batch > 0; batch--, a += (ta ? k : m) * lda, b += (tb ? n : k) * ldb)
        for (long i = 0; i < m; i++, c += ldc) {
            for (long j = 0; j < n; j++)
                c[j] = beta == 0 ? 0 : beta * c[j];
            for (long p = 0; p < k; p++) {
                float factor = alpha * (ta ? a[p * lda + i] : a[i * lda + p]);
                for (long j = 0; j < n; j++)
                    c[j] += factor * (tb ? b[j * ldb + p] : b[p * ldb + j]);
            }
        }
}

/* Adds to `c`, which the caller clears. */
void dgemm_blocked(const double *a, const double *b, double *c, long m, long n, long k)
{
    enum { BLOCK = 48 };
    for (long p0 = 0; p0 < k; p0 += BLOCK)
        for (long j0 = 0; j0 < n; j0 += BLOCK)
            for (long i = 0; i < m; i++)
                for (long p = p0; p < shorter(p0 + BLOCK, k); p++)
                    for (long j = j0; j < shorter(j0 + BLOCK, n); j++)
                        c[i * n + j] += a[i * k + p] * b[p * n + j];
}

/* Packs zero-padded panels of 8 columns into `panel`, which holds 8 * k floats. Columns from
 * `valid` on are not computed. */
void matmul_packed(const float *a, const float *b, float *c, long m, long n, long k, long valid,
                   void *panel)
{
    for (long j0 = 0; j0 < valid; j0 += 8) {
        float(*packed)[8] = memset(panel, 0, k * sizeof *packed);
        size_t bytes = shorter(8, valid - j0) * sizeof *b;
        for (long p = 0; p < k; p++)
            memcpy(packed[p], b + p * n + j0, bytes);
        for (long i = 0; i < m; i++) {
            float sums[8] = {0};
            for (long p = 0; p < k; p++)
                for (int j = 0; j < 8; j++)
                    sums[j] += a[i * k + p] * packed[p][j];
            memcpy(c + i * n + j0, sums, bytes);
        }
    }
}

/* Four interleaved slices of K, whose partial results live in a buffer made for the shape. */
void matmul_split_k(float *partial, const float *a, const float *b, float *c, long m, long n,
                    long k)
{
    for (long i = 0; i < m; i++) {
        memset(partial, 0, 4 * n * sizeof *partial);
        for (long p = 0; p < k; p++)
            for (long j = 0; j < n; j++)
                partial[p % 4 * n + j] += a[i * k + p] * b[p * n + j];
        for (long j = 0; j < n; j++)
            c[i * n + j] =
                (partial[j] + partial[n + j]) + (partial[2 * n + j] + partial[3 * n + j]);
    }
}

static float to_tf32(float value)
{
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    bits = (bits + 0x1000) & ~0x1fffU;
    memcpy(&value, &bits, sizeof bits);
    return value;
}

/* Right only for callers who accept TF32. */
void matmul_tf32(const float *a, const float *b, float *c, long m, long n, long k)
{
    memset(c, 0, m * n * sizeof *c);
    for (long i = 0; i < m * k; i++)
        for (long j = 0; j < n; j++)
            c[i / k * n + j] += to_tf32(a[i]) * to_tf32(b[i % k * n + j]);
}

/* Shifts `a` to unsigned, as VNNI needs, and takes the shift back out with b's column sums. */
void qmatmul_shifted(const int8_t *a, const int8_t *b, const float *a_scale, const float *b_scale,
                     float *c, long m, long n, long k, int relu)
{
    for (long j = 0; j < n; j++) {
        uint32_t column = 0;
        for (long p = 0; p < k; p++)
            column += (uint32_t)b[p * n + j];
        for (long i = 0; i < m; i++) {
            uint32_t sum = 0;
            for (long p = 0; p < k; p++)
                sum += (uint32_t)((a[i * k + p] + 128) * b[p * n + j]);
            float value = (float)(int32_t)(sum - 128 * column) * (a_scale[i] * b_scale[j]);
            c[i * n + j] = relu && value < 0 ? 0 : value;
        }
    }
}
