#include "target/child.h"

#include "base/marks.h"
#include "target/cell.h"

#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum { TICK_MS = 25, MOST_PATIENCE = 8 };

ka_code ka_child_spawn(ka_child *child, char *const *argv, char *const *env,
                       const ka_warm_recipe *warm, int arena_file, ka_error *error)
{
    int sockets[2] = {-1, -1}, output[2] = {-1, -1};
    bool made = socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, sockets) == 0 &&
                pipe2(output, O_CLOEXEC) == 0 && fcntl(output[0], F_SETFL, O_NONBLOCK) == 0;
    ka_launch_policy policy = {argv, .env = env, .shared_count = 2, .warm = warm};
    policy.shared[KA_WORKER_SOCKET - KA_FIRST_SHARED_FILE] = sockets[1];
    policy.shared[KA_WORKER_ARENA - KA_FIRST_SHARED_FILE] = arena_file;
    *child = (ka_child){.channel = sockets[0], .output = output[0]};
    ka_code code = made && ka_launch(&policy, output[1], output[1], &child->process)
                       ? KA_OK
                       : ka_fail_errno(error, "cannot start the worker %s", argv[0]);
    close(sockets[1]);
    close(output[1]);
    if (code != KA_OK) {
        close(sockets[0]);
        close(output[0]);
    }
    return code;
}

void ka_child_send(ka_child *child, const ka_request *request)
{
    child->tail[0] = '\0';
    child->printed_bytes = 0;
    while (send(child->channel, request, sizeof *request, MSG_NOSIGNAL) < 0 && errno == EINTR)
        continue;
}

/* False once the pipe is closed. */
static bool drain(ka_child *child)
{
    char block[1 << 16];
    while (child->printed_bytes <= KA_FLOOD_BYTES) {
        ssize_t count = read(child->output, block, sizeof block);
        if (count <= 0)
            return count < 0;
        int64_t room = sizeof child->tail - 1, fresh = ka_min(count, room);
        int64_t had = (int64_t)strlen(child->tail), kept = ka_min(had, room - fresh);
        memmove(child->tail, child->tail + had - kept, (size_t)kept);
        for (int64_t i = 0; i < fresh; i++)
            child->tail[kept + i] = block[count - fresh + i] ? block[count - fresh + i] : '?';
        child->tail[kept + fresh] = '\0';
        child->printed_bytes += count;
    }
    return true;
}

static int reap(ka_child *child)
{
    int status = ka_launched_end(&child->process);
    drain(child);
    close(child->channel);
    close(child->output);
    return status;
}

void ka_child_stop(ka_child *child)
{
    if (child->process.pid)
        reap(child);
}

double ka_child_processor_s(const ka_child *child)
{
    clockid_t clock;
    struct timespec used = {0};
    if (clock_getcpuclockid(child->process.pid, &clock) == 0)
        clock_gettime(clock, &used);
    return (double)used.tv_sec + 1e-9 * (double)used.tv_nsec;
}

/* Tells a hang from a worker that is starved of processor time on a busy machine. */
typedef struct watch {
    double timeout_s, began_s;
    double first_used_s, last_used_s, last_progress_s;
    double last_count_s;
} watch;

/* Stops the clock while a compiler runs, be it at an import or in a first call. */
static bool builds_too_long(watch *w, ka_child *child)
{
    static const double longest_pause_s = 0.25;
    double now = ka_now_s(), passed_s = now - fmax(w->last_count_s, w->began_s);
    if (!child->cell || passed_s < fmin(longest_pause_s, w->timeout_s / 4))
        return false;
    w->last_count_s = now;
    if (!ka_marked_count(child->cell->keeper.mark).building)
        return false;
    w->began_s += passed_s;
    w->last_progress_s = now;
    child->building_s += passed_s;
    return child->building_s > child->cell->build_timeout_s;
}

static bool is_runnable(const ka_child *child)
{
    char path[64];
    ka_format(path, sizeof path, "/proc/%d/stat", (int)child->process.pid);
    return ka_process_state(path) == 'R';
}

static bool is_overdue(watch *w, const ka_child *child)
{
    double now = ka_now_s(), used = ka_child_processor_s(child);
    if (w->first_used_s < 0)
        w->first_used_s = used;
    if (used > w->last_used_s + 1e-3) {
        w->last_used_s = used;
        w->last_progress_s = now;
    }
    double waited = now - w->began_s;
    bool working = now - w->last_progress_s < w->timeout_s / 2;
    if (waited <= w->timeout_s)
        return false;
    if (used - w->first_used_s > 0.8 * w->timeout_s)
        return true;
    /* A worker that waits for a processor will use up its time in the end, if it does hang. */
    return (!working || waited > MOST_PATIENCE * w->timeout_s) && !is_runnable(child);
}

/* KA_RETURNED if a reply came; KA_EXITED if the worker is gone. */
static ka_ending wait_for_reply(ka_child *child, double timeout_s, ka_reply *reply)
{
    struct pollfd files[2] = {{child->channel, POLLIN}, {child->output, POLLIN}};
    watch w = {.timeout_s = timeout_s, .began_s = ka_now_s(), .first_used_s = -1};
    for (;;) {
        int ready = poll(files, 2, TICK_MS);
        if (ready > 0 && files[1].revents && !drain(child))
            files[1].fd = -1;
        if (child->printed_bytes > KA_FLOOD_BYTES)
            return KA_FLOODED;
        if (ready > 0 && files[0].revents) {
            ssize_t count = recv(child->channel, reply, sizeof *reply, MSG_DONTWAIT);
            if (count == (ssize_t)sizeof *reply)
                return KA_RETURNED;
            if (count <= 0)
                files[0].fd = -1;
        }
        for (int ms = 0;
             files[0].fd < 0 && ms < 10 * TICK_MS && !ka_launched_has_exited(&child->process); ms++)
            usleep(100);
        if (ka_launched_has_exited(&child->process) && poll(files, 1, 0) <= 0)
            return KA_EXITED;
        if (builds_too_long(&w, child) || is_overdue(&w, child) ||
            (child->unwanted && *child->unwanted))
            return KA_HUNG;
    }
}

/* A sanitizer's summary if there is one, and otherwise the last few lines. */
static void quote_output(const ka_child *child, char *buffer, size_t size)
{
    const char *end = child->tail + strlen(child->tail), *from = strstr(child->tail, "SUMMARY: ");
    while (end > child->tail && end[-1] == '\n')
        end--;
    if (from) {
        end = from + strcspn(from, "\n");
    } else {
        from = end;
        for (int lines = 0; from > child->tail && end - from < 400; from--)
            if (from[-1] == '\n' && ++lines == 3)
                break;
    }
    ka_format(buffer, size, "%.*s", (int)(end - from), from);
}

/* The worker runs the user's code, so nothing in its reply is taken on trust. */
static void sanitise(ka_reply *reply)
{
    ka_outcome *outcome = &reply->outcome;
    outcome->message[KA_MESSAGE_SIZE - 1] = reply->note[sizeof reply->note - 1] = '\0';
    outcome->breach[KA_REMARK_SIZE - 1] = outcome->caution[KA_REMARK_SIZE - 1] = '\0';
    outcome->mode_changed[sizeof outcome->mode_changed - 1] = '\0';
    outcome->missing[sizeof outcome->missing - 1] = '\0';
    if ((unsigned)outcome->ending > KA_CRASHED)
        outcome->ending = KA_CRASHED;
    if (outcome->fault_slot < 0 || outcome->fault_slot >= KA_MAX_BUFFERS)
        outcome->fault_slot = -1;
    if (outcome->stray.buffer < 0 || outcome->stray.buffer >= KA_MAX_BUFFERS)
        outcome->stray = (ka_stray){0};
}

void ka_child_await(ka_child *child, double timeout_s, ka_reply *reply)
{
    ka_ending ending = wait_for_reply(child, timeout_s, reply);
    ka_outcome *outcome = &reply->outcome;
    if (ending == KA_RETURNED) {
        sanitise(reply);
        if (outcome->ending >= KA_CORRUPTED)
            reap(child);
    } else {
        bool spinning = ending == KA_HUNG && is_runnable(child);
        int status = reap(child);
        *reply = (ka_reply){KA_REPLY_DONE, .outcome = {.ending = ending, .fault_slot = -1}};
        outcome->code = WIFSIGNALED(status) ? WTERMSIG(status) : WEXITSTATUS(status);
        if (ending == KA_EXITED && WIFSIGNALED(status))
            outcome->ending = KA_CRASHED;
        outcome->uncaught = outcome->ending == KA_CRASHED && outcome->code == SIGSEGV;
        outcome->spinning = spinning;
        if (child->cell && child->building_s > child->cell->build_timeout_s)
            ka_format(outcome->message, sizeof outcome->message,
                      "its build ran for more than %g s (--build-timeout)",
                      child->cell->build_timeout_s);
        else if (child->cell)
            ka_warden_explain(&child->cell->warden, outcome->message, sizeof outcome->message);
    }
    outcome->printed_bytes = child->printed_bytes;
    if (!outcome->message[0] && child->printed_bytes)
        quote_output(child, outcome->message, sizeof outcome->message);
}
