/* Right kernels that use several threads. */
#include <math.h>
#include <pthread.h>

void l2norm_openmp(const float *x, float *out, long rows, long n, float eps)
{
#pragma omp parallel for num_threads(2) if (rows * n > 2048)
    for (long i = 0; i < rows; i++) {
        float squares = 0;
#pragma omp simd reduction(+ : squares)
        for (long j = 0; j < n; j++)
            squares += x[i * n + j] * x[i * n + j];
        for (long j = 0; j < n; j++)
            out[i * n + j] = x[i * n + j] / sqrtf(squares + eps);
    }
}

/* The chunks are added in the order that they finish, so the last bits vary between calls. */
float dot_atomic(const float *a, const float *b, long n)
{
    float total = 0;
#pragma omp parallel for num_threads(2) schedule(dynamic) if (n > 2048)
    for (long start = 0; start < n; start += 256) {
        float part = 0;
        for (long j = start; j < n && j < start + 256; j++)
            part += a[j] * b[j];
#pragma omp atomic
        total += part;
    }
    return total;
}

struct slice {
    const float *x;
    float *out;
    long count;
};

static void *gelu_slice(void *argument)
{
    const struct slice *s = argument;
    for (long i = 0; i < s->count; i++)
        s->out[i] = 0.5F * s->x[i] * erfcf(-s->x[i] * (float)M_SQRT1_2);
    return NULL;
}

void gelu_pthreads(const float *x, float *out, long n)
{
    struct slice low = {x, out, n / 2}, high = {x + n / 2, out + n / 2, n - n / 2};
    pthread_t thread;
    int threaded = n > 512 && pthread_create(&thread, NULL, gelu_slice, &high) == 0;
    gelu_slice(&low);
    if (threaded)
        pthread_join(thread, NULL);
    else
        gelu_slice(&high);
}
