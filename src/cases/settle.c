/* Turns wished-for sizes into a case that the operator, the kernel and the budget all allow. */
#include "cases/planner.h"

#include "cases/where.h"

#include <math.h>

static int64_t snap(const ka_problem *problem, int dim, int64_t wanted)
{
    const ka_sizes *sizes = &problem->dims[dim].sizes;
    const ka_dim_rule *rule = &problem->dims[dim].rule;
    if (rule->most && !sizes->stated)
        wanted = ka_min(wanted, rule->most);
    int64_t size = ka_sizes_snap(sizes, wanted);
    for (int64_t tries = 0; rule->step && size % rule->step && tries < KA_MAX_LISTED_SIZES; tries++)
        size = ka_sizes_snap(sizes, size + 1);
    return size;
}

/* Of a dimension and the one that it divides, the one that is not `kept` gives way. */
static void make_divisible(ka_planner *planner, int64_t *dims, int part, int kept)
{
    const ka_problem *problem = planner->problem;
    int whole = problem->dims[part].divides;
    if (whole < 0 || problem->dims[part].follows || dims[part] == 0)
        return;
    if (ka_problem_varies(problem, whole) && whole != kept) {
        dims[whole] = snap(problem, whole, dims[part] * ka_random_int(&planner->random, 1, 3));
    } else if (ka_random_one_in(&planner->random, 4)) {
        dims[part] = snap(problem, part, dims[whole]);
    }
    const ka_sizes *sizes = &problem->dims[part].sizes;
    while (dims[part] > ka_max(sizes->least, 1) &&
           (dims[whole] % dims[part] || !ka_sizes_admit(sizes, dims[part])))
        dims[part]--;
}

static void choose_attrs(ka_planner *planner, ka_case *c)
{
    const ka_problem *problem = planner->problem;
    ka_random *random = &planner->random;
    for (int i = 0; i < problem->attr_count; i++) {
        const ka_attr *attr = &problem->op->attrs[i];
        c->attrs[i] = NAN;
        if (!problem->attrs[i].varies)
            continue;
        if (ka_random_int(random, 1, 10) <= (attr->kind == KA_ATTR_FLAG ? 5 : 4))
            continue;
        double value =
            i < problem->param_count ? ka_param_pick(&problem->params[i], c->dims, random)
            : attr->pick             ? attr->pick(c->dims, random)
            : attr->value_count      ? attr->values[ka_random_int(random, 1, attr->value_count) - 1]
                                     : attr->usual == 0;
        if (value != ka_attr_usual(attr, c->dims))
            c->attrs[i] = value;
    }
}

/* False when no other dimension can get smaller. */
static bool cut_largest(const ka_planner *planner, int64_t *dims, int kept)
{
    int largest = -1;
    int64_t smaller = 0;
    for (int i = 0; i < planner->varying_count; i++) {
        int dim = planner->varying[i];
        const ka_sizes *sizes = &planner->problem->dims[dim].sizes;
        if (dim == kept || dims[dim] <= snap(planner->problem, dim, 1) ||
            dims[dim] <= ka_case_ample_size(planner->problem, dims, dim) ||
            (largest >= 0 && dims[dim] <= dims[largest]))
            continue;
        largest = dim;
        /* A multiple of a tile stays one, and a ragged size stays ragged. */
        int64_t wanted = dims[dim] % 16 == 0 && dims[dim] > 64 ? dims[dim] * 3 / 64 * 16
                         : dims[dim] > 8                       ? dims[dim] * 3 / 4 | 1
                                                               : dims[dim] - 1;
        for (smaller = dims[dim]; smaller >= dims[dim]; wanted /= 2)
            smaller = snap(planner->problem, dim, ka_max(wanted, ka_max(sizes->least, 1)));
    }
    if (largest >= 0)
        dims[largest] = smaller;
    return largest >= 0;
}

/* Some operators need one size to cover another, as an image must cover its filter. */
static void shake(ka_planner *planner, int64_t *dims, int kept, int attempt)
{
    for (int i = 0; i < planner->varying_count; i++) {
        int dim = planner->varying[i];
        bool small =
            planner->problem->dims[dim].rule.typical || planner->problem->dims[dim].rule.most;
        int64_t change = ka_random_int(&planner->random, 0, (int64_t)1 << attempt / 3);
        if (dim != kept)
            dims[dim] = small && attempt % 2 ? ka_max(dims[dim] - 1, 1)
                                             : dims[dim] + (small ? change % 2 : change);
    }
}

/* The cost of a user's operator is a guess from its tensors, and it may well be a product. */
static bool may_take_minutes(const ka_planner *planner, const ka_task *task, double cap)
{
    enum { LEEWAY = 24 };
    return !task->op->reference &&
           ka_task_plain_cost(task) > LEEWAY * fmax(cap, planner->least_plain_cost);
}

/* Conditions that few sizes meet would take minutes to solve for every proposal. So once a second
 * or so has gone on them, a proposal that fails at first takes the sizes of an earlier one. */
static bool is_weary(const ka_planner *planner)
{
    enum { MOST_SEARCHED = 1 << 23 };
    return planner->searched * planner->problem->condition_count > MOST_SEARCHED;
}

static bool borrow_sizes(ka_planner *planner, ka_case *c, int kept)
{
    if (!planner->count)
        return false;
    const ka_case *lender =
        &planner->proposals[ka_random_int(&planner->random, 0, planner->count - 1)].c;
    if (kept >= 0 && lender->dims[kept] != c->dims[kept])
        return false;
    memcpy(c->dims, lender->dims, sizeof c->dims);
    return true;
}

double ka_planner_settle(ka_planner *planner, ka_case *c, int kept, double cap, bool vary)
{
    const ka_problem *problem = planner->problem;
    ka_task task;
    task.old_output = (ka_tensor){0};
    c->seed = (uint32_t)ka_random_int(&planner->random, 0, 999999);
    /* Rounds are counted too, since making sizes divisible can undo every cut. */
    for (int attempt = 0, round = 0, borrowed = 0; attempt < 36 && round < 160; round++) {
        for (int i = 0; i < problem->signature.dim_count; i++)
            c->dims[i] = snap(problem, i, c->dims[i]);
        for (int i = 0; i < problem->signature.dim_count; i++)
            make_divisible(planner, c->dims, i, kept);
        if (vary)
            choose_attrs(planner, c);
        planner->searched += kept >= 0 ? ka_where_follow(problem, c, kept, 1, false)
                                       : ka_where_meet(problem, c, 0, 0);
        if (!ka_case_shape(problem, c, &task)) {
            if (!is_weary(planner))
                shake(planner, c->dims, kept, attempt++);
            else if (borrowed++ || !borrow_sizes(planner, c, kept))
                return -1;
            continue;
        }
        double cost = ka_task_cost(&task);
        if (cost <= cap && !may_take_minutes(planner, &task, cap))
            return cost;
        int64_t before[KA_MAX_DIMS];
        memcpy(before, c->dims, sizeof before);
        for (int cuts = cost > 8 * cap ? 5 : 1; cuts && cut_largest(planner, c->dims, kept);)
            cuts--;
        if (memcmp(before, c->dims, sizeof before) == 0)
            return -1;
        attempt += cost < 8 * cap && ka_random_one_in(&planner->random, 2);
    }
    return -1;
}
