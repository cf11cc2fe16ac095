#include "bench/gate.h"

#include "bench/sides.h"
#include "cases/values.h"
#include "target/memo.h"

#include <math.h>

/* As --precision tf32 declares it. */
static const double tf32_roundoff = 0x1p-10;

typedef struct watcher {
    const ka_bench_job *job;
    const char *title;
} watcher;

static bool watch(void *context, const ka_judged_case *judged)
{
    const watcher *w = context;
    char activity[128];
    ka_format(activity, sizeof activity, "checking %s, case %d of %d", w->title, judged->done,
              judged->total);
    return !w->job->observe || w->job->observe(w->job->context, activity);
}

static ka_case own_case(const ka_problem *problem, const ka_case *shape)
{
    ka_case c = *shape;
    c.values = ka_pattern_with(problem, c.generator, KA_PATTERN_ORDINARY);
    c.inplace = problem->aliasing == KA_ALWAYS_ALIASED;
    return c;
}

static ka_code add_pass(ka_check_request request, ka_list_source *list, ka_check_result *result,
                        ka_error *error)
{
    ka_check_result more;
    request.budget_s = 0;
    request.subject.oracles = KA_ORACLE_ALL;
    ka_code code = ka_check_run(&request, &list->source, &more, error);
    if (code == KA_OK)
        return ka_result_merge(result, &more, KA_PASS_TIMED_SHAPE, error);
    ka_check_result_free(&more);
    return code;
}

/* Where the shape is too large for a case of each kind of values, rows of one case hold most. */
static ka_code check_shape(const ka_check_request *request, const ka_case *shape,
                           ka_check_result *result, ka_error *error)
{
    static const double works[] = {
        [KA_EFFORT_QUICK] = 3e7, [KA_EFFORT_NORMAL] = 6e8, [KA_EFFORT_DEEP] = 1e12};
    ka_case plain = own_case(request->subject.problem, shape), cases[KA_MAX_PATTERNS];
    plain.seed = (uint32_t)request->seed;
    ka_list_source list = ka_list_source_of(cases, 0);
    list.source.total = ka_plan_at_shape(request->subject.problem, &plain,
                                         request->budget_s > 0 ? 0 : works[request->effort], cases,
                                         &list.core, &list.source.unpaid);
    list.source.patient = false;
    list.source.least_cost = INFINITY;
    cases[0].repeats = 1;
    return add_pass(*request, &list, result, error);
}

static ka_code check_kernel(ka_job *job, const ka_case *shapes, int count, ka_check_result *result,
                            ka_error *error)
{
    ka_code code = ka_job_run(job, result, error);
    for (int i = 0; code == KA_OK && !result->failure_count && i < count; i++)
        code = check_shape(&job->request, &shapes[i], result, error);
    return code;
}

/* Vendors' libraries multiply f32 as TF32 by default. A baseline that is right but for that is only
 * the harder to beat, so it is timed, and from here on held to TF32's bound. */
static ka_code admit_tf32(ka_job *job, const ka_case *shapes, int count, ka_check_result *result,
                          ka_error *error)
{
    ka_problem *problem = &job->candidate.problem;
    ka_arithmetic strict = problem->arithmetic;
    bool multiplies = !problem->op->reference || problem->op->traits & KA_OP_PRODUCTS;
    if (!ka_fault_is_numeric(result->failures[0].fault) || !multiplies ||
        problem->dtype != KA_F32 || strict.declared >= tf32_roundoff || problem->fixed_tolerance ||
        problem->exact)
        return KA_OK;
    ka_check_result coarse = {0};
    problem->arithmetic.declared = tf32_roundoff;
    ka_code code = check_kernel(job, shapes, count, &coarse, error);
    if (code != KA_OK || coarse.failure_count) {
        problem->arithmetic = strict;
        ka_check_result_free(&coarse);
        return code;
    }
    ka_check_result_free(result);
    *result = coarse;
    ka_strings_add(&result->warnings, "it is right only to TF32's precision, so it has less to do "
                                      "than the candidate, which is held to more");
    return KA_OK;
}

ka_code ka_gate_check(ka_bench_job *job, int pass, int side, const ka_case *shapes, int count,
                      ka_check_result *result, ka_error *error)
{
    ka_job *own = &job->jobs[pass][side];
    ka_check_request *request = &own->request, unwatched = *request;
    watcher w = {job, ka_side_title(pass, side)};
    if (!request->observe) {
        request->observe = watch;
        request->context = &w;
    }
    if (side == KA_BASELINE)
        ka_memo_attach(request->subject.candidate, &own->candidate.source, &own->candidate.problem,
                       request->seed);
    ka_code code = check_kernel(own, shapes, count, result, error);
    if (code == KA_OK && side == KA_BASELINE && result->failure_count)
        code = admit_tf32(own, shapes, count, result, error);
    *request = unwatched;
    ka_runner_stop(request->subject.candidate);
    /* No timed input ever comes again, so the reference now has to be there in person. */
    ka_memo_detach(request->subject.candidate);
    if (request->subject.reference && request->subject.reference->proxy) {
        ka_memo_detach(request->subject.reference);
        if (code == KA_OK && side == KA_CANDIDATE && !result->failure_count)
            code = ka_runner_start(request->subject.reference, error);
    }
    /* The candidate's reference judges the timed outputs of both sides. */
    if (request->subject.reference && side == KA_BASELINE)
        ka_runner_stop(request->subject.reference);
    if (code != KA_OK && code != KA_CANCELLED && (pass || side))
        ka_error_prefix(error, "%s", w.title);
    return code;
}

ka_code ka_gate_fail(ka_bench_job *job, const ka_timed_fault *fault, const char *command,
                     ka_check_result *result, ka_error *error)
{
    const ka_check_request *request = &job->jobs[fault->pass][fault->side].request;
    ka_case c = own_case(request->subject.problem, &fault->c);
    /* A rare input may be all there is to it, and then the usual diagnosis says more. */
    ka_list_source alone = ka_list_source_of(&c, 1);
    KA_TRY(add_pass(*request, &alone, result, error));
    if (result->failure_count)
        return KA_OK;

    ka_failure failure = {fault->finding.fault, c, .finding = fault->finding, .case_count = 1};
    ka_failure_add(&failure, "timing", KA_FINDING, "while it was being timed: %s",
                   fault->finding.message);
    const ka_side *side = &job->jobs[fault->pass][fault->side].candidate;
    unsigned set_up = ka_line_tensors(side->source.setup, &side->problem);
    int input = set_up ? __builtin_ctz(set_up) : KA_MAX_TENSORS;
    if (ka_faults[failure.fault].in_output && input < side->problem.signature.input_count)
        ka_failure_add(&failure, "timing", KA_CAUSE,
                       "its setup takes %s, but runs once, and every timed call has new values. To "
                       "pack weights, use --%sprepare LINE, which runs untimed on each new input",
                       side->problem.signature.tensors[input].name, fault->side ? "baseline-" : "");
    else if (ka_faults[failure.fault].in_output)
        ka_failure_add(&failure, "timing", KA_CAUSE,
                       "a single call on the same input is right, so the kernel depends on its "
                       "earlier calls, or returns before its work is done");
    if (command)
        ka_text_add(&failure.replay, command);
    return ka_result_add_failure(result, &failure, error);
}
