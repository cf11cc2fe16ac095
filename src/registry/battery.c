#include "registry/battery.h"

#include "cases/planner.h"
#include "cases/values.h"

#include <math.h>

/* Sizes for an operator's last three free dimensions; those before them stay at 1 to 3. An
 * operator with fewer takes them from the right. For the matmuls they are M, K and N. */
typedef int64_t sizes[3];

/* The small go first: a stray index is then still within the canaries, and ends the battery. */
static const struct {
    sizes wanted;
    int64_t outer;
    bool misaligned;
} shapes[] = {
    {{4, 4, 4}, 1},         {{8, 16, 8}, 1},    {{1, 1, 1}, 1, true},
    {{3, 5, 7}, 2, true},   /* less than any vector */
    {{9, 17, 19}, 3, true}, /* a tail after 8 and after 16 lanes */
    {{5, 67, 35}, 1, true}, /* and after a block of 64 */
    {{2, 3, 131}, 2, true}, {{32, 64, 128}, 1}, {{1, 512, 512}, 1},
};
/* No two are equal, so that a transposition cannot hide, and each has a vector and a tail. */
static const sizes varied = {9, 11, 19};

/* Each exposes a common fault that ordinary values hide. The last two have a spread that a fixed
 * absolute tolerance was never meant for. */
static const unsigned telling_values[] = {
    KA_PATTERN_NEGATIVE, KA_PATTERN_TINY,   KA_PATTERN_INTEGERS, KA_PATTERN_TIES,
    KA_PATTERN_MASKED,   KA_PATTERN_OFFSET, KA_PATTERN_LARGE};
enum { LOUD_VALUES = 2 };

/* Enough for the largest usual matmul, in the units of ka_task_cost(). */
static const double most_cost = 5e5;

/* A case that costs less has too few elements for variations of it to say much. */
static const double roomy_cost = 500;

static void add_once(ka_case_list *list, const ka_case *c)
{
    for (int i = 0; i < list->count; i++) {
        ka_case other = list->cases[i];
        other.seed = c->seed;
        if (ka_case_equal(&other, c))
            return;
    }
    ka_case_list_add(list, c);
}

void ka_battery_add_given(ka_battery_source *battery, const ka_case *c)
{
    const ka_problem *problem = battery->problem;
    add_once(&battery->list, c);
    ka_case probe = *c;
    ka_task task = {0};
    if (!problem->op->sampled || !ka_case_shape(problem, &probe, &task) ||
        !problem->op->sampled(&task))
        return;
    probe.repeats = 0;
    probe.values = ka_pattern_with(problem, c->generator, KA_PATTERN_CANCELLING);
    if (probe.values && ka_case_shape(problem, &probe, &task))
        add_once(&battery->list, &probe);
}

/* `outer` is for the dimensions that are small in practice, and those that `wanted` lacks. */
static ka_case wish_for(const ka_problem *problem, const sizes wanted, int64_t outer)
{
    ka_case c = ka_case_plainest(problem);
    c.repeats = !problem->nondeterministic;
    int next = KA_COUNT(varied) - 1;
    for (int i = problem->signature.dim_count - 1; i >= 0; i--) {
        const ka_dim_rule *rule = &problem->dims[i].rule;
        if (rule->derived)
            continue;
        bool small = rule->divides || (rule->typical && rule->typical < 8);
        c.dims[i] = small || next < 0 ? outer : wanted[next--];
    }
    return c;
}

/* Stated sizes may make even the smallest case dear; it is still worth running. */
static bool settle(ka_planner *planner, ka_case *c)
{
    ka_case wished = *c;
    if (ka_planner_settle(planner, c, -1, most_cost, false) >= 0)
        return true;
    ka_case least = ka_case_plainest(planner->problem);
    double least_cost = ka_planner_settle(planner, &least, -1, INFINITY, false);
    *c = wished;
    return ka_planner_settle(planner, c, -1, 4 * fmax(least_cost, most_cost), false) >= 0;
}

static void misalign(const ka_problem *problem, ka_case *c)
{
    for (int i = 0; i < problem->signature.tensor_count; i++)
        if (problem->tensors[i].present)
            c->layouts[i].offset_bytes = (int16_t)ka_dtypes[problem->tensors[i].dtype].block_bytes;
}

static void add_shapes(ka_case_list *list, const ka_problem *problem, uint64_t seed)
{
    ka_planner planner = ka_planner_of(problem, KA_EFFORT_QUICK, seed);
    for (int i = 0; i < KA_COUNT(shapes); i++) {
        ka_case c = wish_for(problem, shapes[i].wanted, shapes[i].outer);
        if (shapes[i].misaligned)
            misalign(problem, &c);
        if (settle(&planner, &c))
            add_once(list, &c);
    }
}

static double unusual_value(ka_planner *planner, const ka_attr *attr, const int64_t *dims)
{
    double usual_value = ka_attr_usual(attr, dims), value = usual_value;
    if (!attr->pick)
        return attr->value_count ? attr->values[attr->value_count / 2] : usual_value == 0;
    for (int tries = 0; tries < 16 && value == usual_value; tries++)
        value = attr->pick(dims, &planner->random);
    return value;
}

/* An attribute may need other sizes, as a dilated filter needs a larger image. */
static void add_fitted(ka_case_list *list, ka_planner *planner, ka_case c, bool movable)
{
    ka_task task = {0};
    if (ka_case_shape(planner->problem, &c, &task) || (movable && settle(planner, &c)))
        add_once(list, &c);
}

/* Each attribute alone, then all at once. */
static void vary_attrs(ka_case_list *list, ka_planner *planner, const ka_case *base, bool movable)
{
    const ka_problem *problem = planner->problem;
    ka_case all = *base;
    for (int i = 0; i < problem->attr_count; i++) {
        if (!problem->attrs[i].varies)
            continue;
        ka_case c = *base;
        all.attrs[i] = c.attrs[i] = unusual_value(planner, &problem->op->attrs[i], c.dims);
        add_fitted(list, planner, c, movable);
    }
    if (!ka_case_equal(&all, base))
        add_fitted(list, planner, all, movable);
}

static void vary_layouts(ka_case_list *list, const ka_problem *problem, const ka_case *base)
{
    ka_case padded = *base, inplace = *base;
    for (int i = 0; i < problem->signature.tensor_count; i++) {
        int64_t unit = ka_max(
            ka_dtype_elements(problem->tensors[i].dtype, ka_problem_align_bytes(problem, i)), 1);
        /* No two strides are equal, so that one cannot pass for another. */
        if (problem->tensors[i].strided)
            padded.layouts[i].pad = (int32_t)((2 * i + 1) * unit);
    }
    if (!ka_case_equal(&padded, base))
        add_once(list, &padded);
    inplace.inplace = true;
    if (problem->aliasing == KA_MAY_ALIAS)
        add_once(list, &inplace);
}

static void vary_values(ka_case_list *list, const ka_problem *problem, const ka_case *base)
{
    ka_case c = *base;
    c.repeats = 0;
    int count = KA_COUNT(telling_values) - (problem->fixed_tolerance ? LOUD_VALUES : 0);
    for (int i = 0; i < count; i++)
        if ((c.values = ka_pattern_with(problem, c.generator, telling_values[i])))
            add_once(list, &c);
}

/* The shapes leave a group dimension equal to the one that it divides, or 1. */
static void vary_groups(ka_case_list *list, ka_planner *planner, const ka_case *base)
{
    for (int i = 0; i < planner->varying_count; i++) {
        int part = planner->varying[i], whole = planner->problem->dims[part].divides;
        if (whole < 0)
            continue;
        ka_case c = *base;
        c.dims[part] = 2;
        c.dims[whole] = 6;
        if (ka_planner_settle(planner, &c, whole, INFINITY, false) >= 0)
            add_once(list, &c);
    }
}

/* At the sizes of `given`, or if that is NULL at small ragged ones. */
static void add_variations(ka_case_list *list, const ka_problem *problem, uint64_t seed,
                           const ka_case *given)
{
    ka_planner planner = ka_planner_of(problem, KA_EFFORT_QUICK, seed);
    ka_task task = {0};
    planner.random = (ka_random){ka_key(seed, 1)};
    ka_case base = given ? *given : wish_for(problem, varied, 2);
    if (!(given || settle(&planner, &base)) || !ka_case_shape(problem, &base, &task))
        return;
    vary_attrs(list, &planner, &base, !given);
    vary_layouts(list, problem, &base);
    if (!given)
        vary_groups(list, &planner, &base);
    if (!given || ka_task_cost(&task) <= most_cost)
        vary_values(list, problem, &base);
}

void ka_battery_add_usual(ka_battery_source *battery)
{
    add_shapes(&battery->list, battery->problem, battery->seed);
    add_variations(&battery->list, battery->problem, battery->seed, NULL);
    battery->varied = true;
}

static void report(ka_case_source *source, const ka_judged_case *judged)
{
    ka_battery_source *self = (ka_battery_source *)source;
    const ka_case *c = judged->c;
    self->varied &= !judged->finding->declined;
    if (judged->finding->declined || c->inplace ||
        c->values != ka_case_plainest(self->problem).values)
        return;
    double cost = ka_task_cost(judged->task);
    if (self->best_cost < roomy_cost ? cost > self->best_cost
                                     : cost >= roomy_cost && cost < self->best_cost) {
        self->best = *c;
        self->best_cost = cost;
    }
}

static ka_code next(ka_case_source *source, ka_trial *trial, const ka_case **c, ka_error *error)
{
    ka_battery_source *self = (ka_battery_source *)source;
    /* A kernel that declines ragged sizes must still show its attributes at some that it takes. */
    if (source->done == self->list.count && self->varies && !self->varied && self->best_cost > 0) {
        self->varies = false;
        source->done = self->list.count = 0;
        add_variations(&self->list, trial->problem, self->seed, &self->best);
    }
    source->total = self->list.count;
    *c = source->done < source->total ? &self->list.cases[source->done++] : NULL;
    return self->list.failed ? ka_fail_memory(error) : KA_OK;
}

ka_battery_source ka_battery_source_of(const ka_problem *problem, uint64_t seed, bool varies)
{
    return (ka_battery_source){
        {next, report, .given = true, .patient = true, .as_found = true}, problem, seed, varies};
}
