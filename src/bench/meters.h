/** What the system can tell of a process besides its time: memory, counters and energy. The judge
 * reads them from outside, so a kernel has no say in them. */
#ifndef KA_BENCH_METERS_H
#define KA_BENCH_METERS_H

#include "bench/result.h"

#include <sys/types.h>

/* Everywhere here, a `pid` of 0 is this process. */

/** 1 if it cannot be told. */
int ka_thread_count(pid_t pid);

/** Forgets the process's peak, and returns its resident private bytes; -1 if it cannot. */
int64_t ka_memory_mark(pid_t pid);
/** How far above `mark` the peak has been since, apart from mapped files and from up to
 * `shared_bytes` of shared memory; -1 if it cannot be told. */
int64_t ka_memory_rise(pid_t pid, int64_t mark, int64_t shared_bytes);

enum { KA_COUNTED_THREADS = 64 };

typedef struct ka_counters {
    int files[KA_COUNTED_THREADS][KA_COUNTERS];
    int threads;
} ka_counters;

/** Starts counting in the threads that a worker has and will have; in this process, in the calling
 * thread and those it starts. False, with nothing to close, if the system offers no counter. */
bool ka_counters_open(ka_counters *counters, pid_t pid);
/** The events so far, outside the system's own code; NaN for any that is not offered. */
void ka_counters_read(const ka_counters *counters, double counts[KA_COUNTERS]);
void ka_counters_close(ka_counters *counters);

#define KA_POWERCAP "/sys/class/powercap"

/** The energy that all processor packages have used, from a folder such as KA_POWERCAP; NaN if it
 * cannot be read. It wraps to 0 every few minutes. */
double ka_energy_j(const char *folder);

#endif
