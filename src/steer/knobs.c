#include "steer/knobs.h"

#include "cases/planner.h"
#include "cases/where.h"
#include "steer/probe.h"

#include <math.h>

enum { PICKS = 32, MOST_PICKED = 8, ROOMY_SIZE = 16 };

static void add_choice(ka_knob *knob, double value, int room)
{
    knob->least = fmin(knob->least, value);
    knob->most = fmax(knob->most, value);
    for (int i = 0; i < knob->choice_count; i++)
        if (knob->choices[i] == value)
            return;
    if (knob->choice_count < room)
        knob->choices[knob->choice_count++] = value;
}

/* A list or a short range is a choice among modes, and each may go wrong on a path of its own. */
static void add_values(ka_knob *knob, const ka_param *param, const int64_t *dims)
{
    if (!param->ranged) {
        for (int i = 0; i < param->count; i++)
            add_choice(knob, param->values[i], KA_MOST_CHOICES);
        return;
    }
    double low = param->values[0], high = param->values[1];
    if (!param->real && !param->highest.count && high - low < KA_MOST_CHOICES) {
        for (int i = 0; low + i <= high; i++)
            add_choice(knob, high - i, KA_MOST_CHOICES);
        return;
    }
    ka_random random = {0};
    for (int i = 0; i < PICKS; i++)
        add_choice(knob, ka_param_pick(param, dims, &random), MOST_PICKED);
    knob->most = param->highest.count ? (double)KA_LARGEST_SIZE : high;
}

/* An attribute stays among what callers pass, since nothing else says what it may be. But a whole
 * number that is picked to suit the sizes may grow with them. */
static ka_knob attribute_knob(const ka_problem *problem, int index)
{
    const ka_attr *attr = &problem->op->attrs[index];
    ka_knob knob = {-1, index, attr->kind == KA_ATTR_REAL, true, INFINITY, -INFINITY};
    int64_t dims[KA_MAX_DIMS];
    for (int i = 0; i < KA_MAX_DIMS; i++)
        dims[i] = ROOMY_SIZE;
    add_choice(&knob, ka_attr_usual(attr, dims), MOST_PICKED);
    if (attr->kind == KA_ATTR_FLAG)
        add_choice(&knob, attr->usual == 0, MOST_PICKED);
    for (int i = 0; i < attr->value_count; i++)
        add_choice(&knob, attr->values[i], MOST_PICKED);
    ka_random random = {0};
    for (int i = 0; attr->pick && i < PICKS; i++)
        add_choice(&knob, attr->pick(dims, &random), MOST_PICKED);
    if (attr->pick && !knob.real)
        knob.most = (double)KA_LARGEST_SIZE;
    if (index < problem->param_count)
        add_values(&knob, &problem->params[index], dims);
    return knob;
}

void ka_knobs_find(ka_knobs *knobs, const ka_problem *problem)
{
    *knobs = (ka_knobs){problem};
    for (int i = 0; i < problem->signature.dim_count; i++) {
        const ka_sizes *sizes = &problem->dims[i].sizes;
        const ka_dim_rule *rule = &problem->dims[i].rule;
        bool minor = (rule->typical && rule->typical <= 16) || (rule->most && rule->most <= 32);
        if (ka_problem_varies(problem, i))
            knobs->items[knobs->count++] =
                (ka_knob){i, -1, false, minor, (double)sizes->least, (double)sizes->most};
    }
    for (int i = 0; i < problem->attr_count; i++)
        if (problem->attrs[i].varies)
            knobs->items[knobs->count++] = attribute_knob(problem, i);
}

double ka_knob_get(const ka_knobs *knobs, const ka_case *c, int knob)
{
    const ka_knob *k = &knobs->items[knob];
    if (k->dim >= 0)
        return (double)c->dims[k->dim];
    double value = isnan(c->attrs[k->attr])
                       ? ka_attr_usual(&knobs->problem->op->attrs[k->attr], c->dims)
                       : c->attrs[k->attr];
    return k->real && knobs->problem->dtype != KA_F64 ? (float)value : value;
}

static int64_t snap_down(const ka_sizes *sizes, int64_t wanted)
{
    int64_t size = sizes->least;
    for (int i = 0; i < sizes->listed_count; i++)
        size = sizes->listed[i] <= wanted ? sizes->listed[i] : size;
    if (sizes->listed_count || wanted <= size)
        return size;
    return size + (ka_min(wanted, sizes->most) - size) / sizes->step * sizes->step;
}

static int64_t snap(const ka_problem *problem, int dim, int64_t wanted, int lean)
{
    const ka_sizes *sizes = &problem->dims[dim].sizes;
    int64_t step = ka_max(problem->dims[dim].rule.step, 1), size = wanted;
    for (int tries = 0; tries < KA_MAX_LISTED_SIZES; tries++) {
        size = lean < 0 && size >= step ? snap_down(sizes, size / step * step)
                                        : ka_sizes_snap(sizes, ka_round_up(size, step));
        if (size % step == 0)
            break;
    }
    return size;
}

/* Of a dimension and the one that it divides, the one that was not `set` gives way. */
static void keep_divisible(const ka_problem *problem, int64_t *dims, int set)
{
    for (int part = 0; part < problem->signature.dim_count; part++) {
        int whole = problem->dims[part].divides;
        if (whole < 0 || problem->dims[part].follows || !dims[part] ||
            dims[whole] % dims[part] == 0)
            continue;
        if (whole != set || !ka_problem_varies(problem, part))
            dims[whole] = snap(problem, whole, ka_round_up(dims[whole], dims[part]), 1);
        else
            while (dims[whole] % dims[part])
                dims[part]--;
    }
}

/* As --where numbers it. */
static int name_of(const ka_knob *k)
{
    return k->dim >= 0 ? k->dim : KA_MAX_DIMS + k->attr;
}

static const ka_param *param_of(const ka_problem *problem, const ka_knob *k)
{
    return k->attr >= 0 && k->attr < problem->param_count ? &problem->params[k->attr] : NULL;
}

/* `value` is within the list's limits. */
static double snap_to_list(const ka_knob *k, double value, int lean)
{
    double nearest = lean < 0 ? k->least : k->most;
    for (const double *one = k->choices; one < k->choices + k->choice_count; one++) {
        if ((float)*one == (float)value && k->real)
            return *one;
        if (lean < 0 ? *one <= value && *one > nearest : *one >= value && *one < nearest)
            nearest = *one;
    }
    return nearest;
}

/* Returns the value that was aimed at. */
static double turn(const ka_knobs *knobs, ka_case *c, int knob, double value, int lean)
{
    const ka_problem *problem = knobs->problem;
    const ka_knob *k = &knobs->items[knob];
    const ka_param *param = param_of(problem, k);
    value = fmin(fmax(k->real ? value : lean < 0 ? floor(value) : ceil(value), k->least), k->most);
    if (k->dim >= 0) {
        c->dims[k->dim] = snap(problem, k->dim, (int64_t)value, lean);
        keep_divisible(problem, c->dims, k->dim);
    } else {
        value = param && !param->ranged ? snap_to_list(k, value, lean) : value;
        c->attrs[k->attr] = NAN;
        if (value != ka_knob_get(knobs, c, knob))
            c->attrs[k->attr] = value;
    }
    return value;
}

/* Makes each of `others` more than twice `value`, if the kernel then takes the case. */
static bool grow_past(const ka_knobs *knobs, ka_case *c, int knob, double value, unsigned others)
{
    const ka_problem *problem = knobs->problem;
    int64_t room = 2 * (int64_t)value;
    ka_case roomier = *c;
    for (const ka_knob *other = knobs->items; other < knobs->items + knobs->count; other++)
        if (!other->minor && others >> other->dim & 1 && roomier.dims[other->dim] < room)
            roomier.dims[other->dim] = snap(problem, other->dim, room + 1, 1);
    if (ka_case_equal(&roomier, c))
        return false;
    ka_where_meet(problem, &roomier, 1U << name_of(&knobs->items[knob]), 0);
    if (ka_shape_cost(problem, &roomier) < 0)
        return false;
    *c = roomier;
    return true;
}

/* An image must cover its filter, and a row the part that is taken from it. A built-in operator
 * marks its filters as minor; in a signature, any size may be one. */
static void make_room(const ka_knobs *knobs, ka_case *c, int knob, double value)
{
    const ka_problem *problem = knobs->problem;
    const ka_knob *k = &knobs->items[knob];
    const ka_param *param = param_of(problem, k);
    if (ka_shape_cost(problem, c) >= 0)
        return;
    unsigned others = 0;
    for (int dim = 0; dim < problem->signature.dim_count; dim++) {
        if (dim == k->dim || (param && !ka_expr_uses(&param->highest, dim)))
            continue;
        others |= 1U << dim;
        if (!k->minor && !problem->op->reference && grow_past(knobs, c, knob, value, 1U << dim))
            return;
    }
    if (k->minor || !problem->op->reference)
        grow_past(knobs, c, knob, value, others);
}

void ka_knob_set(const ka_knobs *knobs, ka_case *c, int knob, double value, int lean)
{
    value = turn(knobs, c, knob, value, lean);
    ka_where_follow(knobs->problem, c, name_of(&knobs->items[knob]), lean < 0 ? -1 : 1, false);
    make_room(knobs, c, knob, value);
}

static int64_t prime_from(int64_t least)
{
    for (int64_t size = least;; size++) {
        int64_t factor = 2;
        while (factor * factor <= size && size % factor)
            factor++;
        if (factor * factor > size)
            return size;
    }
}

bool ka_knobs_start(const ka_knobs *knobs, int64_t size, bool aligned, ka_case *c)
{
    enum { ATTEMPTS = 64, PLANNED_ATTEMPTS = 8 };
    ka_random random = {0};
    for (int attempt = 0; attempt < ATTEMPTS; attempt++) {
        *c = ka_case_plainest(knobs->problem);
        int64_t next = size, minors = 0;
        for (int i = 0; i < knobs->count && knobs->items[i].dim >= 0; i++) {
            bool minor = knobs->items[i].minor;
            int64_t wanted = minor                  ? ka_min(size, 2 + (!aligned && minors++ % 2))
                             : aligned || size == 1 ? size
                                                    : prime_from(next);
            next = minor ? next : wanted + 1;
            wanted = attempt ? ka_random_int(&random, 1, wanted + attempt) : wanted;
            make_room(knobs, c, i, turn(knobs, c, i, (double)wanted, 1));
        }
        ka_where_meet(knobs->problem, c, 0, 0);
        if (ka_shape_cost(knobs->problem, c) >= 0)
            return true;
    }
    /* The plan looks much further, so it may have cases all the same. */
    ka_planner planner = ka_planner_of(knobs->problem, KA_EFFORT_QUICK, (uint64_t)size);
    for (int attempt = 0; attempt < PLANNED_ATTEMPTS; attempt++) {
        *c = ka_case_plainest(knobs->problem);
        if (ka_planner_settle(&planner, c, -1, INFINITY, attempt % 2) >= 0)
            return true;
    }
    return false;
}

bool ka_knobs_overreach(const ka_knobs *knobs, const ka_case *c)
{
    const ka_problem *problem = knobs->problem;
    for (int i = 0; i < problem->signature.dim_count; i++)
        if (problem->dims[i].rule.most && !problem->dims[i].sizes.stated &&
            c->dims[i] > problem->dims[i].rule.most)
            return true;
    return false;
}
