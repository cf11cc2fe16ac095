#include "bench/sweep.h"

#include "cases/where.h"

#include <math.h>

enum { LARGEST_FREE_SIZE = 1 << 18, LEAST_FREE_SIZE = 64 };
static const double middling_cost = 2e6;

static bool is_pinned(const ka_settings *settings, const char *name)
{
    ka_strings pins = ka_settings_all(settings, "set");
    char pinned[KA_NAME_SIZE];
    for (int i = 0; i < pins.count; i++) {
        const char *text = pins.items[i];
        ka_blanks_skip(&text);
        if (ka_name_read(&text, pinned) && strcmp(pinned, name) == 0)
            return true;
    }
    return false;
}

static ka_code read_axis(ka_sweep *sweep, const ka_settings *settings, const char *text,
                         ka_error *error)
{
    if (sweep->count == KA_MOST_SWEPT)
        return ka_fail(error, KA_INVALID, "at most %d names can be swept", KA_MOST_SWEPT);
    char *name = sweep->axes[sweep->count].name;
    int *count = &sweep->axes[sweep->count].count;
    ka_blanks_skip(&text);
    bool named = ka_name_read(&text, name);
    ka_blanks_skip(&text);
    if (!named || *text != '=')
        return ka_fail(error, KA_INVALID, "expected NAME=A,B,C");
    for (int i = 0; i < sweep->count; i++)
        if (strcmp(sweep->axes[i].name, name) == 0)
            return ka_fail(error, KA_INVALID, "%s is already swept", name);
    if (is_pinned(settings, name))
        return ka_fail(error, KA_INVALID, "--set pins %s, so it cannot be swept too", name);
    while (*text) {
        char *end;
        const char *start = ++text;
        double value = ka_strtod(start, &end);
        text = end;
        ka_blanks_skip(&text);
        if (end == start || !isfinite(value) || (*text && *text != ','))
            return ka_fail(error, KA_INVALID, "'%.*s' is not a number; expected NAME=A,B,C",
                           (int)strcspn(start, ","), start);
        if (sweep->shapes * (*count + 1) > KA_MOST_SHAPES)
            return ka_fail(error, KA_INVALID, "more than the limit of %d shapes", KA_MOST_SHAPES);
        sweep->axes[sweep->count].values[(*count)++] = value;
    }
    sweep->shapes *= *count;
    sweep->count++;
    return KA_OK;
}

ka_code ka_sweep_read(ka_sweep *sweep, const ka_settings *settings, ka_error *error)
{
    *sweep = (ka_sweep){.shapes = 1};
    ka_strings axes = ka_settings_all(settings, "sweep");
    for (int i = 0; i < axes.count; i++) {
        if (read_axis(sweep, settings, axes.items[i], error) != KA_OK) {
            ka_error_prefix(error, "--sweep %.200s", axes.items[i]);
            return KA_INVALID;
        }
    }
    return KA_OK;
}

double ka_sweep_value(const ka_sweep *sweep, int shape, int axis)
{
    for (int later = sweep->count - 1; later > axis; later--)
        shape /= sweep->axes[later].count;
    return sweep->axes[axis].values[shape % sweep->axes[axis].count];
}

static ka_code unknown_name(const ka_problem *problem, const char *name, ka_error *error)
{
    ka_suggestion near = {.typed = name};
    for (int i = 0; i < problem->signature.dim_count; i++)
        ka_suggestion_offer(&near, problem->signature.dims[i]);
    for (int i = 0; i < problem->attr_count; i++)
        ka_suggestion_offer(&near, problem->op->attrs[i].name);
    return ka_fail(error, KA_INVALID, "%s has no dimension or attribute '%s'%s", problem->op->name,
                   name, ka_suggestion_hint(&near, ""));
}

static ka_code set_value(const ka_problem *problem, const char *name, double value, ka_case *c,
                         bool *settled, ka_error *error)
{
    int dim = ka_signature_dim(&problem->signature, name), attr = ka_op_attr(problem->op, name);
    if (dim < 0 && attr < 0)
        return unknown_name(problem, name, error);
    if (dim >= 0 ? problem->dims[dim].omitted : !problem->attrs[attr].varies)
        return ka_fail(error, KA_INVALID, "a call does not name %s, so it cannot follow it", name);
    bool whole = value == rint(value) && fabs(value) <= (double)KA_LARGEST_SIZE;
    if (dim < 0) {
        ka_attr_kind kind = problem->op->attrs[attr].kind;
        if (kind == KA_ATTR_FLAG ? value != 0 && value != 1 : kind == KA_ATTR_INTEGER && !whole)
            return ka_fail(error, KA_INVALID, "%s cannot be %g", name, value);
        c->attrs[attr] = value;
        return KA_OK;
    }
    if (problem->dims[dim].rule.derived)
        return ka_fail(error, KA_INVALID, "%s follows from the other sizes", name);
    if (!whole || value < 1)
        return ka_fail(error, KA_INVALID, "%s is %g, but must be a whole number from 1 to 2^40",
                       name, value);
    c->dims[dim] = (int64_t)value;
    settled[dim] = true;
    if (!ka_sizes_admit(&problem->dims[dim].sizes, c->dims[dim]))
        return ka_fail(error, KA_INVALID, "%s=%.0f is not a supported size", name, value);
    return KA_OK;
}

static bool fits_all(const ka_job *jobs, int sides, ka_case *c, ka_task *task)
{
    ka_task theirs = {0};
    ka_case same = *c;
    return ka_case_shape(&jobs[0].candidate.problem, c, task) &&
           (sides == 1 || (ka_case_shape(&jobs[1].candidate.problem, &same, &theirs) &&
                           memcmp(same.dims, c->dims, sizeof same.dims) == 0));
}

static void fill_free(const ka_job *jobs, int sides, const bool *settled, int64_t size, ka_case *c)
{
    const ka_problem *problem = &jobs[0].candidate.problem;
    /* A dimension that divides another comes second, and is as large as that one. */
    for (int dividing = 0; dividing < 2; dividing++) {
        for (int i = 0; i < problem->signature.dim_count; i++) {
            const ka_dim_rule *rule = &problem->dims[i].rule;
            int divides = problem->dims[i].divides;
            if (settled[i] || (divides >= 0) != dividing)
                continue;
            c->dims[i] = dividing        ? c->dims[divides]
                         : rule->batch   ? 1
                         : rule->typical ? ka_min(size, rule->typical)
                                         : size;
            for (int side = sides - 1; side >= 0; side--)
                c->dims[i] = ka_sizes_snap(&jobs[side].candidate.problem.dims[i].sizes, c->dims[i]);
        }
    }
}

ka_code ka_sweep_case(const ka_sweep *sweep, int shape, const ka_job *jobs, int sides,
                      const ka_task *like, ka_case *c, ka_error *error)
{
    const ka_problem *problem = &jobs[0].candidate.problem;
    bool settled[KA_MAX_DIMS] = {0};
    *c = ka_case_plainest(problem);
    for (int i = 0; i < problem->signature.input_count; i++)
        c->even |= ka_problem_draws_positions(problem, c->generator, i);
    for (int i = 0; like && i < problem->signature.dim_count; i++) {
        int theirs = ka_signature_dim(like->signature, problem->signature.dims[i]);
        settled[i] = theirs >= 0;
        c->dims[i] = settled[i] ? like->dims[theirs] : c->dims[i];
    }
    for (int axis = 0; axis < sweep->count; axis++) {
        for (int side = 0; side < sides; side++) {
            if (set_value(&jobs[side].candidate.problem, sweep->axes[axis].name,
                          ka_sweep_value(sweep, shape, axis), c, settled, error) != KA_OK) {
                ka_error_prefix(error, "--sweep");
                return KA_INVALID;
            }
        }
    }
    unsigned kept = 0;
    for (int i = 0; i < problem->signature.dim_count; i++)
        kept |= (unsigned)settled[i] << i;
    for (int i = 0; i < problem->attr_count; i++)
        kept |= (unsigned)!isnan(c->attrs[i]) << (KA_MAX_DIMS + i);
    ka_task task = {0};
    for (int64_t size = LARGEST_FREE_SIZE; size >= 1; size /= 2) {
        fill_free(jobs, sides, settled, size, c);
        ka_where_meet(problem, c, kept, 0);
        if (!fits_all(jobs, sides, c, &task) ||
            (size > LEAST_FREE_SIZE && ka_task_cost(&task) > middling_cost))
            continue;
        return ka_task_bytes(&task) > 0
                   ? KA_OK
                   : ka_fail(error, KA_INVALID, "these sizes are empty: there is nothing to time");
    }
    char sizes[512];
    ka_case_describe(problem, c, sizes, sizeof sizes);
    return ka_fail(error, KA_INVALID, "%s has no case at %s that %s%s; choose the sizes with --set",
                   problem->op->name, sizes, sides > 1 ? "both sides take" : "the kernel takes",
                   problem->condition_count ? " and --where allows" : "");
}
