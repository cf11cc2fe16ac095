/** A worker process, from the judge's side. */
#ifndef KA_TARGET_CHILD_H
#define KA_TARGET_CHILD_H

#include "base/launch.h"
#include "base/text.h"
#include "target/protocol.h"

#include <stdatomic.h>

/** A call that prints more than this is stopped. */
enum { KA_FLOOD_BYTES = 1 << 20 };

/** Start from {0}; `process.pid` is 0 whenever no worker is running. */
typedef struct ka_child {
    ka_launched process;
    int channel, output;
    char tail[4096]; /**< the last of what it printed since the last request */
    int64_t printed_bytes;
    const atomic_bool *unwanted; /**< may be NULL; once another thread sets it, no wait goes on */
    struct ka_kernel_cell *cell; /**< may be set after the spawn */
    double building_s;           /**< how long it has waited for compilers */
} ka_child;

/** `env` and `warm` may be NULL. */
ka_code ka_child_spawn(ka_child *child, char *const *argv, char *const *env,
                       const ka_warm_recipe *warm, int arena_file, ka_error *error);
/** A worker that is gone shows up in the next ka_child_await(). */
void ka_child_send(ka_child *child, const ka_request *request);
/** Waits for one reply. If the worker crashes, exits, floods or hangs instead, this writes a reply
 * that says so, and the worker is gone. Time that it spends waiting for a core does not count,
 * and time in a compiler counts against its cell's limit for builds. */
void ka_child_await(ka_child *child, double timeout_s, ka_reply *reply);
/** The processor time that the worker has used. */
double ka_child_processor_s(const ka_child *child);
/** Ends the worker and whatever it started. */
void ka_child_stop(ka_child *child);

#endif
