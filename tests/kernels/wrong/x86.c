/* Mistakes that need x86 instructions. Each is named above its kernel. */
#include <immintrin.h>

/* Uses aligned loads. */
void relu_aligned(const float *x, float *out, long n)
{
    long i = 0;
    for (; i + 8 <= n; i += 8) {
        /* The volatile keeps the compiler from folding this into an instruction that would not
         * mind the address. */
        __m256 v = *(const volatile __m256 *)(x + i);
        _mm256_storeu_ps(out + i, _mm256_max_ps(_mm256_setzero_ps(), v));
    }
    for (; i < n; i++)
        out[i] = x[i] < 0 ? 0 : x[i];
}

/* Leaves flush-to-zero on. */
void mul_leaves_flushing(const float *a, const float *b, float *out, long n)
{
    _MM_SET_FLUSH_ZERO_MODE(_MM_FLUSH_ZERO_ON);
    for (long i = 0; i < n; i++)
        out[i] = a[i] * b[i];
}
