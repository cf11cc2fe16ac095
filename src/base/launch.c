#include "base/launch.h"

#include "base/marks.h"
#include "base/message.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

/* A lifeline is a pipe that only the parent holds. Linux signals the owner of an O_ASYNC end when
 * the other end closes, and it closes a dead process's files in no promised order, so both ends are
 * set to send SIGKILL. PR_SET_PDEATHSIG would not do: it reaches no grandchild, and it fires when
 * the launching thread ends. */
static bool tie(const int lifeline[2], pid_t owner)
{
    for (int end = 0; end < 2; end++)
        if (fcntl(lifeline[end], F_SETOWN, owner) != 0 ||
            fcntl(lifeline[end], F_SETSIG, SIGKILL) != 0 ||
            fcntl(lifeline[end], F_SETFL, O_ASYNC) != 0)
            return false;
    return true;
}

static void close_lifelines(const ka_launched *launched)
{
    for (int i = 0; i < KA_COUNT(launched->lifelines); i++) {
        close(launched->lifelines[i][0]);
        close(launched->lifelines[i][1]);
    }
}

static bool place_files(const ka_launch_policy *policy, int output, int errors)
{
    int input = open(policy->input ? policy->input : "/dev/null", O_RDONLY | O_CLOEXEC);
    int files[KA_FIRST_SHARED_FILE + KA_MAX_SHARED_FILES] = {input, output, errors};
    int count = KA_FIRST_SHARED_FILE;
    for (int i = 0; i < policy->shared_count; i++)
        files[count++] = policy->shared[i];
    /* Copies above the targets, so that no dup2 overwrites a file that a later one needs. */
    for (int i = 0; i < count; i++)
        if (input < 0 || (files[i] = fcntl(files[i], F_DUPFD_CLOEXEC, count)) < 0)
            return false;
    for (int i = 0; i < count; i++)
        if (dup2(files[i], i) < 0)
            return false;
    return true;
}

/* The parent's handlers must not run in the child, which shares its memory until the exec. */
static void reset_signals(void)
{
    struct sigaction action;
    for (int number = 1; number < NSIG; number++)
        if (sigaction(number, NULL, &action) == 0 && action.sa_handler != SIG_IGN &&
            action.sa_handler != SIG_DFL)
            sigaction(number, &(struct sigaction){.sa_handler = SIG_DFL}, NULL);
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
}

/* Runs in the child, so it makes system calls only, and returns only if one failed. The second
 * lifeline is for a process that leaves its own group. */
static int become(const ka_launch_policy *policy, int output, int errors,
                  const ka_launched *launched)
{
    if (policy->mark)
        ka_mark_apply(0, policy->mark);
    if (setpgid(0, 0) == 0 && (!policy->folder || chdir(policy->folder) == 0) &&
        (policy->outlives ||
         (tie(launched->lifelines[0], -getpid()) && tie(launched->lifelines[1], getpid()))) &&
        place_files(policy, output, errors)) {
        reset_signals();
        execvpe(policy->program ? policy->program : policy->argv[0], policy->argv,
                policy->env ? policy->env : environ);
    }
    return errno;
}

/* Returns an errno, or 0. posix_spawn() makes the same vfork(), but could tie the lifelines only
 * afterwards, and a parent that was killed in between would leave its child running. */
static int spawn(const ka_launch_policy *policy, int output, int errors, ka_launched *launched)
{
    volatile int failure = 0;
    /* NOLINTBEGIN(clang-analyzer-security.insecureAPI.vfork,clang-analyzer-unix.Vfork) */
    pid_t pid = vfork();
    if (pid == 0) {
        failure = become(policy, output, errors, launched);
        _exit(127);
    }
    /* NOLINTEND(clang-analyzer-security.insecureAPI.vfork,clang-analyzer-unix.Vfork) */
    if (pid < 0)
        return errno;
    launched->pid = pid;
    return failure;
}

/* Likewise, for a process that a warm program has forked, and that waits on the channel. */
static int adopt(const ka_launch_policy *policy, int output, int errors, int channel,
                 const ka_launched *launched)
{
    if (tie(launched->lifelines[0], -launched->pid) && tie(launched->lifelines[1], launched->pid) &&
        policy->warm->release(policy, output, errors, launched->pid, channel))
        return 0;
    return errno;
}

bool ka_launch(const ka_launch_policy *policy, int output, int errors, ka_launched *launched)
{
    *launched = (ka_launched){.lifelines = {{-1, -1}, {-1, -1}}, .keeper = -1};
    int channel = -1;
    bool forked = policy->warm && policy->warm->fork(policy->warm, launched, &channel);
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    bool piped = pipe2(launched->lifelines[0], O_CLOEXEC) == 0 &&
                 pipe2(launched->lifelines[1], O_CLOEXEC) == 0;
    int failure = !piped   ? errno
                  : forked ? adopt(policy, output, errors, channel, launched)
                           : spawn(policy, output, errors, launched);
    if (forked)
        close(channel);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (failure && launched->pid)
        ka_launched_end(launched);
    else if (failure)
        close_lifelines(launched);
    errno = failure;
    return !failure;
}

/* A process whose keeper is gone counts as killed. */
static siginfo_t ask_keeper(int keeper, int options)
{
    int answer[3];
    if (!ka_message_send(keeper, &options, sizeof options, NULL, 0) ||
        ka_message_receive(keeper, answer, sizeof answer, NULL, 0) != sizeof answer)
        memcpy(answer, (int[]){1, CLD_KILLED, SIGKILL}, sizeof answer);
    siginfo_t about = {.si_code = answer[1]};
    about.si_pid = answer[0];
    about.si_status = answer[2];
    return about;
}

/* A process that somebody else has waited for counts as one that exited well. */
static siginfo_t wait_for(const ka_launched *launched, int options)
{
    if (launched->keeper >= 0)
        return ask_keeper(launched->keeper, options);
    siginfo_t about = {0};
    int failed;
    while ((failed = waitid(P_PID, (id_t)launched->pid, &about, options)) && errno == EINTR)
        continue;
    if (failed)
        about = (siginfo_t){.si_code = CLD_EXITED};
    return about;
}

bool ka_launched_has_exited(const ka_launched *launched)
{
    return wait_for(launched, WEXITED | WNOHANG | WNOWAIT).si_code != 0;
}

void ka_launched_await_stop(const ka_launched *launched)
{
    wait_for(launched, WSTOPPED | WEXITED | WNOWAIT);
}

void ka_launched_signal(const ka_launched *launched, int signal)
{
    if (getpgid(launched->pid) != launched->pid)
        kill(launched->pid, signal);
    kill(-launched->pid, signal);
}

int ka_launched_end(ka_launched *launched)
{
    kill(-launched->pid, SIGKILL);
    kill(launched->pid, SIGKILL);
    siginfo_t about = wait_for(launched, WEXITED);
    if (launched->keeper >= 0)
        close(launched->keeper);
    close_lifelines(launched);
    launched->pid = 0;
    return about.si_code == CLD_EXITED ? W_EXITCODE(about.si_status, 0) : about.si_status;
}

const char *ka_own_program(char path[PATH_MAX])
{
    static const char link[] = "/proc/self/exe";
    path[ka_max(readlink(link, path, PATH_MAX - 1), 0)] = '\0';
    return access(path, X_OK) == 0 ? path : link;
}

char ka_process_state(const char *path)
{
    char stat[512] = "";
    int file = open(path, O_RDONLY | O_CLOEXEC);
    bool known = file >= 0 && read(file, stat, sizeof stat - 1) > 0;
    if (file >= 0)
        close(file);
    /* The state follows the program's name, which may hold anything. */
    const char *name_end = known ? strrchr(stat, ')') : NULL;
    return name_end && name_end[1] && name_end[2] ? name_end[2] : '?';
}
