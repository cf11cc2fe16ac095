/** Finds the processes that descend from a marked one, wherever they have moved since.
 *
 * A mark is a random value of RLIMIT_LOCKS. Linux has ignored that limit since 2.4.25, yet hands it
 * down through fork, exec and setsid, and shows it to other processes. */
#ifndef KA_BASE_MARKS_H
#define KA_BASE_MARKS_H

#include "base/common.h"

#include <sys/types.h>

/** What a process that waits for another's build calls itself; python/kassay/_cell.py does. */
#define KA_AWAITING_BUILD "kassay-awaits"

typedef struct ka_headcount {
    int processes, threads; /**< the dead count until they are reaped */
    int living;
    bool building; /**< one of them is a compiler or a build tool */
    int64_t memory_bytes;
} ka_headcount;

uint64_t ka_mark_new(void);
/** 0 is this process. It makes one system call, so it may follow a vfork(). */
bool ka_mark_apply(pid_t pid, uint64_t mark);

ka_headcount ka_marked_count(uint64_t mark);
/** Kills them all, and waits for a moment until they are gone. */
void ka_marked_kill(uint64_t mark);

#endif
