#include "diagnose/reproducer.h"

#include <math.h>

enum { MOST_CAPTURED = 1 << 22 };

/* The allowance is in the units of ka_task_cost(), and no clock comes into it, so a busy machine
 * makes the same experiments as an idle one. Each call also pays for its round trip, which is
 * longer through an interpreter or a device; and each new worker for its start, beyond the first
 * few. */
static const double most_work = 4e9, call_work = 2e4, indirect_call_work = 2e5, free_starts = 6;
/* The judge screens right elements by the vector, and works out a wrong one's bound in full. */
static const double wrong_element_work = 300, wrong_term_work = 8;
/* Python may loop over the elements itself, so the first ones cost far more; no kernel that does so
 * gets much further. A compiler for each shape may be slow at any size. */
static const double interpreted_elements = 1 << 15, interpreted_work = 200,
                    compiled_call_work = 2e7;
/* A hang is waited out, and for minutes where it could be a compiler at work. */
static const double hang_work = 5e7, compiled_hang_work = 2e9;
/* No count foresees a kernel that is thousands of times slower at some shapes than at others. This
 * is its processor time and that of the user's reference, which load does not add to. */
static const double most_busy_s = 20;
/* A failure that is found as --budget runs out is still worth this long. */
static const double grace_s = 1;

/* Which of these a wrong output counts as can change as the case shrinks. */
static bool same_family(ka_fault a, ka_fault b)
{
    bool plain[2];
    for (int i = 0; i < 2; i++) {
        ka_fault fault = i ? b : a;
        plain[i] =
            ka_faults[fault].in_output && fault != KA_FAULT_LAW && fault != KA_FAULT_TRUNCATION;
    }
    return a == b || (plain[0] && plain[1]);
}

const ka_case *ka_reproducer_witness(const ka_reproducer *repro, int *at)
{
    while (*at < repro->run->failed_count) {
        const ka_case *c = &repro->run->cases[repro->run->failed[*at].index];
        /* A law, or a stretched case, calls the kernel with other sizes than its own. */
        if (same_family(repro->run->failed[(*at)++].fault, repro->fault) && !c->law &&
            !ka_case_reaches_far(c))
            return c;
    }
    return NULL;
}

bool ka_reproducer_is_open(const ka_reproducer *repro)
{
    double deadline_s = repro->run->deadline_s;
    return repro->code == KA_OK && (deadline_s == 0 || ka_now_s() < deadline_s + grace_s) &&
           repro->work < most_work && repro->busy_s < most_busy_s;
}

/* The kernel and the judge each go through the case. */
static double work_of_a_call(const ka_trial *trial)
{
    const ka_problem *problem = trial->problem;
    double cost = ka_task_cost(&trial->task);
    if (!problem->carries_shapes)
        return 2 * cost + (trial->runner->target->copies ? indirect_call_work : call_work);
    return cost + interpreted_work * fmin(cost, interpreted_elements) +
           (problem->compiles_per_shape ? compiled_call_work : indirect_call_work);
}

static double work_of_a_miss(const ka_trial *trial, const ka_tally *tally)
{
    double each = ka_task_cost(&trial->task) / (double)ka_max(tally->judged, 1);
    return wrong_element_work + wrong_term_work * each;
}

static double busy_s(const ka_trial *trial)
{
    return trial->problem->compiles_per_shape ? 0 : trial->kernel_s + trial->user_reference.busy_s;
}

static void run_charged(ka_reproducer *repro, const ka_case *c, const ka_variation *variation)
{
    ka_trial *trial = repro->trial;
    const ka_runner *runner = trial->runner;
    double launched_s = runner->launched_s, before_s = busy_s(trial);
    int64_t calls = trial->calls + trial->user_reference.calls;
    repro->code = ka_trial_run(trial, c, variation, &repro->latest, repro->error);
    calls = trial->calls + trial->user_reference.calls - calls;
    repro->busy_s += busy_s(trial) - before_s;
    repro->work += (double)calls * work_of_a_call(trial) +
                   work_of_a_miss(trial, &repro->latest.tally) * (double)repro->latest.tally.wrong;
    if (runner->launched_s != launched_s && ++repro->starts > free_starts)
        repro->work += 1e9 * runner->target->usual_start_s;
    if (repro->latest.fault == KA_FAULT_HANG || repro->latest.fault == KA_FAULT_FLOOD)
        repro->work += trial->problem->compiles_per_shape ? compiled_hang_work : hang_work;
}

/* The next size that a kernel admits may be far beyond the one that an experiment asked for. */
static bool is_out_of_reach(const ka_reproducer *repro, const ka_task *task)
{
    return ka_pace_expect_s(&repro->trial->pace, task) > most_busy_s &&
           ka_task_cost(task) > ka_case_cost(repro->trial->problem, &repro->failure->c);
}

static bool try_case(ka_reproducer *repro, const ka_case *c, const ka_variation *variation)
{
    const ka_failure *failure = repro->failure;
    ka_case shaped = *c;
    ka_task task = {0};
    repro->latest = (ka_finding){.unjudged = true};
    if (repro->code != KA_OK || !ka_case_shape(repro->trial->problem, &shaped, &task) ||
        is_out_of_reach(repro, &task))
        return false;
    if (failure->fresh)
        ka_trial_restart(repro->trial);
    for (int i = 0; i <= failure->history_count && repro->code == KA_OK; i++)
        run_charged(repro, i < failure->history_count ? &failure->history[i] : &shaped, variation);
    /* A reference may fail at sizes that the plan never reached; that proves nothing here. */
    if (repro->trial->reference_failed) {
        repro->trial->reference_failed = false;
        repro->code = KA_OK;
        repro->latest = (ka_finding){.unjudged = true};
    }
    return repro->code == KA_OK;
}

static bool fails(ka_reproducer *repro, const ka_case *c, const ka_variation *variation)
{
    for (int chance = 0; chance < (repro->failure->erratic ? 3 : 1); chance++)
        if (try_case(repro, c, variation) && !repro->latest.mild &&
            same_family(repro->latest.fault, repro->fault))
            return true;
    return false;
}

bool ka_reproducer_fails(ka_reproducer *repro, const ka_case *c)
{
    return fails(repro, c, NULL);
}

bool ka_reproducer_can_fail(ka_reproducer *repro, ka_case c, int seeds,
                            const ka_variation *variation)
{
    for (int i = 0; i < seeds && ka_reproducer_is_open(repro); i++, c.seed++)
        if (fails(repro, &c, variation))
            return true;
    return false;
}

bool ka_reproducer_passes(ka_reproducer *repro, const ka_case *c, const ka_variation *variation)
{
    return try_case(repro, c, variation) &&
           (!ka_finding_ends_case(&repro->latest) || repro->latest.mild);
}

bool ka_reproducer_capture(ka_reproducer *repro, ka_capture *capture)
{
    ka_trial *trial = repro->trial;
    int tensor = repro->latest.spot.buffer;
    if (!repro->latest.tally.wrong || repro->latest.index < 0 ||
        trial->task.tensors[tensor].count > MOST_CAPTURED)
        return false;
    ka_finding again = {0};
    bool judged = ka_trial_capture(trial, &trial->last, tensor, capture, &again, NULL) == KA_OK &&
                  again.tally.wrong;
    if (!judged)
        ka_capture_free(capture);
    return judged;
}
