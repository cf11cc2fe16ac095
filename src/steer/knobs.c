#include "steer/knobs.h"

#include "cases/planner.h"
#include "cases/where.h"
#include "steer/probe.h"

#include <math.h>

static void add_choice(ka_knob *knob, double value)
{
    knob->least = fmin(knob->least, value);
    knob->most = fmax(knob->most, value);
    for (int i = 0; i < knob->choice_count; i++)
        if (knob->choices[i] == value)
            return;
    if (knob->choice_count < KA_MOST_CHOICES)
        knob->choices[knob->choice_count++] = value;
}

/* An attribute stays among what callers pass, since nothing else says what it may be. But a whole
 * number that is picked to suit the sizes may grow with them. */
static ka_knob attribute_knob(const ka_problem *problem, int index)
{
    enum { PICKS = 32, ROOMY_SIZE = 16 };
    const ka_attr *attr = &problem->op->attrs[index];
    ka_knob knob = {-1, index, attr->kind == KA_ATTR_REAL, true, INFINITY, -INFINITY};
    int64_t dims[KA_MAX_DIMS];
    for (int i = 0; i < KA_MAX_DIMS; i++)
        dims[i] = ROOMY_SIZE;
    add_choice(&knob, ka_attr_usual(attr, dims));
    if (attr->kind == KA_ATTR_FLAG)
        add_choice(&knob, attr->usual == 0);
    for (int i = 0; i < attr->value_count; i++)
        add_choice(&knob, attr->values[i]);
    ka_random random = {0};
    for (int i = 0; attr->pick && i < PICKS; i++)
        add_choice(&knob, attr->pick(dims, &random));
    if (attr->pick && !knob.real)
        knob.most = (double)KA_LARGEST_SIZE;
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

static void turn(const ka_knobs *knobs, ka_case *c, int knob, double value, int lean)
{
    const ka_problem *problem = knobs->problem;
    const ka_knob *k = &knobs->items[knob];
    value = fmin(fmax(k->real ? value : lean < 0 ? floor(value) : ceil(value), k->least), k->most);
    if (k->dim >= 0) {
        c->dims[k->dim] = snap(problem, k->dim, (int64_t)value, lean);
        keep_divisible(problem, c->dims, k->dim);
    } else {
        c->attrs[k->attr] = NAN;
        if (value != ka_knob_get(knobs, c, knob))
            c->attrs[k->attr] = value;
    }
    if (ka_shape_cost(problem, c) >= 0 || !k->minor)
        return;
    /* An image must cover its filter, and a row the part that is taken from it. */
    ka_case roomier = *c;
    for (const ka_knob *other = knobs->items; other < knobs->items + knobs->count; other++)
        if (!other->minor && roomier.dims[other->dim] < 2 * (int64_t)value)
            roomier.dims[other->dim] = snap(problem, other->dim, 2 * (int64_t)value + 1, 1);
    if (ka_shape_cost(problem, &roomier) >= 0)
        *c = roomier;
}

void ka_knob_set(const ka_knobs *knobs, ka_case *c, int knob, double value, int lean)
{
    const ka_knob *k = &knobs->items[knob];
    turn(knobs, c, knob, value, lean);
    ka_where_follow(knobs->problem, c, k->dim >= 0 ? k->dim : KA_MAX_DIMS + k->attr,
                    lean < 0 ? -1 : 1, false);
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
    enum { ATTEMPTS = 64 };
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
            turn(knobs, c, i, (double)wanted, 1);
        }
        ka_where_meet(knobs->problem, c, 0, 0);
        if (ka_shape_cost(knobs->problem, c) >= 0)
            return true;
    }
    /* The plan looks much further, so it may have cases all the same. */
    ka_planner planner = ka_planner_of(knobs->problem, KA_EFFORT_QUICK, (uint64_t)size);
    for (int attempt = 0; knobs->problem->condition_count && attempt < ATTEMPTS / 8; attempt++) {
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
