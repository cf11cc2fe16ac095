/** The worker's side: it runs the kernel on shared buffers, and never sees a reference. */
#ifndef KA_TARGET_WORKER_H
#define KA_TARGET_WORKER_H

#include "target/kernel.h"

/** Takes over the process: call it before loading the kernel, whose constructors may crash. False
 * if no runner started this process. */
bool ka_worker_begin(void);
/** Serves calls until the runner hangs up. With a NULL kernel, it reports `failure` instead. */
void ka_worker_serve(ka_kernel *kernel, const char *failure);

#endif
