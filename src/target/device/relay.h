/** The logic that OpenCL and CUDA share. A relay stands between a driver, whose buffers are in the
 * host's memory, and a kernel that expects them on a device. */
#ifndef KA_TARGET_DEVICE_RELAY_H
#define KA_TARGET_DEVICE_RELAY_H

#include "target/device/runtime.h"
#include "target/kernel.h"

/** What cudaMalloc promises, and so what device kernels assume. */
enum { KA_DEVICE_ALIGN_BYTES = 256 };

/** `inner` gets device addresses, only has to queue its work, and leaves any trouble in the
 * device's state. `bare` is as in ka_mirror. This owns `inner` and `device` whatever it returns. */
ka_code ka_relay_new(ka_kernel *inner, ka_device *device, const char *device_name, bool bare,
                     ka_kernel **kernel, ka_error *error);

#endif
