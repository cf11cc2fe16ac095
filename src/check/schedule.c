#include "check/schedule.h"

#include <math.h>

/* What a slow kernel may spend outside the core: on one call, and on all of them. */
static const struct {
    double call_s, total_s;
} patience[] = {
    [KA_EFFORT_QUICK] = {0.1, 1},
    [KA_EFFORT_NORMAL] = {0.25, 3},
    [KA_EFFORT_DEEP] = {10, 120},
};

/* Compiling is not slowness, but a kernel that does it for every shape must end some time. */
static const double compiling_patience = 30;
/* Even the core gives up a call that would take this long, as one whose work is quadratic may. */
static const double longest_call_s = 20;

static bool is_too_slow(const ka_schedule *schedule, const ka_pace *pace, const ka_task *task)
{
    const ka_case_source *source = schedule->source;
    double expected_s = ka_pace_expect_s(pace, task);
    double call_s = patience[schedule->effort].call_s, total_s = patience[schedule->effort].total_s;
    /* A verdict of failure stands whatever else runs. */
    ka_priority priority = schedule->failed ? KA_PRIORITY_SPARE : source->priority;
    if (source->patient || !schedule->judged)
        return false;
    if (priority == KA_PRIORITY_CORE)
        return expected_s > fmax(longest_call_s, total_s) &&
               ka_task_cost(task) > 4 * source->least_cost;
    if (!pace->compiles_per_shape && pace->preparing_s > compiling_patience * total_s)
        return true;
    if (!ka_pace_is_slow(pace, task, expected_s))
        return false;
    if (priority == KA_PRIORITY_WANTED)
        return expected_s > total_s / 2;
    return schedule->slow_s > (schedule->failed ? total_s / 2 : total_s) ||
           (expected_s > call_s && ka_task_cost(task) > 4 * source->least_cost);
}

/* The judge's own work counts too, and is foreseen from all the cases so far. */
static bool is_over_budget(const ka_schedule *schedule, const ka_pace *pace, const ka_task *task)
{
    static const double unknown_rate = 5e-9, telling_work = 1e7;
    double rate =
        (schedule->spent_s + unknown_rate * telling_work) / (schedule->work + telling_work);
    double expected_s = ka_pace_expect_s(pace, task) + rate * ka_task_cost(task);
    return schedule->deadline_s > 0 && schedule->judged &&
           ka_now_s() + expected_s > schedule->deadline_s;
}

static int64_t prime_up_to(int64_t most)
{
    for (int64_t divisor = 2; divisor * divisor <= most; divisor++) {
        if (most % divisor == 0) {
            most--;
            divisor = 1;
        }
    }
    return most;
}

/* A kernel that is merely slow on a huge case takes a good part of that time on half of it, where
 * one that is stuck is either stuck again or done at once. A transform may be slow only where its
 * size has a large factor, so a prime near that half is tried too. */
static ka_code is_merely_slow(ka_trial *trial, const ka_case *c, double waited_s, bool *slow,
                              ka_error *error)
{
    static const double steepest_growth = 16;
    const ka_problem *problem = trial->problem;
    int longest = -1;
    for (int i = 0; i < problem->signature.dim_count; i++)
        if (ka_problem_varies(problem, i) && (longest < 0 || c->dims[i] > c->dims[longest]))
            longest = i;
    *slow = false;
    if (longest < 0 || c->dims[longest] < 256 || ka_case_reaches_far(c))
        return KA_OK;
    const int64_t sizes[] = {c->dims[longest] / 2, prime_up_to(c->dims[longest] / 2)};
    ka_case half = *c;
    half.repeats = 0;
    ka_finding finding = {0};
    for (int i = 0; i < KA_COUNT(sizes) && !*slow && finding.fault != KA_FAULT_HANG; i++) {
        int64_t tried = half.dims[longest];
        half.dims[longest] = ka_sizes_snap(&problem->dims[longest].sizes, sizes[i]);
        if (half.dims[longest] == tried || ka_case_cost(problem, &half) < 0)
            continue;
        trial->pace.least_timeout_s = waited_s;
        ka_code code = ka_trial_run(trial, &half, NULL, &finding, error);
        trial->pace.least_timeout_s = 0;
        KA_TRY(code);
        *slow = finding.fault != KA_FAULT_HANG && trial->call_s * steepest_growth > waited_s;
    }
    return KA_OK;
}

ka_code ka_schedule_run(ka_schedule *schedule, ka_trial *trial, const ka_case *c,
                        const ka_variation *variation, ka_finding *finding, ka_turn *turn,
                        ka_error *error)
{
    ka_pace *pace = &trial->pace;
    ka_case shaped = *c;
    ka_task task = {0};
    *turn = KA_TURN_TAKEN;
    if (!ka_case_shape(trial->problem, &shaped, &task))
        return ka_trial_run(trial, c, variation, finding, error);
    if (is_over_budget(schedule, pace, &task))
        *turn = KA_TURN_OVER_BUDGET;
    else if (is_too_slow(schedule, pace, &task))
        *turn = KA_TURN_TOO_SLOW;
    if (*turn != KA_TURN_TAKEN)
        return KA_OK;

    double began_s = ka_now_s(), slow_s = pace->slow_s, timeout_s = ka_pace_timeout_s(pace, &task);
    /* A call that outlasts the budget is cut off, with some grace for one that has just begun. */
    double left_s = fmax(schedule->deadline_s - began_s, 0) + 0.25;
    bool cut_short = schedule->deadline_s > 0 && schedule->judged && left_s < timeout_s;
    pace->most_timeout_s = cut_short ? left_s : 0;
    trial->paces = !schedule->source->patient;
    ka_code code = ka_trial_run(trial, c, variation, finding, error);
    trial->paces = false;
    pace->most_timeout_s = 0;
    schedule->slow_s += schedule->source->priority == KA_PRIORITY_SPARE || schedule->failed
                            ? pace->slow_s - slow_s
                            : 0;
    if (ka_task_cost(&task) > KA_CHEAP_COST) {
        schedule->spent_s += fmax(ka_now_s() - began_s - trial->call_s, 0);
        schedule->work += ka_task_cost(&task);
    }
    if (code != KA_OK || finding->fault != KA_FAULT_HANG)
        return code;
    bool slow = false;
    if (!cut_short && pace->timeout_s == 0 && !pace->hurried && !schedule->source->given)
        KA_TRY(is_merely_slow(trial, c, timeout_s, &slow, error));
    if (slow)
        ka_pace_record(pace, &task, timeout_s);
    *turn = cut_short ? KA_TURN_OVER_BUDGET : slow ? KA_TURN_TOO_SLOW : KA_TURN_TAKEN;
    return KA_OK;
}
