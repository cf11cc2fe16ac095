/* kassay.check. */
#include "binding/binding.h"
#include "check/job.h"
#include "report/check_report.h"

#include <inttypes.h>
#include <stdlib.h>

static bool goes_on(void *context, const ka_case *c, const ka_finding *finding, int done, int total)
{
    (void)context, (void)c, (void)finding, (void)done, (void)total;
    return !ka_python_caller->interrupted();
}

/* A case's text holds no quote or backslash. */
void ka_py_rewrite_replays(ka_check_result *result, const char *call)
{
    for (int i = 0; call && i < result->failure_count; i++) {
        ka_failure *failure = &result->failures[i];
        bool whole_run = failure->elusive;
        ka_text *replay = &failure->replay;
        ka_text_free(replay);
        ka_text_printf(replay, "%s%s, ", call,
                       result->problem->gradients ? ", gradients=True" : "");
        if (whole_run)
            ka_text_printf(replay, "seed=%" PRIu64 ", effort='%s'", result->seed,
                           ka_effort_names[result->effort]);
        for (int j = 0; !whole_run && j < failure->cases.count; j++)
            ka_text_printf(replay, "%s'%s'",
                           j                          ? ", "
                           : failure->cases.count > 1 ? "case=["
                                                      : "case=",
                           failure->cases.items[j]);
        ka_text_add(replay, !whole_run && failure->cases.count > 1 ? "])" : ")");
    }
}

ka_code ka_py_check(const ka_python_host *host, const char *program, char *const *words,
                    char *const *files, const char *replay, ka_py_answer *answer, ka_error *error)
{
    ka_job *job = calloc(1, sizeof *job);
    if (!job)
        return ka_fail_memory(error);
    job->program = program;
    job->request.observe = goes_on;
    ka_py_request request;
    ka_check_result result = {0};
    ka_code code = ka_py_request_begin(&request, host, ka_check_option_groups, words, files, error);
    if (code == KA_OK)
        code = ka_job_open(job, &request.settings, &request.files, error);
    if (code == KA_OK)
        code = ka_check_run(&job->request, &result, error);
    if (code == KA_OK) {
        ka_text text = {0};
        ka_py_rewrite_replays(&result, replay);
        ka_check_text(&result, false, &text);
        code = ka_py_answer_set(answer, ka_check_json(&result), &text, error);
    }
    ka_check_result_free(&result);
    ka_job_close(job);
    free(job);
    ka_py_request_end(&request);
    return code;
}
