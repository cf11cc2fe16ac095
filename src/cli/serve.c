#include "validate/serve.h"

#include "base/launch.h"
#include "bench/bench.h"
#include "cli/command.h"
#include "sandbox/paths.h"

#include <signal.h>
#include <stdio.h>
#include <unistd.h>

static const ka_option_group serve_options = {
    "The server (the options below these are defaults for each request)",
    (const ka_option[]){
        {"jobs", "N", "checks at a time; default one for each core"},
        {"no-bench", NULL, "time nothing, unless a request asks"},
        {"diagnose", NULL, "shrink and explain each failure, unless a request declines"},
        {"faster-than", "X", "what correct_and_faster means; default 1"},
        {"command-timeout", "SECONDS", "for each check or bench; default 1800"},
        {0},
    },
};

static bool print_answer(const json_t *answer)
{
    return json_dumpf(answer, stdout, JSON_COMPACT | JSON_ENSURE_ASCII) == 0 &&
           putchar('\n') != EOF && fflush(stdout) == 0;
}

static int run(ka_invocation *invocation)
{
    /* A client that has gone must not end the server before it has cleared up. */
    sigset_t broken_pipe;
    sigemptyset(&broken_pipe);
    sigaddset(&broken_pipe, SIGPIPE);
    pthread_sigmask(SIG_BLOCK, &broken_pipe, NULL);

    ka_error error;
    char self[PATH_MAX];
    ka_service service = {{.program = ka_own_program(self), .program_name = invocation->argv[0]},
                          &invocation->settings,
                          STDIN_FILENO,
                          print_answer};
    ka_code code = ka_validation_read(&service.run, &invocation->settings, &error);
    if (code == KA_OK && ka_settings_flag(&invocation->settings, "sandbox"))
        code = ka_sandbox_probe(&(int){0}, &error);
    if (code == KA_OK)
        code = ka_serve(&service, &error);
    return code == KA_OK ? KA_EXIT_PASS : ka_cli_fail(&(ka_invocation){0}, &error);
}

const ka_command ka_command_serve = {
    .name = "serve",
    .operands = "",
    .summary = "Judge solutions as they arrive, a JSON object to a line",
    .example = "kassay serve --jobs 8 --no-bench < requests.jsonl",
    .first = (const char *const[]){"jobs", "no-bench", "sandbox", "python", NULL},
    .groups = (const ka_option_group *const[]){&serve_options, &ka_source_options,
                                               &ka_problem_options, &ka_reference_options,
                                               &ka_framework_options, &ka_run_options,
                                               &ka_thread_options, &ka_timing_options, NULL},
    .run = run,
};
