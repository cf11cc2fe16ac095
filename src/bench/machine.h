/** The machine that timings belong to. */
#ifndef KA_BENCH_MACHINE_H
#define KA_BENCH_MACHINE_H

#include "base/common.h"

typedef struct ka_machine {
    char processor[128];                          /**< its model name */
    char system[160];                             /**< "Linux 6.1.0 x86_64" */
    char date[32];                                /**< now, in UTC: "2026-01-31T12:00:00Z" */
    int cores;                                    /**< that this thread may run on */
    int64_t core_cache_bytes, shared_cache_bytes; /**< the second level and the last */
} ka_machine;

void ka_machine_describe(ka_machine *machine);

/** Puts these bytes out of every cache of the processor. */
void ka_cache_evict(const void *start, int64_t bytes);

/** Copies what follows `key` and a colon on some line of a small file such as /proc/cpuinfo; with
 * a NULL key, the first line. False if there is none. */
bool ka_system_field(const char *path, const char *key, char *value, size_t size);

#endif
