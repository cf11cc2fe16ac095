#include "vec.h"

float vec_dot(const float *a, const float *b, long n)
{
    float sum = 0;
    long i = 0;
    for (; i < n; i++)
        sum += a[i] * b[i];
    return sum;
}

/* Wrong if every element is negative. */
float vec_max(const float *x, long n)
{
    float most = 0;
    for (long i = 0; i < n; i++)
        most = x[i] > most ? x[i] : most;
    return most;
}

void vec_add_f32(const float *a, const float *b, float *out, long n)
{
    for (long i = 0; i < n; i++)
        out[i] = a[i] + b[i];
}

void vec_add_f64(const double *a, const double *b, double *out, long n)
{
    for (long i = 0; i < n; i++)
        out[i] = a[i] + b[i];
}
