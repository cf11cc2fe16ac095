/* Kernels whose times have a known ratio: each does the same work `times` times over. */
#include <stdint.h>

__attribute__((noinline)) static void add(const float *a, const float *b, float *out, int64_t n)
{
    for (int64_t i = 0; i < n; i++)
        out[i] = a[i] + b[i];
}

__attribute__((noinline)) static void multiply(const float *a, const float *b, float *restrict out,
                                               int64_t n)
{
    for (int64_t row = 0; row < n; row++) {
        for (int64_t column = 0; column < n; column++)
            out[row * n + column] = 0;
        for (int64_t i = 0; i < n; i++)
            for (int64_t column = 0; column < n; column++)
                out[row * n + column] += a[row * n + i] * b[i * n + column];
    }
}

void streaming(const float *a, const float *b, float *out, int64_t n, int times)
{
    for (int i = 0; i < times; i++) {
        add(a, b, out, n);
        __asm__ volatile("" ::: "memory");
    }
}

/* Square matrices. */
void cache_bound(const float *a, const float *b, float *out, int64_t n, int times)
{
    for (int i = 0; i < times; i++) {
        multiply(a, b, out, n);
        __asm__ volatile("" ::: "memory");
    }
}
