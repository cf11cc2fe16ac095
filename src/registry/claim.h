/** What a caller says of a kernel, as the settings and the problem that the engine reads. */
#ifndef KA_REGISTRY_CLAIM_H
#define KA_REGISTRY_CLAIM_H

#include "target/function.h"

/** Start from {.settings.groups = ...}, add the settings, then settle it. Do not copy it. */
typedef struct ka_claim {
    ka_settings settings;
    ka_usage usage;
    ka_problem problem;
} ka_claim;

/** The groups that a registered kernel's settings come from, then NULL. */
extern const ka_option_group *const ka_claim_groups[];

/** Makes the problem. `op_name` names an operator of the caller's own, and must outlive it. */
ka_code ka_claim_settle(ka_claim *claim, const char *op_name, ka_error *error);
void ka_claim_free(ka_claim *claim);

/** Adds what `backend` supports when it works on `dtype`, one word of its `dtypes`. */
ka_code ka_settings_add_backend(ka_settings *settings, const ka_backend *backend, const char *dtype,
                                ka_error *error);
/** Adds options that are written as on a command line. `line` may be NULL. */
ka_code ka_settings_add_line(ka_settings *settings, const char *line, ka_error *error);

/** Copies a caller's size-versioned struct into `ours`, which is `our_bytes` long and becomes zero
 * past the caller's size. `first_bytes` is what the first release's had. NULL is all defaults. */
ka_code ka_versioned_read(void *ours, size_t our_bytes, const void *theirs, size_t first_bytes,
                          const char *type, ka_error *error);

#endif
