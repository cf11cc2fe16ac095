#include "tensor/ulps.h"

#include <math.h>

static double error_of_infinity(const ka_dtype_info *type, double epsilon, double got, double value,
                                double low)
{
    double sign = got > 0 ? 1 : -1, short_by = type->largest - sign * value;
    if (isnan(value) || sign * value <= 0)
        return isnan(value) ? NAN : INFINITY;
    double error = short_by / ka_ulp_at(type, epsilon, fabs(value)) + 1 - sign * low;
    return error > 0 ? error : 0;
}

/* Just below a power of two, the result rounds up to it, and libraries count in the wider gap
 * above. The neighbour below would then seem correctly rounded, so it alone is counted in its own
 * gap. */
static inline double error_of_number(const ka_dtype_info *type, double epsilon, double got,
                                     double value, double low)
{
    double ulp = ka_ulp_at(type, epsilon, fabs(value) * (1 + epsilon / 4));
    double error = fabs((got - value) / ulp - low);
    double factor = ka_ulp_at(type, epsilon, fabs(got)) < ulp ? 2 : 1;
    return error <= 0.5 ? factor * error : error;
}

double ka_ulps_between(ka_dtype dtype, const double *got, const double *value, const double *low,
                       int64_t n, double *errors)
{
    const ka_dtype_info type = ka_dtypes[dtype];
    const double epsilon = 2 * ka_dtype_roundoff(dtype);
    double total = 0, largest = 0;
#pragma omp simd reduction(+ : total) reduction(max : largest)
    for (int64_t i = 0; i < n; i++) {
        errors[i] = error_of_number(&type, epsilon, got[i], value[i], 0);
        total += errors[i];
        largest = errors[i] > largest ? errors[i] : largest;
    }
    if (!low && isfinite(total))
        return largest;
    largest = 0;
    for (int64_t i = 0; i < n; i++) {
        if (isnan(got[i]) || got[i] == value[i])
            errors[i] = isnan(got[i]) && !isnan(value[i]) ? NAN : low ? fabs(low[i]) : 0;
        else if (isinf(got[i]))
            errors[i] = error_of_infinity(&type, epsilon, got[i], value[i], low ? low[i] : 0);
        else if (low)
            errors[i] = error_of_number(&type, epsilon, got[i], value[i], low[i]);
        if (!(errors[i] <= largest))
            largest = isnan(errors[i]) ? INFINITY : errors[i];
    }
    return largest;
}
