/* The core of the plan, which runs however slow the kernel is, and so has to be small: each kind of
 * values once, and each dimension long while the others are least. */
#include "cases/draw.h"

#include <math.h>

/* Enough for one row past 2^16 of any operator whose work is linear. */
static const double most_cost = 2e6;

/* The core's ranks lie below all others, and keep the order in which it is proposed. */
static const double first_rank = -1;

static double next_rank(const ka_planner *p)
{
    return first_rank + 1e-6 * p->count;
}

static void propose_values(ka_planner *p)
{
    int inner = ka_planner_inner_dim(p);
    ka_case c = {0};
    for (int round = 0; round < 2; round++) {
        for (int i = 0; i < p->pattern_count; i++) {
            unsigned traits = p->patterns[i]->traits;
            if (traits & KA_PATTERN_APART || (traits & KA_PATTERN_FAVOURED ? 0 : 1) != round)
                continue;
            if (!c.values || !p->problem->compiles_per_shape) {
                c = ka_draw_small(p, 3, NULL);
                if (inner >= 0)
                    c.dims[inner] = 37 + 6 * i;
            }
            c.values = p->patterns[i];
            double cost = ka_planner_settle(p, &c, -1, p->usual_cap, true);
            /* Of vast cases only the first few run, and a product's is judged whole only if exact.
             */
            bool urgent = traits & KA_PATTERN_EXACT && cost > KA_VAST_COST;
            ka_planner_keep(p, &c, i ? KA_TREAT_DENSE : KA_TREAT_LAYOUTS,
                            urgent ? first_rank : next_rank(p), cost);
        }
    }
}

/* Returns the size that it came to, which is `after` if there was no larger one to be had. */
static int64_t propose_alone(ka_planner *p, int dim, int64_t size, int64_t after,
                             const ka_pattern *values)
{
    ka_case c = ka_case_plainest(p->problem);
    c.values = values;
    c.dims[dim] = size;
    double cap = fmax(most_cost, p->usual_cap), cost = ka_planner_settle(p, &c, dim, cap, true);
    if (cost < 0 || c.dims[dim] <= after)
        return after;
    if (!p->problem->op->plain_flops || ka_planner_plain_cost(p, &c) <= 64 * cap)
        ka_planner_keep(p, &c, KA_TREAT_DENSE, next_rank(p), cost);
    return c.dims[dim];
}

/* A whole tile, and one element more, of each usual size. */
static int64_t propose_tiles(ka_planner *p, int dim)
{
    int64_t typical = p->problem->dims[dim].rule.typical, reached = 0;
    for (int64_t tile = 4; tile <= (typical ? 4 * typical : 512); tile *= 2) {
        /* Where each shape is compiled, one ragged size has to stand for them all. */
        bool stands = tile == (typical && typical < 16 ? 4 : 128) &&
                      (typical || p->effort != KA_EFFORT_QUICK);
        if (p->problem->compiles_per_shape && !stands)
            continue;
        if (!p->problem->compiles_per_shape)
            reached = propose_alone(p, dim, tile, reached, ka_planner_probe(p));
        reached = propose_alone(p, dim, tile + 1, reached, p->patterns[0]);
    }
    return reached;
}

/* The work of a user's operator may grow with the square of a size, and an interpreter takes
 * milliseconds for each row. So their longest cases are left to a kernel that can bear them. */
static int64_t longest_in_core(const ka_planner *p, int dim)
{
    const ka_problem *problem = p->problem;
    if (problem->compiles_per_shape && !ka_problem_is_inner(problem, dim))
        return 2048;
    return problem->op->reference || problem->op->forward ? KA_LARGEST_SIZE : 8192;
}

/* Each step is short enough to foresee the next one's time from. */
static void propose_long(ka_planner *p, int dim, int64_t reached)
{
    bool few = p->problem->compiles_per_shape;
    for (int power = 10; power <= 16; power += few ? 6 : 2) {
        int64_t size = ((int64_t)1 << power) + 2 * ka_random_int(&p->random, 1, 40) + 1;
        p->part = size <= longest_in_core(p, dim) ? KA_PART_CORE : KA_PART_WANTED;
        reached = propose_alone(p, dim, size, reached,
                                power == 12 ? ka_planner_probe(p) : p->patterns[0]);
    }
    p->part = KA_PART_CORE;
}

/* Somebody who lists sizes has code for each. */
static void propose_stated(ka_planner *p, int dim)
{
    const ka_sizes *sizes = &p->problem->dims[dim].sizes;
    for (int i = 0; i < sizes->listed_count; i++)
        propose_alone(p, dim, sizes->listed[i], -1, p->patterns[0]);
    if (sizes->stated && !sizes->listed_count)
        propose_alone(p, dim, sizes->least, -1, p->patterns[0]);
}

void ka_planner_propose_core(ka_planner *p)
{
    p->part = KA_PART_CORE;
    propose_values(p);
    for (int i = 0; i < p->varying_count; i++) {
        int dim = p->varying[i];
        propose_stated(p, dim);
        if (p->problem->dims[dim].sizes.listed_count)
            continue;
        int64_t reached = propose_tiles(p, dim);
        if (!ka_planner_is_minor(p, dim))
            propose_long(p, dim, reached);
    }
}
