#include "bench/bench.h"
#include "base/file.h"
#include "cli/command.h"
#include "cli/progress.h"
#include "report/bench/report.h"
#include "report/check/report.h"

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

typedef struct timing {
    ka_bench_job job;
    ka_bench_result result;
    ka_progress progress;
    ka_error error;
    ka_code code;
} timing;

static void time_kernel(timing *t, const ka_invocation *invocation, ka_text *trace)
{
    t->job.program_name = invocation->argv[0];
    t->job.observe = show_progress;
    t->job.context = &t->progress;
    t->code =
        ka_bench_run(&t->job, &invocation->settings, &invocation->operands, &t->result, &t->error);
    ka_progress_clear(&t->progress);
    const json_t *workloads = t->result.checks[KA_FORWARD][KA_CANDIDATE].workloads;
    json_t *json = workloads && t->code == KA_OK ? ka_bench_json(&t->result) : NULL;
    if (json || t->code == KA_BUILD)
        ka_trace_add(workloads, json, trace);
    json_decref(json);
}

static void forget(timing *t)
{
    ka_bench_result_free(&t->result);
    ka_bench_job_close(&t->job);
    memset(t, 0, sizeof *t);
}

static bool went_wrong(const timing *t)
{
    return t->code != KA_OK || t->result.failed_check;
}

/* A trace has a record for each of a problem's workloads, and a timing is of one. Returns the
 * timing to report: the first, unless another goes wrong. */
static timing *trace_others(timing both[2], ka_invocation *invocation, ka_text *trace)
{
    KA_JSON_EACH (number, json_object_get(both->job.outline.answer, "others")) {
        char pin[32];
        ka_format(pin, sizeof pin, "workload=%d", (int)json_integer_value(number));
        forget(&both[1]);
        both[1].code = ka_settings_add(&invocation->settings, "set", pin, &both[1].error);
        if (both[1].code == KA_OK)
            time_kernel(&both[1], invocation, trace);
        if (went_wrong(&both[1]))
            return &both[1];
    }
    return both;
}

static int run(ka_invocation *invocation)
{
    timing *both = calloc(2, sizeof *both), *shown = both;
    if (!both)
        return ka_cli_fail(invocation, &(ka_error){KA_NO_MEMORY, "out of memory"});
    ka_text trace = {0};
    time_kernel(both, invocation, &trace);
    if (trace.length && ka_settings_get(&invocation->settings, "trace")) {
        shown = went_wrong(both) ? both : trace_others(both, invocation, &trace);
        ka_code saved = ka_text_save(&trace, ka_settings_get(&invocation->settings, "trace"),
                                     shown->code == KA_OK ? &shown->error : NULL);
        shown->code = shown->code == KA_OK ? saved : shown->code;
    }
    int status = shown->code == KA_OK ? report(invocation, &shown->result)
                                      : fail(invocation, &shown->result, &shown->error);
    ka_text_free(&trace);
    forget(&both[0]);
    forget(&both[1]);
    free(both);
    return status;
}

const ka_command ka_command_bench = {
    .name = "bench",
    .operands = "[FILE...]",
    .most_operands = INT32_MAX,
    .summary = "Is it really faster?",
    .example = "kassay bench gemm.c --op matmul --call 'gemm_tiled(a, b, out, M, N, K)' --baseline "
               "'gemm_plain(a, b, out, M, N, K)' --set M=512 --set K=512 --sweep N=128,512,2048",
    .first = (const char *const[]){"op", "call", "baseline", "baseline-rev", "cflags", "dtype",
                                   "set", "sweep", "require-speedup", NULL},
    .groups = ka_bench_option_groups,
    .run = run,
};
