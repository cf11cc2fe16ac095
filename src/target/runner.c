#include "target/runner.h"

#include "target/cell.h"
#include "target/threads.h"
#include "target/vectors.h"
#include "target/warmth.h"

#include <limits.h>
#include <signal.h>
#include <unistd.h>

enum { LOAD_TIMEOUT_S = 120, SETUP_TIMEOUT_FACTOR = 10 };

const char *ka_runner_program(const ka_runner *runner, char buffer[PATH_MAX])
{
    return runner->program ? runner->program : ka_own_program(buffer);
}

static int asked_vector_bits(const ka_runner *runner)
{
    int stated = runner->target->vector_bits;
    return runner->wanted_vector_bits ? runner->wanted_vector_bits : stated & -stated;
}

static void ask_for_vectors(const ka_runner *runner, ka_strings *env)
{
    char *const *inherited = runner->target->env.count ? runner->target->env.items : environ;
    if (!asked_vector_bits(runner))
        return;
    for (bool copies = !env->count; copies && *inherited; inherited++)
        ka_strings_add(env, *inherited);
    ka_strings_printf(env, KA_VECTOR_BITS_VARIABLE "=%d", asked_vector_bits(runner));
}

static ka_code accept_greeting(ka_runner *runner, const ka_reply *reply, ka_error *error)
{
    int asked = asked_vector_bits(runner);
    runner->page_bytes = (int)ka_max(reply->page_bytes, ka_page_bytes());
    runner->vector_bits = reply->vector_bits;
    if (!(asked & runner->target->vector_bits) || !reply->vector_bits ||
        reply->vector_bits == asked)
        return KA_OK;
    ka_runner_stop(runner);
    return ka_fail(error, KA_UNSUPPORTED,
                   "the kernel is meant for SVE vectors of %d bits, but this processor's have %d",
                   asked, reply->vector_bits);
}

static ka_code spawn_worker(ka_runner *runner, ka_error *error)
{
    const ka_target *target = runner->target;
    ka_strings command = {0};
    if (!target->command.count) {
        char self[PATH_MAX];
        ka_strings_add(&command, ka_runner_program(runner, self));
        ka_strings_add(&command, "worker");
        ka_strings_add(&command, "--");
        ka_strings_add(&command, target->kind->name);
        for (int i = 0; i < target->arguments.count; i++)
            ka_strings_add(&command, target->arguments.items[i]);
    }
    ka_strings env = {0};
    if ((runner->launched_threads = runner->crew.threads))
        ka_threads_environment(target->env.items, runner->crew.threads, true, &env);
    ask_for_vectors(runner, &env);
    ka_warmth warmth = {0};
    char *const *whole_env = env.count ? env.items : target->env.items;
    const ka_warm_recipe *warm = ka_warmth_recipe(&warmth, &target->warm_command,
                                                  !runner->timed ? NULL
                                                  : whole_env    ? whole_env
                                                                 : environ);
    ka_strings confined = {0};
    ka_cell_wrap(target->enters_cell ? NULL : target->cell, runner->program, KA_MAX_SHARED_FILES,
                 NULL, command.count ? command.items : target->command.items, &confined);
    ka_code code = command.failed || env.failed || confined.failed
                       ? ka_fail_memory(error)
                       : ka_child_spawn(&runner->child, confined.items, whole_env, warm,
                                        runner->arena->file, error);
    if (code == KA_OK && (runner->child.cell = target->cell))
        ka_keeper_adopt(&target->cell->keeper, runner->child.process.pid);
    ka_strings_free(&confined);
    ka_warmth_free(&warmth);
    ka_strings_free(&env);
    ka_strings_free(&command);
    return code;
}

ka_code ka_runner_launch(ka_runner *runner, ka_error *error)
{
    if (runner->target->kernel || runner->child.process.pid || runner->proxy)
        return KA_OK;
    runner->greeted = runner->frozen = false;
    ka_code code = spawn_worker(runner, error);
    runner->child.unwanted = runner->unwanted;
    /* Any wait for a warm interpreter is left out, since the next worker will have none. */
    runner->launched_s = ka_now_s();
    return code;
}

ka_code ka_runner_start(ka_runner *runner, ka_error *error)
{
    if (runner->proxy)
        return runner->proxy->start(runner, error);
    const ka_kernel *kernel = runner->target->kernel;
    if (kernel) {
        runner->has_setup = kernel->has_setup;
        runner->runs_forward = kernel->runs_forward;
        memcpy(runner->note, kernel->note, sizeof runner->note);
    }
    KA_TRY(ka_runner_launch(runner, error));
    if (kernel || runner->greeted)
        return KA_OK;

    runner->greeted = true;
    ka_reply reply;
    ka_child_await(&runner->child, LOAD_TIMEOUT_S, &reply);
    const ka_outcome *outcome = &reply.outcome;
    if (outcome->ending == KA_RETURNED) {
        runner->has_setup = reply.has_setup;
        runner->runs_forward = reply.runs_forward;
        runner->start_s = ka_now_s() - runner->launched_s;
        runner->start_work_s = ka_child_processor_s(&runner->child);
        ka_format(runner->note, sizeof runner->note, "%s", reply.note);
        return accept_greeting(runner, &reply, error);
    }
    ka_runner_stop(runner);
    if (outcome->ending <= KA_ABORTED)
        return ka_fail(error, KA_BUILD, "%s", reply.note);
    const char *what = outcome->ending == KA_CRASHED  ? strsignal(outcome->code)
                       : outcome->ending == KA_HUNG   ? "it never finished"
                       : outcome->ending == KA_EXITED ? "it exited"
                                                      : "it printed without end";
    return ka_fail(error, KA_BUILD, "cannot load the kernel%s%s: %s%s%s",
                   runner->target->emulated ? " under " : "",
                   ka_text_string(&runner->target->runner), what, outcome->message[0] ? "\n" : "",
                   outcome->message);
}

ka_request ka_runner_request(const ka_runner *runner, ka_request_kind kind, const ka_call *call)
{
    ka_request request = {.kind = kind, .call = *call};
    request.call.crew = runner->crew;
    memcpy(request.slots, runner->arena->slots, sizeof request.slots);
    for (int i = 0; i < KA_MAX_BUFFERS; i++)
        request.starts[i] = (uintptr_t)runner->arena->mapping.starts[i];
    return request;
}

static void ask_worker(ka_runner *runner, ka_request_kind kind, const ka_call *call,
                       double timeout_s, ka_outcome *outcome)
{
    ka_request request = ka_runner_request(runner, kind, call);
    ka_child_send(&runner->child, &request);
    ka_linger(&runner->lingering, runner->child.channel);

    ka_reply reply;
    bool in_setup = kind == KA_REQUEST_CALL && runner->has_setup;
    ka_child_await(&runner->child, in_setup ? SETUP_TIMEOUT_FACTOR * timeout_s : timeout_s, &reply);
    if (in_setup && reply.kind == KA_REPLY_SET_UP && runner->child.process.pid) {
        in_setup = false;
        ka_child_await(&runner->child, timeout_s, &reply);
    }
    *outcome = reply.outcome;
    outcome->in_setup = in_setup;
}

ka_code ka_runner_ask(ka_runner *runner, ka_request_kind kind, const ka_call *call,
                      double timeout_s, ka_outcome *outcome, ka_error *error)
{
    if (runner->proxy)
        return runner->proxy->ask(runner, kind, call, timeout_s, outcome, error);
    ka_kernel *kernel = runner->target->kernel;
    if (!kernel) {
        KA_TRY(ka_runner_start(runner, error));
        bool frozen = runner->frozen;
        if (frozen)
            ka_runner_thaw(runner);
        ask_worker(runner, kind, call, timeout_s, outcome);
        if (frozen)
            ka_runner_freeze(runner);
    } else if (kind == KA_REQUEST_ORDER) {
        ka_invoke_order(kernel, call->window, outcome);
    } else if (kind == KA_REQUEST_CALL) {
        ka_call crewed = *call;
        crewed.crew.threads = runner->crew.threads;
        ka_invoke(kernel, &crewed, NULL, outcome);
    } else {
        *outcome = (ka_outcome){
            .workspace_bytes = kernel->workspace_bytes ? kernel->workspace_bytes(kernel, call) : 0};
    }
    if (outcome->ending == KA_ABORTED)
        return ka_fail(error, KA_CANCELLED, "%s", outcome->message);
    if (outcome->ending == KA_CRASHED && outcome->missing[0])
        return ka_fail(error, KA_UNSUPPORTED,
                       "could not judge: the kernel uses %s that %s lacks (SIGILL); check it on "
                       "a processor that has that, or name an emulator of one with --runner",
                       outcome->missing,
                       runner->target->emulated ? "the runner's processor" : "this processor");
    return KA_OK;
}

void ka_runner_use_threads(ka_runner *runner, int threads)
{
    static const double quick_start_s = 0.1;
    if (threads != runner->crew.threads && runner->target->usual_start_s < quick_start_s)
        ka_runner_stop(runner);
    runner->crew.threads = threads;
}

ka_code ka_runner_ask_threads(ka_runner *runner, ka_outcome *outcome, ka_error *error)
{
    const ka_kernel *kernel = runner->target->kernel;
    *outcome = (ka_outcome){.threaded = kernel && kernel->sets_threads};
    if (kernel)
        return KA_OK;
    return ka_runner_ask(runner, KA_REQUEST_THREADS, &(ka_call){0}, LOAD_TIMEOUT_S, outcome, error);
}

double ka_runner_freeze(ka_runner *runner)
{
    runner->frozen = true;
    pid_t pid = runner->child.process.pid;
    if (pid)
        ka_launched_signal(&runner->child.process, SIGSTOP);
    double frozen_s = ka_now_s();
    if (pid)
        ka_launched_await_stop(&runner->child.process);
    return frozen_s;
}

void ka_runner_thaw(ka_runner *runner)
{
    runner->frozen = false;
    if (runner->child.process.pid)
        ka_launched_signal(&runner->child.process, SIGCONT);
}

void ka_runner_stop(ka_runner *runner)
{
    ka_child_stop(&runner->child);
}
