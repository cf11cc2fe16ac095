/* Builds and loads a kernel as a check would, which leaves its caches warm. Only kassay starts it.
 */
#include "check/job.h"
#include "cli/command.h"

static int run(ka_invocation *invocation)
{
    ka_error error;
    ka_job job = {.single_thread = true};
    ka_code code = ka_job_open(&job, &invocation->settings, &invocation->operands, &error);
    /* A library is built by now, but a worker with a command of its own builds as it loads. */
    if (code == KA_OK && job.candidate.target.command.count)
        code = ka_runner_start(&job.candidate.runner, &error);
    ka_job_close(&job);
    return code == KA_OK ? KA_EXIT_PASS : ka_cli_fail(invocation, &error);
}

const ka_command ka_command_prebuild = {
    "prebuild", "[FILE...]", 0, INT32_MAX, .groups = ka_check_option_groups, .run = run};
