#include "diagnose/minimise.h"

#include "cases/shrink.h"

#include <math.h>

enum { CHANCES = 24, ERRATIC_REPEATS = 12 };

/* From here up, an attempt that costs a new worker is too dear for a search by halves. */
static const double slow_start_s = 0.2;

/* The earlier calls most likely to have left something behind. */
static int list_histories(const ka_problem *problem, const ka_case *cases, int index,
                          ka_case *guesses)
{
    const ka_case *c = &cases[index];
    int count = 0, other = index - 1, largest = -1;
    while (other > 0 && ka_case_same_inputs(&cases[other], c))
        other--;
    double most = 0;
    for (int i = 0; i < index; i++) {
        bool plain = !cases[i].law && cases[i].kind <= KA_CASE_ECHO;
        double cost = plain ? ka_case_cost(problem, &cases[i]) : 0;
        largest = cost > most ? i : largest;
        most = fmax(most, cost);
    }
    const int earlier[] = {other, other - 1, largest, 0};
    for (int i = 0; i < KA_COUNT(earlier); i++)
        if (earlier[i] >= 0 && earlier[i] < index)
            guesses[count++] = cases[earlier[i]];
    guesses[count] = *c;
    guesses[count++].seed++;
    guesses[count] = guesses[count - 1];
    for (int dim = 0; dim < problem->signature.dim_count; dim++)
        if (ka_problem_varies(problem, dim))
            guesses[count].dims[dim] = ka_sizes_snap(&problem->dims[dim].sizes, 2 * c->dims[dim]);
    double doubled_cost = ka_case_cost(problem, &guesses[count]);
    return count + (doubled_cost > 0 && doubled_cost < 1e8);
}

static bool find_history(ka_reproducer *repro, const ka_case *cases, int index)
{
    ka_failure *failure = repro->failure;
    const ka_case *c = &failure->c;
    ka_case guesses[6];
    int count = list_histories(repro->trial->problem, cases, index, guesses);
    for (int i = 0; i < count; i++) {
        failure->history_count = 1;
        failure->history[0] = guesses[i];
        /* Twice, since a race would also fail now and then after any history. */
        bool once = ka_reproducer_fails(repro, c);
        if (once && ka_reproducer_fails(repro, c)) {
            failure->history_count = 0;
            bool alone = ka_reproducer_fails(repro, c);
            failure->history_count = !alone;
            return !alone;
        }
    }
    failure->history_count = 2;
    failure->history[0] = *c;
    failure->history[1] = cases[ka_max(index - 1, 0)];
    if (c->kind == KA_CASE_ECHO && ka_reproducer_fails(repro, c))
        return true;
    failure->history_count = 0;
    return false;
}

/* Finds what it takes to make the case fail in a kernel that has seen nothing else. */
static void reproduce(ka_reproducer *repro, const ka_case *cases, int index)
{
    ka_failure *failure = repro->failure;
    ka_case *c = &failure->c;
    bool racy = repro->fault == KA_FAULT_DETERMINISM || failure->finding.unsteady;
    racy &= !c->threads && !c->two_callers;
    bool settles = failure->finding.settles;
    failure->fresh = true;
    if (ka_reproducer_fails(repro, c)) {
        failure->fresh = false;
        if (repro->fault == KA_FAULT_HANG || (ka_reproducer_fails(repro, c) && (!racy || settles)))
            return;
        failure->fresh = true;
        if ((!racy || settles) && ka_reproducer_fails(repro, c) && ka_reproducer_fails(repro, c))
            return;
    } else if (find_history(repro, cases, index)) {
        return;
    }
    failure->fresh = false;
    failure->erratic = true;
    c->repeats = (int)ka_max(c->repeats, ERRATIC_REPEATS);
    for (int chance = 0; chance < CHANCES && ka_reproducer_is_open(repro); chance++)
        if (ka_reproducer_fails(repro, c))
            return;
    failure->elusive = true;
}

/* A race shows every time once the threads are interleaved. */
static void interleave(ka_reproducer *repro)
{
    ka_failure *failure = repro->failure;
    const ka_trial *trial = repro->trial;
    ka_case c = failure->c;
    if (c.threads || c.two_callers || !trial->threaded || repro->fault == KA_FAULT_HANG)
        return;
    c.threads = trial->pinned_threads ? trial->pinned_threads : KA_USUAL_THREADS;
    if (!ka_reproducer_fails(repro, &c))
        return;
    ka_finding finding = repro->latest;
    ka_case alone = c;
    alone.threads = 1;
    bool racy = repro->fault == KA_FAULT_DETERMINISM || failure->finding.unsteady;
    if ((racy || ka_reproducer_passes(repro, &alone, NULL)) && ka_reproducer_fails(repro, &c)) {
        failure->c = c;
        failure->finding = finding;
    }
}

static int64_t wrong_line(const ka_reproducer *repro, const ka_finding *finding)
{
    if (finding->index < 0)
        return -1;
    const ka_tensor *output = &repro->trial->task.tensors[finding->spot.buffer];
    return output->rank > 1 ? finding->index / ka_max(ka_tensor_columns(output), 1)
                            : finding->index;
}

static ka_attempt attempt_case(void *context, const ka_case *c, int64_t *wrong_at)
{
    ka_reproducer *repro = context;
    if (!ka_reproducer_is_open(repro))
        return KA_ATTEMPT_STOP;
    if (!ka_reproducer_fails(repro, c))
        return KA_ATTEMPT_PASSES;
    repro->failure->finding = repro->latest;
    *wrong_at = wrong_line(repro, &repro->latest);
    return KA_ATTEMPT_FAILS;
}

static ka_attempt attempt_history(void *context, const ka_case *before, int64_t *wrong_at)
{
    ka_reproducer *repro = context;
    ka_case *slot = &repro->failure->history[repro->failure->history_count - 1], kept = *slot;
    *slot = *before;
    ka_attempt attempt = attempt_case(context, &repro->failure->c, &(int64_t){0});
    *wrong_at = -1;
    if (attempt != KA_ATTEMPT_FAILS)
        *slot = kept;
    return attempt;
}

static void shrink(ka_reproducer *repro)
{
    ka_failure *failure = repro->failure;
    ka_shrinker shrinker = {repro->trial->problem, attempt_case, repro,
                            .frugal = repro->fault == KA_FAULT_HANG ||
                                      repro->trial->runner->target->usual_start_s > slow_start_s,
                            .pinned_threads = repro->trial->pinned_threads};
    ka_case found = failure->c;
    ka_finding finding = failure->finding;
    if (failure->history_count < KA_MOST_HISTORY)
        ka_shrink(&shrinker, &failure->c, wrong_line(repro, &finding));
    if (failure->history_count) {
        ka_case before = failure->history[failure->history_count - 1];
        shrinker.attempt = attempt_history;
        ka_shrink(&shrinker, &before, -1);
    }
    if (failure->fresh || failure->erratic || ka_case_equal(&found, &failure->c))
        return;

    /* The attempts shared a worker, so the result could owe its failure to one of them. */
    failure->fresh = true;
    if (ka_reproducer_fails(repro, &failure->c)) {
        failure->fresh = false;
        return;
    }
    failure->c = found;
    failure->finding = finding;
    shrink(repro);
}

bool ka_minimise(ka_reproducer *repro, const ka_case *cases, int index)
{
    ka_failure *failure = repro->failure;
    ka_case *c = &failure->c;
    /* These are about many elements, or a vast one, so no smaller case would show the same. */
    if (failure->fault == KA_FAULT_TRUNCATION || ka_case_reaches_far(c))
        return false;
    if (c->kind == KA_CASE_ROUNDING)
        c->kind = KA_CASE_PLAIN;
    interleave(repro);
    reproduce(repro, cases, index);
    if (c->kind == KA_CASE_ECHO && failure->history_count < KA_MOST_HISTORY)
        c->kind = KA_CASE_PLAIN;
    if (!failure->elusive)
        shrink(repro);
    failure->fault = failure->finding.fault;
    return !failure->elusive && ka_reproducer_is_open(repro);
}
