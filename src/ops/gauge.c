#include "ops/gauge.h"

#include <math.h>

static double larger(double a, double b)
{
    return a > b ? a : b;
}

/* Where terms are constant, smooth, or too small to register, their rounding errors share a sign
 * and add up instead of averaging out. This is term k's part in that. */
static double drift(const double *terms, int64_t k, double u, double size)
{
    if (k < 2 || fabs(terms[k] - 2 * terms[k - 1] + terms[k - 2]) > 4 * u * size)
        return 0;
    double whole = fabs(terms[k]) / u;
    return whole < size ? whole : size;
}

static double combine(const ka_arithmetic *arithmetic, int64_t n, double size, double drifting)
{
    double truncation = arithmetic->tensor_cores ? (double)n * size / 16 : 0;
    return sqrt((double)n) * size + drifting / 2 + truncation;
}

double ka_gauge_sum(const ka_arithmetic *arithmetic, const double *terms, int64_t n)
{
    double prefix = 0, highest = 0, squares = 0, drifting = 0;
    for (int64_t k = 0; k < n; k++) {
        prefix += terms[k];
        highest = larger(fabs(prefix), highest);
        squares += terms[k] * terms[k];
    }
    double size = highest + sqrt(squares);
    for (int64_t k = 2; k < n; k++)
        drifting += drift(terms, k, arithmetic->u, size);
    return combine(arithmetic, n, size, drifting);
}

void ka_gauge_running_sum(const ka_arithmetic *arithmetic, const double *terms, int64_t n,
                          double *gauges)
{
    double prefix = 0, highest = 0, squares = 0, drifting = 0;
    for (int64_t k = 0; k < n; k++) {
        prefix += terms[k];
        highest = larger(fabs(prefix), highest);
        squares += terms[k] * terms[k];
        double size = highest + sqrt(squares);
        drifting += drift(terms, k, arithmetic->u, size);
        gauges[k] = combine(arithmetic, k + 1, size, drifting);
    }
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
