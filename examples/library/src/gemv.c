#include "vec.h"

void gemv_pack(const float *w, float *packed, long m, long k)
{
    for (long row = 0; row < m; row++)
        for (long i = 0; i < k; i++)
            packed[i * m + row] = w[row * k + i];
}

void gemv_packed(const float *packed, const float *x, float *y, long m, long k)
{
    for (long row = 0; row < m; row++)
        y[row] = 0;
    for (long i = 0; i < k; i++)
        for (long row = 0; row < m; row++)
            y[row] += packed[i * m + row] * x[i];
}

void gemv(const float *w, const float *x, float *y, long m, long k)
{
    for (long row = 0; row < m; row++) {
        float sum = 0;
        for (long i = 0; i < k; i++)
            sum += w[row * k + i] * x[i];
        y[row] = sum;
    }
}
