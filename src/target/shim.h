/** The C that runs a call line, and the frame through which kassay drives it. */
#ifndef KA_TARGET_SHIM_H
#define KA_TARGET_SHIM_H

#include "target/target.h"

/** The shim declares the same struct for itself. */
typedef struct ka_frame ka_frame;
struct ka_frame {
    int (*next)(ka_frame *frame); /**< ends one batch and begins the next; 0 when there is none */
    const int64_t *dims, *strides;
    const double *attrs;
    void *const *pointers; /**< KA_MAX_BUFFERS for each of `count` calls */
    int64_t count, variant;
};

/** What the shim exports. The last two may be missing. */
#define KA_SHIM_RUN "kassay_run"             /**< void (ka_frame *) */
#define KA_SHIM_NOTE "kassay_note"           /**< const char [] */
#define KA_SHIM_WORKSPACE "kassay_workspace" /**< int64_t (ka_frame *) */
#define KA_SHIM_HAS_SETUP "kassay_has_setup"

/** Every name that the source's lines use as a value. */
void ka_shim_names(const ka_source *source, ka_strings *names);

/** It expects the user's source and headers to come before it. It is valid C and C++, and #line
 * gives each of the user's lines the name of its option. `element_types` may be NULL, or replace
 * the C type of some dtypes. */
void ka_shim_write(const ka_source *source, const ka_problem *problem,
                   const char *const element_types[KA_DTYPE_COUNT], ka_text *shim);

#endif
