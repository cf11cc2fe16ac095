/* NEON kernels: a right ReLU, and the usual ways to stray from its buffers. */
#include <arm_neon.h>
#include <stdint.h>

static void four(const float *x, float *out)
{
    vst1q_f32(out, vmaxq_f32(vld1q_f32(x), vdupq_n_f32(0)));
}

void relu(const float *x, float *out, long n)
{
    long i = 0;
    for (; i + 4 <= n; i += 4)
        four(x + i, out + i);
    for (; i < n; i++)
        out[i] = x[i] < 0 ? 0 : x[i];
}

void reads_past(const float *x, float *out, long n)
{
    relu(x, out, n);
    volatile float32x4_t last = vld1q_f32(x + n - 1);
    (void)last;
}

/* It puts nothing in the canaries, so only a guard page can see it. */
void writes_far_past(const float *x, float *out, long n)
{
    relu(x, out, n);
    if ((uintptr_t)(out + n) % 4096 == 0)
        vst1q_f32(out + n, vdupq_n_f32(0));
}

void wrong_in_a_band(const float *x, float *out, long n)
{
    relu(x, out, n == 1237 ? n - 1 : n);
}

void leaves_flushing_on(const float *x, float *out, long n)
{
    relu(x, out, n);
    __asm__ volatile("msr fpcr, %0" : : "r"(1L << 24));
}

void traps(const float *x, float *out, long n)
{
    relu(x, out, n);
    __asm__ volatile("udf #0");
}
