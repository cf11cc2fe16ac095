#include "check/check.h"

#include "check/doubts.h"
#include "check/failures.h"
#include "check/schedule.h"
#include "check/setup.h"
#include "check/threads.h"
#include "judge/wording.h"

#include <math.h>
#include <stdlib.h>

enum { MOST_FAILED_CASES = 200, MOST_HANGS = 3, MOST_REFUSALS = 3, MOST_WARNINGS = 12 };

/* Once a kernel has failed, more failing cases are worth about this many seconds, by their count
 * and their size; and no case of more than this cost is. */
static const double failing_s = 1.5, most_cost_after_failure = 2e7;

typedef struct pass_run {
    const ka_check_request *request;
    ka_case_source *source;
    ka_check_result *result;
    ka_pass *pass;
    ka_trial trial;
    ka_schedule schedule;
    ka_case_list ran;

    ka_sightings sightings;
    int ordinary, zeros_pass; /* cases of ordinary values, and those that zeros would pass */
    ka_strings warned;        /* the inputs that have drawn a warning */
    ka_doubts doubts;
    ka_tally noise; /* over the first ordinary cases */
    int failed_cases;
    double failed_s, began_s;
    bool differs, ruined;
} pass_run;

static bool is_ordinary(const ka_case *c)
{
    return !c->law && c->kind == KA_CASE_PLAIN && c->values->traits & KA_PATTERN_ORDINARY;
}

static bool has_oracle(const ka_trial *trial, const ka_case *c)
{
    if (c->law)
        return trial->oracles & KA_ORACLE_LAWS;
    if (c->kind == KA_CASE_ROUNDING)
        return trial->oracles & KA_ORACLE_DIFFERENTIAL && trial->problem->arithmetic.declared == 0;
    return trial->oracles & (KA_ORACLE_DIFFERENTIAL | KA_ORACLE_MEMORY);
}

static void warn_once(pass_run *run, const ka_case *c, const ka_finding *finding)
{
    if (ka_strings_contain(&run->warned, finding->mild) || run->warned.count == MOST_WARNINGS)
        return;
    char sizes[512];
    ka_case_describe(run->trial.problem, c, sizes, sizeof sizes);
    ka_strings_add(&run->warned, finding->mild);
    bool placed = sizes[0] && !ka_case_reaches_far(c);
    ka_strings_printf(&run->result->warnings, "on %s: %s%s%s%s", finding->mild, finding->message,
                      placed ? " (" : "", placed ? sizes : "", placed ? ")" : "");
}

static void note_right(pass_run *run, const ka_case *c, const ka_tally *tally)
{
    ka_check_result *result = run->result;
    if (c->values->traits & KA_PATTERN_SOFT)
        return;
    run->differs |= tally->differs;
    result->worst_ratio = fmax(result->worst_ratio, tally->worst.ratio);
    run->trial.judge.known_ratio = result->worst_ratio;
    if (is_ordinary(c)) {
        result->max_absolute_error = fmax(result->max_absolute_error, tally->max_absolute_error);
        run->noise.noise_squares += tally->noise_squares;
        run->noise.noise_count += tally->noise_count;
        run->ordinary += tally->judged > 0;
        run->zeros_pass += tally->judged >= 32 && !tally->telling;
    }
}

static void note_declined(pass_run *run, const ka_case *c, const char *reason)
{
    const ka_problem *problem = run->trial.problem;
    ka_omissions *omitted = &run->pass->omitted;
    omitted->declined++;
    if (*reason && omitted->refusals.count < MOST_REFUSALS &&
        !ka_strings_contain(&omitted->refusals, reason))
        ka_strings_add(&omitted->refusals, reason);
    bool device = run->trial.runner->target->copies && !problem->carries_shapes;
    for (int dim = 0; device && dim < problem->signature.dim_count; dim++)
        omitted->most_declined[dim] = ka_max(omitted->most_declined[dim], c->dims[dim]);
}

/* What a failing case is taken to have cost, on any machine. */
static double nominal_s(const pass_run *run, const ka_finding *finding)
{
    static const double seconds_per_cost = 1e-8, slow_start_s = 0.5;
    const ka_runner *runner = run->trial.runner;
    bool lost = ka_runner_is_isolated(runner) && !runner->child.process.pid;
    double start_s =
        fmax(runner->target->usual_start_s, ka_runner_starts_slowly(runner) ? slow_start_s : 0);
    return seconds_per_cost * ka_task_cost(&run->trial.task) + (lost ? start_s : 0) +
           (finding->fault == KA_FAULT_HANG ? failing_s / 2 : 0);
}

static void note(pass_run *run, const ka_case *c, const ka_finding *finding)
{
    ka_check_result *result = run->result;
    const ka_op *op = result->problem->op;
    if (finding->declined)
        note_declined(run, c, finding->message);
    if (finding->declined || finding->unjudged)
        return;

    ka_pass_cover(run->pass, c);
    if (!c->law && !(finding->mild && finding->tally.wrong) &&
        (!finding->fault || ka_fault_is_numeric(finding->fault)))
        ka_worst_ulps_note(&result->worst_ulps, run->trial.problem, &run->trial.task,
                           &finding->tally);
    run->schedule.judged = true;
    run->schedule.failed |= finding->fault && !finding->mild;
    bool unweighed = !(run->trial.oracles & KA_ORACLE_DIFFERENTIAL);
    result->cases += finding->tally.telling || finding->fault || unweighed;
    run->pass->omitted.sampled +=
        !c->law && !unweighed && op->sampled && op->sampled(&run->trial.task);
    if (!finding->fault) {
        note_right(run, c, &finding->tally);
    } else if (finding->mild) {
        run->differs = true;
        if (run->source->given || ka_doubts_add(&run->doubts, run->trial.problem, c, finding))
            warn_once(run, c, finding);
    } else {
        ka_sightings_add(&run->sightings, run->ran.count - 1, finding);
        run->failed_s += run->failed_cases++ ? nominal_s(run, finding) : 0;
        run->trial.pace.hurried |= finding->fault == KA_FAULT_HANG;
    }
}

static bool has_seen_enough(const pass_run *run, const ka_case *c)
{
    if (!run->failed_cases)
        return false;
    bool late = run->failed_s > failing_s && !run->source->patient;
    bool large = ka_case_cost(run->trial.problem, c) >
                 fmax(most_cost_after_failure, 4 * run->source->least_cost);
    return !run->source->given && (run->failed_cases >= MOST_FAILED_CASES || late || large ||
                                   run->sightings.by_fault[KA_FAULT_HANG].count >= MOST_HANGS);
}

/* The kernel has harmed the caller's own process, so nothing that it did next could be believed. */
static bool must_stop(const pass_run *run)
{
    return run->ruined || (run->trial.runner->target->shares_heap &&
                           run->sightings.by_fault[KA_FAULT_WRITE_OUTSIDE].count);
}

/* A few hundred outputs of small cases are enough to tell what arithmetic made them, if any has an
 * error; a kernel that is exact on so many cases is not searched further. */
static bool needs_detail(const pass_run *run, const ka_case *c)
{
    enum { ENOUGH_OUTPUTS = 512, MOST_CASES = 128, MOST_COST = 1000000 };
    bool unsure = run->noise.noise_count < ENOUGH_OUTPUTS || run->noise.noise_squares == 0;
    return unsure && run->ordinary < MOST_CASES && is_ordinary(c) &&
           ka_case_cost(run->trial.problem, c) < MOST_COST;
}

static void note_passed_over(pass_run *run, const ka_case *c, ka_turn turn)
{
    ka_omissions *omitted = &run->pass->omitted;
    omitted->of_core += run->source->priority == KA_PRIORITY_CORE && !run->failed_cases;
    if (turn == KA_TURN_OVER_BUDGET)
        omitted->over_budget++;
    else if (!omitted->too_slow++)
        omitted->first_too_slow = *c;
}

static ka_code run_case(pass_run *run, const ka_case *c, ka_error *error)
{
    const ka_check_request *request = run->request;
    ka_case_source *source = run->source;
    ka_finding finding;
    ka_turn turn;
    ka_variation variation = {.detailed = needs_detail(run, c)};
    run->schedule.source = source;
    KA_TRY(ka_schedule_run(&run->schedule, &run->trial, c, &variation, &finding, &turn, error));
    if (turn != KA_TURN_TAKEN) {
        note_passed_over(run, c, turn);
        return KA_OK;
    }
    if (!ka_case_list_add(&run->ran, c))
        return ka_fail_memory(error);
    note(run, c, &finding);
    run->ruined = finding.ruinous && !ka_runner_is_isolated(run->trial.runner);
    ka_judged_case judged = {c, &run->trial.task, &finding, source->done, source->total};
    if (source->report)
        source->report(source, &judged);
    if (request->observe && !request->observe(request->context, &judged))
        return ka_fail(error, KA_CANCELLED, "interrupted");
    return KA_OK;
}

static ka_code run_cases(pass_run *run, ka_error *error)
{
    ka_omissions *omitted = &run->pass->omitted;
    while (!must_stop(run) && !(run->request->undiagnosed && run->failed_cases)) {
        const ka_case *c;
        KA_TRY(run->source->next(run->source, &run->trial, &c, error));
        if (!c)
            break;
        if (!has_oracle(&run->trial, c))
            continue;
        if (has_seen_enough(run, c))
            omitted->after_failures++;
        else
            KA_TRY(run_case(run, c, error));
    }
    return KA_OK;
}

/* Cases that follow from the pass's own, unless one of those has failed. */
static ka_code run_further(pass_run *run, ka_case_source *more, ka_error *error)
{
    ka_case_source *own = run->source;
    run->source = more;
    ka_code code = more->total && !run->failed_cases ? run_cases(run, error) : KA_OK;
    run->source = own;
    return code;
}

static ka_code run_thread_cases(pass_run *run, ka_error *error)
{
    const ka_check_request *request = run->request;
    if (!request->tries_threads || run->source->given || must_stop(run))
        return KA_OK;
    ka_thread_source more;
    ka_code code = ka_thread_source_open(&more, &run->trial, &run->ran, request->effort,
                                         request->seed, &run->result->warnings, error);
    if (code == KA_OK)
        code = run_further(run, &more.source, error);
    if (!run->pass->omitted.too_slow && more.source.unpaid)
        run->pass->omitted.first_too_slow = more.first_passed_over;
    run->pass->omitted.too_slow += more.source.unpaid;
    free(more.cases.cases);
    return code;
}

static void add_lines(ka_strings *list, const char *lines)
{
    for (size_t length; *lines; lines += length + (lines[length] == '\n')) {
        length = strcspn(lines, "\n");
        ka_strings_printf(list, "%.*s", (int)length, lines);
    }
}

static void conclude(pass_run *run)
{
    const ka_problem *problem = run->trial.problem;
    ka_check_result *result = run->result;
    /* A kernel that is wrong anyway would have its bug blamed on the odd inputs. */
    if (run->failed_cases)
        ka_strings_free(&result->warnings);
    if (run->failed_cases && problem->caveat)
        ka_strings_add(&result->warnings, problem->caveat);
    if (run->ruined)
        ka_strings_add(&result->warnings,
                       "this fault has ruined the process's context on the device, so the check "
                       "stopped at once, and the process must be restarted; in a worker of its own "
                       "(isolate=True, or the command), the case is shrunk and diagnosed");
    if (run->trial.stage.refused)
        ka_strings_add(&result->warnings, "large cases were copied to the device and back, since "
                                          "it cannot run kassay's own kernels");
    add_lines(&result->warnings, run->request->subject.candidate->note);
    add_lines(&result->warnings, run->trial.caution);
    if (run->trial.printed_bytes)
        ka_strings_printf(&result->warnings, "the kernel prints as it runs: \"%s\"",
                          run->trial.printed);
    if (problem->fixed_tolerance && problem->ulps == 0 && run->zeros_pass && !run->failed_cases)
        ka_strings_printf(&result->warnings,
                          "with this --atol and --rtol, an output of zeros would pass %d of the %d "
                          "cases of ordinary values",
                          run->zeros_pass, run->ordinary);
    if (run->request->subject.reference && !run->failed_cases &&
        (run->ordinary || !run->source->given))
        ka_user_reference_warn(&run->trial.user_reference, problem, &result->warnings);

    double bits = ka_tally_bits(&run->noise);
    if (isfinite(bits) && run->noise.noise_count >= 64 && problem->arithmetic.u_storage == 0)
        ka_format(
            run->pass->arithmetic, sizeof run->pass->arithmetic, "%s",
            ka_word_precision(problem, problem->dtype == KA_F64 ? bits : fmin(bits, 29)).name);
    if (!run->failed_cases)
        run->pass->intermediates = run->trial.user_reference.shadow.intermediates;
    result->failed_cases = run->failed_cases;
    result->calls = run->trial.calls;
    result->kernel_s = run->trial.kernel_s;
    result->status = run->pass->status =
        run->differs ? KA_STATUS_TOLERATED_DRIFT : KA_STATUS_IDENTICAL;
    run->pass->cases = result->cases;
    run->pass->worst_ratio = result->worst_ratio;
    run->pass->omitted.unpaid = run->source->unpaid;
    if (run->ran.count)
        run->pass->first = run->ran.cases[0];
}

static ka_code check_judged(const pass_run *run, ka_error *error)
{
    const ka_omissions *omitted = &run->pass->omitted;
    if (run->failed_cases || run->source->given)
        return KA_OK;
    if (run->pass->covered.values.failed)
        return ka_fail_memory(error);
    if (!run->pass->covered.values.count)
        return ka_fail(error, KA_UNSUPPORTED, "nothing was judged: %s%s%s",
                       omitted->declined ? "the kernel declined every case" : "no case applies",
                       omitted->refusals.count ? ": " : "",
                       omitted->refusals.count ? omitted->refusals.items[0] : "");
    if (run->trial.user_reference.undefined && !run->trial.user_reference.defined) {
        run->result->status = KA_STATUS_REFERENCE_ERROR;
        return ka_fail(
            error, KA_INVALID,
            "the reference gives nothing but NaN or infinity; --range narrows the inputs");
    }
    return KA_OK;
}

static ka_code run_pass(pass_run *run, ka_error *error)
{
    const ka_check_request *request = run->request;
    if (!request->subject.problem->op->reference && !request->subject.reference)
        return ka_fail(error, KA_INVALID,
                       "--signature needs --reference: a line that calls a kernel you trust");
    ka_runner_use_threads(request->subject.candidate, ka_trial_usual_threads(&run->trial));
    /* Two interpreters load side by side. A reference that cannot be spawned fails again below. */
    if (request->subject.reference)
        ka_runner_launch(request->subject.reference, NULL);
    KA_TRY(ka_runner_start(request->subject.candidate, error));
    if (request->subject.reference && ka_runner_start(request->subject.reference, error) != KA_OK) {
        run->trial.reference_failed = true;
        return KA_BUILD;
    }
    run->pass->vector_bits = request->subject.candidate->vector_bits;
    ka_format(run->pass->runner, sizeof run->pass->runner, "%s",
              ka_text_string(&request->subject.candidate->target->runner));
    run->trial.may_sample = true;
    KA_TRY(run_cases(run, error));
    KA_TRY(run_further(run, &run->doubts.source, error));
    KA_TRY(run_thread_cases(run, error));
    run->trial.may_sample = false;
    if (!run->failed_cases && !run->source->given)
        KA_TRY(ka_setup_examine(&run->trial, &run->ran, &run->result->warnings, error));
    conclude(run);
    KA_TRY(check_judged(run, error));
    run->sightings.record.deadline_s = run->schedule.deadline_s;
    KA_TRY(ka_failures_report(&run->trial, run->ran.cases, &run->sightings,
                              run->source->as_found || request->undiagnosed || must_stop(run),
                              run->source->given, run->result, error));
    return request->follow_up ? request->follow_up(request->owner, &run->trial, run->ran.cases,
                                                   run->ran.count, run->result, error)
                              : KA_OK;
}

ka_code ka_check_run(const ka_check_request *request, ka_case_source *source,
                     ka_check_result *result, ka_error *error)
{
    const ka_problem *problem = request->subject.problem;
    ka_pass *pass = malloc(sizeof *pass);
    *result = (ka_check_result){problem, .seed = request->seed, .effort = request->effort,
                                .passes = pass};
    pass_run *run = pass ? calloc(1, sizeof *run) : NULL;
    if (!run)
        return ka_fail_memory(error);
    *pass = (ka_pass){KA_PASS_MAIN, problem,
                      .omitted = {.budget_s = request->budget_s, .given = source->given}};
    result->pass_count = 1;
    run->request = request;
    run->source = source;
    run->result = result;
    run->pass = pass;
    run->began_s = ka_now_s();
    run->schedule.effort = request->effort;
    if (request->budget_s > 0)
        run->schedule.deadline_s =
            request->deadline_s > 0 ? request->deadline_s : run->began_s + request->budget_s;
    ka_trial_open(&run->trial, &request->subject);

    /* The references must not inherit a caller's flushing or rounding. */
    uint64_t mode = ka_fp_mode_get();
    ka_fp_mode_set(ka_fp_mode_default());
    ka_code code = run_pass(run, error);
    ka_fp_mode_set(mode);

    if (run->trial.reference_failed)
        result->status = KA_STATUS_REFERENCE_ERROR;
    result->reference_strayed = run->trial.user_reference.strayed;
    if (code == KA_OK && (result->warnings.failed || pass->omitted.refusals.failed ||
                          pass->covered.values.failed || pass->covered.laws.failed))
        code = ka_fail_memory(error);
    result->elapsed_s = ka_now_s() - run->began_s;
    ka_trial_close(&run->trial);
    ka_strings_free(&run->warned);
    free(run->ran.cases);
    free(run);
    return code;
}
