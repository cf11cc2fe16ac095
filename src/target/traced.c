/* A call runs in a fork, so that it can be abandoned at any point, may crash, and meets no trace of
 * the calls before it. */
#include "target/traced.h"

#include "base/launch.h"
#include "target/branch_log.h"
#include "target/coverage_hooks.h"
#include "target/stage.h"

#include <dirent.h>
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <link.h>
#include <signal.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

_Static_assert((int)KA_HOOK_REALS == KA_COMPARES_REALS &&
                   (int)KA_HOOK_CONSTANT == KA_COMPARES_CONSTANT,
               "the hooks repeat these");

enum { MOST_SWITCH_CASES = 128 };

static struct {
    ka_kernel kernel, *inner;
    const ka_coverage_hooks *hooks;
    uintptr_t bias, start, end; /* of the build in memory */
    uintptr_t stack_top;
    bool called;
    int ignored_threads;
    ka_device *device;
    char *blocks[KA_MAX_BUFFERS]; /* on that */
    int64_t block_bytes[KA_MAX_BUFFERS];
    void (*limit_nesting)(int levels); /* OpenMP's; at 0 the calling thread does all the work */
} traced;

/* As the build's listing gives it; 0 for an address elsewhere. */
static uint32_t within_build(const void *address)
{
    uintptr_t at = (uintptr_t)address;
    return at >= traced.start && at < traced.end ? (uint32_t)(at - traced.bias) : 0;
}

static void on_block(void *address)
{
    ka_record_block(within_build(address));
}

/* A helper such as min() or is_multiple() makes a different comparison for each of its callers. A
 * frame starts with the one before it and its return address, unless a pragma dropped it. */
__attribute__((no_sanitize("address"))) static uint64_t site_of(void *const *frame, void *address)
{
    enum { MOST_STACK_BYTES = 64 << 20 };
    uintptr_t outer = (uintptr_t)frame[0], own = (uintptr_t)frame;
    bool sound = outer > own && outer < traced.stack_top && outer % sizeof *frame == 0 &&
                 traced.stack_top - own < MOST_STACK_BYTES;
    uint64_t caller = sound ? within_build(((void *const *)frame[0])[1]) : 0;
    return caller << 32 | within_build(address);
}

static void on_compare(void *const *frame, void *address, double left, double right, int traits)
{
    ka_record_comparison(site_of(frame, address), left, right, traits);
}

static void on_switch(void *const *frame, void *address, unsigned long long value,
                      const unsigned long long *cases)
{
    for (uint64_t i = 0; i < cases[0] && i < MOST_SWITCH_CASES; i++)
        ka_record_comparison((i + 1) << 32 | (uint32_t)site_of(frame, address),
                             (double)(int64_t)cases[2 + i], (double)(int64_t)value,
                             KA_COMPARES_CONSTANT);
}

/* The folder has a link for each thread, and the usual two. */
static int count_threads(void)
{
    struct stat about;
    return stat("/proc/self/task", &about) == 0 ? (int)about.st_nlink - 2 : 1;
}

static bool has_threads(void)
{
    return count_threads() > 1 + traced.ignored_threads;
}

void ka_traced_ignore_threads(void)
{
    traced.ignored_threads = count_threads() - 1;
}

static bool others_are_busy(void)
{
    DIR *listing = opendir("/proc/self/task");
    int busy = 0;
    for (struct dirent *item; listing && (item = readdir(listing));) {
        char path[64];
        ka_format(path, sizeof path, "/proc/self/task/%s/stat", item->d_name);
        busy += item->d_name[0] != '.' && strchr("RD", ka_process_state(path));
    }
    if (listing)
        closedir(listing);
    return busy > 1;
}

/* Where the other threads had got to would depend on the load. So the first to reach the limit
 * waits until each has reached it too, has ended or is asleep; and looks again, in case one was
 * woken behind its back. */
static void abandon(ka_branch_log *log)
{
    enum { LOOKS = 3, PAUSE_US = 200, MOST_PAUSES = 20000 };
    static atomic_flag taken = ATOMIC_FLAG_INIT;
    while (atomic_flag_test_and_set(&taken))
        pause();
    for (int quiet = 0, pauses = 0; quiet < LOOKS && pauses < MOST_PAUSES && has_threads();
         pauses++) {
        usleep(PAUSE_US);
        quiet = others_are_busy() ? 0 : quiet + 1;
    }
    log->cut = true;
    _exit(0);
}

static ka_ending record(ka_driver *driver, ka_branch_log *log)
{
    traced.stack_top = (uintptr_t)__builtin_frame_address(0);
    if (traced.limit_nesting)
        traced.limit_nesting(log->every_thread);
    ka_record_begin(log, abandon);
    for (int i = 0; !traced.called && i < KA_EARLY_BLOCKS; i++)
        if (traced.hooks->early[i])
            on_block(traced.hooks->early[i]);
    ka_ending ending = traced.inner->run(traced.inner, driver);
    ka_record_end();
    return ending;
}

static ka_ending run_in_fork(ka_driver *driver, ka_branch_log *log)
{
    log->crashed = true;
    pid_t child = fork();
    if (child == 0) {
        /* The worker's handlers would answer the judge. */
        signal(SIGSEGV, SIG_DFL);
        signal(SIGBUS, SIG_DFL);
        signal(SIGILL, SIG_DFL);
        record(driver, log);
        log->crashed = false;
        _exit(0);
    }
    if (child < 0) {
        ka_format(driver->message, sizeof driver->message, "cannot fork: %s", strerror(errno));
        return KA_ABORTED;
    }
    while (waitpid(child, NULL, 0) < 0 && errno == EINTR)
        continue;
    log->crashed &= !log->cut;
    return KA_RETURNED;
}

/* Keeps the buffer's place in its page. */
static void move_to_device(ka_buffer *buffer)
{
    ka_device *device = traced.device;
    char **block = &traced.blocks[buffer->slot];
    int64_t lead = (int64_t)((uintptr_t)buffer->data % (uintptr_t)ka_page_bytes());
    int64_t bytes = lead + ka_buffer_extent_bytes(buffer) + 1;
    if (bytes > traced.block_bytes[buffer->slot]) {
        if (*block)
            device->release(device, *block);
        *block = device->allocate(device, (size_t)(2 * bytes), KA_GUARD_NEITHER);
        traced.block_bytes[buffer->slot] = *block ? 2 * bytes : 0;
        if (*block)
            device->clear(device, *block, (size_t)(2 * bytes));
    }
    buffer->data = *block ? *block + lead : NULL;
}

/* A launcher's worker is dear to replace, so only a call that waits for ever is abandoned. */
static ka_ending run_launcher(ka_driver *driver, ka_branch_log *log)
{
    enum { LAUNCHER_STEPS = 1 << 26 };
    ka_device *device = traced.device;
    ka_call moved = *driver->calls;
    const ka_call *original = driver->calls;
    log->step_limit = LAUNCHER_STEPS;
    device->state = KA_DEVICE_WELL;
    if (device->enter)
        device->enter(device, true);
    for (int i = 0; i < KA_MAX_BUFFERS; i++)
        if (moved.buffers[i].data)
            move_to_device(&moved.buffers[i]);
    driver->calls = &moved;
    if (!device->state)
        record(driver, log);
    driver->calls = original;
    device->synchronise(device);
    if (device->enter)
        device->enter(device, false);
    return device->state == KA_DEVICE_BROKEN ? KA_CORRUPTED : KA_RETURNED;
}

static ka_ending run(ka_kernel *kernel, ka_driver *driver)
{
    (void)kernel;
    ka_branch_log *log = driver->calls->log;
    /* A fork would lack the threads of a pool that is already there. */
    ka_ending ending = traced.device                   ? run_launcher(driver, log)
                       : log->lasting || has_threads() ? record(driver, log)
                                                       : run_in_fork(driver, log);
    traced.called = true;
    return ending;
}

static int64_t workspace_bytes(ka_kernel *kernel, const ka_call *call)
{
    (void)kernel;
    return traced.inner->workspace_bytes(traced.inner, call);
}

static void close_kernel(ka_kernel *kernel)
{
    (void)kernel;
    traced.inner->close(traced.inner);
}

/* The user's own build says whatever the kernel has to say. */
static void silence(void)
{
    int nowhere = open("/dev/null", O_WRONLY | O_CLOEXEC);
    dup2(nowhere, STDOUT_FILENO);
    dup2(nowhere, STDERR_FILENO);
    close(nowhere);
}

ka_code ka_traced_wrap(const char *library, ka_device *device, ka_kernel **kernel, ka_error *error)
{
    void *handle = dlopen(library, RTLD_NOW | RTLD_NOLOAD);
    ka_coverage_hooks *hooks = handle ? dlsym(handle, KA_COVERAGE_HOOKS) : NULL;
    Dl_info about;
    struct link_map *map;
    if (!hooks)
        return KA_OK;
    if (!dladdr1(hooks, &about, (void **)&map, RTLD_DL_LINKMAP))
        return ka_fail(error, KA_BUILD, "cannot find the kernel's second build in memory");
    traced.bias = map->l_addr;
    traced.start = (uintptr_t)about.dli_fbase;
    traced.end = (uintptr_t)hooks; /* data follows code */
    void *limit = dlsym(handle, "omp_set_max_active_levels");
    memcpy(&traced.limit_nesting, &limit, sizeof limit);
    traced.hooks = hooks;
    traced.device = device;
    traced.inner = *kernel;
    traced.kernel =
        (ka_kernel){run, traced.inner->workspace_bytes ? workspace_bytes : NULL, close_kernel};
    hooks->block = on_block;
    hooks->compare = on_compare;
    hooks->choose = on_switch;
    silence();
    *kernel = &traced.kernel;
    return KA_OK;
}
