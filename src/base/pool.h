/** A small pool of threads for loops whose steps are independent. */
#ifndef KA_BASE_POOL_H
#define KA_BASE_POOL_H

#include "base/common.h"

#include <pthread.h>

enum { KA_MAX_THREADS = 16 };

/** Everywhere, a NULL pool means the calling thread alone. One thread drives a pool at a time. */
typedef struct ka_pool ka_pool;

/** Does steps [begin, end). `thread` is below ka_pool_threads(), for indexing private state. */
typedef void ka_pool_task(void *context, int64_t begin, int64_t end, int thread);

/** `threads` counts the caller; 0 means one for each core. NULL when one thread is all that was
 * asked for or could be had. */
ka_pool *ka_pool_new(int threads);
void ka_pool_free(ka_pool *pool);
int ka_pool_threads(const ka_pool *pool);

/** Does steps [0, count) in pieces of at most `grain`, and returns when all are done. A single
 * piece runs on the caller and wakes nobody. */
void ka_pool_for(ka_pool *pool, int64_t count, int64_t grain, ka_pool_task *task, void *context);

/** As pthread_create(), for a thread that leaves all signals but its own faults to the others. */
bool ka_thread_start_deaf(pthread_t *thread, void *(*work)(void *context), void *context);

#endif
