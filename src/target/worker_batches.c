#include "target/worker_batches.h"

#include <sched.h>

/* The judge narrows this thread's cores so that it wakes beside its data. They widen again before
 * the kernel runs, because any thread that the kernel starts inherits them. */
static int next(ka_stopwatch *watch)
{
    cpu_set_t cores;
    bool known = sched_getaffinity(0, sizeof cores, &cores) == 0;
    ka_request request;
    ka_worker_send(&(ka_reply){KA_REPLY_READY, .lap = watch->lap, .facts = watch->driver.facts});
    if (!ka_worker_receive(&request))
        return 0;
    if (known)
        sched_setaffinity(0, sizeof cores, &cores);
    return request.count;
}

static void meet(void)
{
    ka_request request;
    ka_worker_send(&(ka_reply){KA_REPLY_MEETING});
    ka_worker_receive(&request);
}

void ka_worker_serve_batches(ka_kernel *kernel, const ka_request *request, ka_outcome *outcome)
{
    ka_stopwatch watch = {.next = next, .meet = request->batching.staged ? meet : NULL};
    ka_stopwatch_run(&watch, kernel, &request->call, &request->batching, outcome);
}
