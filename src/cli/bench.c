#include "bench/bench.h"
#include "cli/command.h"
#include "cli/progress.h"
#include "report/bench/report.h"

#include <stdlib.h>

static bool show_progress(void *progress, const char *activity)
{
    ka_progress_show(progress, activity, 0, 0);
    return true;
}

static int report(const ka_invocation *invocation, const ka_bench_result *result)
{
    int status = result->passed ? KA_EXIT_PASS : KA_EXIT_FAIL;
    ka_error error;
    bool written = ka_bench_export(result, &invocation->settings, &error) == KA_OK;
    /* A file that cannot be written is no reason to lose the measurements. */
    if (!written)
        status = ka_cli_fail(&(ka_invocation){0}, &error);
    if (!invocation->json) {
        ka_text text = {0};
        ka_bench_text(&text, result, invocation->colour);
        return ka_cli_print_text(&text, status);
    }
    json_t *json = ka_bench_json(result);
    if (!written)
        json_object_update_new(json, ka_json_error(&error));
    return ka_cli_print_json(json, status);
}

/* `kassay validate` goes on if the revision had no such kernel, a wrong one, or one that is
 * emulated. */
static int fail(const ka_invocation *invocation, const ka_bench_result *result,
                const ka_error *error)
{
    if (!invocation->json || !result->comparison.lineage)
        return ka_cli_fail(invocation, error);
    json_t *json = ka_json_error(error);
    json_object_set_new(json, "revision", ka_revision_json(&result->comparison));
    return ka_cli_print_json(json, KA_EXIT_ERROR);
}

static int run(ka_invocation *invocation)
{
    ka_error error;
    ka_progress progress = {0};
    ka_bench_result result;
    ka_bench_job *job = calloc(1, sizeof *job);
    if (!job)
        return ka_cli_fail(invocation, &(ka_error){KA_NO_MEMORY, "out of memory"});
    job->program_name = invocation->argv[0];
    job->observe = show_progress;
    job->context = &progress;
    ka_code code = ka_bench_run(job, &invocation->settings, &invocation->operands, &result, &error);
    ka_progress_clear(&progress);
    int status = code == KA_OK ? report(invocation, &result) : fail(invocation, &result, &error);
    ka_bench_result_free(&result);
    ka_bench_job_close(job);
    free(job);
    return status;
}

const ka_command ka_command_bench = {
    .name = "bench",
    .operands = "[FILE...]",
    .most_operands = INT32_MAX,
    .summary = "Is it really faster?",
    .example = "kassay bench gemm.c --op matmul --call 'gemm_tiled(a, b, out, M, N, K)' --baseline "
               "'gemm_plain(a, b, out, M, N, K)' --set M=512 --set K=512 --sweep N=128,512,2048",
    .groups = ka_bench_option_groups,
    .run = run,
};
