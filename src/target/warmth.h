/** Which warm interpreter a Python process is forked from: see base/warm.h. */
#ifndef KA_TARGET_WARMTH_H
#define KA_TARGET_WARMTH_H

#include "base/text.h"
#include "base/warm.h"

/** Start from {0}. */
typedef struct ka_warmth {
    ka_warm_recipe recipe;
    ka_strings env;
} ka_warmth;

/** The recipe for a process that is to have `env`, or NULL if it must start cold. `command` starts
 * the warm interpreter, and may be empty. `env` is NULL for a process of a check, whose threads
 * sleep as they wait, and whose count of them can be set once it runs. */
const ka_warm_recipe *ka_warmth_recipe(ka_warmth *warmth, const ka_strings *command,
                                       char *const *env);
void ka_warmth_free(ka_warmth *warmth);

#endif
