/** The one interface behind which every kernel sits: a C call line, a registered function, a Python
 * callable, a device launch. It lives in whichever process runs the kernel. */
#ifndef KA_TARGET_KERNEL_H
#define KA_TARGET_KERNEL_H

#include "ops/signature.h"

/** The workspace follows the tensors, as a buffer of bytes. */
enum { KA_WORKSPACE = KA_MAX_TENSORS, KA_MAX_BUFFERS };

typedef struct ka_buffer {
    char *data; /**< NULL if absent */
    ka_dtype dtype;
    int rank;
    int64_t shape[KA_MAX_AXES], strides[KA_MAX_AXES]; /**< in elements */
    /** The data together with its canaries: what a device must copy there and back. An output that
     * is computed in place has the same slot and region as its input. */
    char *region;
    int64_t region_bytes;
    int slot;
} ka_buffer;

/** Asks a reference that runs its own forward pass to disturb what that saves for the backward one,
 * by a random share of up to `size`. A kernel rounds what it saves, and an estimated bound has to
 * allow for that as for its inputs. With a key and no size, it seeds the usual generators of random
 * numbers instead, for --make-inputs. */
typedef struct ka_nudge {
    double size;
    uint64_t key;
} ka_nudge;

/** See target/order.h. */
typedef struct ka_window ka_window;

/** Whether a worker keeps the call for its second caller, or has that one call meanwhile. */
typedef enum ka_company { KA_COMPANY_NONE, KA_COMPANY_KEPT, KA_COMPANY_BESIDE } ka_company;

/** When the call finds zeros in place of its inputs, which are put back after it. */
typedef enum ka_blanking { KA_BLANK_NEVER, KA_BLANK_AFTER_SETUP, KA_BLANK_THROUGHOUT } ka_blanking;

/** How a checked call is made. Zero changes nothing. */
typedef struct ka_crew {
    int threads; /**< for the kernel's libraries */
    bool stalls; /**< see target/stalls.h */
    ka_company company;
    ka_blanking blanking; /**< only for a kernel with a setup, and not in place */
} ka_crew;

/** What is wanted of a reference that can bound itself: see target/shadow_order.h. */
typedef enum ka_duty {
    KA_DUTY_USUAL,
    KA_DUTY_PRECISE, /**< to run without its framework's cheaper arithmetic, such as TF32 */
    KA_DUTY_HELD     /**< not to run, but to keep the inputs for its replays */
} ka_duty;

typedef struct ka_call {
    int tensor_count, input_count;
    int64_t dims[KA_MAX_DIMS];
    double attrs[KA_MAX_ATTRS];
    ka_buffer buffers[KA_MAX_BUFFERS];
    ka_nudge nudge;
    ka_duty duty;
    ka_crew crew; /**< the runner sets it */
    /** If set, the buffers are in a device's store, and their addresses here only say which are
     * present. The window's order says what to put in them. */
    ka_window *window;
    /** If set, the call is only a probe, and records its branches here: see target/branch_log.h. It
     * lies in the workspace's slot. */
    struct ka_branch_log *log;
    int config; /**< as in ka_case */
} ka_call;

typedef enum ka_ending {
    KA_RETURNED,
    KA_DECLINED,  /**< the kernel says that it does not support this call */
    KA_RAISED,    /**< it reported an error, or returned something that is not the output */
    KA_CORRUPTED, /**< as KA_RAISED, and its process is of no further use */
    KA_ABORTED,   /**< not the kernel's fault: the user interrupted, or the target itself failed */
    /* Only a runner sees these. */
    KA_CRASHED,
    KA_HUNG,
    KA_EXITED,
    KA_FLOODED
} ka_ending;

enum { KA_MESSAGE_SIZE = 1024, KA_REMARK_SIZE = 320 };

/** What a kernel may tell a timing driver, at any time during run(). Zero means unknown. */
typedef struct ka_facts {
    char device[128]; /**< the hardware, if it is not this machine's processor */
    char timer[64];   /**< what measures `device_s`, as in "CUDA events" */
    /** For a kernel with its own allocator: the most that one call held besides its tensors. */
    bool knows_memory;
    int64_t allocated_bytes;
    double empty_s; /**< what one call of a kernel that does nothing costs */
} ka_facts;

/** An access outside a buffer. */
typedef struct ka_stray {
    bool seen, wrote;
    int buffer;
    int64_t offset_bytes; /**< from the buffer's first element */
} ka_stray;

/** Feeds a kernel batches of calls, which differ only in their buffers' addresses. */
typedef struct ka_driver ka_driver;
struct ka_driver {
    const ka_call *calls;
    int count;
    /** True if there is a batch to run, now in `calls` with its inputs in place. */
    bool (*next)(ka_driver *driver);
    /** These bracket exactly the work to be timed. `device_s` is a device's own measure of it, or
     * negative. */
    void (*start)(ka_driver *driver);
    void (*stop)(ka_driver *driver, double device_s);
    char message[KA_MESSAGE_SIZE]; /**< for the kernel to say why it did not return normally */

    /* Only a timing driver sets these. Its batches differ in size, but calls[i] stays the same. */
    bool timed;
    bool cold;      /**< a device empties its caches just before start() */
    bool preparing; /**< this batch is for the kernel's --prepare line, on calls[0] */
    bool whole;     /**< a kernel that `runs_forward` does so after start(), not before it */
    ka_facts facts;

    ka_stray stray;   /**< for the kernel to set */
    bool bad_address; /**< likewise: its device faulted at an address that has no memory */
    bool moves;       /**< even if `timed`, calls[i] may have new addresses in each batch */

    /** For the kernel to set: see ka_watch_end() in target/convention.h. */
    char breach[KA_REMARK_SIZE], caution[KA_REMARK_SIZE];
};

typedef struct ka_kernel ka_kernel;
struct ka_kernel {
    /** The loop is the kernel's because a --setup line shares a C scope with the call:
     *
     *     set up for calls[0]
     *     while (next()) { upload; start(); make each call; synchronise; stop(); download; }
     *     tear down
     */
    ka_ending (*run)(ka_kernel *kernel, ka_driver *driver);
    /** For the call's sizes and attributes. NULL if it needs none. */
    int64_t (*workspace_bytes)(ka_kernel *kernel, const ka_call *call);
    void (*close)(ka_kernel *kernel);
    bool has_setup;             /**< setting up may be slow, and may overwrite the buffers */
    char note[KA_MESSAGE_SIZE]; /**< warnings from loading, one to a line */
    /** It is a backward kernel that has to run its own forward pass first, as autograd does. */
    bool runs_forward;
    /** Has its device's store carry out the window's order. NULL if it has none. */
    ka_ending (*serve)(ka_kernel *kernel, ka_window *window, char message[KA_MESSAGE_SIZE]);
    /** What another thread may run at the same time: itself, if it keeps nothing of a call. NULL if
     * there is none. */
    ka_kernel *twin;
    bool sets_threads; /**< it has a pool of threads, which it sizes as each call's crew says */
};

/** The earlier buffer of the call whose memory this one shares, or else itself. */
static inline int ka_call_owner(const ka_call *call, int index)
{
    bool in_place = index == call->input_count && call->buffers[index].data == call->buffers->data;
    return in_place ? 0 : index;
}

/** Elements between stored rows: what a call line knows as T_stride. */
static inline int64_t ka_buffer_row_stride(const ka_buffer *buffer)
{
    return buffer->rank >= 2 ? buffer->strides[buffer->rank - 2] : 0;
}

#endif
