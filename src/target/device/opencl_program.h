/** An OpenCL program, and its kernels as their own metadata describes them. */
#ifndef KA_TARGET_DEVICE_OPENCL_PROGRAM_H
#define KA_TARGET_DEVICE_OPENCL_PROGRAM_H

#include "target/device/opencl_device.h"
#include "target/device/opencl_line.h"

/** Set `device` and zero the rest. */
typedef struct ka_cl_program {
    ka_cl_device *device;
    cl_program handle;
    ka_text source, options;
    ka_text log; /**< as the compiler wrote it */
    /** The last typedef that was looked into. */
    char probed[KA_CL_NAME_SIZE];
    int probed_type;
} ka_cl_program;

typedef struct ka_cl_parameter {
    uint32_t space; /**< one of KA_CL_KERNEL_ARG_ADDRESS_... */
    bool known;     /**< it is, or points to, `lanes` elements of `dtype` */
    ka_dtype dtype;
    int lanes;
    char type[KA_CL_NAME_SIZE], name[KA_CL_NAME_SIZE];
} ka_cl_parameter;

typedef struct ka_cl_function {
    cl_kernel handle;
    int parameter_count;
    ka_cl_parameter parameters[KA_CL_MAX_ARGUMENTS];
    size_t most_group_items;
    size_t required_group[3]; /**< zeros if the kernel requires none */
    int64_t own_local_bytes;  /**< of the __local variables in its body */
} ka_cl_function;

/** Builds `files`, which end at NULL, as one source. Free the program whatever this returns. */
ka_code ka_cl_program_build(ka_cl_program *program, char *const *files, const char *cflags,
                            ka_error *error);
/** The caller releases the function's handle, if it is set, whatever this returns. */
ka_code ka_cl_program_find(ka_cl_program *program, const char *name, ka_cl_function *function,
                           ka_error *error);
void ka_cl_program_free(ka_cl_program *program);

#endif
