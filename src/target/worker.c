#include "target/worker.h"

#include "target/convention.h"
#include "target/faults.h"
#include "target/linger.h"
#include "target/loaded.h"
#include "target/second_caller.h"
#include "target/stalls.h"
#include "target/threads.h"
#include "target/vectors.h"
#include "target/worker_batches.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <unistd.h>

/* A worker process has one kernel, and its signal handler needs these. */
static int channel = -1, arena_file = -1;
static ka_mapping mapping;

void ka_worker_send(const ka_reply *reply)
{
    while (send(channel, reply, sizeof *reply, MSG_NOSIGNAL) < 0 && errno == EINTR)
        continue;
}

bool ka_worker_receive(ka_request *request)
{
    ssize_t received;
    while ((received = recv(channel, request, sizeof *request, 0)) < 0 && errno == EINTR)
        continue;
    return received == (ssize_t)sizeof *request;
}

static void report_fault(int signal, siginfo_t *about, void *context)
{
    ka_reply reply = {KA_REPLY_DONE, .outcome = {.ending = KA_CRASHED, .code = signal}};
    ka_outcome *outcome = &reply.outcome;
    outcome->fault_slot = ka_mapping_locate(&mapping, about->si_addr, &outcome->fault_offset);
    outcome->fault_unaddressed =
        about->si_code == SI_KERNEL || (signal == SIGBUS && about->si_code == BUS_ADRALN);
    const char *missing = signal == SIGILL ? ka_fault_missing(about) : NULL;
    if (missing)
        memcpy(outcome->missing, missing, strlen(missing));
    if (signal != SIGILL && about->si_code > 0) {
        outcome->fault_wrote = ka_fault_wrote(about, context);
        ka_watch_explain_crash(about, context, outcome->breach, sizeof outcome->breach);
    }
    ka_worker_send(&reply);
    _exit(128 + signal);
}

/* Out of the low numbers, which a kernel may close or write to by mistake. */
static int adopt(int file)
{
    int moved = fcntl(file, F_DUPFD_CLOEXEC, 100);
    if (moved < 0)
        return file;
    close(file);
    return moved;
}

bool ka_worker_begin(void)
{
    int type = 0;
    socklen_t size = sizeof type;
    if (getsockopt(KA_WORKER_SOCKET, SOL_SOCKET, SO_TYPE, &type, &size) != 0 ||
        type != SOCK_SEQPACKET)
        return false;
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    channel = adopt(KA_WORKER_SOCKET);
    arena_file = adopt(KA_WORKER_ARENA);

    ka_vectors_begin();

    /* The longest vectors, with SME's matrix, make a signal's frame of over 64 KiB. */
    static char stack[1 << 18];
    sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = sizeof stack}, NULL);
    struct sigaction action = {.sa_sigaction = report_fault, .sa_flags = SA_SIGINFO | SA_ONSTACK};
    sigaction(SIGSEGV, &action, NULL);
    sigaction(SIGBUS, &action, NULL);
    sigaction(SIGILL, &action, NULL);
    return true;
}

static void announce_set_up(void)
{
    ka_worker_send(&(ka_reply){KA_REPLY_SET_UP});
}

static sem_t *second_caller;

static void before_call(ka_kernel *kernel, const ka_call *call)
{
    if (call->crew.company == KA_COMPANY_BESIDE)
        second_caller = ka_second_caller_begin(kernel);
    if (call->crew.stalls)
        ka_stalls_begin(call, second_caller);
    else if (second_caller)
        sem_post(second_caller);
}

static void after_call(const ka_call *call)
{
    if (call->crew.stalls)
        ka_stalls_end();
    if (second_caller)
        ka_second_caller_end();
    second_caller = NULL;
}

/* Turns the judge's addresses into this process's. */
static ka_code translate(ka_request *request, ka_error *error)
{
    static ka_slot mapped[KA_MAX_BUFFERS];
    static ka_window *window;
    if (request->call.window) {
        request->call.window = window = window ? window : ka_window_map(arena_file);
        return window ? KA_OK : ka_fail_errno(error, "cannot map the buffers");
    }
    if (memcmp(mapped, request->slots, sizeof mapped) != 0) {
        KA_TRY(ka_mapping_open(&mapping, arena_file, request->slots, error));
        memcpy(mapped, request->slots, sizeof mapped);
    }
    if (request->call.log)
        request->call.log =
            (void *)(mapping.starts[KA_WORKSPACE] +
                     ((uintptr_t)request->call.log - request->starts[KA_WORKSPACE]));
    for (int i = 0; i < KA_MAX_BUFFERS; i++) {
        ka_buffer *buffer = &request->call.buffers[i];
        if (!buffer->data)
            continue;
        char *start = mapping.starts[buffer->slot];
        buffer->data = start + ((uintptr_t)buffer->data - request->starts[buffer->slot]);
        buffer->region = start + ((uintptr_t)buffer->region - request->starts[buffer->slot]);
    }
    return KA_OK;
}

static void serve_call(ka_kernel *kernel, ka_request *request, ka_outcome *outcome)
{
    ka_error error;
    ka_nudge seed = request->call.nudge;
    if (seed.key && seed.size == 0) {
        srand((unsigned)(seed.key >> 32));
        srand48((long)(seed.key >> 32));
    }
    ka_code code = translate(request, &error);
    if (code == KA_OK && request->call.crew.company == KA_COMPANY_KEPT &&
        !ka_second_caller_keep(&request->call))
        code = ka_fail_memory(&error);
    if (code != KA_OK) {
        outcome->ending = KA_ABORTED;
        ka_format(outcome->message, sizeof outcome->message, "%s", error.message);
    } else if (request->kind == KA_REQUEST_ORDER) {
        ka_invoke_order(kernel, request->call.window, outcome);
    } else if (request->kind == KA_REQUEST_SESSION) {
        ka_worker_serve_batches(kernel, request, outcome);
    } else {
        static const ka_invoke_hooks hooks = {announce_set_up, before_call, after_call};
        ka_invoke(kernel, &request->call, &hooks, outcome);
    }
}

/* The processor time of all other threads, dead ones too. The two clocks cannot be read at once, so
 * this errs high or low as asked. */
static double others_s(bool high)
{
    double process_s = high ? 0 : ka_process_s(), own_s = ka_thread_s();
    return (high ? ka_process_s() : process_s) - own_s;
}

void ka_worker_serve(ka_kernel *kernel, const char *failure)
{
    ka_reply reply = {KA_REPLY_DONE, kernel && kernel->has_setup};
    reply.runs_forward = kernel && kernel->runs_forward;
    reply.page_bytes = (int)ka_page_bytes();
    reply.vector_bits = ka_vectors_in_use();
    reply.outcome.ending = kernel ? KA_RETURNED : KA_ABORTED;
    ka_format(reply.note, sizeof reply.note, "%s", kernel ? kernel->note : failure);
    ka_lingering lingering = {0};
    int threads = 0;
    double loaded_s = others_s(true);
    for (ka_request request;;) {
        fflush(stdout);
        ka_loaded_note();
        ka_worker_send(&reply);
        ka_linger(&lingering, channel);
        if (!kernel || !ka_worker_receive(&request))
            return;
        reply = (ka_reply){KA_REPLY_DONE};
        if (request.call.crew.threads && request.call.crew.threads != threads)
            ka_threads_set(threads = request.call.crew.threads);
        if (request.kind == KA_REQUEST_THREADS) {
            reply.outcome.threaded = others_s(false) > loaded_s;
            reply.outcome.has_twin = kernel->twin != NULL;
        } else if (request.kind != KA_REQUEST_WORKSPACE) {
            serve_call(kernel, &request, &reply.outcome);
        } else if (kernel->workspace_bytes) {
            reply.outcome.workspace_bytes = kernel->workspace_bytes(kernel, &request.call);
        }
    }
}
