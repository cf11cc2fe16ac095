#include "base/file.h"
#include "base/launch.h"
#include "check/job.h"
#include "cli/command.h"
#include "cli/progress.h"
#include "report/check/report.h"
#include "report/plugin_report.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static bool show_progress(void *progress, const ka_judged_case *judged)
{
    ka_progress_show(progress, "case", judged->done, judged->total);
    return true;
}

/* What the kernel prints goes to standard error, and never into the result. */
static ka_code run_in_process(const ka_invocation *invocation, ka_job *job, ka_check_result *result,
                              ka_error *error)
{
    /* A sanitizer's runtime has to be there from the start, so the command begins again with it. */
    const ka_strings *env = &job->candidate.target.env;
    const char *preload = getenv("LD_PRELOAD");
    if (env->count && !(preload && strstr(env->items[env->count - 1], preload))) {
        char self[PATH_MAX];
        execve(ka_own_program(self), invocation->argv, env->items);
        return ka_fail_errno(error, "cannot restart with the sanitizer's runtime");
    }
    int output = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 10);
    dup2(STDERR_FILENO, STDOUT_FILENO);
    ka_code code = ka_job_bring_in(job, error);
    if (code == KA_OK)
        code = ka_job_run(job, result, error);
    fflush(stdout);
    dup2(output, STDOUT_FILENO);
    close(output);
    return code;
}

static int report(const ka_invocation *invocation, ka_code code, const ka_check_result *result,
                  const ka_error *error)
{
    if (code != KA_OK) {
        ka_cli_fail(&(ka_invocation){0}, error);
        return invocation->json
                   ? ka_cli_print_json(ka_check_error_json(result, error), KA_EXIT_ERROR)
                   : KA_EXIT_ERROR;
    }
    int status = result->failure_count ? KA_EXIT_FAIL : KA_EXIT_PASS;
    if (invocation->json)
        return ka_cli_print_json(ka_check_json(result), status);
    ka_text text = {0};
    ka_check_text(result, invocation->colour, &text);
    return ka_cli_print_text(&text, status);
}

static ka_code run_job(void *context, ka_job *job, ka_check_result *result, ka_error *error)
{
    const ka_invocation *invocation = context;
    ka_code code = ka_settings_flag(&invocation->settings, "in-process")
                       ? run_in_process(invocation, job, result, error)
                       : ka_job_run(job, result, error);
    ka_progress_clear(job->request.context);
    return code;
}

static int report_plugin(const ka_invocation *invocation, const ka_plugin_run *plugin)
{
    const char *obstacle = ka_plugin_obstacle(plugin);
    int status = obstacle ? KA_EXIT_ERROR : plugin->failed ? KA_EXIT_FAIL : KA_EXIT_PASS;
    if (obstacle)
        fprintf(stderr, "kassay: %s\n", obstacle);
    if (invocation->json)
        return ka_cli_print_json(ka_plugin_json(plugin), status);
    ka_text text = {0};
    ka_plugin_text(plugin, invocation->colour, &text);
    return ka_cli_print_text(&text, status);
}

static int run_plugin(ka_invocation *invocation, const ka_job *model)
{
    ka_error error;
    ka_plugin_run plugin = {model, run_job, invocation};
    ka_code code = ka_plugin_run_all(&plugin, &invocation->settings, &invocation->operands, &error);
    int status =
        code == KA_OK ? report_plugin(invocation, &plugin) : ka_cli_fail(invocation, &error);
    ka_plugin_run_free(&plugin);
    return status;
}

static int run(ka_invocation *invocation)
{
    ka_error error;
    ka_progress progress = {0};
    ka_check_result result = {0};
    ka_job job = {.program_name = invocation->argv[0],
                  .request = {.observe = show_progress, .context = &progress}};
    if (ka_plugin_is_meant(&invocation->settings, &invocation->operands))
        return run_plugin(invocation, &job);
    ka_code code = ka_job_open(&job, &invocation->settings, &invocation->operands, &error);
    if (code == KA_OK)
        code = run_job(invocation, &job, &result, &error);
    const char *trace = ka_settings_get(&invocation->settings, "trace");
    if (trace && result.workloads) {
        ka_text lines = {0};
        ka_trace_add(result.workloads, NULL, &lines);
        ka_code saved = ka_text_save(&lines, trace, code == KA_OK ? &error : NULL);
        code = code == KA_OK ? saved : code;
    }
    int status = report(invocation, code, &result, &error);
    ka_check_result_free(&result);
    ka_job_close(&job);
    return status;
}

const ka_command ka_command_check = {
    .name = "check",
    .operands = "[FILE...]",
    .most_operands = INT32_MAX,
    .summary = "Is this kernel right?",
    .example = "kassay check softmax.c --op softmax --call 'softmax_avx2(x, out, M, N)' --cflags "
               "'-mavx2 -mfma'",
    .first = (const char *const[]){"op", "call", "cflags", "dtype", "dim", "set", "framework",
                                   "problem", "effort", NULL},
    .groups = ka_check_option_groups,
    .run = run,
};
