/** The C that runs a call line, and the frame through which kassay drives it. */
#ifndef KA_TARGET_SHIM_H
#define KA_TARGET_SHIM_H

#include "target/target.h"

/** A batch of calls, or the --prepare line on the first of them. */
enum { KA_STEP_NONE, KA_STEP_CALLS, KA_STEP_PREPARE };

/** The shim declares the same struct for itself. */
typedef struct ka_frame ka_frame;
struct ka_frame {
    int (*next)(ka_frame *frame); /**< ends one step and begins the next, which it returns */
    const int64_t *dims, *strides;
    const double *attrs;
    void *const *pointers; /**< KA_MAX_BUFFERS for each of `count` calls */
    int64_t count, variant;
};

/** What the shim exports. All but the first two may be missing. */
#define KA_SHIM_RUN "kassay_run"             /**< void (ka_frame *) */
#define KA_SHIM_NOTE "kassay_note"           /**< const char [] */
#define KA_SHIM_WORKSPACE "kassay_workspace" /**< int64_t (ka_frame *) */
#define KA_SHIM_HAS_SETUP "kassay_has_setup"
#define KA_SHIM_PREPARED                                                                           \
    "kassay_prepared" /**< const unsigned: the tensors that --prepare names                        \
                       */

/** Every name that the source's lines use as a value. */
void ka_shim_names(const ka_source *source, ka_strings *names);
/** Every function that they call. */
void ka_shim_callees(const ka_source *source, ka_strings *called);

/** It expects the user's source and headers to come before it. It is valid C and C++, and #line
 * gives each of the user's lines the name of its option. `element_types` may be NULL, or replace
 * the C type of some dtypes. `note` is warnings for whoever loads it, one to a line. */
void ka_shim_write(const ka_source *source, const ka_problem *problem,
                   const char *const element_types[KA_DTYPE_COUNT], const char *note,
                   ka_text *shim);

#endif
