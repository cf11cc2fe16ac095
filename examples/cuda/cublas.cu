/* A row-major matrix product by cuBLAS, which thinks in columns and so takes b first.
 *
 *     kassay check cublas.cu --op matmul --libs -lcublas --call 'matmul(a, b, out, M, N, K)'
 */
#include <cublas_v2.h>
#include <stdio.h>
#include <stdlib.h>

static void require(cublasStatus_t status)
{
    if (status != CUBLAS_STATUS_SUCCESS) {
        fprintf(stderr, "cuBLAS status %d\n", status);
        exit(1);
    }
}

void matmul(const float *a, const float *b, float *out, int m, int n, int k,
            cublasMath_t math = CUBLAS_DEFAULT_MATH)
{
    static cublasHandle_t handle;
    const float one = 1, zero = 0;
    if (!handle)
        require(cublasCreate(&handle));
    require(cublasSetMathMode(handle, math));
    require(
        cublasSgemm(handle, CUBLAS_OP_N, CUBLAS_OP_N, n, m, k, &one, b, n, a, k, &zero, out, n));
}
