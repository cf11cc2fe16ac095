/** References that are right to a small part of an ULP everywhere, for --ulp. The usual ones are
 * faster, and right only as far as their bounds need. */
#ifndef KA_OPS_PRECISE_H
#define KA_OPS_PRECISE_H

#include "ops/eval.h"

/** An operator of one argument. */
typedef struct ka_elementary {
    const char *name;
    double (*plain)(double);                    /**< enough for f32 and narrower types */
    double (*with_attr)(double x, double attr); /**< or this */
    long double (*wide)(long double);           /**< for f64; NULL if it has no such reference */
    const char *mpfr_name;
} ka_elementary;

/** NULL if the operator is not among them. */
const ka_elementary *ka_elementary_find(const char *name);

/** The state of an operator whose reference is ka_precise_reference(). */
typedef struct ka_precise {
    const ka_elementary *function;
    /** (f(x) - value) / ulp, worked out in many more bits. It may be NULL. */
    double (*residual)(const struct ka_precise *precise, double x, double value, double ulp);
    void *symbol; /**< for that */
} ka_precise;

void ka_precise_reference(ka_eval *eval, int64_t unit);

/** The gap between the type's values around `size`, which is not negative. It stays that of the
 * largest value beyond it, and that of the subnormal ones down to 0. */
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

#endif
