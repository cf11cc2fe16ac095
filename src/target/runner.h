/** Runs a target's calls: in a worker, which is replaced when it dies, or in this process. */
#ifndef KA_TARGET_RUNNER_H
#define KA_TARGET_RUNNER_H

#include "target/child.h"
#include "target/linger.h"
#include "target/target.h"

#include <limits.h>

typedef struct ka_runner ka_runner;

/** Takes the place of ka_runner_start() and ka_runner_ask(): see memo.h. */
typedef struct ka_proxy {
    ka_code (*start)(ka_runner *runner, ka_error *error);
    ka_code (*ask)(ka_runner *runner, ka_request_kind kind, const ka_call *call, double timeout_s,
                   ka_outcome *outcome, ka_error *error);
} ka_proxy;

/** Set the first three fields and zero the rest. Several runners may share an arena. */
struct ka_runner {
    const ka_target *target;
    ka_arena *arena;
    const char *program; /**< the kassay program, for a worker; NULL if this process is it */

    const atomic_bool *unwanted; /**< as in ka_child */
    ka_crew crew;                /**< for each call; ka_runner_use_threads() sets its count */
    int launched_threads;        /**< the count that the worker started with */
    bool timed; /**< its worker's threads must wait as they would in the user's program */
    ka_child child;
    ka_lingering lingering;
    bool greeted, frozen;
    double launched_s;
    bool has_setup, runs_forward; /**< as in ka_kernel, once started */
    double start_s,
        start_work_s; /**< until the last worker was ready: by the clock, and on a core */
    char note[KA_MESSAGE_SIZE];
    int wanted_vector_bits; /**< for the next worker; 0 for the target's first, or its own choice */
    int page_bytes, vector_bits; /**< as in the last worker's greeting */
    ka_proxy *proxy;             /**< may be NULL */
};

static inline bool ka_runner_is_isolated(const ka_runner *runner)
{
    return runner->target->kernel == NULL;
}

/** Whether its last start was far more work than is usual. */
static inline bool ka_runner_starts_slowly(const ka_runner *runner)
{
    return runner->start_work_s > 0.05 + 4 * runner->target->usual_start_s;
}

/** The path of the kassay program. May return `buffer`. */
const char *ka_runner_program(const ka_runner *runner, char buffer[PATH_MAX]);
/** Spawns a worker if none is running, and does not wait for it, so that several can load at once.
 */
ka_code ka_runner_launch(ka_runner *runner, ka_error *error);
/** The same, and waits until it is ready. A kernel that cannot be loaded is an error. */
ka_code ka_runner_start(ka_runner *runner, ka_error *error);
/** A request about the arena as it is now. */
ka_request ka_runner_request(const ka_runner *runner, ka_request_kind kind, const ka_call *call);
/** Sends such a request. However the kernel ends is an outcome, not an
 * error, except for KA_ABORTED. The timeout applies only to a worker; a frozen one is thawed
 * for as long as it takes. */
ka_code ka_runner_ask(ka_runner *runner, ka_request_kind kind, const ka_call *call,
                      double timeout_s, ka_outcome *outcome, ka_error *error);
/** A library may read the count only as it loads, so a worker that starts quickly is replaced. */
void ka_runner_use_threads(ka_runner *runner, int threads);
/** Sets `threaded` and `has_twin`, by the calls of the worker that is running now. */
ka_code ka_runner_ask_threads(ka_runner *runner, ka_outcome *outcome, ka_error *error);
/** Halts the worker, if there is one, with all its threads and children. Returns when the signal
 * went out: running threads stop within microseconds of that. */
double ka_runner_freeze(ka_runner *runner);
void ka_runner_thaw(ka_runner *runner);
/** Ends the worker, so that the next call meets a kernel with no history. */
void ka_runner_stop(ka_runner *runner);

#endif
