/** Errors in units in the last place of the correctly rounded result. */
#ifndef KA_TENSOR_ULPS_H
#define KA_TENSOR_ULPS_H

#include "tensor/dtype.h"

/** The gap between the type's values around `size`, which is not negative; `epsilon` is that
 * above 1. It stays that of the largest value beyond it, and that of the subnormal ones down to 0.
 */
static inline double ka_ulp_at(const ka_dtype_info *type, double epsilon, double size)
{
    const uint64_t exponent = UINT64_C(0x7ff) << 52;
    uint64_t bits;
    size = size < type->largest ? size : type->largest;
    size = size > type->smallest_normal ? size : type->smallest_normal;
    memcpy(&bits, &size, sizeof bits);
    bits &= exponent;
    memcpy(&size, &bits, sizeof size);
    return size * epsilon;
}

/** The errors of `got`, where the truth is `value` plus `low` ULPs; `low` may be NULL. An infinity
 * counts as the number after the type's largest, and as right for any result beyond that. An error
 * is 0 where both are NaN, and NaN where one is. Returns the largest, with NaN as infinite. */
double ka_ulps_between(ka_dtype dtype, const double *got, const double *value, const double *low,
                       int64_t n, double *errors);

#endif
