/* What every part of the plan proposes with. */
#include "cases/planner.h"

ka_planner ka_planner_of(const ka_problem *problem, ka_effort effort, uint64_t seed)
{
    ka_planner p = {.problem = problem, .effort = effort, .random = {ka_key(seed, 0)}};
    p.pattern_count = ka_patterns_in(problem, KA_GENERATOR_VERSION, p.patterns);
    for (int i = 0; i < problem->signature.dim_count; i++)
        if (ka_problem_varies(problem, i))
            p.varying[p.varying_count++] = i;
    ka_case least = ka_case_plainest(problem);
    p.least_plain_cost = ka_planner_plain_cost(&p, &least);
    return p;
}

void ka_planner_keep(ka_planner *p, const ka_case *c, ka_treatment treatment, double rank,
                     double cost)
{
    if (cost < 0 || p->failed)
        return;
    int serial = p->count;
    ka_proposal *slot = ka_array_extend(&p->proposals, &p->count, &p->capacity, sizeof *slot);
    p->failed = !slot;
    if (slot)
        *slot = (ka_proposal){*c, rank, cost, treatment, p->part, serial};
}

const ka_pattern *ka_planner_pattern(const ka_planner *p, unsigned traits)
{
    return ka_pattern_with(p->problem, KA_GENERATOR_VERSION, traits);
}

const ka_pattern *ka_planner_next_pattern(ka_planner *p, unsigned traits)
{
    for (int tries = 0; tries < p->pattern_count; tries++) {
        const ka_pattern *pattern = p->patterns[p->turn++ % p->pattern_count];
        if ((pattern->traits & (traits | KA_PATTERN_APART)) == traits)
            return pattern;
    }
    return p->patterns[0];
}

const ka_pattern *ka_planner_probe(ka_planner *p)
{
    return ka_planner_next_pattern(p, KA_PATTERN_EXACT);
}

int ka_planner_inner_dim(const ka_planner *p)
{
    const ka_tensor_spec *first = &p->problem->signature.tensors[0];
    for (int axis = first->rank - 1; axis >= 0; axis--)
        for (int i = 0; i < p->varying_count; i++)
            if (ka_expr_uses(&first->axes[axis], p->varying[i]))
                return p->varying[i];
    return p->varying_count ? p->varying[p->varying_count - 1] : -1;
}

double ka_planner_plain_cost(const ka_planner *p, const ka_case *c)
{
    ka_case shaped = *c;
    ka_task task = {0};
    return ka_case_shape(p->problem, &shaped, &task) ? ka_task_plain_cost(&task) : -1;
}
