/** Runs the second build of a C, C++ or CUDA kernel, which reports its branches. */
#ifndef KA_TARGET_TRACED_H
#define KA_TARGET_TRACED_H

#include "target/device/runtime.h"
#include "target/kernel.h"

/** If `library` is such a build, replaces `*kernel`, which runs it, with a kernel that records each
 * call in the call's log; and otherwise does nothing. A process can have only one. `device` is NULL
 * for the host, or where a launcher expects its buffers, which then hold nothing of the call's. */
ka_code ka_traced_wrap(const char *library, ka_device *device, ka_kernel **kernel, ka_error *error);
/** The other threads that exist by now are not the kernel's, but an emulator's. */
void ka_traced_ignore_threads(void);

#endif
