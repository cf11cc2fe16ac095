#include "ops/fft/fourier.h"
#include "ops/laws/laws.h"

#include <math.h>

enum { X, OUT };
enum { DIM_M, DIM_N };
enum { INVERSE };

/* A span is one complex number, so these patterns find the row that it belongs to. */
static ka_random signal_stream(const ka_span *span)
{
    return (ka_random){ka_key(span->task->key, span->row / span->task->dims[DIM_N])};
}

static void put(const ka_span *span, ka_complex value, double *values)
{
    for (int64_t j = 0; j < span->count; j++)
        values[j] = span->first + j ? value.im : value.re;
}

static void fill_constant(const ka_span *span, double *values)
{
    ka_random random = signal_stream(span);
    double size = span->range == KA_F16 ? 0.25 : 2, re = size * (ka_random_real(&random) - 0.5);
    put(span, (ka_complex){re, size * (ka_random_real(&random) - 0.5)}, values);
}

static void fill_impulse(const ka_span *span, double *values)
{
    ka_random random = signal_stream(span);
    int64_t n = span->task->dims[DIM_N];
    if (span->row % n != ka_random_int(&random, 0, n - 1))
        put(span, (ka_complex){0}, values);
}

static const ka_pattern patterns[] = {
    {"constant", "constant rows", "sums that should cancel", fill_constant},
    {"impulse", "rows with one nonzero sample", "one wrong twiddle factor", fill_impulse},
    {0},
};

static bool is_constant(const ka_complex *x, int64_t n)
{
    int64_t k = 1;
    while (k < n && x[k].re == x[0].re && x[k].im == x[0].im)
        k++;
    return n > 1 && k == n;
}

static double largest_magnitude(const ka_complex *x, int64_t n)
{
    double largest = 0;
    for (int64_t k = 0; k < n; k++) {
        double square = x[k].re * x[k].re + x[k].im * x[k].im;
        largest = square > largest ? square : largest;
    }
    return sqrt(largest);
}

/* Enough rows to share the cost of the tables. */
static int64_t rows_in_a_unit(const ka_task *task)
{
    return ka_max(4096 / ka_max(task->dims[DIM_N], 1), 8);
}

static int64_t units(const ka_task *task)
{
    return ka_ceil_div(task->dims[DIM_M], rows_in_a_unit(task));
}

/* With P the largest prime factor of N, which a kernel may transform directly:
 *
 *     g = (2 + log2 N + sqrt(P))*(norm(x) + max |out|/2)
 *     m = norm(x)*sqrt(1 + log2 N) + max |out| */
static void reference(ka_eval *eval, int64_t unit)
{
    const ka_task *task = eval->task;
    int64_t n = task->dims[DIM_N], first = unit * rows_in_a_unit(task);
    int64_t end = ka_min(first + rows_in_a_unit(task), task->dims[DIM_M]);
    ka_fourier plan = ka_fourier_plan(eval, n, task->attrs[INVERSE] != 0);
    double growth = ka_fourier_gauge(n), stages = sqrt(1 + log2((double)n));
    ka_draft out = ka_eval_draft(eval, 2 * n);
    ka_complex *x = (ka_complex *)out.value;
    for (int64_t row = first; row < end; row++) {
        ka_eval_read(eval, &task->tensors[X], 2 * n * row, 2 * n, out.value);
        double norm = sqrt(eval->rows->dot(out.value, out.value, 2 * n));
        /* Where a NaN or an infinity ends up depends on the algorithm. */
        if (!isfinite(norm))
            continue;
        ka_expected expected = {out.value, out.g, out.m, .d = out.m};
        if (is_constant(x, n))
            expected.excuse = "constant rows, where a direct transform's errors share a sign";
        ka_fourier_run(&plan, x);
        double peak = largest_magnitude(x, n);
        for (int64_t i = 0; i < 2 * n; i++) {
            out.g[i] = growth * (norm + peak / 2);
            out.m[i] = stages * norm + peak;
        }
        ka_eval_emit(eval, OUT, 2 * n * row, 2 * n, &expected);
    }
}

static double flops(const ka_task *task)
{
    return 2.5 * (double)task->tensors[X].count * log2((double)ka_max(task->dims[DIM_N], 1));
}

static double direct_flops(const ka_task *task)
{
    return 4 * (double)task->tensors[X].count * (double)task->dims[DIM_N];
}

const ka_op ka_op_fft = {
    .name = "fft",
    .summary = "of each row: unnormalised, interleaved complex, any N",
    .signature = "x[M,N,2] -> out[M,N,2]",
    .attrs = (const ka_attr[]){{"inverse", KA_ATTR_FLAG}, {0}},
    .patterns = patterns,
    .long_dim = "M",
    .units = units,
    .reference = reference,
    .flops = flops,
    .plain_flops = direct_flops,
    .laws = ka_fft_laws,
};
