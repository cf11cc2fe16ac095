/* The filter alone, as on a Linux whose Landlock does not guard signals. */
#include "sandbox/system_calls.h"
#include "unit.h"

#include <errno.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

static bool is_refused(long result, int reason)
{
    return result == -1 && errno == reason;
}

static int misbehave(pid_t bystander)
{
    if (ka_system_calls_confine(false, NULL) != KA_OK)
        return 1;
    bool held[] = {
        kill(getpid(), 0) == 0,
        is_refused(kill(bystander, 0), EPERM),
        is_refused(syscall(SYS_tgkill, bystander, bystander, 0), EPERM),
        is_refused(syscall(SYS_tkill, bystander, 0), ENOSYS),
        is_refused(syscall(SYS_pidfd_open, bystander, 0), ENOSYS),
        is_refused(sigqueue(bystander, 0, (union sigval){0}), EPERM),
        is_refused(ptrace(PTRACE_SEIZE, bystander, NULL, NULL), EPERM),
    };
    for (int i = 0; i < KA_COUNT(held); i++)
        if (!held[i])
            return 2 + i;
    return 0;
}

TEST(without_landlocks_help_a_process_signals_only_itself)
{
    if (prctl(PR_GET_SECCOMP, 0, 0, 0, 0) < 0)
        skip();
    pid_t bystander = fork();
    if (bystander == 0)
        _exit(pause());
    pid_t confined = fork();
    if (confined == 0)
        _exit(misbehave(bystander));
    int status = -1;
    waitpid(confined, &status, 0);
    kill(bystander, SIGKILL);
    waitpid(bystander, NULL, 0);
    assert_int_equal(status, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(without_landlocks_help_a_process_signals_only_itself),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
