/** A case says everything about one trial of a kernel, and has a text form that replays it. */
#ifndef KA_CASES_CASE_H
#define KA_CASES_CASE_H

#include "cases/problem.h"

enum { KA_AT_END = -1 };

/** An f32 holds every whole number up to this. */
enum { KA_F32_INTEGERS = 1 << 24 };

/** Zero is dense, row-major and at the start of a page. */
typedef struct ka_layout {
    int32_t pad;          /**< elements between the end of a stored row and the next */
    int16_t offset_bytes; /**< from the start of a page; KA_AT_END to end where a page does */
    bool transposed;      /**< a view whose last two axes are stored the other way round */
} ka_layout;

typedef enum ka_case_kind {
    KA_CASE_PLAIN,
    KA_CASE_ECHO,      /**< must give the same bits whenever it comes up again */
    KA_CASE_ROUNDING,  /**< repeated over seeds, to see which way stores round */
    KA_CASE_STRETCHED, /**< the kernel sees the operator's long dimension past 2^31 elements */
    KA_CASE_SPREAD,    /**< or a few rows that far apart (cases/spread.h) */
} ka_case_kind;

/** A stretched case holds this many indices of its long dimension after the part that repeats. A
 * multiple of the page size, so that each part fills whole pages. */
enum { KA_STRETCH_TAIL = 4096 };

/** Two threads split the work, and add their parts to the same bits in either order. */
enum { KA_USUAL_THREADS = 2, KA_MANY_THREADS = 64, KA_MOST_THREADS = 1024 };

enum { KA_MOST_CONFIGS = 4096 };

typedef struct ka_case {
    int64_t dims[KA_MAX_DIMS];
    double attrs[KA_MAX_ATTRS]; /**< NaN for the pinned value, or else the operator's default */
    const ka_pattern *values;
    int generator; /**< the version that turns the case into inputs */
    uint32_t seed;
    int64_t origin;
    /** Bit i: input i holds the indices 0, 1, 2..., full lengths or even offsets. */
    unsigned in_order;
    bool even; /**< the work is the same for any seed: as in_order, but indices are scattered */

    bool inplace;
    bool two_callers; /**< another thread calls the kernel meanwhile, on other data */
    ka_layout layouts[KA_MAX_TENSORS];
    ka_poison poison;
    int repeats; /**< further calls, which must give the same bits */
    /** For the kernel's libraries, and then its threads are interleaved; 0 for the usual count. */
    int threads;
    /** Autotuners must take this one of their configurations, from 1; 0 lets them time. */
    int config;

    ka_case_kind kind;
    const ka_law *law; /**< if set, the case tests this law, not the reference */
} ka_case;

/** The smallest sizes, default attributes, ordinary values and the plainest layout. */
ka_case ka_case_plainest(const ka_problem *problem);

/** The size below which the case's other sizes would raise that dimension; 0 for most. */
int64_t ka_case_ample_size(const ka_problem *problem, const int64_t *dims, int dim);

/** The root of the random streams of its inputs. Every version of the generator shares the first's.
 */
static inline uint64_t ka_case_key(const ka_case *c)
{
    return ka_key(1, c->seed);
}

/** Sets the dimensions that follow from others, and gives `task` the case's sizes, attributes and
 * shapes; its memory is left alone. False if the operator or the kernel has no such case. */
bool ka_case_shape(const ka_problem *problem, ka_case *c, ka_task *task);
/** A measure of the work in a task, in units of roughly a nanosecond of plain C. */
double ka_task_cost(const ka_task *task);
/** The same for a case; negative if there is no such case. */
double ka_case_cost(const ka_problem *problem, const ka_case *c);
/** The same for the plainest right kernel, or at worst for an operator that kassay does not know.
 */
double ka_task_plain_cost(const ka_task *task);

/** Whether the kernel sees other sizes or strides than the case's own, to reach past 2^31. */
static inline bool ka_case_reaches_far(const ka_case *c)
{
    return c->kind == KA_CASE_STRETCHED || c->kind == KA_CASE_SPREAD;
}

bool ka_case_same_inputs(const ka_case *a, const ka_case *b);
bool ka_case_equal(const ka_case *a, const ka_case *b);
/** True if the case hands a Python kernel anything but contiguous tensors. */
bool ka_case_has_views(const ka_problem *problem, const ka_case *c);

/** The form that --case takes: "v2,M=2,N=9,values:negative,seed:7,x.offset:4". */
void ka_case_write(const ka_problem *problem, const ka_case *c, ka_text *text);
ka_code ka_case_parse(const ka_problem *problem, const char *text, ka_case *c, ka_error *error);
/** For people: "M=2 N=9 beta=1". */
void ka_case_describe(const ka_problem *problem, const ka_case *c, char *buffer, size_t size);

#endif
