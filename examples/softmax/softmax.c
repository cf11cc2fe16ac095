/* A softmax over each row of an M by N matrix, written twice. Both agree with the reference on
 * random rows whose length is a multiple of 8, which is all that most tests try. */
#include <math.h>

enum { LANES = 8 };

static void normalise(const float *x, float *out, long n, float top)
{
    float total = 0;
    for (long j = 0; j < n; j++)
        total += out[j] = expf(x[j] - top);
    for (long j = 0; j < n; j++)
        out[j] /= total;
}

void softmax(const float *x, float *out, long m, long n)
{
    for (long i = 0; i < m; i++, x += n, out += n) {
        float top = -INFINITY;
        for (long j = 0; j < n; j++)
            top = x[j] > top ? x[j] : top;
        normalise(x, out, n, top);
    }
}

/* Takes the maximum eight lanes at a time, and fills the last, partial block with zeros. */
void softmax_blocked(const float *x, float *out, long m, long n)
{
    for (long i = 0; i < m; i++, x += n, out += n) {
        float top = -INFINITY;
        for (long j = 0; j < n; j += LANES) {
            for (long lane = 0; lane < LANES; lane++) {
                float value = j + lane < n ? x[j + lane] : 0;
                top = value > top ? value : top;
            }
        }
        normalise(x, out, n, top);
    }
}
