/** Running another program to its end. */
#ifndef KA_BASE_PROCESS_H
#define KA_BASE_PROCESS_H

#include "base/launch.h"
#include "base/text.h"

#include <stdatomic.h>

typedef struct ka_process ka_process;
struct ka_process {
    ka_launch_policy policy;
    double timeout_s; /**< 0: none */
    bool separate;    /**< standard error goes to `errors`, not `output` */
    /** If set, told whenever more has arrived; it may take what it likes out of `output`. */
    void (*observe)(ka_process *process);
    void *context;
    const atomic_bool *unwanted; /**< may be NULL; another thread sets it to interrupt the run */

    /* Filled in by the run. Output past 16 MiB is dropped. */
    ka_text output, errors;
    int status; /**< the exit status, or 128 plus the signal that ended it */
    bool timed_out;
};

/** An error means it could not be started or was interrupted; a failing exit status is not one.
 * What the program started is ended with it, also on Ctrl-C. Call ka_process_free() whatever this
 * returns. */
ka_code ka_process_run(ka_process *process, ka_error *error);
void ka_process_free(ka_process *process);

/** Whether ka_interrupts_hold() is holding back a signal that would end the program. */
bool ka_interrupts_pending(void);

/** Adds this process's environment to `env`, with `name` set to `value`. */
void ka_environment_with(ka_strings *env, const char *name, const char *value);

#endif
