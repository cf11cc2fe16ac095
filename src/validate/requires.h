/** What a kernel `requires` of the machine: a feature of its processor, or a program. */
#ifndef KA_VALIDATE_REQUIRES_H
#define KA_VALIDATE_REQUIRES_H

#include "base/text.h"

/** Unless this machine has that, adds to `lacking` a sentence that says so. A name that looks like
 * a misspelt feature is an error, since it would skip the kernel everywhere. `features` starts as
 * {0}, and keeps this processor's for further calls. */
ka_code ka_requirement_check(const char *name, ka_strings *features, ka_text *lacking,
                             ka_error *error);

#endif
