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

#endif
