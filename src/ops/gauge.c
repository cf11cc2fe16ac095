/* Each addition rounds at the size of a partial sum. Independent errors grow with the root of
 * their number. Where terms are constant, smooth, or too small to register, the errors share a
 * sign and add up instead: those terms are said to drift. */
#include "ops/gauge.h"

#include <math.h>

static double larger(double a, double b)
{
    return a > b ? a : b;
}

static double combine(const ka_arithmetic *arithmetic, int64_t n, double size, double drifting)
{
    double truncation = arithmetic->tensor_cores ? (double)n * size / 16 : 0;
    return sqrt((double)n) * size + drifting / arithmetic->u / 2 + truncation;
}

double ka_gauge_sum(const ka_eval *eval, const double *terms, int64_t n)
{
    ka_extent walk = eval->rows->walk(terms, n);
    double size = walk.reach + sqrt(walk.squares), rounding = eval->arithmetic.u * size;
    return combine(&eval->arithmetic, n, size,
                   eval->rows->smooth_sum(terms, 4 * rounding, rounding, n));
}

void ka_tally_add(ka_tally *tally, const ka_arithmetic *arithmetic, double term)
{
    tally->sum += term;
    tally->squares += term * term;
    tally->reach = larger(fabs(tally->sum), tally->reach);
    double rounding = arithmetic->u * (tally->reach + sqrt(tally->squares));
    if (tally->count++ >= 2 && fabs(term - 2 * tally->last + tally->before_last) <= 4 * rounding)
        tally->drifting += fabs(term) < rounding ? fabs(term) : rounding;
    tally->before_last = tally->last;
    tally->last = term;
}

double ka_tally_gauge(const ka_tally *tally, const ka_arithmetic *arithmetic)
{
    return combine(arithmetic, tally->count, tally->reach + sqrt(tally->squares), tally->drifting);
}

int64_t ka_gauge_rises(const double *x, int64_t n)
{
    int64_t rises = 0;
    double highest = -INFINITY;
    for (int64_t k = 0; k < n; k++) {
        rises += x[k] > highest;
        highest = larger(x[k], highest);
    }
    return rises;
}
