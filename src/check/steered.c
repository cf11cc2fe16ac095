#include "check/steered.h"

#include "steer/steering.h"

#include <stdlib.h>

/* Stands between the passes and their observer, to learn which cases were judged. */
typedef struct witness {
    const ka_check_request *request;
    ka_case_list judged;
} witness;

static bool observe(void *context, const ka_judged_case *judged)
{
    witness *w = context;
    if (!judged->finding->declined && !ka_case_reaches_far(judged->c) && !judged->c->law)
        ka_case_list_add(&w->judged, judged->c);
    return !w->request->observe || w->request->observe(w->request->context, judged);
}

typedef struct agenda_source {
    ka_case_source source;
    const ka_agenda *agenda;
} agenda_source;

static ka_code next(ka_case_source *source, ka_trial *trial, const ka_case **c, ka_error *error)
{
    (void)trial, (void)error;
    const ka_agenda *agenda = ((agenda_source *)source)->agenda;
    *c = source->done < source->total ? &agenda->cases[source->done++] : NULL;
    source->priority = source->done <= agenda->core     ? KA_PRIORITY_CORE
                       : source->done <= agenda->wanted ? KA_PRIORITY_WANTED
                                                        : KA_PRIORITY_SPARE;
    return KA_OK;
}

/* A warning starts with what it is about, and the plan's pass has said it at a smaller size. */
static void drop_repeats(const ka_strings *said, ka_strings *warnings)
{
    ka_strings fresh = {.failed = warnings->failed};
    for (int i = 0; i < warnings->count; i++) {
        const char *warning = warnings->items[i];
        bool repeated = false;
        for (int j = 0; j < said->count; j++)
            repeated |= strncmp(said->items[j], warning, strcspn(warning, ":0123456789")) == 0;
        if (!repeated)
            ka_strings_add(&fresh, warning);
    }
    ka_strings_free(warnings);
    *warnings = fresh;
}

static ka_code add_pass(const ka_check_request *request, ka_steering *steering,
                        ka_check_result *result, ka_error *error)
{
    agenda_source cases = {{next, .total = steering->agenda.count}, &steering->agenda};
    ka_check_result more;
    ka_code code = ka_check_run(request, &cases.source, &more, error);
    /* A device may decline every one of them. */
    if (code != KA_OK &&
        !(code == KA_UNSUPPORTED && more.pass_count && more.passes->omitted.declined)) {
        result->status = more.status == KA_STATUS_REFERENCE_ERROR ? more.status : result->status;
        ka_check_result_free(&more);
        return code;
    }
    steering->branches.cases = more.cases;
    /* As in any pass, odd inputs are not to be blamed beside a real fault. */
    if (more.failure_count)
        ka_strings_free(&result->warnings);
    drop_repeats(&result->warnings, &more.warnings);
    return ka_result_merge(result, &more, KA_PASS_STEERED, error);
}

static ka_code follow(const ka_check_request *request, ka_steering *steering, const witness *w,
                      ka_check_result *result, ka_error *error)
{
    KA_TRY(ka_steering_finish(steering, request->budget_s > 0 ? request->deadline_s : 0, error));
    ka_omissions *omitted = &result->passes->omitted;
    if (steering->late && !omitted->shortfall[0])
        ka_format(
            omitted->shortfall, sizeof omitted->shortfall,
            "the paths that the kernel's branches lead to, because the --budget of %g s ran out",
            request->budget_s);
    if (steering->agenda.count)
        KA_TRY(add_pass(request, steering, result, error));
    if (w->judged.failed)
        return ka_fail_memory(error);
    return result->failure_count
               ? KA_OK
               : ka_steering_count_lines(steering, w->judged.cases, w->judged.count, error);
}

ka_code ka_check_steered(const ka_check_request *request, const ka_source *source,
                         ka_head_start *head_start, ka_case_source *plan, ka_check_result *result,
                         ka_error *error)
{
    /* The plan could use up any budget, so it is held to this share of one. */
    static const double plans_share = 0.75;
    ka_branches_seen seen = request->subject.candidate->target->branches;
    if (seen == KA_BRANCHES_UNSEEN || !source) {
        ka_code code = ka_check_run(request, plan, result, error);
        if (code == KA_OK && seen != KA_BRANCHES_UNSEEN)
            result->passes->branches.state = KA_STEERING_OFF;
        return code;
    }
    *result = (ka_check_result){0};
    ka_steering *steering = calloc(1, sizeof *steering);
    if (!steering)
        return ka_fail_memory(error);
    const ka_subject *subject = &request->subject;
    *steering = (ka_steering){source,
                              subject->problem,
                              subject->candidate,
                              head_start,
                              request->effort,
                              request->seed,
                              subject->threads ? subject->threads : KA_USUAL_THREADS};
    witness w = {request};
    ka_check_request watched = *request;
    watched.observe = observe;
    watched.context = &w;
    double began_s = ka_now_s();
    double deadline_s = request->deadline_s > 0 ? request->deadline_s : began_s + request->budget_s;
    watched.deadline_s = began_s + plans_share * (deadline_s - began_s);

    ka_steering_begin(steering);
    ka_code code = ka_check_run(&watched, plan, result, error);
    watched.deadline_s = deadline_s;
    if (code == KA_OK && !result->failure_count) {
        code = follow(&watched, steering, &w, result, error);
        result->passes->branches = steering->branches;
        result->elapsed_s = ka_now_s() - began_s;
    }
    ka_steering_close(steering);
    free(steering);
    free(w.judged.cases);
    return code;
}
