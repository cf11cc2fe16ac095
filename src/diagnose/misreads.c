/* A wrong output is often the right one for inputs that were read wrongly. Each suspicion changes
 * the judge's copy of an input as the kernel may have seen it, and judges the same output again. */
#include "diagnose/suspects.h"

#include <inttypes.h>
#include <stdlib.h>

/* Along one axis of an input, positions from `begin` to `end` are read as zero or as position 0. */
typedef struct misread {
    int tensor, axis;
    int64_t begin, end;
    bool as_first;
} misread;

static bool explains(ka_trial *trial, misread m)
{
    const ka_tensor *input = &trial->task.tensors[m.tensor];
    /* Along a packed axis only whole blocks have addresses, and packing.c tries those. */
    bool packed = ka_dtype_is_packed(input->dtype) && m.axis == input->rank - 1;
    char *data = m.begin < m.end && !packed ? malloc(ka_tensor_bytes(input)) : NULL;
    if (!data)
        return false;
    memcpy(data, input->data, ka_tensor_bytes(input));
    int64_t inner = 1;
    for (int axis = m.axis + 1; axis < input->rank; axis++)
        inner *= input->shape[axis];
    size_t step = (size_t)ka_dtype_bytes(input->dtype, inner);
    size_t block = step * (size_t)input->shape[m.axis];
    for (char *first = data; first < data + ka_tensor_bytes(input); first += block) {
        for (int64_t i = m.begin; i < m.end; i++) {
            if (m.as_first)
                memcpy(first + i * step, first, step);
            else
                memset(first + i * step, 0, step);
        }
    }
    ka_task variant = trial->task;
    variant.tensors[m.tensor].data = data;
    bool passes = ka_outputs_fit(trial, variant, 1);
    free(data);
    return passes;
}

/* -1 if the axis is not simply a dimension, as when an attribute has transposed the tensor. */
static int dim_of(const ka_task *task, int tensor, int axis)
{
    int dim = ka_expr_name(&task->signature->tensors[tensor].axes[axis]);
    return dim >= 0 && task->dims[dim] == task->tensors[tensor].shape[axis] ? dim : -1;
}

static bool is_broadcast(ka_diagnosis *d, int tensor, int axis)
{
    const ka_task *task = &d->trial->task;
    const char *name = task->signature->tensors[tensor].name;
    int dim = dim_of(task, tensor, axis);
    if (dim < 0 || !explains(d->trial, (misread){tensor, axis, 1, task->dims[dim], true}))
        return false;
    if (task->tensors[tensor].rank == 1)
        KA_SAY(d, KA_CAUSE, "only %s[0] is read, as if %s were a scalar", name, name);
    else
        KA_SAY(d, KA_CAUSE, "%s is always read at the first index of %s", name,
               task->signature->dims[dim]);
    return true;
}

static bool loses_terms(ka_diagnosis *d, int axis)
{
    ka_trial *trial = d->trial;
    const ka_problem *problem = d->problem;
    int dim = dim_of(&trial->task, 0, axis);
    if (dim < 0 || ka_output_axis(problem, problem->signature.input_count, dim) >= 0)
        return false;
    const char *name = problem->signature.dims[dim];
    int64_t size = trial->task.dims[dim], modulus = d->rules[dim].modulus,
            lanes = d->rules[dim].lanes, limit = d->rules[dim].above;
    if (modulus && lanes &&
        explains(trial, (misread){0, axis, size - size % modulus, size - size % lanes}))
        KA_SAY(d, KA_CAUSE,
               "the terms between the last whole block of %" PRId64 " and the last %s mod %" PRId64
               " are left out of the sum",
               modulus, name, lanes);
    else if (modulus && !lanes && explains(trial, (misread){0, axis, size - size % modulus, size}))
        KA_SAY(d, KA_CAUSE, "the last %s mod %" PRId64 " terms are left out of the sum", name,
               modulus);
    else if (limit > 1 && explains(trial, (misread){0, axis, limit, size}))
        KA_SAY(d, KA_CAUSE, "the sum stops after %" PRId64 " terms along %s", limit, name);
    else if (limit > 1 && explains(trial, (misread){0, axis, 0, limit}))
        KA_SAY(d, KA_CAUSE,
               "the first %" PRId64 " terms along %s are lost, as with = for += between blocks",
               limit, name);
    else if (!modulus && size > 2 && explains(trial, (misread){0, axis, size - 1, size}))
        KA_SAY(d, KA_CAUSE, "the last term along %s is left out of the sum", name);
    else if (size > 2 && explains(trial, (misread){0, axis, 0, 1}))
        KA_SAY(d, KA_CAUSE, "the first term along %s is left out of the sum", name);
    else if (size > 2 && !modulus && explains(trial, (misread){0, axis, 0, size - 1}))
        KA_SAY(d, KA_CAUSE, "only the last term along %s counts, as with = for +=", name);
    else
        return false;
    return true;
}

bool ka_suspect_lost_terms(ka_diagnosis *d)
{
    const ka_task *task = &d->trial->task;
    for (int axis = 0; task->op->traits & KA_OP_SUMS && axis < task->tensors[0].rank; axis++)
        if (loses_terms(d, axis))
            return true;
    return false;
}

bool ka_suspect_broadcast(ka_diagnosis *d)
{
    const ka_task *task = &d->trial->task;
    for (int i = 0; i < task->signature->input_count; i++)
        for (int axis = 0; task->tensors[i].present && axis < task->tensors[i].rank; axis++)
            if (is_broadcast(d, i, axis))
                return true;
    return false;
}
