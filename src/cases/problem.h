/** A problem is an operator together with what one kernel claims to support: which sizes,
 * attributes, layouts and values may be tried, and by what standard. */
#ifndef KA_CASES_PROBLEM_H
#define KA_CASES_PROBLEM_H

#include "cases/params.h"
#include "cases/promises.h"
#include "cases/sizes.h"
#include "ops/elementwise/precise.h"

/** What can be told about a kernel before it is built. */
typedef struct ka_usage {
    /** The tensors, dimensions, attributes and strides that it names. Other words do no harm. */
    ka_strings names;
    /** Its tensors carry their shapes, as Python's do: every dimension varies, every tensor that
     * is not optional counts as named, and views are tried. */
    bool carries_shapes;
    bool compiles_per_shape; /**< a new shape is dear, so it gets fewer, and more time */
    bool tensor_cores;
    bool copies; /**< it works on copies of the buffers, as a device does */
    bool has_setup, has_workspace;
    bool gradients;      /**< its framework derives a backward pass, and that is what is judged */
    bool dense;          /**< it carries shapes, but never meets a view */
    bool reads_pins;     /**< --set is for its own files, not for the operator */
    int64_t align_bytes; /**< promised unless --align says otherwise; 0 for an element's size */
    const char *caveat;  /**< a constant to warn with if it fails: why that may not be its fault */
} ka_usage;

/** An integer tensor's limits may be expressions of the dimensions. */
typedef struct ka_range {
    bool set;
    double limits[2];
    ka_expr expressions[2]; /**< used where count is not 0 */
    bool open[2];           /**< that end was left out; one written as infinite is a value */
} ka_range;

enum { KA_MAX_CONDITIONS = 8 };

/** See cases/examples.h. */
typedef struct ka_example ka_example;

typedef enum ka_aliasing { KA_APART, KA_MAY_ALIAS, KA_ALWAYS_ALIASED } ka_aliasing;

/** It may point into itself, so do not copy it. It owns no memory. */
typedef struct ka_problem {
    const ka_op *op;
    ka_op own_op; /**< for --signature, one without a reference; or a built-in one, adjusted */
    char own_name[2 * KA_NAME_SIZE];
    ka_signature signature;
    ka_dtype dtype; /**< of the real tensors that name no other */

    struct {
        bool present, strided;
        ka_dtype dtype;
        ka_range range;
        int64_t align_bytes; /**< 0 for the problem's */
    } tensors[KA_MAX_TENSORS];
    struct {
        ka_sizes sizes;
        ka_dim_rule rule;
        int divides;  /**< the rule's dimension as an index, or -1 */
        bool follows; /**< always equal to that dimension */
        bool omitted; /**< neither named nor stated */
    } dims[KA_MAX_DIMS];
    struct {
        bool varies;
        double pinned; /**< NaN for the operator's default */
    } attrs[KA_MAX_ATTRS];
    int attr_count;
    ka_param params[KA_MAX_ATTRS];
    ka_attr own_attrs[KA_MAX_ATTRS + 1];
    ka_expr conditions[KA_MAX_CONDITIONS]; /**< see cases/where.h */
    int param_count, condition_count;
    bool declared;     /**< the user gave its signature, and nothing more is known of it */
    bool makes_inputs; /**< a line of the user's rewrites what is drawn */

    int64_t align_bytes, overread_bytes;
    ka_aliasing aliasing; /**< of the first output with the first input */
    unsigned written;     /**< bit i: the kernel may overwrite input i */
    unsigned mirrored;    /**< bit i: its NAME_after is not passed, but read from the input */
    bool zeroed, nondeterministic, strict, exact;
    bool views, strict_views; /**< try transposed and sliced tensors; fail on them, not warn */
    bool gradients, carries_shapes, compiles_per_shape, stretchable, has_workspace;

    ka_example *examples; /**< borrowed */
    int example_count;
    unsigned kept; /**< bit i: input i has an example's values in every case */

    const char *caveat;

    ka_arithmetic arithmetic;
    bool fixed_tolerance; /**< atol and rtol replace the derived bound */
    double atol, rtol;
    double ulps; /**< if not 0, the fixed tolerance is this, and `rtol` is the least it gives */
    ka_precise precise; /**< the state of a function's reference under such a contract */
} ka_problem;

/** It borrows the text of the promised signature. */
ka_code ka_problem_init(ka_problem *problem, const ka_promises *promises, const ka_usage *usage,
                        ka_error *error);

/** True if the plan chooses this dimension's size from more than one. */
bool ka_problem_varies(const ka_problem *problem, int dim);
/** Whether the dimension runs along the rows of some input, or is summed over. */
bool ka_problem_is_inner(const ka_problem *problem, int dim);
/** Whether it runs along the rows of some input. */
bool ka_problem_is_along_rows(const ka_problem *problem, int dim);
/** Whether an output lacks a dimension of the inputs' data, so that each element draws on all of
 * it.
 */
bool ka_problem_sums_over(const ka_problem *problem, int dim);
/** The tensor's limits for these sizes; infinite where it has none. */
void ka_problem_range(const ka_problem *problem, int tensor, const int64_t *dims, double limits[2]);
/** Whether that version draws the input as indices, lengths or offsets. */
bool ka_problem_draws_positions(const ka_problem *problem, int generator, int input);
bool ka_problem_is_narrowed(const ka_problem *problem);
/** What callers align that tensor to. */
int64_t ka_problem_align_bytes(const ka_problem *problem, int tensor);
/** ka_condition_unmet() of that --where, at the task's sizes and attributes. */
int ka_problem_unmet(const ka_problem *problem, const ka_task *task, int condition,
                     ka_operands *met);
bool ka_problem_admits_attr(const ka_problem *problem, int attr, const ka_task *task);
/** Whether the kernel claims the task's sizes, attributes and, if `values` is set, inputs. */
bool ka_problem_admits(const ka_problem *problem, const ka_task *task, bool values);
/** The output called NAME_after, which is what the kernel left in that input; or -1. */
int ka_problem_after(const ka_problem *problem, int input);
/** Lists every name that a call line may use. */
void ka_problem_names(const ka_problem *problem, ka_strings *names);

#endif
