/** Follows a kernel's branches: builds it a second time where that is needed, explores it, and
 * lists the cases that its paths call for. Those are judged on the user's own build, like any
 * others. */
#ifndef KA_STEER_STEERING_H
#define KA_STEER_STEERING_H

#include "steer/agenda.h"
#include "steer/census.h"
#include "steer/head_start.h"

/** Set the fields up to `threads`, and zero the rest. Do not copy it. */
typedef struct ka_steering {
    const ka_source *source;
    const ka_problem *problem;
    ka_runner *users_runner;
    ka_head_start *head_start; /**< begun or not */
    ka_effort effort;
    uint64_t seed;
    int threads; /**< that the kernel is told it has */

    ka_agenda agenda;
    ka_branches branches;
    bool late; /**< a deadline stopped it, and then it has neither */

    ka_target target;
    ka_arena arena;
    ka_runner runner;
    ka_prober prober;
    ka_explorer explorer;
    pthread_t thread;
    bool apart, arena_open; /**< the former, while that thread has the work */
    atomic_bool unwanted;
} ka_steering;

/** Starts whatever can go on beside the plan's cases, on a thread of its own. */
void ka_steering_begin(ka_steering *steering);
/** Does or waits for the rest, and leaves `agenda` and `branches`. A kernel that cannot be followed
 * is no error. With a `deadline_s`, by ka_now_s(), it gives up then. */
ka_code ka_steering_finish(ka_steering *steering, double deadline_s, ka_error *error);
/** After that, counts the lines that these cases ran. */
ka_code ka_steering_count_lines(ka_steering *steering, const ka_case *judged, int count,
                                ka_error *error);
/** Stops it at any stage. `branches` is left to the caller. */
void ka_steering_close(ka_steering *steering);

#endif
