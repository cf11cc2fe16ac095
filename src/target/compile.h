/** Builds a call line and its C or C++ files into a shared object, or finds it in the cache. */
#ifndef KA_TARGET_COMPILE_H
#define KA_TARGET_COMPILE_H

#include "target/target.h"

/** Adds the shared object's path to the target's arguments, and sets its environment, toolchain
 * and `cached`. */
ka_code ka_compile(const ka_source *source, const ka_problem *problem, ka_target *target,
                   ka_error *error);

#endif
