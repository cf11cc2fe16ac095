#include "base/process.h"

#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum { OUTPUT_LIMIT_BYTES = 16 << 20, POLL_MS = 20 };

static int spawn(const ka_process *process, int output, int errors, pid_t *pid)
{
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_addopen(&actions, STDIN_FILENO,
                                     process->input ? process->input : "/dev/null", O_RDONLY, 0);
    posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&actions, process->separate ? errors : output, STDERR_FILENO);
    if (process->folder)
        posix_spawn_file_actions_addchdir_np(&actions, process->folder);

    sigset_t none;
    sigemptyset(&none);
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETPGROUP);

    int failure =
        posix_spawnp(pid, process->program ? process->program : process->argv[0], &actions,
                     &attributes, process->argv, process->env ? process->env : environ);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    return failure;
}

static bool interrupted(void)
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

static bool has_exited(pid_t pid)
{
    siginfo_t about = {0};
    return waitid(P_PID, (id_t)pid, &about, WEXITED | WNOHANG | WNOWAIT) != 0 || about.si_pid;
}

static ka_code await(ka_process *process, pid_t pid, struct pollfd pipes[2], ka_error *error)
{
    double deadline = ka_now_s() + process->timeout_s;
    bool cancelled = false;
    while (!has_exited(pid) && !cancelled && !process->timed_out) {
        collect(process, pipes, pipes[0].fd < 0 && pipes[1].fd < 0 ? 1 : POLL_MS);
        cancelled = interrupted();
        process->timed_out = process->timeout_s > 0 && ka_now_s() > deadline;
    }
    /* A moment's notice lets a compiler remove its temporary files. */
    kill(-pid, SIGTERM);
    for (double patience = ka_now_s() + 0.5; !has_exited(pid) && ka_now_s() < patience;)
        usleep(1000);
    kill(-pid, SIGKILL);
    while (collect(process, pipes, 0))
        continue;

    int status = 0;
    while (waitpid(pid, &status, 0) < 0 && errno == EINTR)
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

    pid_t pid = 0;
    bool piped = pipe2(output, O_CLOEXEC) == 0 && pipe2(errors, O_CLOEXEC) == 0;
    int failure = piped ? spawn(process, output[1], errors[1], &pid) : errno;
    close(output[1]);
    close(errors[1]);

    ka_code code;
    if (failure) {
        errno = failure;
        code = ka_fail_errno(error, "cannot run %s", process->argv[0]);
    } else {
        struct pollfd pipes[2] = {{output[0], POLLIN}, {errors[0], POLLIN}};
        code = await(process, pid, pipes, error);
    }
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
