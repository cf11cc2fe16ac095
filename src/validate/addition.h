/** Adding a kernel to a kassay.yaml that people wrote, with its comments and its layout kept. */
#ifndef KA_VALIDATE_ADDITION_H
#define KA_VALIDATE_ADDITION_H

#include "base/text.h"

#include <jansson.h>

/** Adds `kernel`, an object, as an item of a block list whose dashes are `indent` columns in. */
void ka_yaml_add_kernel(ka_text *text, const json_t *kernel, int indent, const char *newline);
/** Adds `file` to `text`, with `kernel` after its last one. */
ka_code ka_yaml_append_kernel(ka_text *text, const ka_text *file, const char *label,
                              const json_t *kernel, ka_error *error);

#endif
