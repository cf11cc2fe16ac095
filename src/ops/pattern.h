/** A pattern is a kind of values for an operator's inputs. */
#ifndef KA_OPS_PATTERN_H
#define KA_OPS_PATTERN_H

#include "base/random.h"
#include "ops/task.h"
#include "tensor/rows.h"

/** The version of the generator of values that new cases get. Every earlier one still replays, so
 * raise this whenever a case's text would give other inputs than before, and keep the old values
 * for a task with an older `generator`. */
enum { KA_GENERATOR_VERSION = 2 };

/** A stretch of one row of an input, being generated. */
typedef struct ka_span {
    const ka_task *task;
    const ka_rows *rows;
    int tensor;
    ka_dtype range;       /**< the type whose range the values must suit; scale down for f16 */
    bool narrowed;        /**< --range limits some input, so no value may be infinite */
    int64_t row, length;  /**< which row, all axes but the last flattened; and its whole length */
    int64_t first, count; /**< the columns wanted */
    ka_random *random;    /**< the row's stream, restarted for each stretch of it */
    const double *ends;   /**< of a real input's --range, NaN where it is open; or NULL */
} ka_span;

/** A pattern's traits. Code goes by these, and leaves its name to a case's text and to reports. */
enum {
    /* Which inputs it fills, besides the data. */
    KA_PATTERN_EVERY_INPUT = 1 << 0, /**< weights, scales and the old output; integers unscaled */
    KA_PATTERN_FIRST_INPUT = 1 << 1, /**< only the first; the others get plain noise */
    KA_PATTERN_WEIGHTS = 1 << 2,     /**< mostly the weights too */

    /* How it is planned. */
    KA_PATTERN_APART = 1 << 3,     /**< has cases of its own; stays out of the rotation */
    KA_PATTERN_FAVOURED = 1 << 4,  /**< comes up more often, and at every long size */
    KA_PATTERN_UNBOUNDED = 1 << 5, /**< holds values that no --range admits */

    /* How it is judged. The last two matter where the bound is estimated. */
    KA_PATTERN_EXACT = 1 << 6,      /**< every order of summing gives the exact result */
    KA_PATTERN_SOFT = 1 << 7,       /**< trouble is a warning, unless --strict */
    KA_PATTERN_NAN = 1 << 8,        /**< an output must be NaN wherever the reference's is */
    KA_PATTERN_DEGENERATE = 1 << 9, /**< singular for many operators, so a miss only warns */
    KA_PATTERN_DELICATE = 1 << 10,  /**< right formulas differ here, so only a gross miss fails */

    /* What its values are like, for a plan, a law or a diagnosis that needs such values. */
    KA_PATTERN_ORDINARY = 1 << 11,    /**< the noise itself */
    KA_PATTERN_NEGATIVE = 1 << 12,    /**< all below zero */
    KA_PATTERN_TINY = 1 << 13,        /**< as small as a usual eps */
    KA_PATTERN_WIDE = 1 << 14,        /**< past the bends of an activation */
    KA_PATTERN_LARGE = 1 << 15,       /**< enough to overflow an exponential */
    KA_PATTERN_OFFSET = 1 << 16,      /**< a mean far beyond the spread */
    KA_PATTERN_SWEEP = 1 << 17,       /**< the type's whole range, in turn along the tensor */
    KA_PATTERN_INTEGERS = 1 << 18,    /**< small whole numbers, each drawn by itself */
    KA_PATTERN_CANCELLING = 1 << 19,  /**< terms whose sums stay small at any length */
    KA_PATTERN_TIES = 1 << 20,        /**< equal maxima */
    KA_PATTERN_LATE_PEAK = 1 << 21,   /**< a maximum near the end */
    KA_PATTERN_MASKED = 1 << 22,      /**< noise and -inf, and nothing else */
    KA_PATTERN_ALSO_MASKED = 1 << 23, /**< may hold -inf, besides what it is there for */
    KA_PATTERN_PATCHY = 1 << 24,      /**< the parts of a row differ */
    KA_PATTERN_MIXED = 1 << 25,       /**< each row follows another pattern */
    KA_PATTERN_POSITIVE = 1 << 26,    /**< all above zero, so that a total only grows */
    KA_PATTERN_LIKE_TERMS = 1 << 27,  /**< each output is a mean of nearly equal terms */
    KA_PATTERN_ENDS = 1 << 29,        /**< the ends of a --range, infinite ones too */
    KA_PATTERN_IGNORED = 1 << 30,     /**< NaN is then put where a user's reference ignores it */
};

/** How a pattern draws the bits of a narrow input. */
typedef enum ka_code_style {
    KA_CODES_NEAREST, /**< it does not: they are the nearest to its values */
    KA_CODES_ANY,
    KA_CODES_EXTREME,
    KA_CODES_SCALED, /**< each row at its own level, from the whole range */
    KA_CODES_LOWEST  /**< -128, where quantisers stop at -127 */
} ka_code_style;

struct ka_pattern {
    const char *name;
    const char *looks; /**< completes "fails only on ...": "rows that are all negative" */
    const char *hunts; /**< the fault it exposes: "a maximum that starts at zero" */
    /** `values` arrives holding noise. Each value must depend only on the span, not on how the
     * row was cut. NULL keeps the noise. */
    void (*fill)(const ka_span *span, double *values);
    unsigned needs;  /**< KA_OP_ traits, all of which the operator must have */
    unsigned traits; /**< KA_PATTERN_ */
    /** The first and last versions of the generator that have it; 0 sets no limit. To change a
     * pattern, end its row here and append another of the same name. */
    int since, until;
    ka_code_style style;
};

static inline bool ka_pattern_is_in(const ka_pattern *pattern, int generator)
{
    return generator >= pattern->since && (!pattern->until || generator <= pattern->until);
}

/** Whether a pattern with that trait generated the task's inputs. */
static inline bool ka_task_has_trait(const ka_task *task, unsigned trait)
{
    return task->pattern && task->pattern->traits & trait;
}

#endif
