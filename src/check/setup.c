#include "check/setup.h"

#include <math.h>

/* Large enough that zeros in give other answers out, and no larger. */
static const double telling_cost = 4096;

static const ka_case *choose(const ka_problem *problem, const ka_case_list *passed)
{
    const ka_case *best = NULL;
    double nearest = INFINITY;
    for (const ka_case *c = passed->cases; c < passed->cases + passed->count; c++) {
        if (c->law || c->kind != KA_CASE_PLAIN || !(c->values->traits & KA_PATTERN_ORDINARY) ||
            c->two_callers)
            continue;
        /* Along a size of 1, many operators are constant. */
        double distance = fabs(log2((ka_case_cost(problem, c) + 1) / telling_cost));
        for (int dim = 0; dim < problem->signature.dim_count; dim++)
            distance += c->dims[dim] <= 1 ? 4 : 0;
        best = distance < nearest ? c : best;
        nearest = fmin(distance, nearest);
    }
    return best;
}

static ka_code is_right(ka_trial *trial, ka_case c, ka_blanking blanking, bool *right,
                        ka_error *error)
{
    ka_finding finding;
    c.repeats = 0;
    c.inplace = false;
    trial->runner->crew.blanking = blanking;
    ka_code code = ka_trial_run(trial, &c, NULL, &finding, error);
    trial->runner->crew.blanking = KA_BLANK_NEVER;
    *right = !ka_finding_ends_case(&finding);
    return code;
}

ka_code ka_setup_examine(ka_trial *trial, const ka_case_list *passed, ka_strings *warnings,
                         ka_error *error)
{
    bool applies = trial->runner->has_setup && ka_runner_is_isolated(trial->runner) &&
                   trial->oracles & KA_ORACLE_DIFFERENTIAL &&
                   trial->problem->aliasing != KA_ALWAYS_ALIASED;
    const ka_case *c = applies ? choose(trial->problem, passed) : NULL;
    bool without_inputs = false, by_chance = true;
    if (c)
        KA_TRY(is_right(trial, *c, KA_BLANK_AFTER_SETUP, &without_inputs, error));
    if (c && without_inputs)
        KA_TRY(is_right(trial, *c, KA_BLANK_THROUGHOUT, &by_chance, error));
    if (!by_chance)
        ka_strings_add(warnings, "the answer is made from what --setup reads: the call gives it "
                                 "even when every input is cleared after the setup, whose work is "
                                 "never timed");
    return KA_OK;
}
