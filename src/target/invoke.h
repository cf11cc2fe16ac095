/** One checked call of a kernel in this process. */
#ifndef KA_TARGET_INVOKE_H
#define KA_TARGET_INVOKE_H

#include "target/kernel.h"

/** How a call went. It crosses from the worker as bytes, so it holds no pointers. */
typedef struct ka_outcome {
    ka_ending ending;
    bool in_setup; /**< it ended in the --setup line */
    int code;      /**< the signal of a crash, or the status of an exit */

    /** Where a crash touched memory: a slot and a byte offset from its start, or slot -1. */
    int fault_slot;
    int64_t fault_offset;
    bool fault_wrote, fault_unaddressed; /**< the latter is how x86 refuses a misaligned vector */
    bool uncaught;                       /**< the crash did not reach the worker's handler */
    bool spinning;                       /**< the hung worker was running, not asleep */

    ka_stray stray;
    bool bad_address; /**< as in ka_driver */

    /* These are in words, since the worker's processor may not be the judge's. */
    char mode_changed[128];                               /**< of the floating-point control bits */
    char breach[KA_REMARK_SIZE], caution[KA_REMARK_SIZE]; /**< as in ka_driver */
    char missing[64]; /**< the kind of instruction that crashed it, which the processor lacks */

    double busy_s;           /**< the call's time, less any wait for a processor */
    int64_t workspace_bytes; /**< the answer, if that was the question */
    bool threaded, has_twin; /**< likewise: other threads have worked; and as in ka_kernel */
    int64_t printed_bytes;
    char message[KA_MESSAGE_SIZE]; /**< from the kernel, or else the end of what it printed */
} ka_outcome;

/** What a worker does around a call. */
typedef struct ka_invoke_hooks {
    void (*set_up)(void); /**< once a kernel with a setup has finished that */
    void (*before)(ka_kernel *kernel, const ka_call *call);
    void (*after)(const ka_call *call);
} ka_invoke_hooks;

/** Leaves the floating-point mode as it found it. `hooks` may be NULL. */
void ka_invoke(ka_kernel *kernel, const ka_call *call, const ka_invoke_hooks *hooks,
               ka_outcome *outcome);

/** Has the kernel's store carry out the window's order. It declines if there is none. */
void ka_invoke_order(ka_kernel *kernel, ka_window *window, ka_outcome *outcome);

#endif
