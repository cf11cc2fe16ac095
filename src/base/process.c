#include "base/process.h"

#include "base/file.h"

#include <fcntl.h>
#include <poll.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum { OUTPUT_LIMIT_BYTES = 16 << 20, POLL_MS = 20 };

bool ka_interrupts_pending(void)
{
    static const int endings[] = {SIGINT, SIGTERM, SIGHUP};
    sigset_t pending;
    sigpending(&pending);
    for (int i = 0; i < KA_COUNT(endings); i++) {
        struct sigaction action;
        if (sigismember(&pending, endings[i]) && sigaction(endings[i], NULL, &action) == 0 &&
            action.sa_handler != SIG_IGN)
            return true;
    }
    return false;
}

/* True if anything arrived. A closed pipe is dropped from `pipes`. */
static bool collect(ka_process *process, struct pollfd pipes[2], int wait_ms)
{
    bool arrived = false;
    if (poll(pipes, 2, wait_ms) <= 0)
        return false;
    for (int i = 0; i < 2; i++) {
        if (!pipes[i].revents)
            continue;
        char block[16384];
        ssize_t count = read(pipes[i].fd, block, sizeof block);
        ka_text *text = i ? &process->errors : &process->output;
        if (count <= 0) {
            pipes[i].fd = -1;
        } else if (text->length < OUTPUT_LIMIT_BYTES) {
            ka_text_add_bytes(text, block, (size_t)count);
            arrived = true;
        }
    }
    if (arrived && process->observe)
        process->observe(process);
    return arrived;
}

static ka_code await(ka_process *process, ka_launched *launched, struct pollfd pipes[2],
                     ka_error *error)
{
    double deadline = ka_now_s() + process->timeout_s;
    bool cancelled = false;
    while (!ka_launched_has_exited(launched) && !cancelled && !process->timed_out) {
        collect(process, pipes, pipes[0].fd < 0 && pipes[1].fd < 0 ? 1 : POLL_MS);
        cancelled = ka_interrupts_pending() || (process->unwanted && *process->unwanted);
        process->timed_out = process->timeout_s > 0 && ka_now_s() > deadline;
    }
    /* A moment's notice lets a compiler remove its temporary files. */
    ka_launched_signal(launched, SIGTERM);
    for (double patience = ka_now_s() + 0.5;
         !ka_launched_has_exited(launched) && ka_now_s() < patience;)
        usleep(1000);
    int status = ka_launched_end(launched);
    while (collect(process, pipes, 0))
        continue;

    process->status = WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
    if (cancelled)
        return ka_fail(error, KA_CANCELLED, "interrupted");
    return process->output.failed || process->errors.failed ? ka_fail_memory(error) : KA_OK;
}

ka_code ka_process_run(ka_process *process, ka_error *error)
{
    int output[2] = {-1, -1}, errors[2] = {-1, -1};
    sigset_t mask;
    ka_interrupts_hold(&mask);

    ka_launched launched;
    bool started = pipe2(output, O_CLOEXEC) == 0 && pipe2(errors, O_CLOEXEC) == 0 &&
                   ka_launch(&process->policy, output[1], process->separate ? errors[1] : output[1],
                             &launched);
    ka_code code = started ? KA_OK : ka_fail_errno(error, "cannot run %s", process->policy.argv[0]);
    close(output[1]);
    close(errors[1]);
    struct pollfd pipes[2] = {{output[0], POLLIN}, {errors[0], POLLIN}};
    if (started)
        code = await(process, &launched, pipes, error);
    close(output[0]);
    close(errors[0]);
    ka_interrupts_release(&mask);
    return code;
}

void ka_process_free(ka_process *process)
{
    ka_text_free(&process->output);
    ka_text_free(&process->errors);
}

void ka_environment_with(ka_strings *env, const char *name, const char *value)
{
    size_t length = strlen(name);
    for (char **entry = environ; *entry; entry++)
        if (strncmp(*entry, name, length) != 0 || (*entry)[length] != '=')
            ka_strings_add(env, *entry);
    ka_strings_printf(env, "%s=%s", name, value);
}
