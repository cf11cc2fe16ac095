/** What the checks of a batch share, though each is a process of its own: warm programs (warm.h),
 * and a shelf for each problem (shelf.h). The process that starts them keeps both. Nothing of it
 * has a name in the file system, and no worker inherits any of it. */
#ifndef KA_BASE_DEPOT_H
#define KA_BASE_DEPOT_H

#include "base/launch.h"
#include "base/shelf.h"
#include "base/text.h"

#include <pthread.h>

enum { KA_MOST_SHELVES = 256 };

/** Start from {0}. */
typedef struct ka_depot {
    bool open;
    int sockets[2]; /**< its own, and the one that it gives out */
    pthread_t thread;
    int64_t limit_bytes;
    struct ka_depot_shelf {
        ka_label label;
        int file;
    } shelves[KA_MOST_SHELVES]; /**< the most lately used comes first */
    int shelf_count;
} ka_depot;

/** The shelves that were used longest ago are dropped once all hold `limit_bytes`. */
ka_code ka_depot_open(ka_depot *depot, int64_t limit_bytes, ka_error *error);
/** Lets the kassay program that `policy` starts use the depot. `env` becomes its environment,
 * starting from this process's if it is empty. */
void ka_depot_admit(const ka_depot *depot, ka_launch_policy *policy, ka_strings *env);
/** After all those have ended. */
void ka_depot_close(ka_depot *depot);

/** For such a program, before it starts a thread or a process. Without a depot it does nothing. */
void ka_depot_join(void);
bool ka_depot_is_joined(void);
/** False if there is no depot, or it has no shelf to give. */
bool ka_depot_shelf(const ka_label *label, ka_shelf *shelf);

#endif
