/** Gets a program from a Python file that has a KernelBuilder class. */
#ifndef KA_VLIW_BUILDER_H
#define KA_VLIW_BUILDER_H

#include "vliw/workload.h"

typedef struct ka_vliw_builder {
    const char *python; /**< the interpreter, looked up on PATH */
    double timeout_s;
    ka_text output; /**< gains what a builder that worked has printed; the caller frees it */
} ka_vliw_builder;

/** Builds for the workload's sizes in a Python process, which gets this library's own copy of
 * kassay.vliw. A builder that raises is KA_BUILD, with the end of its traceback. */
ka_code ka_vliw_build(ka_vliw_builder *builder, const char *path, const ka_vliw_workload *workload,
                      const ka_vliw_limits *limits, ka_vliw_program **program, ka_error *error);

#endif
