/* A dot product, written three times. The vectors are GCC's and Clang's own, so that it builds for
 * any processor; intrinsics are checked in the same way. */
#include <string.h>

typedef float vector __attribute__((vector_size(16)));
enum { LANES = 4, UNROLL = 8, LONG_ENOUGH = 3000 };

float dot_plain(const float *a, const float *b, long n)
{
    float sum = 0;
    for (long i = 0; i < n; i++)
        sum += a[i] * b[i];
    return sum;
}

static vector product(const float *a, const float *b)
{
    vector x, y;
    memcpy(&x, a, sizeof x);
    memcpy(&y, b, sizeof y);
    return x * y;
}

/* Of whole blocks of LANES*UNROLL elements; what is left over is the caller's. */
static float dot_unrolled(const float *a, const float *b, long n)
{
    vector sums[UNROLL] = {0};
    for (long i = 0; i + LANES * UNROLL <= n; i += LANES * UNROLL) {
#pragma GCC unroll 8
        for (long j = 0; j < UNROLL; j++)
            sums[j] += product(a + i + j * LANES, b + i + j * LANES);
    }
    for (long j = 1; j < UNROLL; j++)
        sums[0] += sums[j];
    return sums[0][0] + sums[0][1] + sums[0][2] + sums[0][3];
}

/* Wrong: its tail starts after the last whole vector, and not after the last whole block. */
float dot_draft(const float *a, const float *b, long n)
{
    long done = n < LONG_ENOUGH ? 0 : n - n % LANES;
    return dot_unrolled(a, b, done) + dot_plain(a + done, b + done, n - done);
}

float dot_simd(const float *a, const float *b, long n)
{
    long done = n < LONG_ENOUGH ? 0 : n - n % (LANES * UNROLL);
    return dot_unrolled(a, b, done) + dot_plain(a + done, b + done, n - done);
}
