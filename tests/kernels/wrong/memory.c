/* Kernels that misuse memory or keep state. Each has one mistake, named above it. */
#include <fenv.h>
#include <math.h>
#include <pthread.h>
#include <sched.h>

/* Steps from row to row by `n`, not by `ldx`. */
void sum_dense(const float *x, long ldx, float *out, long rows, long n)
{
    (void)ldx;
    for (long i = 0; i < rows; i++) {
        out[i] = 0;
        for (long j = 0; j < n; j++)
            out[i] += x[i * n + j];
    }
}

/* Multiplies the old output by beta even when beta is 0. */
void gemm_reads_c(const float *a, const float *b, float *c, long m, long n, long k, float beta)
{
    for (long i = 0; i < m; i++, a += k, c += n) {
        for (long j = 0; j < n; j++)
            c[j] *= beta;
        for (long p = 0; p < k; p++)
            for (long j = 0; j < n; j++)
                c[j] += a[p] * b[p * n + j];
    }
}

/* Never sets its running maximum, and fmaxf would hide a NaN found there. */
void max_from_old_output(const float *x, float *out, long rows, long n)
{
    for (long i = 0; i < rows * n; i++)
        out[i / n] = fmaxf(out[i / n], x[i]);
}

/* Loads the next element before it knows whether there is one. */
void relu_reads_ahead(const volatile float *x, float *out, long n)
{
    float next = x[0];
    for (long i = 0; i < n; i++) {
        out[i] = next < 0 ? 0 : next;
        next = x[i + 1];
    }
}

/* Has <= for <. */
void relu_writes_one_more(const float *x, float *out, long n)
{
    for (long i = 0; i <= n; i++)
        out[i] = i < n && x[i] > 0 ? x[i] : 0;
}

/* Adds up all 64 lanes, though a short vector sets only some of them. */
float dot_stale_lanes(const float *a, const float *b, long n)
{
    static float lanes[64];
    for (long j = 0; j < n; j++)
        lanes[j % 64] = (j < 64 ? 0 : lanes[j % 64]) + a[j] * b[j];
    float sum = 0;
    for (int j = 0; j < 64; j++)
        sum += lanes[j];
    return sum;
}

/* Keeps a copy of a short `b` for as long as its address and length stay the same. */
void mul_caching_b(const float *a, const float *b, float *out, long n)
{
    static float copy[64];
    static const float *copied;
    static long length;
    for (long j = 0; j < n && n <= 64 && (n != length || b != copied); j++)
        copy[j] = b[j];
    copied = b, length = n;
    for (long j = 0; j < n; j++)
        out[j] = a[j] * (n <= 64 ? copy[j] : b[j]);
}

/* Reads its constant before setting it. */
void gelu_late_constant(const float *x, float *out, long n)
{
    static float root_half;
    for (long i = 0; i < n; i++)
        out[i] = 0.5F * x[i] * (1 + erff(x[i] * root_half));
    root_half = sqrtf(0.5F);
}

/* Uses its input as scratch. */
void swiglu_in_a(float *a, const float *b, float *out, long n)
{
    for (long i = 0; i < n; i++) {
        a[i] /= 1 + expf(-a[i]);
        out[i] = a[i] * b[i];
    }
}

/* Reads `x` again after writing `out`, which may be the same memory. */
void silu_two_steps(const float *x, float *out, long n)
{
    for (long i = 0; i < n; i++)
        out[i] = 1 + expf(-x[i]);
    for (long i = 0; i < n; i++)
        out[i] = x[i] / out[i];
}

struct part {
    const float *a, *b;
    long count;
    volatile float *total;
};

static void *add_part(void *argument)
{
    const struct part *p = argument;
    float sum = *p->total;
    for (long j = 0; j < p->count; j++)
        sum += p->a[j] * p->b[j];
    sched_yield();
    *p->total = sum;
    return NULL;
}

/* Two threads update one total with no lock. */
float dot_racing(const float *a, const float *b, long n)
{
    volatile float total = 0;
    struct part parts[2] = {{a, b, n / 2, &total}, {a + n / 2, b + n / 2, n - n / 2, &total}};
    pthread_t threads[2];
    for (int t = 0; t < 2; t++)
        pthread_create(&threads[t], NULL, add_part, &parts[t]);
    for (int t = 0; t < 2; t++)
        pthread_join(threads[t], NULL);
    return total;
}

/* Starts somewhere else on each call, as a work-stealing pool would. */
float dot_wandering(const float *a, const float *b, long n)
{
    static long calls;
    float sum = 0;
    calls++;
    for (long j = 0; j < n; j++)
        sum += a[(j + calls) % n] * b[(j + calls) % n];
    return sum;
}

/* Does not put the rounding mode back. */
void relu_leaves_rounding(const float *x, float *out, long n)
{
    fesetround(FE_DOWNWARD);
    for (long i = 0; i < n; i++)
        out[i] = x[i] < 0 ? 0 : x[i];
}
