/** Builds a call line and its C, C++ or CUDA files into a shared object, or finds it in the cache.
 */
#ifndef KA_TARGET_COMPILE_H
#define KA_TARGET_COMPILE_H

#include "target/cuda_build.h"
#include "target/target.h"

/** Adds the shared object's path to the target's arguments, and sets its environment, toolchain
 * and `cached`. `cuda` is NULL for the host's compiler. */
ka_code ka_compile(const ka_source *source, const ka_problem *problem, const ka_cuda_build *cuda,
                   ka_target *target, ka_error *error);
/** Loads such a shared object. The arguments are its path, then perhaps a variant and the line. */
ka_code ka_native_load(char *const *arguments, ka_kernel **kernel, ka_error *error);

#endif
