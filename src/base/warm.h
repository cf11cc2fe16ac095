/** Warm programs. One that is slow to start, as Python with PyTorch is, is started once, and then
 * forks a clean process for each launch. python/kassay/_warm.py is the other side.
 *
 * It finds a packet socket at KA_FIRST_SHARED_FILE, and for each pair of sockets that arrives there
 * it forks a keeper, which forks the process. On the first socket the keeper sends the process's
 * id, and then answers for waitid(), which only a parent can call. On the second the process gets
 * its files, arguments and variables, which the warm program itself therefore never holds. */
#ifndef KA_BASE_WARM_H
#define KA_BASE_WARM_H

#include "base/launch.h"

#include <signal.h>

/** Launches with equal recipes share a warm program. */
struct ka_warm_recipe {
    char *const *argv;
    char *const *env;  /**< what it starts with; a process gets its own variables on top of these */
    bool counts_cores; /**< as it starts, so that another number of them needs another program */
};

/** Warm programs are kept from the first begin to the last end. Outside those, none is used. */
void ka_warm_begin(void);
void ka_warm_end(void);

/* For launch.c. */
/** Sets `pid` and `keeper`, for a process that leads a group and waits for ka_warm_release(). False
 * if there is no warm program to be had. */
bool ka_warm_fork(const ka_warm_recipe *recipe, ka_launched *launched, int *channel);
/** False, with errno set, if the process could not be told what to do. */
bool ka_warm_release(const ka_launch_policy *policy, int output, int errors, pid_t pid,
                     int channel);
/** As waitid(). A process whose keeper is gone counts as killed. */
siginfo_t ka_warm_wait(int keeper, int options);

#endif
