#include "judge/shadow.h"

#include "judge/wording.h"

#include <math.h>

/* The replays double until the kernel passes, and their reach only grows. */
enum {
    WEIGHED_REPLAYS = 4, /* fewer give no fair scale for the mean error */
    STEADY_REPLAYS = 8,  /* from here on no reach is far too small by luck */
    USUAL_REPLAYS = 32,
    MOST_REPLAYS = 256, /* for a decision that flips rarely */
    GRADED_CASES = 8,
    /* Fewer outputs might all round as if from f32 by luck. */
    LEAST_GRADED_OUTPUTS = 16,
    /* Flips that so many replays have missed touch at most one element in this many. */
    RARE = 16,
    /* A reference is not followed if more than one element in this many is astray. */
    ASTRAY = 8,
};

/* With few replays a kernel passes only by this margin, so that the ratio reported means something.
 */
static const double early_ratio = 0.5;
/* Where nothing can flip, n replays all fall r times short with a chance of r^-n. Beyond these odds
 * no further replay would make up for a miss. */
static const double hopeless_odds = 0x1p24;
/* In the units of ka_task_cost(): replaying a dearer case takes over a tenth of a second. */
static const double dear_cost = 1e7;

static const char kept[] = "f32", rounded[] = "rounded";

typedef struct judging {
    ka_shadow *shadow;
    ka_runner *reference;
    ka_judge *judge;
    const ka_task *task, *answer;
    ka_finding *finding;
    double busy_s;
    ka_error *error;
} judging;

static ka_code compare(judging *j, const ka_shadow_standard *standard)
{
    *j->finding = (ka_finding){.spot.buffer = -1, .index = -1};
    ka_shadow_bounds *found = &j->shadow->bounds;
    KA_TRY(ka_shadow_compare(j->reference, j->judge, j->task, j->answer, standard, found,
                             &j->finding->tally, j->error));
    found->busy_s = j->busy_s += found->busy_s;
    ka_word_tally(j->task, j->finding);
    return KA_OK;
}

bool ka_shadow_has_seen_enough(const ka_shadow *shadow, const ka_task *task)
{
    return shadow->graded_cases >=
           (ka_task_cost(ka_task_whole(task)) > dear_cost ? 1 : GRADED_CASES);
}

ka_code ka_shadow_glance(ka_shadow *shadow, ka_runner *reference, ka_judge *judge,
                         const ka_task *task, const ka_task *answer, ka_finding *finding,
                         ka_error *error)
{
    judging j = {shadow, reference, judge, task, answer, finding, .error = error};
    return compare(&j, &(ka_shadow_standard){0});
}

/* The first output whose mean error is above every replay's; or -1. Their noise is nearly three
 * times a rounding, so this admits a kernel that rounds seven times as often as the reference. */
static int find_heavy(const judging *j)
{
    const ka_shadow_bounds *found = &j->shadow->bounds;
    for (int i = j->task->signature->input_count; i < j->task->signature->tensor_count; i++)
        if (found->outputs[i].mean > found->outputs[i].worst_mean)
            return i;
    return -1;
}

static bool is_astray(const judging *j)
{
    return j->shadow->bounds.astray * ASTRAY > j->finding->tally.judged;
}

/* Neither luck nor a rare flip reaches so many elements of a large case, on values with no ties. */
static bool is_plainly_wrong(const judging *j)
{
    enum { LEAST_REPLAYS = 2, WIDESPREAD = 4 };
    static const double gross_ratio = 256;
    const ka_tally *tally = &j->finding->tally;
    return j->shadow->bounds.replays >= LEAST_REPLAYS && ka_task_cost(j->task) > dear_cost &&
           ka_task_has_trait(j->task, KA_PATTERN_ORDINARY) &&
           tally->wrong * WIDESPREAD > tally->judged && tally->worst.ratio > gross_ratio;
}

static bool is_settled(const judging *j)
{
    const ka_shadow_bounds *found = &j->shadow->bounds;
    const ka_tally *tally = &j->finding->tally;
    bool steady = found->replays >= STEADY_REPLAYS;
    if (found->outcome.ending || found->replays >= MOST_REPLAYS)
        return true;
    if (is_astray(j) || (!tally->wrong && find_heavy(j) >= 0))
        return found->replays >= USUAL_REPLAYS;
    if (!tally->wrong)
        return steady || tally->worst.ratio <= early_ratio;
    if (is_plainly_wrong(j))
        return true;
    if (!found->decides)
        return found->replays >= USUAL_REPLAYS ||
               (found->replays >= WEIGHED_REPLAYS &&
                pow(tally->worst.ratio, found->replays) > hopeless_odds);
    bool real = ka_dtype_is_real(j->task->tensors[tally->first.tensor].dtype);
    return found->replays >= USUAL_REPLAYS && real && tally->wrong * RARE > tally->judged;
}

/* A mean that is too large becomes a finding about the elements that are above its limit. */
static ka_code blame_mean(judging *j, ka_shadow_standard standard, int tensor)
{
    const ka_shadow_bounds *found = &j->shadow->bounds;
    standard.shares[tensor] = found->outputs[tensor].worst_mean;
    double times = found->outputs[tensor].mean / standard.shares[tensor];
    KA_TRY(compare(j, &standard));
    if (j->finding->tally.wrong)
        ka_append(j->finding->message, sizeof j->finding->message,
                  "; rounding could explain any one, but the mean error is %.2g times what it can",
                  times);
    return KA_OK;
}

static ka_code hold_to(judging *j, bool written, bool weighs)
{
    /* An excerpt's least bound stands for all the other elements. */
    ka_shadow_standard standard = {j->task->excerpt ? STEADY_REPLAYS : 1, written, weighs};
    if (weighs)
        standard.replays = (int)ka_max(standard.replays, WEIGHED_REPLAYS);
    KA_TRY(compare(j, &standard));
    while (!is_settled(j)) {
        standard.replays = 2 * j->shadow->bounds.replays;
        KA_TRY(compare(j, &standard));
    }
    int heavy = j->finding->tally.wrong ? -1 : find_heavy(j);
    return heavy >= 0 ? blame_mean(j, standard, heavy) : KA_OK;
}

/* Grading holds the kernel to f32 inside, for as long as it keeps to that. */
static ka_code grade(judging *j, bool *settled)
{
    ka_shadow *shadow = j->shadow;
    KA_TRY(hold_to(j, false, false));
    bool wrong = j->finding->tally.wrong;
    *settled = !wrong || !shadow->bounds.narrows || shadow->bounds.outcome.ending;
    if (*settled && !wrong && shadow->bounds.narrows && !shadow->bounds.outcome.ending &&
        j->finding->tally.judged >= LEAST_GRADED_OUTPUTS)
        shadow->intermediates = kept;
    return KA_OK;
}

static ka_code judge_by_replays(judging *j)
{
    ka_shadow *shadow = j->shadow;
    bool ordinary = ka_task_has_trait(j->task, KA_PATTERN_ORDINARY), settled = false;
    if (j->judge->arithmetic.keeps_f32)
        return grade(j, &settled);
    bool grades = ordinary && shadow->intermediates != rounded;
    if (grades)
        KA_TRY(grade(j, &settled));
    if (settled)
        return KA_OK;
    KA_TRY(hold_to(j, true, ordinary && j->judge->arithmetic.u_storage > 0));
    if (grades)
        shadow->intermediates = rounded;
    return KA_OK;
}

static bool has_same_outputs(const ka_task *task, const ka_task *answer)
{
    for (int i = task->signature->input_count; i < task->signature->tensor_count; i++)
        if (task->tensors[i].present && memcmp(task->tensors[i].data, answer->tensors[i].data,
                                               ka_tensor_bytes(&task->tensors[i])) != 0)
            return false;
    return true;
}

static void note_unfollowed(ka_shadow *shadow)
{
    const ka_outcome *outcome = &shadow->bounds.outcome;
    if (!shadow->unfollowed[0])
        ka_format(shadow->unfollowed, sizeof shadow->unfollowed, "%s",
                  outcome->ending == KA_RETURNED ? "its results in f64 are far from its own"
                  : outcome->ending == KA_RAISED ? outcome->message
                                                 : "its process ended, as for lack of memory");
}

ka_code ka_shadow_judge(ka_shadow *shadow, ka_runner *reference, ka_judge *judge,
                        const ka_task *task, const ka_task *answer, ka_finding *finding,
                        bool *followed, ka_error *error)
{
    judging j = {shadow, reference, judge, task, answer, finding, .error = error};
    KA_TRY(judge_by_replays(&j));
    finding->tally.differs = finding->tally.wrong || !has_same_outputs(task, answer);
    /* On other values it may well overflow, or cancel, where f64 does not. */
    bool ordinary = ka_task_has_trait(task, KA_PATTERN_ORDINARY);
    shadow->replayed = true;
    bool trusted = !ordinary && shadow->graded_cases;
    *followed = !shadow->bounds.outcome.ending && (trusted || !is_astray(&j));
    shadow->graded_cases += ordinary && *followed && finding->tally.judged >= LEAST_GRADED_OUTPUTS;
    if (!*followed && (ordinary || shadow->bounds.outcome.ending))
        note_unfollowed(shadow);
    if (strlen(shadow->bounds.unruled) > strlen(shadow->unruled))
        memcpy(shadow->unruled, shadow->bounds.unruled, sizeof shadow->unruled);
    return KA_OK;
}

void ka_shadow_warn(const ka_shadow *shadow, const ka_problem *problem, ka_strings *warnings)
{
    if (shadow->unfollowed[0])
        ka_strings_printf(warnings,
                          "the reference cannot be replayed, so its bound is estimated: %s",
                          shadow->unfollowed);
    if (shadow->unruled[0])
        ka_strings_printf(warnings, "kassay has no rule for the rounding of %s, and allows a guess",
                          shadow->unruled);
    if (shadow->intermediates == rounded && problem->arithmetic.u_storage == 0)
        ka_strings_add(warnings,
                       "the kernel passes only because the reference itself works below f32, in 16 "
                       "bits or TF32; --intermediates f32 fails this");
}
