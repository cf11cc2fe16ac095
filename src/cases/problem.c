#include "cases/problem.h"

#include "ops/positions.h"

#include <math.h>

bool ka_problem_varies(const ka_problem *problem, int dim)
{
    const ka_sizes *sizes = &problem->dims[dim].sizes;
    return sizes->least < sizes->most && !problem->dims[dim].follows &&
           !problem->dims[dim].rule.derived;
}

static bool has_dim(const ka_tensor_spec *spec, int dim)
{
    for (int axis = 0; axis < spec->rank; axis++)
        if (ka_expr_uses(&spec->axes[axis], dim))
            return true;
    return false;
}

bool ka_problem_is_along_rows(const ka_problem *problem, int dim)
{
    for (int i = 0; i < problem->signature.input_count; i++) {
        const ka_tensor_spec *spec = &problem->signature.tensors[i];
        bool row = spec->rank > 1 || i == 0;
        if (problem->tensors[i].present && row && spec->rank &&
            ka_expr_uses(&spec->axes[spec->rank - 1], dim))
            return true;
    }
    return false;
}

bool ka_problem_sums_over(const ka_problem *problem, int dim)
{
    const ka_signature *signature = &problem->signature;
    bool given = false, dropped = false;
    for (int i = 0; i < signature->tensor_count; i++) {
        const ka_tensor_spec *spec = &signature->tensors[i];
        if (!problem->tensors[i].present)
            continue;
        if (i < signature->input_count)
            given |=
                has_dim(spec, dim) && !ka_problem_draws_positions(problem, KA_GENERATOR_VERSION, i);
        else
            dropped |= !has_dim(spec, dim);
        /* The sides of an image, which its output has under other names. */
        for (int axis = 0; i >= signature->input_count && axis < spec->rank; axis++) {
            int own = ka_expr_name(&spec->axes[axis]);
            const ka_tensor_spec *first = &signature->tensors[0];
            if (own >= 0 && problem->dims[own].rule.derived && axis < first->rank &&
                ka_expr_uses(&first->axes[axis], dim))
                return false;
        }
    }
    return given && dropped;
}

bool ka_problem_is_inner(const ka_problem *problem, int dim)
{
    return ka_problem_is_along_rows(problem, dim) || ka_problem_sums_over(problem, dim);
}

void ka_problem_range(const ka_problem *problem, int tensor, const int64_t *dims, double limits[2])
{
    const ka_range *range = &problem->tensors[tensor].range;
    for (int end = 0; end < 2; end++) {
        int64_t value;
        limits[end] = range->set ? range->limits[end] : end ? INFINITY : -INFINITY;
        if (range->expressions[end].count && ka_expr_value(&range->expressions[end], dims, &value))
            limits[end] = (double)value;
    }
}

bool ka_problem_draws_positions(const ka_problem *problem, int generator, int input)
{
    if (input >= problem->signature.input_count || !problem->tensors[input].present)
        return false;
    /* Version 1 folded a pattern into an integer's --range. */
    const ka_input_rule *rule = &problem->op->inputs[input];
    return ka_input_is_positions(rule) && (rule->dim || generator > 1);
}

bool ka_problem_is_narrowed(const ka_problem *problem)
{
    for (int i = 0; i < problem->signature.input_count; i++)
        if (problem->tensors[i].range.set)
            return true;
    return problem->makes_inputs;
}

int64_t ka_problem_align_bytes(const ka_problem *problem, int tensor)
{
    int64_t own = problem->tensors[tensor].align_bytes;
    return own ? own : problem->align_bytes;
}

int ka_problem_unmet(const ka_problem *problem, const ka_task *task, int condition,
                     ka_operands *met)
{
    double values[KA_MAX_DIMS + KA_MAX_ATTRS] = {0};
    unsigned reals = 0;
    for (int i = 0; i < problem->signature.dim_count; i++)
        values[i] = (double)task->dims[i];
    for (int i = 0; i < problem->attr_count; i++) {
        values[KA_MAX_DIMS + i] = task->attrs[i];
        reals |= (unsigned)(problem->op->attrs[i].kind == KA_ATTR_REAL) << (KA_MAX_DIMS + i);
    }
    return ka_condition_unmet(&problem->conditions[condition], values, reals, met);
}

static bool admits_dim(const ka_problem *problem, int dim, const int64_t *dims)
{
    int whole = problem->dims[dim].divides;
    int64_t step = problem->dims[dim].rule.step;
    if (problem->dims[dim].follows)
        return dims[dim] == dims[whole];
    if (whole >= 0 && (dims[dim] ? dims[whole] % dims[dim] : dims[whole]) != 0)
        return false;
    return (!step || dims[dim] % step == 0) && ka_sizes_admit(&problem->dims[dim].sizes, dims[dim]);
}

bool ka_problem_admits_attr(const ka_problem *problem, int attr, const ka_task *task)
{
    double pinned = problem->attrs[attr].pinned, value = task->attrs[attr];
    double wanted = isnan(pinned) ? ka_attr_usual(&problem->op->attrs[attr], task->dims) : pinned;
    if (problem->attrs[attr].varies && attr < problem->param_count)
        return ka_param_admits(&problem->params[attr], task->dims, value);
    return problem->attrs[attr].varies || value == wanted || value == (float)wanted;
}

static bool admits_input(const ka_problem *problem, int input, const ka_task *task, bool values)
{
    const ka_tensor *tensor = &task->tensors[input];
    if (problem->op->inputs[input].dim && tensor->present)
        return ka_positions_valid(task, input, values);
    if (!problem->tensors[input].range.set || !tensor->present)
        return true;
    double limits[2];
    ka_problem_range(problem, input, task->dims, limits);
    for (int64_t i = 0; values && i < tensor->count; i++) {
        double value = ka_tensor_get(tensor, i);
        if (!(value >= limits[0] && value <= limits[1]))
            return false;
    }
    return limits[0] <= limits[1] || tensor->count == 0;
}

bool ka_problem_admits(const ka_problem *problem, const ka_task *task, bool values)
{
    bool admitted = true;
    for (int i = 0; i < problem->signature.dim_count; i++)
        admitted &= admits_dim(problem, i, task->dims);
    for (int i = 0; i < problem->attr_count; i++)
        admitted &= ka_problem_admits_attr(problem, i, task);
    for (int i = 0; i < problem->condition_count; i++)
        admitted &= !ka_problem_unmet(problem, task, i, NULL);
    for (int i = 0; admitted && i < problem->signature.input_count; i++)
        admitted = admits_input(problem, i, task, values);
    return admitted;
}

int ka_problem_after(const ka_problem *problem, int input)
{
    char name[KA_NAME_SIZE + 16];
    ka_format(name, sizeof name, "%s%s_after", problem->gradients ? "grad_" : "",
              problem->signature.tensors[input].name);
    int found = ka_signature_tensor(&problem->signature, name);
    return problem->gradients || found >= problem->signature.input_count ? found : -1;
}

void ka_problem_names(const ka_problem *problem, ka_strings *names)
{
    const ka_signature *signature = &problem->signature;
    for (int i = 0; i < signature->tensor_count; i++)
        ka_strings_add(names, signature->tensors[i].name);
    for (int i = 0; i < signature->dim_count; i++)
        ka_strings_add(names, signature->dims[i]);
    for (int i = 0; i < problem->attr_count; i++)
        ka_strings_add(names, problem->op->attrs[i].name);
    for (int i = 0; i < signature->tensor_count; i++)
        if (signature->tensors[i].rank >= 2)
            ka_strings_printf(names, "%s_stride", signature->tensors[i].name);
}
