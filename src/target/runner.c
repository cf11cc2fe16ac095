#include "target/runner.h"

#include <limits.h>
#include <unistd.h>

enum { LOAD_TIMEOUT_S = 120, SETUP_TIMEOUT_FACTOR = 10 };

static ka_code spawn_worker(ka_runner *runner, ka_error *error)
{
    const ka_target *target = runner->target;
    ka_strings command = {0};
    if (!target->command.count) {
        char self[PATH_MAX] = "";
        /* The link itself still works if the program has been replaced since it started. */
        if (readlink("/proc/self/exe", self, sizeof self - 1) <= 0 || access(self, X_OK) != 0)
            ka_format(self, sizeof self, "/proc/self/exe");
        ka_strings_add(&command, runner->program ? runner->program : self);
        ka_strings_add(&command, "worker");
        ka_strings_add(&command, "--");
        ka_strings_add(&command, target->kind->name);
        for (int i = 0; i < target->arguments.count; i++)
            ka_strings_add(&command, target->arguments.items[i]);
    }
    ka_code code =
        command.failed
            ? ka_fail_memory(error)
            : ka_child_spawn(&runner->child, command.count ? command.items : target->command.items,
                             target->env.items, runner->arena->file, error);
    ka_strings_free(&command);
    return code;
}

ka_code ka_runner_start(ka_runner *runner, ka_error *error)
{
    const ka_kernel *kernel = runner->target->kernel;
    if (kernel)
        memcpy(runner->note, kernel->note, sizeof runner->note);
    if (kernel || runner->child.pid)
        return KA_OK;

    double began = ka_now_s();
    KA_TRY(spawn_worker(runner, error));
    ka_reply reply;
    ka_child_await(&runner->child, LOAD_TIMEOUT_S, &reply);
    const ka_outcome *outcome = &reply.outcome;
    if (outcome->ending == KA_RETURNED) {
        runner->has_setup = reply.has_setup;
        runner->start_s = ka_now_s() - began;
        ka_format(runner->note, sizeof runner->note, "%s", reply.note);
        return KA_OK;
    }
    ka_runner_stop(runner);
    if (outcome->ending <= KA_ABORTED)
        return ka_fail(error, KA_BUILD, "%s", reply.note);
    const char *what = outcome->ending == KA_CRASHED  ? strsignal(outcome->code)
                       : outcome->ending == KA_HUNG   ? "it never finished"
                       : outcome->ending == KA_EXITED ? "it exited"
                                                      : "it printed without end";
    return ka_fail(error, KA_BUILD, "cannot load the kernel: %s%s%s", what,
                   outcome->message[0] ? "\n" : "", outcome->message);
}

static void ask_worker(ka_runner *runner, ka_request_kind kind, const ka_call *call,
                       double timeout_s, ka_outcome *outcome)
{
    ka_request request = {.kind = kind, .call = *call};
    memcpy(request.slots, runner->arena->slots, sizeof request.slots);
    for (int i = 0; i < KA_MAX_BUFFERS; i++)
        request.starts[i] = (uintptr_t)runner->arena->mapping.starts[i];
    ka_child_send(&runner->child, &request);

    ka_reply reply;
    bool in_setup = kind == KA_REQUEST_CALL && runner->has_setup;
    ka_child_await(&runner->child, in_setup ? SETUP_TIMEOUT_FACTOR * timeout_s : timeout_s, &reply);
    if (in_setup && reply.kind == KA_REPLY_SET_UP && runner->child.pid) {
        in_setup = false;
        ka_child_await(&runner->child, timeout_s, &reply);
    }
    *outcome = reply.outcome;
    outcome->in_setup = in_setup;
}

ka_code ka_runner_ask(ka_runner *runner, ka_request_kind kind, const ka_call *call,
                      double timeout_s, ka_outcome *outcome, ka_error *error)
{
    ka_kernel *kernel = runner->target->kernel;
    if (!kernel) {
        KA_TRY(ka_runner_start(runner, error));
        ask_worker(runner, kind, call, timeout_s, outcome);
    } else if (kind == KA_REQUEST_CALL) {
        ka_invoke(kernel, call, NULL, outcome);
    } else {
        *outcome = (ka_outcome){
            .workspace_bytes = kernel->workspace_bytes ? kernel->workspace_bytes(kernel, call) : 0};
    }
    if (outcome->ending == KA_ABORTED)
        return ka_fail(error, KA_CANCELLED, "%s", outcome->message);
    return KA_OK;
}

void ka_runner_stop(ka_runner *runner)
{
    ka_child_stop(&runner->child);
}
