#include "cases/case.h"

#include "cases/values.h"

#include <math.h>

ka_case ka_case_plainest(const ka_problem *problem)
{
    ka_case c = {.values = &ka_patterns[0], .generator = KA_GENERATOR_VERSION};
    for (int i = 0; i < problem->signature.dim_count; i++)
        c.dims[i] = ka_sizes_snap(&problem->dims[i].sizes, 1);
    for (int i = 0; i < problem->attr_count; i++)
        c.attrs[i] = NAN;
    c.inplace = problem->aliasing == KA_ALWAYS_ALIASED;
    return c;
}

static double attr_value(const ka_problem *problem, const ka_case *c, int index)
{
    const ka_attr *attr = &problem->op->attrs[index];
    double value = isnan(c->attrs[index]) ? problem->attrs[index].pinned : c->attrs[index];
    if (isnan(value))
        value = ka_attr_usual(attr, c->dims);
    return attr->kind == KA_ATTR_REAL && problem->dtype != KA_F64 ? (float)value : value;
}

int64_t ka_case_ample_size(const ka_problem *problem, const int64_t *dims, int dim)
{
    bool raised = problem->dims[dim].rule.ample && !problem->dims[dim].sizes.stated;
    return raised ? problem->dims[dim].rule.ample(dims) : 0;
}

bool ka_case_shape(const ka_problem *problem, ka_case *c, ka_task *task)
{
    const ka_signature *signature = &problem->signature;
    for (int i = 0; i < signature->dim_count; i++)
        if (problem->dims[i].follows)
            c->dims[i] = c->dims[problem->dims[i].divides];
    for (int i = 0; i < signature->dim_count; i++)
        c->dims[i] = ka_max(c->dims[i], ka_case_ample_size(problem, c->dims, i));
    task->op = problem->op;
    task->signature = signature;
    task->pattern = c->values;
    task->generator = c->generator;
    task->key = ka_case_key(c);
    task->origin = c->origin;
    task->in_order = c->in_order;
    task->even = c->even;
    memcpy(task->dims, c->dims, sizeof task->dims);
    task->named_attrs = 0;
    for (int i = 0; i < problem->attr_count; i++) {
        task->attrs[i] = attr_value(problem, c, i);
        if (problem->attrs[i].varies || !isnan(problem->attrs[i].pinned))
            task->named_attrs |= 1U << i;
    }
    for (int i = 0; i < signature->tensor_count; i++) {
        task->tensors[i].present = problem->tensors[i].present;
        task->tensors[i].dtype = problem->tensors[i].dtype;
    }
    if (!ka_task_shape(task))
        return false;
    memcpy(c->dims, task->dims, sizeof c->dims);
    return ka_problem_admits(problem, task, false);
}

double ka_task_cost(const ka_task *task)
{
    /* Nothing is known of a user's operator, so its cost is guessed from the tensors alone. */
    return ka_task_elements(task) * (task->op->reference ? 1 : 4) + ka_task_flops(task) / 3;
}

double ka_case_cost(const ka_problem *problem, const ka_case *c)
{
    ka_case shaped = *c;
    ka_task task;
    task.old_output = (ka_tensor){0};
    return ka_case_shape(problem, &shaped, &task) ? ka_task_cost(&task) : -1;
}

double ka_task_plain_cost(const ka_task *task)
{
    double flops = task->op->plain_flops ? task->op->plain_flops(task) : 0;
    if (!task->op->reference && !task->op->forward) {
        flops = 2;
        for (int i = 0; i < task->signature->dim_count; i++)
            flops *= (double)task->dims[i];
    }
    return fmax(ka_task_cost(task), flops / 3);
}

bool ka_case_same_inputs(const ka_case *a, const ka_case *b)
{
    for (int i = 0; i < KA_MAX_ATTRS; i++)
        if (a->attrs[i] != b->attrs[i] && !(isnan(a->attrs[i]) && isnan(b->attrs[i])))
            return false;
    return memcmp(a->dims, b->dims, sizeof a->dims) == 0 && a->values == b->values &&
           a->generator == b->generator && a->seed == b->seed && a->origin == b->origin &&
           a->in_order == b->in_order && a->even == b->even && a->kind == b->kind &&
           a->law == b->law;
}

bool ka_case_equal(const ka_case *a, const ka_case *b)
{
    for (int i = 0; i < KA_MAX_TENSORS; i++) {
        const ka_layout *x = &a->layouts[i], *y = &b->layouts[i];
        if (x->pad != y->pad || x->offset_bytes != y->offset_bytes ||
            x->transposed != y->transposed)
            return false;
    }
    return ka_case_same_inputs(a, b) && a->inplace == b->inplace && a->poison == b->poison &&
           a->threads == b->threads && a->config == b->config && a->two_callers == b->two_callers;
}

bool ka_case_has_views(const ka_problem *problem, const ka_case *c)
{
    for (int i = 0; problem->views && i < problem->signature.tensor_count; i++)
        if (c->layouts[i].transposed || c->layouts[i].pad || c->layouts[i].offset_bytes > 0)
            return true;
    return false;
}
