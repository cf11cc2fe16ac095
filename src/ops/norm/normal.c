#include "ops/norm/normal.h"

#include "ops/gauge.h"

#include <math.h>

static const char off_centre[] =
    "rows whose mean is over 3 deviations from zero, where a one-pass variance cancels";

ka_normal ka_normal_start(ka_eval *eval)
{
    ka_norm_kind kind = ka_norm_kind_of(eval->task);
    int64_t n = ka_tensor_columns(&eval->task->tensors[0]);
    return (ka_normal){eval, kind, n, ka_eval_room(eval, n), ka_eval_room(eval, n)};
}

/* Welford's running mean is off by a deviation over sqrt(k), so a value that sits on the mean still
 * adds variance/k to the sum of squares. Rounding loses that, all one way, where such values
 * repeat. This is the gauge of that loss, in variances. */
static double welford_gauge(const double *xh, int64_t n, double variance, double u)
{
    double count = (double)n, near = 16 * variance / count, repeats = 0;
#pragma omp simd reduction(+ : repeats)
    for (int64_t j = 1; j < n; j++)
        repeats += xh[j] == xh[j - 1] && xh[j] * xh[j] <= near ? 1 : 0;
    double squared = count * count;
    return repeats / count * (squared * u <= 1 ? squared : (1 + log(squared * u)) / u) / 4;
}

/* With v the mean square plus eps, r = 1/sqrt(v), and N = 1 for l2norm:
 *
 *     c  = 4 + R(x^2)/(2*N*v)                       the relative gauge of r
 *     gx = |xh|*c
 *
 * layernorm takes off the mean first. Its gauge gm also carries into c, through the variance:
 *
 *     gm = max(R(x), R(x - mean))/N + |mean|
 *     gx = r*(gm + |x|) + |xh|*c */
void ka_normal_take(ka_normal *normal, const double *x)
{
    const ka_eval *eval = normal->eval;
    const ka_rows *rows = eval->rows;
    int64_t n = normal->n;
    bool centred = normal->kind == KA_NORM_LAYER;
    double count = normal->kind == KA_NORM_L2 ? 1 : (double)n;
    double *xh = normal->xh, *gx = normal->gx, *squares = gx;

    double mean = centred ? rows->sum(x, n) / count : 0;
    rows->affine(x, 1, -mean, xh, n);
    /* A kernel may refine its mean by summing the deviations from it. */
    double mean_gauge =
        centred ? fmax(ka_gauge_sum(eval, x, n), ka_gauge_sum(eval, xh, n)) / count + fabs(mean)
                : 0;
    rows->multiply(xh, xh, squares, n);
    double variance = rows->sum(squares, n) / count, padded = variance + eval->task->attrs[0];

    /* The root halves the relative error of the sum; an error in the mean adds to the variance. */
    double from_mean = mean_gauge * (sqrt(variance) + 2 * eval->arithmetic.u * mean_gauge);
    double from_sum = ka_gauge_sum(eval, squares, n);
    if (centred)
        from_sum += variance * welford_gauge(xh, n, variance, eval->arithmetic.u);
    double c = 4 + (from_sum / (2 * count) + from_mean) / padded;
    double r = 1 / sqrt(padded), shifted = centred ? r : 0;
#pragma omp simd
    for (int64_t j = 0; j < n; j++) {
        xh[j] *= r;
        gx[j] = fabs(xh[j]) * c + shifted * (mean_gauge + fabs(x[j]));
    }
    normal->r = r;
    normal->c = c;
    normal->excuse = fabs(mean) > 3 * sqrt(variance) ? off_centre : NULL;
}

const ka_attr ka_norm_attrs[] = {
    {"eps", KA_ATTR_REAL, 1e-5, .values = {1e-6, 1e-12, 1e-3, 1e-8}, .value_count = 4},
    {0},
};

/* Far outside a narrower type's range once squared, but well inside this one's. */
static void fill_vast(const ka_span *span, double *values)
{
    double size = span->range == KA_F64 ? 1e25 : span->range == KA_F16 ? 300 : 1e8;
    span->rows->affine(values, size, 0, values, span->count);
}

/* In a long row a one-pass variance hides within the bound until the mean is this far out. */
static void fill_far_offset(const ka_span *span, double *values)
{
    double mean = span->range == KA_F64 ? 1e9 : span->range == KA_F32 ? 2e4 : 100;
    /* That far out, a short row can have a spread of one rounding, which no formula survives. */
    mean = span->length < 64 ? 100 : mean;
    span->rows->affine(values, 1, mean * (1 + ka_random_real(span->random)), values, span->count);
}

static void fill_eps_sized(const ka_span *span, double *values)
{
    double size = ldexp(sqrt(span->task->attrs[0]), (int)ka_random_int(span->random, -2, 2));
    size = fmax(size, span->range == KA_F16 ? 0x1p-11 : 0x1p-30);
    span->rows->affine(values, size, 0, values, span->count);
}

/* The mean matters, yet is too small for a one-pass variance to be excused. */
static void fill_leaning(const ka_span *span, double *values)
{
    span->rows->affine(values, 1, 4 * ka_random_real(span->random) - 2, values, span->count);
}

const ka_pattern ka_norm_patterns[] = {
    {"eps_sized", "rows whose mean square is about eps", "eps missing, misplaced or mistaken",
     fill_eps_sized, .traits = KA_PATTERN_FIRST_INPUT},
    {"leaning", "rows with a mean of one or two deviations", "a mean that is summed badly",
     fill_leaning, .traits = KA_PATTERN_FIRST_INPUT},
    {"vast", "vast values", "a square taken in a narrower type", fill_vast,
     .traits = KA_PATTERN_FIRST_INPUT},
    {"far_offset", off_centre, "a one-pass variance", fill_far_offset,
     .traits = KA_PATTERN_FIRST_INPUT | KA_PATTERN_SOFT},
    {0},
};
