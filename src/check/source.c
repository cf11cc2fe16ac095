#include "check/source.h"

#include <stdlib.h>

bool ka_case_list_add(ka_case_list *list, const ka_case *c)
{
    ka_case *slot = ka_array_extend(&list->cases, &list->count, &list->capacity, sizeof *slot);
    if (slot)
        *slot = *c;
    list->failed |= !slot;
    return slot;
}

ka_code ka_list_source_next(ka_case_source *source, ka_trial *trial, const ka_case **c,
                            ka_error *error)
{
    (void)trial, (void)error;
    *c = source->done < source->total ? &((ka_list_source *)source)->cases[source->done++] : NULL;
    source->priority =
        source->done <= ((ka_list_source *)source)->core ? KA_PRIORITY_CORE : KA_PRIORITY_SPARE;
    return KA_OK;
}

ka_list_source ka_list_source_of(const ka_case *cases, int count)
{
    return (ka_list_source){
        {ka_list_source_next, .given = true, .patient = true, .total = count}, cases, count};
}

/* Laws and the test of rounding hold a kernel to kassay's standard, not to a user's own. */
static bool meets_standard(const ka_trial *trial, const ka_case *c)
{
    const ka_problem *problem = trial->problem;
    if (!problem->fixed_tolerance && !trial->user_reference.runner)
        return true;
    if (c->law)
        return trial->oracles == (KA_ORACLE_LAWS | KA_ORACLE_MEMORY);
    return c->kind != KA_CASE_ROUNDING || (problem->op->reference && !problem->fixed_tolerance);
}

ka_code ka_plan_source_next(ka_case_source *source, ka_trial *trial, const ka_case **c,
                            ka_error *error)
{
    /* No dearer than this, the cheapest case shows that the sizes are not what limits the plan. */
    static const double small_cost = 4096;
    ka_plan_source *self = (ka_plan_source *)source;
    if (!source->done) {
        KA_TRY(ka_plan_make(trial->problem, self->effort, self->seed, &self->plan, error));
        source->total = self->plan.count;
        source->least_cost = self->plan.least_cost;
        source->unpaid = self->plan.least_cost > small_cost ? self->plan.left_out : 0;
    }
    do
        *c = source->done < source->total ? &self->plan.cases[source->done++] : NULL;
    while (*c && !meets_standard(trial, *c));
    source->priority = source->done <= self->plan.core     ? KA_PRIORITY_CORE
                       : source->done <= self->plan.wanted ? KA_PRIORITY_WANTED
                                                           : KA_PRIORITY_SPARE;
    return KA_OK;
}

ka_plan_source ka_plan_source_of(ka_effort effort, uint64_t seed)
{
    return (ka_plan_source){{ka_plan_source_next}, effort, seed};
}
