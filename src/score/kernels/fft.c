/* A complex FFT: radix 2 for powers of two, and Bluestein's convolution for other lengths. */
#include "common.h"

typedef struct number {
    float re, im;
} number;

static number times(number a, number b)
{
    return (number){a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re};
}

static number conjugate(number a)
{
    return (number){a.re, -a.im};
}

/** exp(-i * pi * fraction). */
static number half_turns(double fraction)
{
    double angle = (bug == ROUGH_CONSTANT ? 3.14159 : 3.14159265358979323846) * fraction;
    return (number){(float)cos(angle), (float)-sin(angle)};
}

/** What all the rows of one call share. `size` is the power of two that is transformed. */
typedef struct plan {
    int64_t n, size;
    number *twiddles, *chirp, *response, *row;
} plan;

static void radix2(const plan *p, number *x)
{
    for (int64_t i = 1, reversed = 0; i < p->size; i++) {
        int64_t bit = p->size / 2;
        for (; reversed & bit; bit /= 2)
            reversed ^= bit;
        reversed ^= bit;
        if (i < reversed) {
            number held = x[i];
            x[i] = x[reversed];
            x[reversed] = held;
        }
    }
    for (int64_t half = 1, step = p->size / 2; half < p->size; half *= 2, step /= 2)
        for (number *low = x; low < x + p->size; low += 2 * half)
            for (int64_t j = 0; j < half; j++) {
                number a = low[j], b = times(low[j + half], p->twiddles[j * step]);
                low[j] = (number){a.re + b.re, a.im + b.im};
                low[j + half] = (number){a.re - b.re, a.im - b.im};
            }
}

static void plan_chirp(plan *p)
{
    for (int64_t j = 0; j < p->n; j++) {
        int64_t square = bug == INDEX_32_BITS ? (int32_t)(j * j) : j * j;
        p->chirp[j] = half_turns(bug == ROUNDED_EARLY ? (float)square / (float)p->n
                                                      : (double)(square % (2 * p->n)) / p->n);
        p->response[j] = p->response[(p->size - j) % p->size] = conjugate(p->chirp[j]);
    }
    radix2(p, p->response);
}

static plan plan_new(int64_t n)
{
    plan p = {n, 1};
    while (p.size < (n & (n - 1) ? 2 * n - 1 : n))
        p.size *= 2;
    p.twiddles = allocate(4 * p.size, sizeof(number));
    p.chirp = p.twiddles + p.size;
    p.response = p.chirp + p.size;
    p.row = p.response + p.size;
    for (int64_t j = 0; j < p.size / 2; j++)
        p.twiddles[j] = bug == TWIDDLE_RECURRENCE && j > 1
                            ? times(p.twiddles[j - 1], p.twiddles[1])
                            : half_turns(2.0 * (double)j / (double)p.size);
    if (p.size != n)
        plan_chirp(&p);
    return p;
}

static void bluestein(const plan *p, number *x)
{
    for (int64_t j = 0; j < p->n; j++)
        x[j] = times(x[j], p->chirp[j]);
    if (bug != STALE_SCRATCH)
        memset(x + p->n, 0, (p->size - p->n) * sizeof *x);
    radix2(p, x);
    for (int64_t j = 0; j < p->size; j++)
        x[j] = conjugate(times(x[j], p->response[j]));
    radix2(p, x);
    for (int64_t j = 0; j < p->n; j++)
        x[j] = times(times(conjugate(x[j]), (number){1 / (float)p->size, 0}), p->chirp[j]);
}

/** True when this is not the length of the call before, so that a plan would have to be made. */
static bool length_is_new(int64_t n)
{
    static int64_t last;
    bool changed = n != last;
    last = n;
    return changed;
}

static void fft(const element *x, element *out, int64_t rows, int64_t n, bool inverse)
{
    plan p = plan_new(n);
    /* The inverse is the forward transform between two conjugations. */
    float sign = inverse && !(bug == ATTRIBUTE_IGNORED && p.size != n) ? -1 : 1;
    float scale = inverse && bug == FACTOR_EXTRA ? 1 / (float)n : 1;
    /* A planner that tries the transform out leaves its trial's result in the row. */
    int passes = bug == FIRST_CALL_DIFFERS && length_is_new(n) ? 2 : 1;
    for (int64_t i = 0; i < rows; i++, x += 2 * n, out += 2 * n, passes = 1) {
        for (int64_t j = 0; j < n; j++)
            p.row[j] = (number){load(x[2 * j]), sign * load(x[2 * j + 1])};
        for (int pass = 0; pass < passes; pass++)
            (p.size == n ? radix2 : bluestein)(&p, p.row);
        for (int64_t j = 0; j < n; j++) {
            out[2 * j] = store(scale * p.row[j].re);
            out[2 * j + 1] = store(scale * sign * p.row[j].im);
        }
    }
    free(p.twiddles);
}
