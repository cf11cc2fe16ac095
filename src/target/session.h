/** Times batches of one kernel at one shape, from the judge's side. Between batches the worker is
 * frozen, with all its threads and children: it cannot slow another worker, see an input early, or
 * finish an output late. */
#ifndef KA_TARGET_SESSION_H
#define KA_TARGET_SESSION_H

#include "target/runner.h"

/** How long a batch took. */
typedef struct ka_sample {
    double worker_s; /**< by the worker's clock, or its device's */
    double judge_s;  /**< by the judge's, which also covers handing over and back, and overtime */
    double processor_s;
    /** Its tensors stayed on a device. Then the judge's clock also covers drawing and inspecting
     * them, and `processor_s` is what the host took to queue the calls. */
    bool on_device;
} ka_sample;

/** What happens around a batch, while the kernel cannot run. Either may be NULL. */
typedef struct ka_batch {
    int count;
    void (*put)(void *context), (*take)(void *context);
    void *context;
    int core;       /**< where the worker should wake, or -1 */
    bool preparing; /**< as in ka_driver */
} ka_batch;

/** Set up `runner` as usual, and zero the rest. */
typedef struct ka_session {
    ka_runner runner;
    /* The caller sets these before opening. */
    ka_call call;
    ka_batching batching;
    double timeout_s; /**< for one batch */

    bool open;
    bool false_clock; /**< the last batch's times cannot be true */
    bool late;        /**< its outputs changed after the clock had stopped */
    ka_facts facts;
} ka_session;

/* Each of these reports a kernel that does not return as an outcome, as ka_runner_ask() does. */

/** Starts a worker if there is none, and asks how much workspace `call` needs. */
ka_code ka_session_start(ka_session *session, ka_outcome *outcome, ka_error *error);
/** Runs the setup, on whatever the buffers hold. A kernel in this process has its setup run before
 * each batch instead. */
ka_code ka_session_open(ka_session *session, ka_outcome *outcome, ka_error *error);
ka_code ka_session_time(ka_session *session, const ka_batch *batch, ka_sample *sample,
                        ka_outcome *outcome, ka_error *error);
/** Runs the teardown. The worker stays, frozen, until ka_runner_stop(). */
void ka_session_close(ka_session *session);

#endif
