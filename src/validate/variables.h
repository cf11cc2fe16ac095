/** Environment variables in the paths of kassay.yaml. */
#ifndef KA_VALIDATE_VARIABLES_H
#define KA_VALIDATE_VARIABLES_H

#include "base/text.h"

/** Adds `value`, with $NAME, ${NAME} and ${NAME:-DEFAULT} replaced; and stops soon after
 * `most_bytes`. A $NAME that is not set stays as it is, and so does the linker's ORIGIN. A ${NAME}
 * that is not set is an error. */
ka_code ka_variables_fill(const char *value, size_t most_bytes, ka_text *text, ka_error *error);

#endif
