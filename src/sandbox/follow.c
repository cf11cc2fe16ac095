#include "sandbox/follow.h"

#include "base/keeper.h"
#include "base/marks.h"
#include "sandbox/paths.h"
#include "sandbox/rules.h"
#include "sandbox/system_calls.h"
#include "sandbox/warden.h"

#include <fcntl.h>
#include <linux/capability.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { MOST_OPEN_FILES = 4096, OPENMP_REGISTRATION_BYTES = 1024 };

static bool set_variable(const char *assignment)
{
    char name[128];
    size_t length = strcspn(assignment, "=");
    ka_format(name, sizeof name, "%.*s", (int)length, assignment);
    return (assignment[length] ? setenv(name, assignment + length + 1, 1) : unsetenv(name)) == 0;
}

static bool lower_limit(int resource, rlim_t most)
{
    struct rlimit limit;
    if (getrlimit(resource, &limit) != 0)
        return false;
    limit.rlim_max = limit.rlim_max < most ? limit.rlim_max : most;
    limit.rlim_cur = limit.rlim_cur < most ? limit.rlim_cur : most;
    return setrlimit(resource, &limit) == 0;
}

/* If memory runs out before the warden has looked, the kernel should choose this process. */
static void volunteer_for_oom(void)
{
    int file = open("/proc/self/oom_score_adj", O_WRONLY | O_CLOEXEC);
    if (file >= 0) {
        dprintf(file, "1000");
        close(file);
    }
}

/* LLVM's OpenMP aborts unless it can open this one file of /dev/shm. Finding it there, it suspects
 * a second copy of itself, which the variable allows. */
static void prepare_openmp(char path[PATH_MAX])
{
    char name[64];
    ka_format(path, PATH_MAX, "/dev/shm/%s", ka_openmp_registration(getpid(), name));
    unlink(path);
    int file = open(path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (file < 0 || ftruncate(file, OPENMP_REGISTRATION_BYTES) != 0)
        *path = '\0';
    if (file >= 0)
        close(file);
    setenv("KMP_DUPLICATE_LIB_OK", "TRUE", 1);
}

static bool drop_capabilities(void)
{
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct none[_LINUX_CAPABILITY_U32S_3] = {0};
    return syscall(SYS_capset, &header, none) == 0;
}

static ka_code confine(char *const *words, unsigned first_closed, ka_error *error)
{
    int abi;
    KA_TRY(ka_sandbox_probe(&abi, error));
    /* Landlock binds only the calling thread. That folder has a link for each, and two more. */
    struct stat threads;
    if (stat("/proc/self/task", &threads) != 0 || threads.st_nlink != 3)
        return ka_fail(error, KA_SYSTEM, "--sandbox: the worker has already started threads");
    if (getpgrp() != getpid())
        return ka_fail(error, KA_SYSTEM, "--sandbox: the worker has no process group of its own");
    char openmp[PATH_MAX] = "";
    if (first_closed > KA_FIRST_SHARED_FILE)
        prepare_openmp(openmp);
    volunteer_for_oom();
    if (syscall(SYS_close_range, first_closed, ~0U, 0) != 0 || !lower_limit(RLIMIT_CORE, 0) ||
        !lower_limit(RLIMIT_NOFILE, MOST_OPEN_FILES) ||
        !lower_limit(RLIMIT_FSIZE, KA_SANDBOX_FILE_BYTES) ||
        prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0)
        return ka_fail_errno(error, "--sandbox: cannot set the limits");
    KA_TRY(ka_paths_confine(words, openmp, abi, error));
    if (!drop_capabilities())
        return ka_fail_errno(error, "--sandbox: cannot drop capabilities");
    return ka_system_calls_confine(abi >= KA_LANDLOCK_SCOPES, error);
}

ka_code ka_rules_follow(char *const *words, ka_error *error)
{
    const char *first_closed = NULL, *value;
    bool marked = false;
    for (char *const *word = words; *word; word++) {
        if ((value = ka_rule_value(*word, KA_RULE_MARK)))
            marked = ka_mark_apply(0, strtoull(value, NULL, 10));
        else if ((value = ka_rule_value(*word, KA_RULE_CONFINE)))
            first_closed = value;
        else if ((value = ka_rule_value(*word, KA_RULE_ENV)) && !set_variable(value))
            return ka_fail_memory(error);
    }
    if (!first_closed)
        return KA_OK;
    if (!marked)
        return ka_fail(error, KA_UNSUPPORTED, "--sandbox needs `ulimit -Hx` to be unlimited");
    return confine(words, (unsigned)strtoul(first_closed, NULL, 10), error);
}
