/** --build: the project's own way to make its library. */
#ifndef KA_TARGET_OWN_BUILD_H
#define KA_TARGET_OWN_BUILD_H

#include "base/common.h"

/** Runs the command in /bin/sh, in that folder. If it fails, the error is KA_BUILD, with the part
 * of its output that says why. A `timeout_s` of 0 is none. */
ka_code ka_own_build_run(const char *command, const char *folder, double timeout_s,
                         ka_error *error);

#endif
