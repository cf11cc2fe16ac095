/** Clears up after other people's code: the processes that it left, a folder, and its files in
 * /dev/shm. That happens when the keeper is closed, or when this process ends, however it ends. */
#ifndef KA_BASE_KEEPER_H
#define KA_BASE_KEEPER_H

#include "base/launch.h"

/** An empty file of this prefix and a name, in a keeper's folder, claims that name in /dev/shm. */
#define KA_SHM_CLAIM "shm."

/** Start from {0}. */
typedef struct ka_keeper {
    uint64_t mark;         /**< for the processes that it is to end: see base/marks.h */
    char folder[PATH_MAX]; /**< new, and absolute */
    ka_launched janitor;
    int lifeline;
} ka_keeper;

ka_code ka_keeper_open(ka_keeper *keeper, ka_error *error);
/** Marks a process that has just started, and claims the file that LLVM's and Intel's OpenMP
 * register it in. */
void ka_keeper_adopt(const ka_keeper *keeper, pid_t pid);
/** That file's name in /dev/shm. Returns `name`. */
const char *ka_openmp_registration(pid_t pid, char name[64]);
void ka_keeper_close(ka_keeper *keeper);

#endif
