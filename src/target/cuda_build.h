/** What a build by nvcc needs besides its source. */
#ifndef KA_TARGET_CUDA_BUILD_H
#define KA_TARGET_CUDA_BUILD_H

#include "base/embedded.h"
#include "base/text.h"

typedef struct ka_cuda_build {
    ka_strings compiler, library_folders;
    const ka_embedded *glue; /**< a C++ file to link in, then its headers */
} ka_cuda_build;

#endif
