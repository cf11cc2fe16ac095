/** What Python says of a KernelBench problem: its tensors, and the sizes at which to judge it. */
#ifndef KA_TARGET_OUTLINE_H
#define KA_TARGET_OUTLINE_H

#include "target/source.h"

/** The problem's own sizes; the nearest that can be afforded, if those cannot; and the smallest
 * that are worth finding, for the search. */
typedef enum ka_rung_kind { KA_RUNG_OWN, KA_RUNG_REDUCED, KA_RUNG_SMALL, KA_RUNGS } ka_rung_kind;

/** The attributes of a rung's operator. Each number of a draw stands for other values. */
enum { KA_OUTLINE_SHRUNK, KA_OUTLINE_WEIGHT_DRAW, KA_OUTLINE_INPUT_DRAW, KA_OUTLINE_ATTRS };

/** The problem at one set of sizes. */
typedef struct ka_rung {
    ka_op op; /**< it has no signature if there is no such rung */
    ka_attr attrs[KA_OUTLINE_ATTRS + 1];
    ka_strings sets; /**< the values of --set that lead to these sizes */
    /** To confirm a search at smaller sizes, and to do without one. 0 if it cannot be afforded. */
    int cases, searching_cases;
    bool diagnosed; /**< its cases are cheap enough to diagnose, and to try with more threads */
} ka_rung;

/** Start from {0}, and do not copy it. */
struct ka_outline {
    struct json_t *answer; /**< NULL without --problem. It owns the strings; workers get it whole */
    ka_rung rungs[KA_RUNGS];
    const char *obstacle; /**< with a reduced rung, it completes "the problem's own sizes ..." */
    int64_t spelled;      /**< a size that was reduced, but is in the solution's code; or 0 */
    int weight_draws;
    /** Of a problem that declares several sizes, those that follow the first, which is its own. */
    ka_rung *workloads;
    int workload_count;
    bool redraws; /**< the problem draws inputs that the judge does not, such as labels */
};

/** A problem's file stands for more settings: with --problem, this outlines it, and adds its own
 * kernel as the `rival` ("reference", or "baseline" to time it). So may --inputs, if nothing
 * else says what the kernel computes. Free
 * the outline whatever this returns. */
ka_code ka_settings_expand_problem(ka_settings *settings, const ka_strings *files,
                                   const char *rival, ka_outline *outline, ka_error *error);
void ka_outline_free(ka_outline *outline);

#endif
