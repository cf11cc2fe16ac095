/** The driver that times batches of calls, in whichever process runs the kernel. */
#ifndef KA_TARGET_STOPWATCH_H
#define KA_TARGET_STOPWATCH_H

#include "target/invoke.h"

/** How the calls of a batch follow from the first. It crosses to the worker as bytes. */
typedef struct ka_batching {
    int capacity;                        /**< the most calls in a batch */
    int64_t pitch_bytes[KA_MAX_BUFFERS]; /**< from one call's buffer to the next call's */
    /** The kernel has untimed work to do on either side of a batch, such as copying. */
    bool staged;
    bool cold, whole; /**< as in ka_driver */
} ka_batching;

/** One batch, by the clocks of the kernel's process. */
typedef struct ka_lap {
    double start_s, stop_s; /**< on the clock of ka_now_s() */
    double processor_s;
    double device_s; /**< negative without a device */
    /** Unless staged: ka_outputs_glimpse() as the clock stopped. */
    uint64_t glimpse;
    /** If staged: how long other threads then held up the fetching of the outputs. */
    double overtime_s;
} ka_lap;

/** Set the two functions, and zero the rest. */
typedef struct ka_stopwatch ka_stopwatch;
struct ka_stopwatch {
    ka_driver driver;
    /** Called after the setup and after each batch. Returns the size of the next, or 0. */
    int (*next)(ka_stopwatch *watch);
    /** Called just outside both ends of each lap. May be NULL. */
    void (*meet)(void);
    ka_lap lap;

    const ka_batching *batching;
    double stopped_s[3]; /**< by the clocks of the world, the process and the thread */
};

/** Runs the kernel until next() returns 0. Leaves the floating-point mode as it found it. False
 * if memory ran out, and then the outcome is KA_ABORTED. */
bool ka_stopwatch_run(ka_stopwatch *watch, ka_kernel *kernel, const ka_call *first,
                      const ka_batching *batching, ka_outcome *outcome);

/** A digest of a few bytes from all over a batch's outputs, quick enough to beat a thread that is
 * still writing them. */
uint64_t ka_outputs_glimpse(const ka_call *first, const ka_batching *batching, int count);

/** What each of `count` calls would be timed at if the kernel did nothing. */
double ka_stopwatch_empty_s(int count);

#endif
