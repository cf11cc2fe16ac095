/* Two ways to multiply row-major matrices: out[m,n] = a[m,k] * b[k,n]. */
#include <stdint.h>
#include <string.h>

enum { TILE = 64 };

void gemm_plain(const float *a, const float *b, float *out, int64_t m, int64_t n, int64_t k)
{
    for (int64_t row = 0; row < m; row++) {
        for (int64_t column = 0; column < n; column++) {
            float sum = 0;
            for (int64_t i = 0; i < k; i++)
                sum += a[row * k + i] * b[i * n + column];
            out[row * n + column] = sum;
        }
    }
}

/* Works through b in bands of rows that stay in the cache, and reads along each row. */
void gemm_tiled(const float *a, const float *b, float *restrict out, int64_t m, int64_t n,
                int64_t k)
{
    memset(out, 0, (size_t)(m * n) * sizeof *out);
    for (int64_t first = 0; first < k; first += TILE) {
        int64_t end = first + TILE < k ? first + TILE : k;
        for (int64_t row = 0; row < m; row++)
            for (int64_t i = first; i < end; i++)
                for (int64_t column = 0; column < n; column++)
                    out[row * n + column] += a[row * k + i] * b[i * n + column];
    }
}
