/* GELU, with a thread for each element.
 *
 *     kassay check gelu.cu --op gelu --call 'gelu_kernel<<<(N + 255) / 256, 256>>>(x, out, N)'
 */
#include <math.h>

template <typename T> __global__ void gelu_kernel(const T *x, T *out, long n)
{
    long i = blockIdx.x * (long)blockDim.x + threadIdx.x;
    if (i < n) {
        float value = x[i];
        out[i] = 0.5f * value * (1 + erff(value * 0.70710678f));
    }
}
