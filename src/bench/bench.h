/** From settings to a speedup: everything that `kassay bench` does but printing. */
#ifndef KA_BENCH_BENCH_H
#define KA_BENCH_BENCH_H

#include "bench/result.h"
#include "check/job.h"

/** --baseline and how to build it; the backward lines; --sweep, --threads and the like; and the
 * files to write. */
extern const ka_option_group ka_baseline_options, ka_backward_options, ka_timing_options,
    ka_export_options;
/** Every group that a bench reads, then NULL. */
extern const ka_option_group *const ka_bench_option_groups[];

/** Start from {0}. Do not copy it; it is too large for a small stack. */
typedef struct ka_bench_job {
    /** A check for each kernel: by mode, forward or backward, then by party. For a kernel that is
     * already in this process, prepare that job's `candidate` as ka_side_open() says. A backward
     * kernel takes the tensors of OP_backward. A job's `request` may be adjusted as for a check. */
    ka_job jobs[2][2];
    const char *program;      /**< as in ka_runner */
    const char *program_name; /**< for replay commands; NULL for "kassay" */
    /** Told what happens next, many times a second. Returning false cancels the run. */
    bool (*observe)(void *context, const char *activity);
    void *context;

    ka_settings implied; /**< those given, and what a --problem adds */
    /** What each job was opened with: a --baseline-X or --backward-X has become --X. */
    ka_settings settings[2][2];
} ka_bench_job;

/** Builds, checks and times. A wrong candidate is KA_OK with `failed_check` set; a wrong baseline
 * is an error. The settings must outlive the job. Whatever this returns, free the result and then
 * close the job. While it times, it keeps the calling thread on one core. */
ka_code ka_bench_run(ka_bench_job *job, const ka_settings *settings, const ka_strings *files,
                     ka_bench_result *result, ka_error *error);
void ka_bench_job_close(ka_bench_job *job);

#endif
