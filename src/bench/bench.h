/** From settings to a speedup: everything that `kassay bench` does but printing. */
#ifndef KA_BENCH_BENCH_H
#define KA_BENCH_BENCH_H

#include "bench/sides.h"

/** --sweep, --cache and the like; and the files to write. */
extern const ka_option_group ka_timing_options, ka_export_options;
#define KA_BENCH_OPTION_GROUPS                                                                     \
    &ka_source_options, &ka_baseline_options, &ka_problem_options, &ka_timing_options,             \
        &ka_export_options, &ka_backward_options, &ka_reference_options, &ka_framework_options,    \
        &ka_run_options, &ka_thread_options
/** Those, which are all that a bench reads, then NULL. */
extern const ka_option_group *const ka_bench_option_groups[];

/** Builds, checks and times. A wrong candidate is KA_OK with `failed_check` set; a wrong baseline
 * is an error. The settings must outlive the job. Whatever this returns, free the result and then
 * close the job. While it times, it keeps the calling thread on one core. */
ka_code ka_bench_run(ka_bench_job *job, const ka_settings *settings, const ka_strings *files,
                     ka_bench_result *result, ka_error *error);

#endif
