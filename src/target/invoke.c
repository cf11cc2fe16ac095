#include "target/invoke.h"

#include "base/cpu.h"
#include "base/delay.h"

#include <math.h>
#include <stdlib.h>

typedef struct single_call {
    ka_driver driver;
    ka_outcome *outcome;
    ka_kernel *kernel;
    const ka_invoke_hooks *hooks;
    char *saved; /* the buffers as they were before the setup, which planners overwrite */
    bool made;
    uint64_t mode;
    double wall_s, processor_s;
} single_call;

/* Returns the bytes that all regions take, and copies them if there is somewhere to. The workspace
 * is left out: what a setup puts there is meant for the call. */
static size_t copy_regions(const ka_call *call, int count, char *saved, bool restore)
{
    size_t total = 0;
    for (int i = 0; i < count; i++) {
        const ka_buffer *buffer = &call->buffers[i];
        size_t bytes = buffer->data && !call->window ? (size_t)buffer->region_bytes : 0;
        if (saved && bytes)
            memcpy(restore ? buffer->region : saved + total,
                   restore ? saved + total : buffer->region, bytes);
        total += bytes;
    }
    return total;
}

static void blank_inputs(const ka_call *call)
{
    for (int i = 0; i < call->input_count && !call->window; i++)
        if (call->buffers[i].data)
            memset(call->buffers[i].region, 0, (size_t)call->buffers[i].region_bytes);
}

static bool next(ka_driver *driver)
{
    single_call *single = (single_call *)driver;
    if (single->made)
        return false;
    if (single->saved) {
        copy_regions(driver->calls, driver->calls->tensor_count, single->saved, true);
        if (driver->calls->crew.blanking)
            blank_inputs(driver->calls);
        if (single->hooks)
            single->hooks->set_up();
    }
    return single->made = true;
}

static void start(ka_driver *driver)
{
    single_call *single = (single_call *)driver;
    if (single->hooks)
        single->hooks->before(single->kernel, driver->calls);
    single->mode = ka_fp_mode_get();
    single->processor_s = ka_process_s();
    single->wall_s = ka_now_s();
}

static const double notable_wait_s = 2e-3;

/* Takes off all the time that the process has waited for a processor since this was last asked,
 * which is at least what it has in this call. That cannot be told if threads have ended since. */
static double without_delay_s(double wall_s)
{
    static const double least_thread_s = 5e-6;
    static _Thread_local double before_s, ended_before_s;
    double ended_s, delay_s = ka_process_delay_s(&ended_s), since_s = delay_s - before_s;
    bool whole = ended_s - ended_before_s < least_thread_s;
    before_s = delay_s;
    ended_before_s = fmax(ended_s, ended_before_s);
    return whole && delay_s >= 0 && since_s >= 0 ? wall_s - since_s : 0;
}

static void stop(ka_driver *driver, double device_s)
{
    single_call *single = (single_call *)driver;
    ka_fp_mode_describe(single->mode, ka_fp_mode_get(), single->outcome->mode_changed,
                        sizeof single->outcome->mode_changed);
    double wall_s = ka_now_s() - single->wall_s;
    double host_s = fmin(wall_s, ka_process_s() - single->processor_s);
    if (wall_s - host_s > notable_wait_s)
        host_s = fmax(host_s, without_delay_s(wall_s));
    single->outcome->busy_s = fmax(host_s, device_s);
    if (single->hooks)
        single->hooks->after(driver->calls);
}

void ka_invoke(ka_kernel *kernel, const ka_call *call, const ka_invoke_hooks *hooks,
               ka_outcome *outcome)
{
    *outcome = (ka_outcome){.fault_slot = -1};
    single_call single = {{call, 1, next, start, stop}, outcome, kernel, hooks};
    if (kernel->has_setup) {
        single.saved = malloc(copy_regions(call, call->tensor_count, NULL, false) + 1);
        if (!single.saved) {
            outcome->ending = KA_ABORTED;
            ka_format(outcome->message, sizeof outcome->message, "out of memory");
            return;
        }
        copy_regions(call, call->tensor_count, single.saved, false);
        if (call->crew.blanking == KA_BLANK_THROUGHOUT)
            blank_inputs(call);
    }
    uint64_t mode = ka_fp_mode_get();
    outcome->ending = kernel->run(kernel, &single.driver);
    ka_fp_mode_set(mode);
    if (single.saved && call->crew.blanking)
        copy_regions(call, call->input_count, single.saved, true);
    outcome->stray = single.driver.stray;
    outcome->bad_address = single.driver.bad_address;
    memcpy(outcome->breach, single.driver.breach, sizeof outcome->breach);
    memcpy(outcome->caution, single.driver.caution, sizeof outcome->caution);
    outcome->in_setup = kernel->has_setup && !single.made;
    ka_format(outcome->message, sizeof outcome->message, "%s", single.driver.message);
    free(single.saved);
}

void ka_invoke_order(ka_kernel *kernel, ka_window *window, ka_outcome *outcome)
{
    *outcome = (ka_outcome){KA_DECLINED, .fault_slot = -1};
    double wall_s = ka_now_s(), processor_s = ka_process_s();
    if (kernel->serve)
        outcome->ending = kernel->serve(kernel, window, outcome->message);
    outcome->busy_s = fmin(ka_now_s() - wall_s, ka_process_s() - processor_s);
}
