/** Fitting one launch of a call line to its kernel, and queueing it. */
#ifndef KA_TARGET_DEVICE_OPENCL_LAUNCH_H
#define KA_TARGET_DEVICE_OPENCL_LAUNCH_H

#include "target/device/opencl_program.h"

/** An error, in the user's terms, unless the launch's arguments suit the kernel's parameters. Of
 * the problem, this reads only the tensors' types. */
ka_code ka_cl_launch_match(const ka_cl_launch *launch, const ka_cl_function *function,
                           const ka_problem *problem, ka_error *error);

/** `views` holds a buffer object for each buffer that the call owns. Trouble is left in the
 * device's state. */
void ka_cl_launch_queue(ka_cl_device *device, const ka_cl_launch *launch,
                        const ka_cl_function *function, const ka_call *call, const cl_mem *views);

#endif
