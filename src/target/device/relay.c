#include "target/device/relay.h"

#include "base/text.h"
#include "target/device/mirror.h"

#include <math.h>
#include <stdlib.h>

typedef struct relay {
    ka_kernel kernel;
    ka_kernel *inner;
    ka_mirror mirror;
    char *sweeper; /* a block that is cleared to empty the cache */
    double idle_s; /* what the device's clock reads around no work; negative if it cannot say */
    char device_name[128];
} relay;

/* The driver that the inner kernel sees. */
typedef struct passage {
    ka_driver driver;
    ka_driver *outer;
    relay *self;
    bool setting_up;
} passage;

static void send_batch(passage *p)
{
    ka_mirror *mirror = &p->self->mirror;
    ka_mirror_send(mirror, p->outer->calls, p->outer->count);
    p->driver.calls = mirror->calls;
    p->driver.count = mirror->count;
}

static void fetch_batch(passage *p)
{
    ka_stray stray = ka_mirror_fetch(&p->self->mirror);
    if (stray.seen && p->outer->timed)
        ka_device_fail(p->self->mirror.device, KA_DEVICE_REFUSED, "strays outside its buffers");
    if (stray.seen && !p->outer->stray.seen)
        p->outer->stray = stray;
}

static bool next(ka_driver *driver)
{
    passage *p = (passage *)driver;
    ka_device *device = p->self->mirror.device;
    /* What a setup leaves in the workspace is meant for the call. */
    if (p->setting_up) {
        p->setting_up = false;
        device->synchronise(device);
        fetch_batch(p);
    }
    if (device->state || !p->outer->next(p->outer))
        return false;
    send_batch(p);
    return !device->state;
}

/* Twice the cache's size leaves nothing else in it, whichever lines it prefers to evict. */
static void empty_cache(relay *self)
{
    ka_device *device = self->mirror.device;
    size_t bytes = 2 * (size_t)ka_max(device->cache_bytes, 1 << 20);
    if (!self->sweeper)
        self->sweeper = device->allocate(device, bytes);
    if (self->sweeper)
        device->clear(device, self->sweeper, bytes);
    device->synchronise(device);
}

static double time_nothing(ka_device *device)
{
    double least_s = INFINITY;
    for (int attempt = 0; attempt < 8; attempt++) {
        device->start(device);
        least_s = fmin(least_s, device->stop(device));
    }
    return least_s;
}

static void start(ka_driver *driver)
{
    passage *p = (passage *)driver;
    if (p->outer->timed && p->self->idle_s == 0)
        p->self->idle_s = time_nothing(p->self->mirror.device);
    if (p->outer->cold)
        empty_cache(p->self);
    p->outer->start(p->outer);
    p->self->mirror.device->start(p->self->mirror.device);
}

static void stop(ka_driver *driver, double unknown_s)
{
    (void)unknown_s;
    passage *p = (passage *)driver;
    ka_device *device = p->self->mirror.device;
    p->outer->stop(p->outer, device->stop(device));
    fetch_batch(p);
    if (!p->outer->timed)
        return;
    p->outer->facts.allocated_bytes = device->own_bytes ? device->own_bytes(device) : 0;
    p->outer->facts.empty_s = fmax(p->self->idle_s, 0) / driver->count;
}

static ka_ending run(ka_kernel *kernel, ka_driver *outer)
{
    static const ka_ending endings[] = {[KA_DEVICE_EXCEEDED] = KA_DECLINED,
                                        [KA_DEVICE_REFUSED] = KA_RAISED,
                                        [KA_DEVICE_BROKEN] = KA_CORRUPTED,
                                        [KA_DEVICE_UNFIT] = KA_ABORTED};
    relay *self = (relay *)kernel;
    ka_device *device = self->mirror.device;
    passage p = {
        {outer->calls, outer->count, next, start, stop, .timed = outer->timed, .moves = true},
        outer,
        self,
        kernel->has_setup};
    device->state = KA_DEVICE_WELL;
    self->mirror.timed = outer->timed;
    ka_format(outer->facts.device, sizeof outer->facts.device, "%s", self->device_name);
    ka_format(outer->facts.timer, sizeof outer->facts.timer, "%s", device->timer);
    outer->facts.knows_memory = true;

    if (p.setting_up)
        send_batch(&p);
    ka_mirror_keep(&self->mirror, p.setting_up);
    ka_ending ending = device->state ? KA_RETURNED : self->inner->run(self->inner, &p.driver);
    /* A teardown's error must not be blamed on the next case. */
    device->synchronise(device);
    ka_mirror_keep(&self->mirror, false);
    ka_format(outer->message, sizeof outer->message, "%s",
              device->state ? device->message : p.driver.message);
    return device->state ? endings[device->state] : ending;
}

static int64_t workspace_bytes(ka_kernel *kernel, const ka_call *call)
{
    ka_kernel *inner = ((relay *)kernel)->inner;
    return inner->workspace_bytes(inner, call);
}

static void close_kernel(ka_kernel *kernel)
{
    relay *self = (relay *)kernel;
    ka_device *device = self->mirror.device;
    self->inner->close(self->inner);
    ka_mirror_free(&self->mirror);
    if (self->sweeper)
        device->release(device, self->sweeper);
    device->close(device);
    free(self);
}

ka_code ka_relay_new(ka_kernel *inner, ka_device *device, const char *device_name, bool bare,
                     ka_kernel **kernel, ka_error *error)
{
    relay *self = calloc(1, sizeof *self);
    if (!self) {
        inner->close(inner);
        device->close(device);
        return ka_fail_memory(error);
    }
    self->kernel = *inner;
    self->kernel.run = run;
    self->kernel.workspace_bytes = inner->workspace_bytes ? workspace_bytes : NULL;
    self->kernel.close = close_kernel;
    self->inner = inner;
    self->mirror = (ka_mirror){device, bare};
    ka_format(self->device_name, sizeof self->device_name, "%s", device_name);
    *kernel = &self->kernel;
    return KA_OK;
}
