#include "cases/plan.h"

#include "cases/spread.h"

#include <math.h>
#include <stdlib.h>

const char *const ka_effort_names[] = {"quick", "normal", "deep", NULL};

typedef struct allowance {
    double usual_cap, giant_cap; /* the cost of one case */
    double total_cost;           /* of all calls */
    double last_rank;
    int always, fewest; /* proposals kept however dear; and up to a point */
} allowance;

static const allowance allowances[] = {
    [KA_EFFORT_QUICK] = {4e5, 1e6, 3e7, 0.12, 2, 4},
    [KA_EFFORT_NORMAL] = {1.2e6, 2e7, 4e8, 1, 4, 16},
    [KA_EFFORT_DEEP] = {8e6, 3e8, 2e10, 1, 8, 64},
};

/* Proposals below this rank make a first pass over all sizes, for a run that --budget cuts. */
static const double first_pass_rank = 0.12;

static int by_rank(const void *left, const void *right)
{
    const ka_proposal *a = left, *b = right;
    return a->rank != b->rank ? (a->rank > b->rank) - (a->rank < b->rank) : a->serial - b->serial;
}

typedef enum sweep { CORE, WANTED, FIRST_PASS, SECOND_PASS, LARGE } sweep;

static sweep sweep_of(const ka_proposal *proposal)
{
    if (proposal->part == KA_PART_LARGE || proposal->c.kind == KA_CASE_STRETCHED)
        return LARGE;
    if (proposal->part <= KA_PART_WANTED)
        return proposal->part == KA_PART_CORE ? CORE : WANTED;
    return proposal->rank > first_pass_rank ? SECOND_PASS : FIRST_PASS;
}

/* Sizes rise gradually within a sweep, so that each case's time can be foreseen from the last. */
static int by_running_order(const void *left, const void *right)
{
    int keys[2];
    for (int side = 0; side < 2; side++) {
        const ka_proposal *proposal = side ? right : left;
        int tier = proposal->c.kind == KA_CASE_STRETCHED ? 99 : ilogb(fmax(proposal->cost, 4096));
        keys[side] = tier + 100 * (int)sweep_of(proposal);
    }
    return keys[0] != keys[1] ? keys[0] - keys[1] : by_rank(left, right);
}

static double calls_for(const ka_proposal *proposal)
{
    if (proposal->treatment == KA_TREAT_LAYOUTS)
        return proposal->cost <= KA_CHEAP_COST ? 4 : 2;
    if (proposal->treatment == KA_TREAT_HISTORY || proposal->treatment == KA_TREAT_REFILLED)
        return 2;
    return proposal->c.law ? 3 : 1 + proposal->c.repeats;
}

/* Keeps the most telling proposals that the allowance pays for, and returns how many it did not. */
static int choose(ka_planner *p, const allowance *allowed)
{
    qsort(p->proposals, (size_t)p->count, sizeof *p->proposals, by_rank);
    if (p->problem->compiles_per_shape) {
        ka_planner_limit_shapes(p);
        qsort(p->proposals, (size_t)p->count, sizeof *p->proposals, by_rank);
    }
    int kept = 0, unpaid = 0;
    double spent = 0, spent_on_real = 0;
    for (int i = 0; i < p->count && p->proposals[i].rank <= allowed->last_rank; i++) {
        ka_proposal proposal = p->proposals[i];
        double price = proposal.cost * calls_for(&proposal);
        bool needed =
            kept < allowed->always || (kept < allowed->fewest && spent < 16 * allowed->total_cost);
        /* Real sizes have a purse of their own, and the large cases are few. */
        if (proposal.part == KA_PART_REAL) {
            if (spent_on_real + price > allowed->total_cost / 4)
                continue;
            spent_on_real += price;
        } else if (proposal.part != KA_PART_LARGE) {
            if (spent + price > allowed->total_cost && !needed && proposal.cost > 4096) {
                unpaid++;
                continue;
            }
            spent += price;
        }
        p->proposals[kept++] = proposal;
    }
    p->count = kept;
    qsort(p->proposals, (size_t)p->count, sizeof *p->proposals, by_running_order);
    return unpaid;
}

typedef enum placing { PLAINEST, DENSE_AGAINST_GUARDS, AGAINST_GUARDS, SCATTERED } placing;

/* A promised alignment holds for each row whenever it would without padding. */
static int32_t choose_pad(ka_planner *p, const ka_tensor *tensor, int64_t align_bytes)
{
    int64_t columns = ka_tensor_columns(tensor);
    const int64_t pads[] = {
        0, 0, 1, 2, 3, 5, 8, 16, ka_round_up(columns + 1, 16) - columns, ka_min(columns, 256) + 3};
    int64_t unit = ka_max(ka_dtype_elements(tensor->dtype, align_bytes), 1);
    return (int32_t)ka_round_up(KA_RANDOM_PICK(&p->random, pads), unit);
}

/* Any mixture: aligned to a cache line, to half of one or a quarter, or to the element alone. */
static int16_t choose_offset(ka_planner *p, const ka_tensor *tensor, int64_t align_bytes)
{
    int64_t size = ka_dtype_alignment(tensor->dtype), unit = ka_max(align_bytes, size);
    const int64_t offsets[] = {0, 0, 32, 16, size, size, size * ka_random_int(&p->random, 1, 31)};
    return (int16_t)ka_round_up(KA_RANDOM_PICK(&p->random, offsets), unit);
}

static ka_case lay_out(ka_planner *p, ka_case c, placing how)
{
    const ka_problem *problem = p->problem;
    ka_task task;
    task.old_output = (ka_tensor){0};
    ka_case_shape(problem, &c, &task);
    bool dense = how <= DENSE_AGAINST_GUARDS || ka_random_one_in(&p->random, 4);
    for (int i = 0; i < problem->signature.tensor_count && how != PLAINEST; i++) {
        const ka_tensor *tensor = &task.tensors[i];
        ka_layout *layout = &c.layouts[i];
        bool view = problem->views && how == SCATTERED && i < problem->signature.input_count;
        if (!tensor->present || (problem->carries_shapes && !view))
            continue;
        layout->offset_bytes = how == SCATTERED
                                   ? choose_offset(p, tensor, ka_problem_align_bytes(problem, i))
                                   : KA_AT_END;
        if ((problem->tensors[i].strided || (view && tensor->rank >= 2)) && !dense)
            layout->pad = choose_pad(p, tensor, ka_problem_align_bytes(problem, i));
        layout->transposed = view && tensor->rank >= 2 && ka_random_one_in(&p->random, 3);
    }
    c.poison = ka_random_one_in(&p->random, 2) ? KA_POISON_LARGE : KA_POISON_NAN;
    if (problem->aliasing == KA_MAY_ALIAS)
        c.inplace = ka_random_one_in(&p->random, how == PLAINEST ? 4 : 2);
    return c;
}

/* Writes the proposal's cases, at most three, and returns how many. */
static int expand(ka_planner *p, const ka_proposal *proposal, ka_case *cases)
{
    const ka_case *c = &proposal->c;
    if (proposal->treatment == KA_TREAT_AS_IS) {
        cases[0] = *c;
        return 1;
    }
    if (proposal->treatment == KA_TREAT_HISTORY) {
        cases[0] = cases[2] = *c;
        cases[1] = p->loudest;
        return 3;
    }
    if (proposal->treatment == KA_TREAT_REFILLED) {
        cases[0] = cases[1] = *c;
        cases[1].seed++;
        return 2;
    }
    if (proposal->treatment == KA_TREAT_DENSE) {
        cases[0] = lay_out(p, *c, DENSE_AGAINST_GUARDS);
        return 1;
    }
    bool once = proposal->treatment == KA_TREAT_ONCE;
    cases[0] = lay_out(p, *c, once && ka_random_one_in(&p->random, 2) ? SCATTERED : AGAINST_GUARDS);
    if (once)
        return 1;
    if (proposal->cost > KA_CHEAP_COST) {
        bool again = ka_random_one_in(&p->random, 3);
        cases[0].repeats = again;
        cases[1] = lay_out(p, *c, ka_random_one_in(&p->random, 3) ? PLAINEST : SCATTERED);
        if (p->problem->aliasing == KA_MAY_ALIAS)
            cases[1].inplace = !cases[0].inplace;
        return again || (p->problem->carries_shapes && !p->problem->views) ? 1 : 2;
    }
    cases[0].repeats = 1;
    cases[1] = lay_out(p, *c, SCATTERED);
    cases[2] = lay_out(p, *c, PLAINEST);
    if (p->problem->views)
        return ka_random_one_in(&p->random, p->problem->compiles_per_shape ? 16 : 3) ? 2 : 1;
    return p->problem->carries_shapes ? 1 : 3;
}

/* The cost of the smallest case; negative if there is none. */
static double least_cost(ka_planner *p)
{
    double least = -1;
    for (int tries = 0; tries < 8; tries++) {
        ka_case c = ka_case_plainest(p->problem);
        double cost = ka_planner_settle(p, &c, -1, INFINITY, tries >= 4);
        if (cost >= 0 && (least < 0 || cost < least))
            least = cost;
    }
    return least;
}

/* Each part draws from a stream of its own, so that a change to one leaves the others alone. */
static void propose_from(ka_planner *p, ka_random *stream, void (*propose)(ka_planner *p))
{
    p->random = *stream;
    p->turn = 0;
    propose(p);
    *stream = p->random;
}

static ka_code fill_plan(ka_planner *p, uint64_t seed, ka_plan *plan, ka_error *error)
{
    const allowance *allowed = &allowances[p->effort];
    plan->least_cost = p->least_cost = least_cost(p);
    p->usual_cap = fmax(allowed->usual_cap, (p->least_cost < 1e8 ? 24 : 2) * p->least_cost);
    p->giant_cap = fmax(allowed->giant_cap, p->usual_cap);
    ka_random streams[KA_PART_COUNT];
    for (int part = 0; part < KA_PART_COUNT; part++)
        streams[part] = part == KA_PART_USUAL ? p->random : (ka_random){ka_key(seed, 1 + part)};
    if (p->least_cost >= 0) {
        propose_from(p, &streams[KA_PART_CORE], ka_planner_propose_core);
        propose_from(p, &streams[KA_PART_USUAL], ka_planner_propose);
        propose_from(p, &streams[KA_PART_REAL], ka_planner_propose_real_sizes);
        propose_from(p, &streams[KA_PART_LARGE], ka_planner_propose_spreads);
    }
    if (p->failed)
        return ka_fail_memory(error);
    if (!p->count)
        return ka_fail(error, KA_INVALID,
                       "no case of %s (%s) fits the sizes, attributes and ranges that were given%s",
                       p->problem->op->name, p->problem->op->signature,
                       p->problem->condition_count ? ", and meets --where" : "");
    plan->left_out = choose(p, allowed);
    plan->cases = malloc(3 * (size_t)ka_max(p->count, 1) * sizeof *plan->cases);
    if (!plan->cases)
        return ka_fail_memory(error);
    for (int i = 0; i < p->count; i++) {
        const ka_proposal *proposal = &p->proposals[i];
        p->random = streams[proposal->part];
        plan->count += expand(p, proposal, plan->cases + plan->count);
        streams[proposal->part] = p->random;
        plan->core = sweep_of(proposal) <= CORE ? plan->count : plan->core;
        plan->wanted = sweep_of(proposal) <= WANTED ? plan->count : plan->wanted;
        plan->first_pass = sweep_of(proposal) <= FIRST_PASS ? plan->count : plan->first_pass;
    }
    return KA_OK;
}

ka_code ka_plan_make(const ka_problem *problem, ka_effort effort, uint64_t seed, ka_plan *plan,
                     ka_error *error)
{
    *plan = (ka_plan){0};
    ka_planner planner = ka_planner_of(problem, effort, seed);
    ka_code code = fill_plan(&planner, seed, plan, error);
    free(planner.proposals);
    return code;
}

void ka_plan_free(ka_plan *plan)
{
    free(plan->cases);
    *plan = (ka_plan){0};
}
