/** kassay.yaml. */
#ifndef KA_VALIDATE_CONFIG_H
#define KA_VALIDATE_CONFIG_H

#include "validate/entry.h"

#define KA_CONFIG_NAME "kassay.yaml"

enum { KA_CONFIG_LIMIT_BYTES = 32 << 20, KA_MOST_KERNELS = 100000 };

typedef struct ka_config {
    char *style_check, *style_fix, *test, *repair; /**< shell commands; NULL if not given */
    ka_entry *entries; /**< one for each kernel, with globs and matrices expanded */
    int count;
} ka_config;

/** `text` is UTF-8, and `label` names it in messages. Globs are matched in the current folder.
 * Free the config whatever this returns. */
ka_code ka_config_parse(ka_config *config, const char *text, size_t size, const char *label,
                        ka_error *error);
/** Readies it for a run that makes each kernel's `build` itself. `revision` and `speedup` are NULL,
 * or the --baseline-rev and the --require-speedup for every kernel. */
ka_code ka_config_adapt(ka_config *config, const char *revision, const char *speedup,
                        ka_error *error);
void ka_config_free(ka_config *config);

#endif
