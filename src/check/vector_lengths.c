#include "check/vector_lengths.h"

/* Processors have been made with the first three. The last is the most that SVE allows. */
enum { MADE_BITS = 128 | 256 | 512, LONGEST_BITS = 2048 };

static void explain(ka_check_result *result, int bits, int right_bits, bool stated)
{
    for (int i = 0; i < result->failure_count; i++) {
        ka_failure *failure = &result->failures[i];
        if (!failure->clause_count)
            ka_failure_add(failure, "vectors", KA_FINDING, "%s", failure->finding.message);
        if (right_bits)
            ka_failure_add(failure, "vectors", KA_CONDITION,
                           "this is with SVE vectors of %d bits, and it is right with %d", bits,
                           right_bits);
        else
            ka_failure_add(failure, "vectors", KA_CONDITION, "this is with SVE vectors of %d bits",
                           bits);
        if (!stated)
            ka_failure_add(failure, "vectors", KA_ADVICE,
                           "if it is meant for other lengths, list them with --vector-bits");
    }
}

/* The first pass has had the large sizes, so this one takes a step less effort. */
static ka_code add_pass(ka_check_request request, int bits, bool only_warns,
                        ka_check_result *result, ka_error *error)
{
    ka_runner *runner = request.subject.candidate;
    ka_plan_source plan = ka_plan_source_of(
        request.effort == KA_EFFORT_DEEP ? KA_EFFORT_NORMAL : KA_EFFORT_QUICK, request.seed);
    plan.source.as_found = only_warns;
    request.follow_up = only_warns ? NULL : request.follow_up;
    ka_check_result more;
    ka_code code = ka_check_run(&request, &plan.source, &more, error);
    ka_plan_free(&plan.plan);
    if (code == KA_OK && only_warns && more.failure_count) {
        char sizes[512];
        ka_case_describe(more.problem, &more.failures->c, sizes, sizeof sizes);
        ka_strings_printf(&result->warnings,
                          "with SVE vectors of %d bits, which no processor has yet: %s (%s); "
                          "--vector-bits %d makes this a failure",
                          bits, more.failures->finding.message, sizes, bits);
    } else if (code == KA_OK) {
        explain(&more, bits, result->passes->vector_bits, runner->target->vector_bits);
        /* The first pass has said the same of the same odd inputs. */
        ka_strings_free(&more.warnings);
        if (more.failure_count)
            ka_strings_free(&result->warnings);
        return ka_result_merge(result, &more, KA_PASS_VECTORS, error);
    }
    ka_check_result_free(&more);
    return code;
}

static ka_code try_length(const ka_check_request *request, int bits, ka_check_result *result,
                          ka_error *error)
{
    ka_runner *runner = request->subject.candidate;
    bool stated = runner->target->vector_bits;
    ka_runner_stop(runner);
    runner->wanted_vector_bits = bits;
    KA_TRY(ka_runner_start(runner, error));
    if (runner->vector_bits != bits)
        return KA_OK;
    return add_pass(*request, bits, !stated && !(bits & MADE_BITS), result, error);
}

ka_code ka_vector_lengths_check(const ka_check_request *request, ka_check_result *result,
                                ka_error *error)
{
    ka_runner *runner = request->subject.candidate;
    int first = result->passes->vector_bits, stated = runner->target->vector_bits;
    if (!first)
        return KA_OK;
    explain(result, first, 0, stated);
    ka_code code = KA_OK;
    /* What they may take of a budget is what the first has left. */
    ka_check_request timed = *request;
    if (timed.deadline_s <= 0)
        timed.deadline_s = ka_now_s() + request->budget_s - result->elapsed_s;
    for (int left = (stated ? stated : MADE_BITS | LONGEST_BITS) & ~first;
         left && code == KA_OK && !result->failure_count; left &= left - 1)
        code = try_length(&timed, left & -left, result, error);
    ka_runner_stop(runner);
    runner->wanted_vector_bits = 0;
    return code;
}
