/** The one place where a process is started: a worker, a compiler or a user's command. */
#ifndef KA_BASE_LAUNCH_H
#define KA_BASE_LAUNCH_H

#include "base/common.h"

#include <limits.h>
#include <sys/types.h>

enum { KA_FIRST_SHARED_FILE = 3, KA_MAX_SHARED_FILES = 2 };

typedef struct ka_warm_recipe ka_warm_recipe;

/** What to run, and what it is given. */
typedef struct ka_launch_policy {
    char *const *argv;   /**< looked up on PATH; no shell is involved */
    const char *program; /**< what to run, if not argv[0] */
    char *const *env;    /**< NULL: this process's */
    const char *folder;  /**< to start in, unless it is forked; NULL: this process's */
    const char *input;   /**< a file for its standard input; NULL: none */
    /** Open files that it gets too, under the numbers from KA_FIRST_SHARED_FILE on. */
    int shared[KA_MAX_SHARED_FILES], shared_count;
    /** May be NULL. If this program can be had, it forks the process: see warm.h. */
    const ka_warm_recipe *warm;
    uint64_t mark; /**< as in base/marks.h; 0: this process's */
    bool outlives; /**< it is not killed when this process ends */
} ka_launch_policy;

/** A process, with those that it starts and that stay in its process group. They are killed when
 * this process ends, however it ends, and not when the launching thread does. A fork of this
 * process that has not called exec keeps them alive too. */
typedef struct ka_launched {
    pid_t pid; /**< 0: none */
    int lifelines[2][2];
    int keeper; /**< a socket to its parent, if a warm program forked it; otherwise -1 */
} ka_launched;

struct ka_warm_recipe {
    /** Sets `pid` and `keeper`, for a process that leads a group and waits on the channel. False if
     * there is no warm program to be had. */
    bool (*fork)(const ka_warm_recipe *recipe, ka_launched *launched, int *channel);
    /** False, with errno set, if that process could not be told what to do. */
    bool (*release)(const ka_launch_policy *policy, int output, int errors, pid_t pid, int channel);
    char *const *argv, *const *env;
    bool counts_cores;
};

/** Starts it with its standard output and error on those files. False, with errno set, if it could
 * not be started; otherwise call ka_launched_end(). */
bool ka_launch(const ka_launch_policy *policy, int output, int errors, ka_launched *launched);
static inline bool ka_launched_is_forked(const ka_launched *launched)
{
    return launched->pid && launched->keeper >= 0;
}
bool ka_launched_has_exited(const ka_launched *launched);
/** Returns once it has stopped, with all its threads, or exited. */
void ka_launched_await_stop(const ka_launched *launched);
/** Signals the process and its group. */
void ka_launched_signal(const ka_launched *launched, int signal);
/** Kills whatever is left of them, and returns the process's status as waitpid() gives it. */
int ka_launched_end(ka_launched *launched);

/** The letter for the state in a process's or thread's file /proc/.../stat; '?' if it has none. */
char ka_process_state(const char *path);

/** Sets `path` to where this program was started from, or to "" if that is unknown. Returns a name
 * that runs it again: `path`, unless the file has been replaced since. */
const char *ka_own_program(char path[PATH_MAX]);

#endif
