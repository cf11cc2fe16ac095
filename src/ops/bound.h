/** How far an output may be from the reference. With u_out one rounding to the output's type:
 *
 *     u_out*|value| + floor + underflow_error*(1 + f) + 4*u*g + 2*u_storage*m + 4*declared*d
 *
 * The factors come from the arithmetic, and the gauges g, m, f and d from the reference. */
#ifndef KA_OPS_BOUND_H
#define KA_OPS_BOUND_H

#include "ops/task.h"

#include <math.h>

/** The arithmetic that a kernel is entitled to. */
typedef struct ka_arithmetic {
    double u;         /**< one rounding of a working value: 2^-24, or 2^-52 for f64, where the
                         reference's own rounding counts as much as the kernel's */
    double u_storage; /**< one rounding to the narrowest 16-bit type in use; else 0 */
    double declared;  /**< one rounding under --precision; else 0 */
    double floor;     /**< what underflow in the working type may lose */
    ka_dtype range;   /**< of the types that values may pass through, the one with least range */
    double underflow; /**< its ka_dtype_underflow(): 2^-14 for f16, and 0 for wide types */
    double underflow_error; /**< one rounding below that: 2^-25 for f16 */
    bool tensor_cores;      /**< sums may be truncated every few terms */
    bool fp8_cores;         /**< products are summed as by an fp8 tensor core */
    bool keeps_f32; /**< under --intermediates f32, nothing but an output is rounded to storage */
} ka_arithmetic;

/** Such a core keeps this many bits of each term, below the leading one of the largest. */
enum { KA_FP8_CORE_BITS = 13 };

/** The arithmetic that the types of the task's tensors imply. */
ka_arithmetic ka_arithmetic_of(const ka_task *task);
/** Lets a kernel work in f32, and pass values through the range of this type. */
void ka_arithmetic_narrow(ka_arithmetic *arithmetic, ka_dtype dtype);

/** Whether a kernel may be unable to hold an ordinary value of this size. */
static inline bool ka_arithmetic_overflows(const ka_arithmetic *arithmetic, double size)
{
    return arithmetic->underflow > 0 && size > ka_dtypes[arithmetic->range].largest;
}

/** A long double is good to a few 2,048ths of an ULP of f64. */
#define KA_LOW_DOUBT 0x1p-7

/** A stretch of an output, as the reference gives it. */
typedef struct ka_expected {
    const double *value;
    const double *g; /**< gauges working arithmetic; NULL demands the rounded value itself */
    const double *m; /**< gauges intermediates rounded to storage; NULL for 0 */
    const double *f; /**< counts intermediates that may underflow; NULL for 0 */
    const double *d; /**< gauges operands rounded to a declared precision; NULL for g/4 */

    /** If set, g is only a cheap lower bound, and this gives the whole of it for one element. */
    double (*refine)(void *context, int64_t i);
    /** For an element with several right answers, as in a tie: whether `got`, which is not the
     * value, is another of them. It may read the rest of the kernel's output from the task. */
    bool (*accepts)(void *context, int64_t i, double got);
    void *context;

    /** If set, a miss is only a warning with this text (a string constant), unless --strict. */
    const char *excuse;
    const double *excused_m; /**< limits the excuse to what passes with this in place of m */
    /** Or limits it to errors that pass the bound, or the rounding of an exact value, by this. */
    double (*excused_error)(void *context, int64_t i);
    bool excuses_non_finite; /**< extends the excuse to a NaN or infinite output */

    /** If set, the bound is so wide that it may pass a result with few bits left. An error of over
     * a sixteenth of `|value| + coarse_floor` then warns with this text, though it is within it. */
    const char *coarse;
    double coarse_floor;

    /** For an f64 output that is held to ULPs: what the value itself is short of the truth, in its
     * own ULPs and to within KA_LOW_DOUBT; and, if set, that in full for one element. */
    const double *low;
    double (*exact_low)(void *context, int64_t i);
} ka_expected;

/** The formula's factors for one stretch. That of a gauge which the stretch lacks is 0. */
typedef struct ka_bound {
    double relative, floor, g, m, d, f;
} ka_bound;

/** `sides` is 2 if the values come from another kernel, which rounds too; else 1. */
ka_bound ka_bound_of(const ka_arithmetic *arithmetic, ka_dtype dtype, const ka_expected *expected,
                     double sides);

/** A gauge that is not a number, as next to a NaN input, sets no limit. */
static inline double ka_bound_term(double factor, const double *gauge, int64_t i)
{
    return factor == 0 || !gauge ? 0 : isnan(gauge[i]) ? INFINITY : factor * gauge[i];
}

/** Element i's bound is the sum of two parts: what storing a value of that size costs, */
static inline double ka_bound_base(const ka_bound *bound, const ka_expected *e, int64_t i,
                                   double size)
{
    return bound->floor + bound->relative * size + ka_bound_term(bound->f, e->f, i);
}

/** and what arithmetic may add. `g` points to the element's own gauge, which may be refined. */
static inline double ka_bound_slack(const ka_bound *bound, const ka_expected *e, int64_t i,
                                    const double *g)
{
    return ka_bound_term(bound->m, e->m, i) + ka_bound_term(bound->d, e->d, i) +
           ka_bound_term(bound->g, g, 0);
}

/** For a reference that tries another formula on the kernel's output: whether `got` is within
 * element i's unrefined bound, or is a value that underflows, flushed to zero. */
bool ka_bound_admits(const ka_bound *bound, const ka_arithmetic *arithmetic,
                     const ka_expected *expected, int64_t i, double got);

#endif
