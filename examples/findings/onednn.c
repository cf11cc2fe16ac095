/* oneDNN 2.6: with alpha and beta 0, sgemm must clear C. cc onednn.c -ldnnl */
#include <dnnl.h>
#include <math.h>
#include <stdio.h>

enum { M = 32, K = 1024, N = 2048 };
static float a[M * K], b[K * N], c[M * N];

int main(void)
{
    int spoilt = 0;
    for (int i = 0; i < M * N; i++)
        c[i] = NAN;
    dnnl_sgemm('T', 'N', M, N, K, 0, a, M, b, N, 0, c, N);
    for (int i = 0; i < M * N; i++)
        spoilt += isnan(c[i]) != 0;
    printf("%d of %d outputs are NaN; all should be 0\n", spoilt, M * N);
}
