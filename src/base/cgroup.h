/** The limits that a container puts on this process, under either version of cgroups. */
#ifndef KA_BASE_CGROUP_H
#define KA_BASE_CGROUP_H

#include "base/common.h"

/** The tightest among a cgroup and those above it; INFINITY where there is none. */
typedef struct ka_cgroup_limits {
    double cores, memory_bytes;
} ka_cgroup_limits;

/** `process` is a folder such as /proc/self, with the files cgroup and mountinfo. */
ka_cgroup_limits ka_cgroup_read(const char *process);
/** This process's, as they were when first asked for. */
ka_cgroup_limits ka_cgroup_own(void);
/** The machine's memory, or the container's if that is less. */
int64_t ka_memory_limit_bytes(void);

#endif
