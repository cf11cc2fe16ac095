#include "check/workloads.h"

#include "check/rung_cases.h"
#include "target/stated.h"

#include <stdlib.h>

bool ka_outline_has_workloads(const ka_outline *outline)
{
    return outline && json_object_get(outline->answer, "layout");
}

static bool says(const ka_outline *outline, const char *key)
{
    return json_is_true(json_object_get(outline->answer, key));
}

/* Each has the same tensors as the first, in other shapes, so the same workers serve. */
static ka_code run_workload(ka_rungs *rungs, ka_check_request request, int index,
                            ka_check_result *result, ka_error *error)
{
    const ka_rung *rung = &rungs->outline->workloads[index];
    ka_problem *problems = rungs->problems[KA_RUNGS + index];
    ka_promises promises = *rungs->promises;
    promises.described = &rung->op;
    promises.signature = rung->op.signature;
    KA_TRY(ka_problem_init(&problems[0], &promises, rungs->usages[0], error));
    KA_TRY(ka_problem_init(&problems[1], &promises, rungs->usages[1], error));
    problems[0].arithmetic = request.subject.problem->arithmetic;
    request.subject.problem = &problems[0];
    request.subject.reference_problem = &problems[1];
    request.tries_threads = false;
    ka_rung_cases cases = ka_rung_cases_of(rungs->outline, request.seed, NULL, 0, rung->cases);
    cases.source.as_found = !rung->diagnosed;

    /* A replay names the workload, and then takes it for the only one. */
    ka_text *command = rungs->command;
    size_t length = command->length;
    if (length)
        ka_text_printf(command, " --set %s", rung->sets.items[0]);
    ka_check_result more = {0};
    ka_code code = ka_check_run(&request, &cases.source, &more, error);
    if (length && !command->failed)
        command->data[command->length = length] = '\0';
    if (code == KA_OK)
        return ka_result_merge(result, &more, KA_PASS_WORKLOAD, error);
    ka_check_result_free(&more);
    return code;
}

/* As ka_stated_ask() takes it. The first `reached` were judged, and any fault is the last one's;
 * but one of the build is everyone's. */
static json_t *list_judged(const ka_outline *outline, int reached, const char *fault,
                           const char *message)
{
    json_t *list = json_array(), *others = json_object_get(outline->answer, "workloads");
    bool unbuilt = fault && strcmp(fault, "build") == 0;
    for (int i = 0; i <= outline->workload_count; i++) {
        json_t *rung = i ? json_array_get(others, (size_t)i - 1)
                         : json_object_get(json_object_get(outline->answer, "rungs"), "own");
        json_t *one = json_pack("{s:O, s:b}", "number", json_object_get(rung, "number"), "reached",
                                unbuilt || i < reached);
        if (fault && (unbuilt || i == reached - 1)) {
            json_object_set_new(one, "fault", json_string(fault));
            json_object_set_new(one, "message",
                                json_sprintf("%.*s", i && unbuilt ? 0 : 4096, message));
        }
        json_array_append_new(list, one);
    }
    return list;
}

static ka_code ask_problem(const ka_source *solution, int reached, const char *fault,
                           const char *message, ka_check_result *result, ka_error *error)
{
    static const char *const stoppers[] = {"build", "hang", "flood"};
    bool can_run = true;
    for (int i = 0; fault && i < KA_COUNT(stoppers); i++)
        can_run &= strcmp(fault, stoppers[i]) != 0;
    json_t *judged = list_judged(solution->outline, reached, fault, message), *answer;
    ka_code code = ka_stated_ask(solution, judged, can_run, &answer, error);
    json_decref(judged);
    if (code == KA_OK && json_object_set_new(solution->outline->answer, "judged", answer) != 0)
        return ka_fail_memory(error);
    result->workloads = code == KA_OK ? answer : NULL;
    return code;
}

/* Of a decomposition such as QR, another answer than the reference's may be just as right. */
static void defer_to_problem(ka_check_result *result)
{
    while (result->failure_count)
        ka_failure_free(&result->failures[--result->failure_count]);
    result->failed_cases = 0;
    result->status = KA_STATUS_TOLERATED_DRIFT;
    for (int i = 0; i < result->pass_count; i++)
        result->passes[i].status = result->status;
    ka_format(result->passes->omitted.shortfall, KA_MESSAGE_SIZE,
              "kassay's own bound: the reference has more than one right answer and the solution "
              "gives another, so the problem's own test decided");
}

static ka_code conclude(const ka_source *solution, int reached, ka_check_result *result,
                        ka_error *error)
{
    const ka_outline *outline = solution->outline;
    const ka_failure *failure = result->failure_count ? result->failures : NULL;
    bool doubtful = failure && says(outline, "ambiguous") && ka_fault_is_numeric(failure->fault);
    if (doubtful) {
        KA_TRY(ask_problem(solution, outline->workload_count + 1, NULL, NULL, result, error));
        const char *verdict = "";
        json_unpack((json_t *)result->workloads, "{s:{s:s}}", "stated", "verdict", &verdict);
        if (strcmp(verdict, "pass") == 0) {
            defer_to_problem(result);
            return KA_OK;
        }
    }
    /* A timing's gate needs no second opinion. */
    if (says(outline, "demanded") &&
        (strcmp(solution->line, "Model") == 0 || !says(outline, "traced")))
        return KA_OK;
    return ask_problem(solution, reached, failure ? ka_faults[failure->fault].name : NULL,
                       failure ? failure->finding.message : NULL, result, error);
}

ka_code ka_workloads_run(ka_rungs *rungs, const ka_check_request *given, const ka_source *solution,
                         ka_check_result *result, ka_error *error)
{
    const ka_outline *outline = rungs->outline;
    ka_check_request request = *given;
    *result = (ka_check_result){0};
    if (!rungs->problems && !(rungs->problems = calloc((size_t)KA_RUNGS + outline->workload_count,
                                                       sizeof *rungs->problems)))
        return ka_fail_memory(error);
    if (request.budget_s > 0 && request.deadline_s == 0)
        request.deadline_s = ka_now_s() + request.budget_s;
    ka_code code = ka_rungs_run(rungs, &request, result, error);
    int reached = 1;
    for (; code == KA_OK && !result->failure_count && reached <= outline->workload_count; reached++)
        code = run_workload(rungs, request, reached - 1, result, error);
    if (code == KA_BUILD && says(outline, "traced"))
        ask_problem(solution, 0, "build", error ? error->message : "", result, NULL);
    KA_TRY(code);
    if (says(outline, "on_processor"))
        ka_strings_add(&result->warnings, "there is no GPU, so it ran on the processor: where the "
                                          "code names CUDA as its device, it got the processor");
    if (*outline->obstacle && !result->failure_count)
        ka_format(result->passes->omitted.shortfall, KA_MESSAGE_SIZE, "%s", outline->obstacle);
    return conclude(solution, reached, result, error);
}
