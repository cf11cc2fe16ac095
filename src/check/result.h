/** What a check found. It is a list of passes, each over its own cases, and their sum. */
#ifndef KA_CHECK_RESULT_H
#define KA_CHECK_RESULT_H

#include "cases/plan.h"
#include "diagnose/failure.h"
#include "judge/ulps.h"
#include "steer/branches.h"

typedef struct ka_shape_run {
    int64_t dims[KA_MAX_DIMS];
    double cost;
} ka_shape_run;

enum { KA_DEAREST_SHAPES = 3, KA_LARGEST_SHAPES = KA_DEAREST_SHAPES + KA_MAX_DIMS };

typedef struct ka_coverage {
    int64_t least[KA_MAX_DIMS], most[KA_MAX_DIMS];
    /** The cases with the most work, and for each dimension the one that was longest in it. */
    ka_shape_run dearest[KA_DEAREST_SHAPES], longest[KA_MAX_DIMS];
    ka_strings values, laws;
    bool padded, misaligned, inplace, history, stretched, spread, views, two_callers;
    int least_threads, most_threads; /**< of the cases that had a count of their own; else 0 */
} ka_coverage;

/** What a pass had to leave out, in counts of cases. */
typedef struct ka_omissions {
    int unpaid, too_slow, over_budget, after_failures, declined, sampled;
    /** Of those that were too slow or over budget, how many the core lacks. Either this, or a
     * sentence on what else a pass should have covered, makes it partial. */
    int of_core;
    char shortfall[KA_MESSAGE_SIZE];
    double budget_s;
    ka_case first_too_slow;
    ka_strings refusals;                /**< the first few reasons given for declining */
    int64_t most_declined[KA_MAX_DIMS]; /**< by a device, which may decline for size alone */
    bool given;                         /**< all but the cases that somebody named */
    bool sanitizing;                    /**< under compute-sanitizer, all but `sanitized` */
    int sanitized;
} ka_omissions;

typedef enum ka_pass_kind {
    KA_PASS_MAIN,
    KA_PASS_GRADIENTS,
    KA_PASS_TIMED_SHAPE,
    KA_PASS_SHRUNK,
    KA_PASS_INPUTS,
    KA_PASS_STEERED,
    KA_PASS_VECTORS,
    KA_PASS_EXHAUSTIVE,
    KA_PASS_WORKLOAD
} ka_pass_kind;
extern const char *const ka_pass_kind_names[];

typedef struct ka_pass {
    ka_pass_kind kind;
    const ka_problem *problem;
    ka_status status;
    ka_case first; /**< of the cases that it was given */
    int64_t cases;
    double worst_ratio;
    char arithmetic[24];          /**< what the errors look like, as in "f32"; empty if unknown */
    const char *intermediates;    /**< "f32" or "rounded", if it had the choice; else NULL */
    char runner[256];             /**< what the kernel ran under; empty if nothing */
    int vector_bits;              /**< of an SVE kernel; else 0 */
    int64_t inputs, wrong_inputs; /**< of an exhaustive pass */
    ka_coverage covered;
    ka_omissions omitted;
    ka_branches branches; /**< of a plan's pass; the steered pass that follows has their cases */
} ka_pass;

/** It borrows its passes' problems. */
typedef struct ka_check_result {
    const ka_problem *problem; /**< of the leading pass */
    ka_status status;
    uint64_t seed;
    ka_effort effort;
    bool sandboxed;
    const struct json_t *workloads; /**< borrowed: what became of a problem's; or NULL */
    ka_pass *passes;
    int pass_count, leading; /**< the first pass that failed, or else the first of all */

    int64_t cases; /**< that ran, and that an output of zeros would not have passed */
    int64_t failed_cases, calls;
    bool reference_strayed; /**< the user's reference wrote outside its outputs */
    double elapsed_s, kernel_s;
    double worst_ratio, max_absolute_error;
    ka_worst_ulps worst_ulps;
    ka_strings warnings;
    ka_failure *failures;
    int failure_count;
} ka_check_result;

/** Moves the passes of `more` to the end of `result`, which may be {0}, the first as one of that
 * kind; and frees `more`.
 */
ka_code ka_result_merge(ka_check_result *result, ka_check_result *more, ka_pass_kind kind,
                        ka_error *error);
/** Takes over the failure whatever this returns, as one of the last pass's. */
ka_code ka_result_add_failure(ka_check_result *result, ka_failure *failure, ka_error *error);
/** False if a pass could not run all of its core. */
bool ka_result_is_complete(const ka_check_result *result);
void ka_check_result_free(ka_check_result *result);

enum { KA_PASS_PREFIX_SIZE = 528 };
/** What starts a remark on the pass: "", "gradients: " or "at M=2 N=9: ". Returns `buffer`. */
const char *ka_pass_prefix(const ka_pass *pass, char buffer[KA_PASS_PREFIX_SIZE]);
/** Counts a case that ran to a verdict. */
void ka_pass_cover(ka_pass *pass, const ka_case *c);
/** Lists the largest cases that ran, none of them within another, and returns how many. */
int ka_pass_largest(const ka_pass *pass, const ka_shape_run *largest[KA_LARGEST_SHAPES]);

#endif
