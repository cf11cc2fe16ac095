/** What `kassay init` writes. */
#ifndef KA_VALIDATE_STARTER_H
#define KA_VALIDATE_STARTER_H

#include "base/settings.h"

/** Writes kassay.yaml in the current folder for the kernel that the files and settings describe, or
 * without any, for an example that it writes too. It replaces no file; but if `adding`, the kernel
 * goes at the end of one that is there. Adds the names of those that it wrote to `written`. */
ka_code ka_starter_write(const ka_strings *files, const ka_settings *settings, bool adding,
                         ka_strings *written, ka_error *error);

#endif
