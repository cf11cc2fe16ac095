/** Waking a sleeping process costs more than most calls of a kernel, so the judge and the worker
 * each watch their socket for a moment before they sleep on it. */
#ifndef KA_TARGET_LINGER_H
#define KA_TARGET_LINGER_H

/** Start from {0}. It learns when watching does not pay, as on a machine with no core to spare. */
typedef struct ka_lingering {
    int misses, waits_to_skip;
} ka_lingering;

/** Returns when `file` can be read, or very soon anyway. */
void ka_linger(ka_lingering *lingering, int file);

#endif
