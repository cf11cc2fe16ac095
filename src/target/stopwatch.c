#include "target/stopwatch.h"

#include "base/cpu.h"
#include "base/text.h"

#include <math.h>
#include <stdlib.h>
#include <time.h>

static double processor_s(void)
{
    struct timespec used;
    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &used);
    return (double)used.tv_sec + 1e-9 * (double)used.tv_nsec;
}

static bool next(ka_driver *driver)
{
    ka_stopwatch *watch = (ka_stopwatch *)driver;
    int count = watch->next(watch);
    if (count > 0)
        driver->count = count;
    return count > 0;
}

static void start(ka_driver *driver)
{
    ka_stopwatch *watch = (ka_stopwatch *)driver;
    if (watch->meet)
        watch->meet();
    watch->lap.processor_s = processor_s();
    /* The first reading after a pause is slow, and would be partly inside the lap. */
    ka_now_s();
    watch->lap.start_s = ka_now_s();
}

static void stop(ka_driver *driver, double device_s)
{
    ka_stopwatch *watch = (ka_stopwatch *)driver;
    watch->lap.stop_s = ka_now_s();
    watch->lap.processor_s = processor_s() - watch->lap.processor_s;
    watch->lap.device_s = device_s;
    if (watch->meet)
        watch->meet();
}

static ka_call *spread_calls(const ka_call *first, const ka_batching *batching)
{
    ka_call *calls = malloc((size_t)batching->capacity * sizeof *calls);
    for (int i = 0; calls && i < batching->capacity; i++) {
        calls[i] = *first;
        for (int b = 0; b < KA_MAX_BUFFERS; b++) {
            ka_buffer *buffer = &calls[i].buffers[b];
            if (!buffer->data)
                continue;
            buffer->data += i * batching->pitch_bytes[buffer->slot];
            buffer->region += i * batching->pitch_bytes[buffer->slot];
        }
    }
    return calls;
}

bool ka_stopwatch_run(ka_stopwatch *watch, ka_kernel *kernel, const ka_call *first,
                      const ka_batching *batching, ka_outcome *outcome)
{
    ka_call *calls = spread_calls(first, batching);
    watch->driver = (ka_driver){.calls = calls,
                                .count = 1,
                                .next = next,
                                .start = start,
                                .stop = stop,
                                .timed = true,
                                .cold = batching->cold,
                                .whole = batching->whole};
    uint64_t mode = ka_fp_mode_get();
    *outcome = (ka_outcome){calls ? kernel->run(kernel, &watch->driver) : KA_ABORTED,
                            .fault_slot = -1};
    ka_fp_mode_set(mode);
    ka_format(outcome->message, sizeof outcome->message, "%s",
              calls ? watch->driver.message : "out of memory");
    bool ran = calls;
    free(calls);
    return ran;
}

static void do_nothing(void)
{
}

double ka_stopwatch_empty_s(int count)
{
    void (*volatile kernel)(void) = do_nothing;
    ka_stopwatch watch = {0};
    double least_s = INFINITY;
    for (int attempt = 0; attempt < 16; attempt++) {
        start(&watch.driver);
        for (int i = 0; i < count; i++)
            kernel();
        stop(&watch.driver, -1);
        least_s = fmin(least_s, watch.lap.stop_s - watch.lap.start_s);
    }
    return least_s / count;
}
