#include "bench/meters.h"

#include <dirent.h>
#include <fcntl.h>
#include <linux/perf_event.h>
#include <math.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

const char *const ka_counter_names[] = {"cycles", "instructions", "cache_misses", "branch_misses",
                                        NULL};
static const int events[KA_COUNTERS] = {PERF_COUNT_HW_CPU_CYCLES, PERF_COUNT_HW_INSTRUCTIONS,
                                        PERF_COUNT_HW_CACHE_MISSES, PERF_COUNT_HW_BRANCH_MISSES};

static const char *process_path(char path[64], pid_t pid, const char *name)
{
    ka_format(path, 64, "/proc/%d/%s", pid ? pid : getpid(), name);
    return path;
}

static int64_t number_in(const char *path, const char *key)
{
    char value[64];
    return ka_system_field(path, key, value, sizeof value) ? strtoll(value, NULL, 10) : -1;
}

static int64_t status_number(pid_t pid, const char *key)
{
    char path[64];
    return number_in(process_path(path, pid, "status"), key);
}

int ka_thread_count(pid_t pid)
{
    return (int)ka_max(status_number(pid, "Threads"), 1);
}

int64_t ka_memory_mark(pid_t pid)
{
    char path[64];
    int file = open(process_path(path, pid, "clear_refs"), O_WRONLY | O_CLOEXEC);
    bool forgotten = file >= 0 && write(file, "5", 1) == 1;
    if (file >= 0)
        close(file);
    /* Without that, a new worker's peak is still worth having, but this process's is not. */
    int64_t kilobytes = forgotten || pid ? status_number(pid, "RssAnon") : -1;
    return kilobytes < 0 ? -1 : kilobytes * 1024;
}

int64_t ka_memory_rise(pid_t pid, int64_t mark, int64_t shared_bytes)
{
    int64_t peak = status_number(pid, "VmHWM") * 1024, files = status_number(pid, "RssFile") * 1024;
    int64_t shared = status_number(pid, "RssShmem") * 1024;
    if (mark < 0 || peak < 0 || files < 0 || shared < 0)
        return -1;
    return ka_max(peak - files - (pid ? ka_min(shared, shared_bytes) : shared) - mark, 0);
}

static bool count_thread(ka_counters *counters, pid_t thread)
{
    int *files = counters->files[counters->threads++];
    bool any = false;
    for (int i = 0; i < KA_COUNTERS; i++) {
        struct perf_event_attr event = {
            .type = PERF_TYPE_HARDWARE,
            .size = sizeof event,
            .config = (uint64_t)events[i],
            .read_format = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING,
            .inherit = 1,
            .exclude_kernel = 1,
            .exclude_hv = 1,
        };
        files[i] = (int)syscall(SYS_perf_event_open, &event, thread, -1, -1, PERF_FLAG_FD_CLOEXEC);
        any |= files[i] >= 0;
    }
    return any;
}

bool ka_counters_open(ka_counters *counters, pid_t pid)
{
    counters->threads = 0;
    if (!pid)
        return count_thread(counters, 0);
    char path[64];
    DIR *threads = opendir(process_path(path, pid, "task"));
    bool complete = threads != NULL;
    for (const struct dirent *entry; complete && (entry = readdir(threads));)
        if (entry->d_name[0] != '.')
            complete = counters->threads < KA_COUNTED_THREADS &&
                       count_thread(counters, (pid_t)strtol(entry->d_name, NULL, 10));
    if (threads)
        closedir(threads);
    if (!complete)
        ka_counters_close(counters);
    return complete;
}

/* With more events than registers the system takes turns, and the count is scaled up to suit. */
static double read_event(int file)
{
    struct {
        uint64_t count, enabled_ns, running_ns;
    } event;
    if (file < 0 || read(file, &event, sizeof event) != (ssize_t)sizeof event)
        return NAN;
    if (!event.running_ns)
        return event.enabled_ns ? NAN : 0;
    return (double)event.count * (double)event.enabled_ns / (double)event.running_ns;
}

void ka_counters_read(const ka_counters *counters, double counts[KA_COUNTERS])
{
    for (int i = 0; i < KA_COUNTERS; i++) {
        counts[i] = counters->threads ? 0 : NAN;
        for (int thread = 0; thread < counters->threads; thread++)
            counts[i] += read_event(counters->files[thread][i]);
    }
}

void ka_counters_close(ka_counters *counters)
{
    for (int thread = 0; thread < counters->threads; thread++)
        for (int i = 0; i < KA_COUNTERS; i++)
            if (counters->files[thread][i] >= 0)
                close(counters->files[thread][i]);
    counters->threads = 0;
}

double ka_energy_j(const char *folder)
{
    double total_j = NAN;
    char path[512], name[32];
    for (int zone = 0;; zone++) {
        /* AMD's processors appear under this name too. A zone that is no package includes them. */
        ka_format(path, sizeof path, "%s/intel-rapl:%d/name", folder, zone);
        if (!ka_system_field(path, NULL, name, sizeof name))
            return total_j;
        if (strncmp(name, "package", strlen("package")) != 0)
            continue;
        ka_format(path, sizeof path, "%s/intel-rapl:%d/energy_uj", folder, zone);
        int64_t microjoules = number_in(path, NULL);
        if (microjoules < 0)
            return NAN;
        total_j = (isnan(total_j) ? 0 : total_j) + 1e-6 * (double)microjoules;
    }
}
