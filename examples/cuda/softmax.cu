/* A softmax over each row of an M by N matrix, with a warp to a row, behind a host function.
 *
 *     kassay check softmax.cu --op softmax --call 'softmax(x, out, M, N)'
 */
#include <math.h>

enum { WARP = 32 };

__global__ void softmax_rows(const float *x, float *out, long n)
{
    x += blockIdx.x * n;
    out += blockIdx.x * n;
    float top = -INFINITY, total = 0;
    for (long j = threadIdx.x; j < n; j += WARP)
        top = fmaxf(top, x[j]);
    for (int step = WARP / 2; step; step /= 2)
        top = fmaxf(top, __shfl_xor_sync(~0u, top, step));
    for (long j = threadIdx.x; j < n; j += WARP)
        total += out[j] = expf(x[j] - top);
    for (int step = WARP / 2; step; step /= 2)
        total += __shfl_xor_sync(~0u, total, step);
    for (long j = threadIdx.x; j < n; j += WARP)
        out[j] /= total;
}

void softmax(const float *x, float *out, long m, long n)
{
    softmax_rows<<<m, WARP>>>(x, out, n);
}
