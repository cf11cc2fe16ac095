/** A judge of outputs: its settings, and what it counts. */
#ifndef KA_JUDGE_TALLY_H
#define KA_JUDGE_TALLY_H

#include "cases/problem.h"
#include "tensor/symptom.h"

/** One output element. `ratio` is its error as a share of its bound, both taken beyond the one
 * rounding that storing it costs; above 1 it is wrong. */
typedef struct ka_miss {
    int tensor;
    int64_t index;
    double got, expected, bound, ratio;
} ka_miss;

typedef struct ka_tally {
    int64_t judged, wrong, excused;
    ka_miss first;      /**< the first wrong element, or failing that the first excused one */
    ka_miss worst;      /**< of those above the judge's `known_ratio`; its ratio is 0 if none is */
    const char *excuse; /**< for the first excused element */
    /** A NaN or infinity stands for an ordinary result, although the inputs are moderate. Nothing
     * about the values excuses that. */
    bool lost;
    bool differs;      /**< some output is not the reference, rounded */
    bool telling;      /**< zeros would have failed */
    bool bounded;      /**< some element had room for rounding */
    int64_t undefined; /**< elements left unjudged because the reference has no value there */
    int64_t gross;     /**< wrong elements that are out by over half of a value that is sure */
    double max_absolute_error;

    /* Only from a judge that looks for `extremes`. */
    double max_relative_error;
    ka_miss largest; /**< the element with the largest finite absolute error */

    /* Only from a judge that is `detailed`. */
    int64_t inexact, rounded_outwards; /**< the latter counts -1 for each output rounded inwards */
    double noise_squares;              /**< of each error beyond storing, over its d gauge */
    int64_t noise_count;
} ka_tally;

/** One output, element by element, for a diagnosis. What was not judged appears right. */
typedef struct ka_capture {
    int tensor;
    double *got, *expected, *bound;
    uint8_t *cells; /**< of ka_cell */
} ka_capture;

/** Gives the outputs' bounds a piece at a time, in order. */
typedef struct ka_supplier ka_supplier;
struct ka_supplier {
    /** It may lower `*count`. The gauge `g` is the bound, beyond storing the value; a `value` of
     * NULL stands for that of the judge's `against`. */
    ka_code (*supply)(ka_supplier *supplier, int tensor, int64_t first, int64_t *count,
                      ka_expected *expected, ka_error *error);
};

/** Set `problem`, `arithmetic` and the evaluator's pool and rows; ka_evaluator_free() releases it.
 */
typedef struct ka_judge {
    const ka_problem *problem;
    ka_evaluator evaluator;
    ka_arithmetic arithmetic;
    double known_ratio; /**< a worst ratio already seen, below which none needs working out */
    bool extremes;      /**< also find the largest errors */
    bool detailed;      /**< look at every element by itself, which is ten times slower */
    bool exact;         /**< demand the rounded reference itself */
    bool until_missed;  /**< only whether an element misses is asked, so counts stop at the first */
    ka_capture *capture;

    /** If set, this task's outputs stand in for the reference's values. With a built-in operator
     * the bound doubles, since both sides round; for a user's own, `bounds` gives it whole. */
    const ka_task *against;
    double *const *bounds;
    ka_supplier *supplier; /**< or this does */
} ka_judge;

/** What storing an output may lose to underflow, under a supplier's bounds. */
static inline double ka_supplied_floor(const ka_judge *judge, ka_dtype dtype)
{
    return judge->arithmetic.floor + ka_dtype_roundoff(dtype) * ka_dtypes[dtype].smallest_normal;
}

#endif
