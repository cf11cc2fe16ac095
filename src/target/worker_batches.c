#include "target/worker_batches.h"

#include <sched.h>

typedef struct served_watch {
    ka_stopwatch watch;
    ka_kernel *kernel;
    ka_window *window;
} served_watch;

static bool receive_batch(const served_watch *served, ka_request *request)
{
    while (ka_worker_receive(request)) {
        if (request->kind != KA_REQUEST_ORDER)
            return true;
        ka_reply reply = {KA_REPLY_DONE};
        ka_invoke_order(served->kernel, served->window, &reply.outcome);
        ka_worker_send(&reply);
    }
    return false;
}

/* The judge narrows this thread's cores so that it wakes beside its data. They widen again before
 * the kernel runs, because any thread that the kernel starts inherits them. */
static int next(ka_stopwatch *watch)
{
    cpu_set_t cores;
    bool known = sched_getaffinity(0, sizeof cores, &cores) == 0;
    ka_request request;
    ka_worker_send(&(ka_reply){KA_REPLY_READY, .lap = watch->lap, .facts = watch->driver.facts});
    if (!receive_batch((served_watch *)watch, &request))
        return 0;
    if (known)
        sched_setaffinity(0, sizeof cores, &cores);
    watch->driver.preparing = request.preparing;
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
    served_watch served = {{.next = next, .meet = request->batching.staged ? meet : NULL},
                           kernel,
                           request->call.window};
    ka_stopwatch_run(&served.watch, kernel, &request->call, &request->batching, outcome);
}
