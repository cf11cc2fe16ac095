/** The worker's side of a timing session. */
#ifndef KA_TARGET_WORKER_BATCHES_H
#define KA_TARGET_WORKER_BATCHES_H

#include "target/protocol.h"

/** Sets the kernel up for the request's call, and times batches until the runner ends the session.
 */
void ka_worker_serve_batches(ka_kernel *kernel, const ka_request *request, ka_outcome *outcome);

/* The worker's channel. */
void ka_worker_send(const ka_reply *reply);
/** False if the runner has hung up. */
bool ka_worker_receive(ka_request *request);

#endif
