#include "check/rungs.h"

#include "check/rung_cases.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

typedef struct climb {
    ka_rungs *rungs;
    const ka_check_request *request;
    const ka_outline *outline;
    ka_error *error;
    double deadline_s;
    ka_case leads[2]; /* the case that last failed, after any that came before it */
    int lead_count;
    ka_miss lead_worst; /* of that case, at the latest rung */
} climb;

/* Every rung has the same tensors in other shapes, so the same workers serve them all. */
static ka_code open_rung(const climb *self, ka_rung_kind kind, ka_subject *subject)
{
    ka_rungs *rungs = self->rungs;
    if (kind == KA_RUNG_OWN)
        return KA_OK;
    if (!rungs->problems && !(rungs->problems = calloc(KA_RUNGS, sizeof *rungs->problems)))
        return ka_fail_memory(self->error);
    ka_promises promises = *rungs->promises;
    promises.described = &self->outline->rungs[kind].op;
    promises.signature = promises.described->signature;
    ka_problem *problems = rungs->problems[kind];
    KA_TRY(ka_problem_init(&problems[0], &promises, rungs->usages[0], self->error));
    KA_TRY(ka_problem_init(&problems[1], &promises, rungs->usages[1], self->error));
    problems[0].arithmetic = subject->problem->arithmetic;
    subject->problem = &problems[0];
    subject->reference_problem = &problems[1];
    return KA_OK;
}

static void add_sets(const ka_rung *rung, const char *before_each, ka_text *text)
{
    for (int i = 0; i < rung->sets.count; i++) {
        ka_text_add(text, before_each);
        ka_text_add_shell_word(text, rung->sets.items[i]);
    }
}

/* `final` if its failure would be the verdict. */
static ka_code run_rung(climb *self, ka_rung_kind kind, int planned, bool final,
                        ka_check_result *result)
{
    ka_text *command = self->rungs->command;
    const ka_rung *rung = &self->outline->rungs[kind];
    ka_check_request request = *self->request;
    KA_TRY(open_rung(self, kind, &request.subject));
    ka_rung_cases cases =
        ka_rung_cases_of(self->outline, request.seed, self->leads, self->lead_count, planned);
    cases.source.as_found = !final || !rung->diagnosed;
    if (!final)
        request.follow_up = NULL;
    request.tries_threads &= rung->diagnosed;
    /* The search gets half of a budget. */
    if (request.budget_s > 0)
        request.deadline_s = final ? self->deadline_s : (ka_now_s() + self->deadline_s) / 2;

    /* A replay names these sizes, and then takes them for the problem's own. */
    size_t length = command->length;
    if (length)
        add_sets(rung, " --set ", command);
    ka_code code = ka_check_run(&request, &cases.source, result, self->error);
    if (length && !command->failed)
        command->data[command->length = length] = '\0';

    self->lead_worst = cases.lead_worst;
    if (code == KA_OK && kind != KA_RUNG_OWN)
        result->passes->kind = KA_PASS_SHRUNK;
    if (code == KA_OK && result->failure_count) {
        self->lead_count = (int)ka_min(cases.source.done, 2);
        memcpy(self->leads, cases.latest + 2 - self->lead_count,
               (size_t)self->lead_count * sizeof *self->leads);
        /* Whatever it did there must not be held against it at other sizes. */
        if (!ka_faults[result->failures->fault].in_output)
            ka_runner_stop(request.subject.candidate);
    }
    return code;
}

/* Of a failure that did not come again at larger sizes. */
static void excuse(const climb *self, ka_rung_kind kind, const ka_check_result *failed,
                   ka_check_result *result)
{
    ka_text sizes = {0};
    add_sets(&self->outline->rungs[kind], " ", &sizes);
    ka_strings_printf(&result->warnings,
                      "the solution seems to assume its sizes, so it met fewer cases; at%s, %s",
                      ka_text_string(&sizes), failed->failures->finding.message);
    ka_text_free(&sizes);
}

/* A failure at sizes too dear to diagnose gets the diagnosis of the same case at small ones. */
static ka_code diagnose_small(climb *self, ka_failure *failure)
{
    ka_check_request request = *self->request;
    request.follow_up = NULL;
    request.tries_threads = false;
    KA_TRY(open_rung(self, KA_RUNG_SMALL, &request.subject));
    ka_rung_cases cases =
        ka_rung_cases_of(self->outline, request.seed, self->leads, self->lead_count, 0);
    ka_check_result small = {0};
    ka_code code = ka_check_run(&request, &cases.source, &small, self->error);
    char diagnosis[KA_DIAGNOSIS_SIZE];
    if (code == KA_OK && small.failure_count && small.failures->clause_count &&
        small.failures->fault == failure->fault)
        ka_failure_add(failure, "shrunk", KA_CAUSE, "it also fails at shrunk sizes, where: %s",
                       ka_failure_diagnosis(small.failures, diagnosis));
    ka_check_result_free(&small);
    return code;
}

/* The solution failed at the reduced sizes. A wrong value or type there is believed, unless its
 * code names a size that was changed; anything else is just what assuming its own sizes would lead
 * to. The words are those of demand_type() in _frameworks.py. */
static ka_code reconsider(climb *self, ka_check_result *result)
{
    const ka_outline *outline = self->outline;
    const ka_failure *failure = result->failures;
    bool computed = ka_fault_is_numeric(failure->fault) ||
                    strstr(failure->finding.message, ", but should have the dtype ");
    int planned = outline->rungs[KA_RUNG_OWN].searching_cases;
    if (planned && (!computed || outline->spelled)) {
        ka_check_result reduced = *result;
        *result = (ka_check_result){0};
        ka_code code = run_rung(self, KA_RUNG_OWN, planned, true, result);
        if (code == KA_OK && !result->failure_count)
            excuse(self, KA_RUNG_REDUCED, &reduced, result);
        ka_check_result_free(&reduced);
        return code;
    }
    ka_text sizes = {0};
    add_sets(&outline->rungs[KA_RUNG_REDUCED], " ", &sizes);
    ka_code code = KA_OK;
    if (!computed)
        code =
            ka_fail(self->error, KA_UNSUPPORTED,
                    "nothing was judged: the problem's own sizes %s, and the solution may assume "
                    "them, for at%s, %s",
                    outline->obstacle, ka_text_string(&sizes), failure->finding.message);
    ka_strings_printf(&result->warnings, "it was judged at%s, since the problem's own sizes %s",
                      ka_text_string(&sizes), outline->obstacle);
    if (outline->spelled)
        ka_strings_printf(&result->warnings,
                          "the solution's code has the number %" PRId64
                          ", so it may be right at the problem's own sizes alone",
                          outline->spelled);
    ka_text_free(&sizes);
    return code;
}

/* A long sum's bound is wide, so larger sizes clear a solution only if its error has gone there. */
static bool errs_alike(const ka_finding *small, const ka_miss *large)
{
    const ka_miss *miss = &small->tally.worst;
    double times = (large->got / large->expected - 1) / (miss->got / miss->expected - 1);
    return small->fault == KA_FAULT_VALUE && fabs(log2(times)) < 1;
}

/* Replaces the pass at larger sizes with the small one's failure, if that comes again. */
static ka_code fail_small(climb *self, ka_check_result *result)
{
    ka_check_result small = {0};
    ka_code code = run_rung(self, KA_RUNG_SMALL, 0, true, &small);
    if (code != KA_OK || !small.failure_count) {
        ka_check_result_free(&small);
        return code;
    }
    ka_check_result_free(result);
    *result = small;
    ka_strings_add(&result->warnings, "it is shown at shrunk sizes; at larger ones it is off by "
                                      "the same share, which the bound of a long sum allows");
    return KA_OK;
}

static void fall_short(const ka_outline *outline, ka_omissions *omitted)
{
    ka_text sizes = {0};
    add_sets(&outline->rungs[KA_RUNG_REDUCED], " ", &sizes);
    ka_format(omitted->shortfall, sizeof omitted->shortfall,
              "the problem's own sizes, which %s. It was judged at%s", outline->obstacle,
              ka_text_string(&sizes));
    ka_text_free(&sizes);
}

static ka_code confirm(climb *self, ka_check_result *search, ka_check_result *result)
{
    const ka_outline *outline = self->outline;
    ka_rung_kind top = outline->rungs[KA_RUNG_OWN].cases ? KA_RUNG_OWN : KA_RUNG_REDUCED;
    const ka_rung *rung = &outline->rungs[top];
    bool searched = search->pass_count && !search->failure_count;
    KA_TRY(run_rung(self, top, searched ? rung->cases : rung->searching_cases, true, result));
    if (result->failure_count && search->failure_count && !rung->diagnosed &&
        outline->rungs[KA_RUNG_SMALL].diagnosed && !self->request->undiagnosed)
        KA_TRY(diagnose_small(self, result->failures));
    if (result->failure_count)
        return top == KA_RUNG_OWN ? KA_OK : reconsider(self, result);

    if (search->failure_count && errs_alike(&search->failures->finding, &self->lead_worst))
        KA_TRY(fail_small(self, result));
    if (result->failure_count)
        return KA_OK;
    if (top == KA_RUNG_REDUCED)
        fall_short(outline, &result->passes->omitted);
    if (search->failure_count)
        excuse(self, KA_RUNG_SMALL, search, result);
    return searched ? ka_result_merge(result, search, KA_PASS_SHRUNK, self->error) : KA_OK;
}

ka_code ka_rungs_run(ka_rungs *rungs, const ka_check_request *request, ka_check_result *result,
                     ka_error *error)
{
    climb self = {rungs, request, rungs->outline, error, request->deadline_s};
    if (self.deadline_s == 0)
        self.deadline_s = ka_now_s() + request->budget_s;
    const ka_rung *small = &self.outline->rungs[KA_RUNG_SMALL];
    ka_check_result search = {0};
    *result = (ka_check_result){0};
    ka_code code =
        small->cases ? run_rung(&self, KA_RUNG_SMALL, small->cases, false, &search) : KA_OK;
    /* A reference may be unstable only where it has shrunk to a few values. */
    if (code != KA_OK && search.status == KA_STATUS_REFERENCE_ERROR) {
        ka_check_result_free(&search);
        code = KA_OK;
    }
    if (code == KA_OK)
        code = confirm(&self, &search, result);
    ka_check_result_free(&search);
    return code;
}
