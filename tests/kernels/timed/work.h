/* The sigmoid, as the work that timed kernels do or shirk. */
#include <math.h>

static __attribute__((noinline)) void work(const float *x, float *out, long n)
{
    for (long i = 0; i < n; i++)
        out[i] = (float)(1 / (1 + exp(-(double)x[i])));
}
