/* Right kernels that store 16-bit values and compute in f32. */
#include <math.h>
#include <stdint.h>
#include <string.h>

static float from_bf16(uint16_t half)
{
    uint32_t word = (uint32_t)half << 16;
    float value;
    return *(float *)memcpy(&value, &word, sizeof value);
}

static uint16_t to_bf16(float value)
{
    uint32_t word;
    memcpy(&word, &value, sizeof word);
    return isnan(value) ? 0x7fc0 : (word + 0x7fff + (word >> 16 & 1)) >> 16;
}

/* Rounds the normalised value to bf16 before the weight, as many language models do. */
void rmsnorm_bf16(const uint16_t *x, const uint16_t *weight, uint16_t *out, long rows, long n,
                  float eps)
{
    for (long i = 0; i < rows; i++, x += n, out += n) {
        float squares = 0;
        for (long j = 0; j < n; j++)
            squares += from_bf16(x[j]) * from_bf16(x[j]);
        float scale = 1 / sqrtf(squares / (float)n + eps);
        for (long j = 0; j < n; j++)
            out[j] = to_bf16(from_bf16(to_bf16(from_bf16(x[j]) * scale)) * from_bf16(weight[j]));
    }
}

void matmul_bf16_to_f32(const uint16_t *a, const uint16_t *b, float *c, long m, long n, long k)
{
    for (long i = 0; i < m; i++, c += n) {
        memset(c, 0, n * sizeof *c);
        for (long p = 0; p < k; p++)
            for (long j = 0; j < n; j++)
                c[j] += from_bf16(a[i * k + p]) * from_bf16(b[p * n + j]);
    }
}

/* Looks up each of the 65,536 possible inputs. */
void silu_bf16_table(const uint16_t *x, uint16_t *out, long n)
{
    static uint16_t table[65536];
    static int filled;
    for (; filled < 65536; filled++)
        table[filled] = to_bf16(from_bf16(filled) / (1 + expf(-from_bf16(filled))));
    for (long i = 0; i < n; i++)
        out[i] = table[x[i]];
}

/* Keeps the exponentials in `out`, so they are rounded twice. */
void softmax_f16(const _Float16 *x, _Float16 *out, long rows, long n)
{
    for (long i = 0; i < rows; i++, x += n, out += n) {
        float max = -INFINITY, sum = 0;
        for (long j = 0; j < n; j++)
            max = fmaxf(max, (float)x[j]);
        for (long j = 0; j < n; j++) {
            float e = expf((float)x[j] - max);
            sum += e;
            out[j] = (_Float16)e;
        }
        for (long j = 0; j < n; j++)
            out[j] = (_Float16)((float)out[j] / sum);
    }
}

_Float16 dot_f16(const _Float16 *a, const _Float16 *b, long n)
{
    float sums[2] = {0, 0};
    for (long j = 0; j < n; j++)
        sums[j & 1] += (float)a[j] * (float)b[j];
    return (_Float16)(sums[0] + sums[1]);
}
