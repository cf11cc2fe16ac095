/** What the user says that a kernel computes and supports, before it meets the kernel's own names.
 */
#ifndef KA_CASES_PROMISES_H
#define KA_CASES_PROMISES_H

#include "base/settings.h"

/** It borrows its strings and lists, so it may be copied and changed. Zero promises nothing. */
typedef struct ka_promises {
    const char *op, *signature;
    /** The name, attributes and cost of the signature's operator, where more is known than that.
     * An attribute that the kernel does not name is pinned. */
    const struct ka_op *described;
    /** Each item as it was typed, since only the operator gives its names a meaning. */
    ka_strings dtypes, dims, pins, ranges, takes, writes, kept, constants;
    ka_strings params, conditions, offsets, alignments;
    const char *make_inputs;
    int64_t overread_bytes;
    bool inplace, zeroed, nondeterministic, strict, exact, views;
    bool fixed_tolerance;
    double atol, rtol, ulps;
    int64_t precision_bits; /**< of the declared arithmetic */
    bool precision_is_f16;  /**< which then has that type's range */
    bool precision_is_fp8;  /**< that of an fp8 tensor core */
    bool keeps_f32;
} ka_promises;

extern const ka_option_group ka_problem_options;

ka_code ka_promises_read(ka_promises *promises, const ka_settings *settings, ka_error *error);

#endif
