/* Two filters, of which the stricter answer counts. The first lists what computing and compiling
 * need, and answers ENOSYS to all else, as an older Linux would; so a call that is invented later
 * is shut too. The second refuses those of the listed calls whose arguments reach outside. */
#include "sandbox/system_calls.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/fs.h>
#include <linux/sockios.h>
#include <sched.h>
#include <seccomp.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <unistd.h>

static const char allowed[] =
    /* files, whose paths Landlock guards */
    "read write readv writev pread64 pwrite64 preadv pwritev preadv2 pwritev2 open openat creat "
    "close close_range lseek stat fstat lstat newfstatat statx statfs fstatfs access faccessat "
    "faccessat2 readlink readlinkat getdents getdents64 getcwd chdir fchdir mkdir mkdirat rmdir "
    "unlink unlinkat rename renameat renameat2 link linkat symlink symlinkat truncate ftruncate "
    "fsync fdatasync fadvise64 readahead sendfile copy_file_range splice umask flock fcntl ioctl "
    "dup dup2 dup3 pipe pipe2 getxattr lgetxattr fgetxattr listxattr llistxattr flistxattr "
    /* memory */
    "brk mmap munmap mremap mprotect madvise mincore msync mlock mlock2 munlock mlockall "
    "munlockall memfd_create membarrier mbind get_mempolicy set_mempolicy "
    /* processes and threads; the arguments of clone3 cannot be seen, and libc falls back */
    "clone fork vfork execve execveat exit exit_group wait4 waitid futex futex_waitv rseq "
    "set_tid_address set_robust_list arch_prctl prctl personality sched_yield sched_getaffinity "
    "sched_setaffinity sched_getparam sched_getscheduler sched_getattr sched_get_priority_max "
    "sched_get_priority_min getpriority getcpu getpid getppid gettid getpgid getpgrp getsid "
    "getuid geteuid getresuid getgid getegid getresgid getgroups setresuid setresgid capget "
    "getrlimit setrlimit prlimit64 getrusage times sysinfo uname getrandom "
    /* signals and waiting */
    "rt_sigaction rt_sigprocmask rt_sigreturn rt_sigpending rt_sigsuspend rt_sigtimedwait "
    "sigaltstack signalfd4 kill tgkill rt_sigqueueinfo rt_tgsigqueueinfo restart_syscall pause "
    "alarm getitimer setitimer timer_create timer_settime timer_gettime timer_getoverrun "
    "timer_delete timerfd_create timerfd_settime timerfd_gettime nanosleep clock_nanosleep time "
    "clock_gettime clock_getres gettimeofday poll ppoll select pselect6 epoll_create epoll_create1 "
    "epoll_ctl epoll_wait epoll_pwait epoll_pwait2 eventfd eventfd2 "
    /* sockets that are born connected; and CUDA's driver binds one, and listens */
    "socket socketpair bind listen sendto recvfrom sendmsg recvmsg shutdown getsockopt setsockopt "
    "getsockname getpeername ";

/* These succeed and do nothing, since build tools give up if they fail. Ninja would move each
 * compiler out of the group, and Landlock does not guard a file's mode or times. */
static const char ignored[] = "setpgid setsid chmod fchmod fchmodat utime utimes utimensat ";

/* Not ENOSYS, so that the message is the true one. */
static const char forbidden[] = "connect accept accept4 ptrace process_vm_readv process_vm_writev "
                                "chown fchown lchown fchownat setpriority ";

/* Linux reads only the lower half of an int's register. */
#define INT_IS(index, value)                                                                       \
    {                                                                                              \
        (index), SCMP_CMP_MASKED_EQ, UINT32_MAX, (value)                                           \
    }
#define HAS(index, bits)                                                                           \
    {                                                                                              \
        (index), SCMP_CMP_MASKED_EQ, (bits), (bits)                                                \
    }
#define IS_NOT(index, value)                                                                       \
    {                                                                                              \
        (index), SCMP_CMP_NE, (value), 0                                                           \
    }

typedef struct refusal {
    const char *call;
    struct scmp_arg_cmp when, also;
    bool quietly;
} refusal;

static const refusal refusals[] = {
    {"socket", IS_NOT(0, AF_UNIX)},
    {"socketpair", IS_NOT(0, AF_UNIX)},
    /* A datagram can be sent to any address, and Linux takes SOCK_RAW for SOCK_DGRAM. */
    {"socket", HAS(1, SOCK_DGRAM)},
    {"socketpair", HAS(1, SOCK_DGRAM)},
    {"clone", HAS(0, CLONE_NEWUSER)},
    {"clone", HAS(0, CLONE_PARENT)},
    {"prlimit64", IS_NOT(0, 0)},
    /* The warden must be able to find the process, and to look at it. */
    {"prlimit64", INT_IS(1, RLIMIT_LOCKS), IS_NOT(2, 0)},
    {"setrlimit", INT_IS(0, RLIMIT_LOCKS)},
    {"prctl", INT_IS(0, PR_SET_DUMPABLE)},
    /* A thread's number cannot be told from another process's, and OpenMP dies of a refusal. */
    {"sched_setaffinity", IS_NOT(0, 0), .quietly = true},
    /* A file's owner is sent signals, and a lease holds up whoever opens the file. */
    {"fcntl", INT_IS(1, F_SETOWN)},
    {"fcntl", INT_IS(1, F_SETOWN_EX)},
    {"fcntl", INT_IS(1, F_SETLEASE)},
    {"ioctl", INT_IS(1, FIOSETOWN)},
    {"ioctl", INT_IS(1, SIOCSPGRP)},
    {"ioctl", INT_IS(1, TIOCSTI)},
    {"ioctl", INT_IS(1, FS_IOC_SETFLAGS)},
    {"ioctl", INT_IS(1, FS_IOC_FSSETXATTR)},
};

/* Each returns 0 or a negative errno. libseccomp passes over a call that this architecture lacks.
 */
static int add_rule(scmp_filter_ctx filter, uint32_t action, const char *call, unsigned count,
                    const struct scmp_arg_cmp *conditions)
{
    int number = seccomp_syscall_resolve_name(call);
    return number < 0 ? 0 : seccomp_rule_add_array(filter, action, number, count, conditions);
}

static int add_names(scmp_filter_ctx filter, uint32_t action, const char *names)
{
    int result = 0;
    for (size_t length; !result && *names; names += length + 1) {
        char name[32];
        length = strcspn(names, " ");
        ka_format(name, sizeof name, "%.*s", (int)length, names);
        result = add_rule(filter, action, name, 0, NULL);
    }
    return result;
}

static int add_refusals(scmp_filter_ctx filter, bool guards_signals)
{
    static const char *const senders[] = {"kill", "tgkill", "rt_sigqueueinfo", "rt_tgsigqueueinfo"};
    int result = 0;
    for (const refusal *r = refusals; !result && r < refusals + KA_COUNT(refusals); r++)
        result = add_rule(filter, SCMP_ACT_ERRNO(r->quietly ? 0 : EPERM), r->call,
                          r->also.op ? 2 : 1, (struct scmp_arg_cmp[]){r->when, r->also});
    struct scmp_arg_cmp another = IS_NOT(0, (scmp_datum_t)getpid());
    for (int i = 0; !result && !guards_signals && i < KA_COUNT(senders); i++)
        result = add_rule(filter, SCMP_ACT_ERRNO(EPERM), senders[i], 1, &another);
    return result;
}

static int add_lists(scmp_filter_ctx filter)
{
    int result = add_names(filter, SCMP_ACT_ALLOW, allowed);
    result = result ? result : add_names(filter, SCMP_ACT_ERRNO(0), ignored);
    return result ? result : add_names(filter, SCMP_ACT_ERRNO(EPERM), forbidden);
}

ka_code ka_system_calls_confine(bool guards_signals, ka_error *error)
{
    /* The list goes last, since it does not allow another filter. */
    scmp_filter_ctx filters[] = {seccomp_init(SCMP_ACT_ALLOW),
                                 seccomp_init(SCMP_ACT_ERRNO(ENOSYS))};
    int result = filters[0] && filters[1] ? add_refusals(filters[0], guards_signals) : -ENOMEM;
    result = result ? result : add_lists(filters[1]);
    for (int i = 0; i < KA_COUNT(filters); i++) {
        result = result ? result : seccomp_load(filters[i]);
        seccomp_release(filters[i]);
    }
    errno = -result;
    return result ? ka_fail_errno(error, "--sandbox: seccomp refuses its filter") : KA_OK;
}
