/** A process follows the words of rules.h. */
#ifndef KA_SANDBOX_FOLLOW_H
#define KA_SANDBOX_FOLLOW_H

#include "base/common.h"

/** Applies the words, which end at NULL, to this process and all that it starts. To be confined it
 * must have one thread, and lead its process group. After an error it must run no kernel. */
ka_code ka_rules_follow(char *const *words, ka_error *error);

#endif
