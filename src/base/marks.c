#include "base/marks.h"

#include "base/random.h"

#include <dirent.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

enum { STAT_BLOCK_BYTES = 512 };

/* A killed process may first have to leave a driver, or give back many gigabytes. */
static const double dying_s = 5;

uint64_t ka_mark_new(void)
{
    return ka_entropy() >> 2 | (uint64_t)1 << 61;
}

bool ka_mark_apply(pid_t pid, uint64_t mark)
{
    return prlimit(pid, RLIMIT_LOCKS, &(struct rlimit){mark, RLIM_INFINITY}, NULL) == 0;
}

static pid_t next_number(DIR *listing)
{
    for (struct dirent *item; listing && (item = readdir(listing));) {
        long number = strtol(item->d_name, NULL, 10);
        if (number > 0)
            return (pid_t)number;
    }
    return 0;
}

static pid_t next_marked(DIR *listing, uint64_t mark)
{
    struct rlimit limit;
    pid_t pid;
    while ((pid = next_number(listing)) &&
           (prlimit(pid, RLIMIT_LOCKS, NULL, &limit) != 0 || limit.rlim_cur != mark))
        continue;
    return pid;
}

typedef struct status {
    char text[4096];
} status;

static void read_status(pid_t pid, status *about)
{
    char path[64];
    ka_format(path, sizeof path, "/proc/%d/status", (int)pid);
    int file = open(path, O_RDONLY | O_CLOEXEC);
    about->text[file < 0 ? 0 : ka_max(read(file, about->text, sizeof about->text - 1), 0)] = '\0';
    if (file >= 0)
        close(file);
}

static int64_t number_in(const status *about, const char *label)
{
    const char *found = strstr(about->text, label);
    return found ? strtoll(found + strlen(label), NULL, 10) : 0;
}

static bool is_alive(const status *about)
{
    return about->text[0] && !strstr(about->text, "\nState:\tZ");
}

/* A process whose first thread has ended looks dead, and shows its memory under another's number.
 */
static pid_t find_living_thread(pid_t pid, status *about)
{
    read_status(pid, about);
    if (is_alive(about) || number_in(about, "\nThreads:") < 2)
        return pid;
    char path[64];
    ka_format(path, sizeof path, "/proc/%d/task", (int)pid);
    DIR *threads = opendir(path);
    while (!is_alive(about) && (pid = next_number(threads)))
        read_status(pid, about);
    if (threads)
        closedir(threads);
    return pid;
}

static bool is_builder(const status *about)
{
    /* Drivers such as gcc have many names, but what they start has these. */
    static const char *const tools[] = {"ninja", "make",     "cmake", "cc1",   "cc1plus",
                                        "clang", "clang++",  "ld",    "nvcc",  "cicc",
                                        "ptxas", "collect2", "hipcc", "rustc", KA_AWAITING_BUILD};
    char line[32];
    for (int i = 0; i < KA_COUNT(tools); i++) {
        ka_format(line, sizeof line, "Name:\t%s\n", tools[i]);
        if (strncmp(about->text, line, strlen(line)) == 0)
            return true;
    }
    return false;
}

/* Files with no name, as memfd_create() makes, hold memory whether or not they are mapped. */
static int64_t nameless_bytes(pid_t pid)
{
    char path[64];
    ka_format(path, sizeof path, "/proc/%d/fd", (int)pid);
    DIR *files = opendir(path);
    int64_t bytes = 0;
    struct stat about;
    for (struct dirent *item; files && (item = readdir(files));)
        if (fstatat(dirfd(files), item->d_name, &about, 0) == 0 && S_ISREG(about.st_mode) &&
            !about.st_nlink)
            bytes += about.st_blocks * STAT_BLOCK_BYTES;
    if (files)
        closedir(files);
    return bytes;
}

ka_headcount ka_marked_count(uint64_t mark)
{
    ka_headcount found = {0};
    DIR *listing = opendir("/proc");
    status about;
    for (pid_t pid; (pid = next_marked(listing, mark));) {
        pid = find_living_thread(pid, &about);
        found.processes++;
        found.threads += (int)number_in(&about, "\nThreads:");
        if (!is_alive(&about))
            continue;
        found.living++;
        found.building |= is_builder(&about);
        found.memory_bytes +=
            1024 * (number_in(&about, "\nRssAnon:") + number_in(&about, "\nVmSwap:")) +
            ka_max(1024 * number_in(&about, "\nRssShmem:"), nameless_bytes(pid));
    }
    if (listing)
        closedir(listing);
    return found;
}

/* Returns how many there were. A whole group goes at once, which no loop of forks can outrun. */
static int kill_marked(uint64_t mark)
{
    int count = 0;
    DIR *listing = opendir("/proc");
    for (pid_t pid; (pid = next_marked(listing, mark)); count++)
        kill(getpgid(pid) == pid ? -pid : pid, SIGKILL);
    if (listing)
        closedir(listing);
    return count;
}

void ka_marked_kill(uint64_t mark)
{
    double deadline_s = ka_now_s() + dying_s;
    while (kill_marked(mark) && ka_marked_count(mark).living && ka_now_s() < deadline_s)
        usleep(1000);
}
