/** What the glue around a kernel's functions shares with the worker: see target/convention.h. The
 * assembler reads this too. */
#ifndef KA_TARGET_CONVENTION_RECORD_H
#define KA_TARGET_CONVENTION_RECORD_H

/** A watched function gets a copy of this much of its caller's stack, with any arguments there. */
#define KA_WATCH_STACK_BYTES 1024

/* The bits of `broken` after those of the registers. */
#define KA_WATCH_DIRECTION 29
#define KA_WATCH_POINTER 30

/* The offsets of the fields. */
#define KA_WATCH_CALLS 0
#define KA_WATCH_BUSY 4
#define KA_WATCH_BROKEN 8
#define KA_WATCH_AVX 12
#define KA_WATCH_NAME 16
#define KA_WATCH_DIRTIER 24
#define KA_WATCH_OWN 32
#define KA_WATCH_SMASHED 40
#define KA_WATCH_STACK 48
#define KA_WATCH_SHIFT 56

#ifndef __ASSEMBLER__
#include <stdint.h>

/** The start of what the glue exports as `kassay_watch`. */
typedef struct ka_watch {
    int32_t calls;              /**< that are still to be watched; the first breach sets it to 0 */
    int32_t busy;               /**< one is under way, so any other passes straight through */
    uint32_t broken;            /**< bit i: callee-saved register i was changed */
    int32_t avx;                /**< the processor has upper halves to look at */
    const char *name, *dirtier; /**< the latest function; and one that left those halves dirty */
    int64_t own_bytes;          /**< of the stack, which may be the function's arguments */
    int64_t smashed;            /**< 8 more than the offset of a word beyond them that changed */
    uintptr_t stack;            /**< the pointer that the function must return with */
    int64_t shift_bytes;        /**< how far from that it was */
} ka_watch;
#endif

#endif
