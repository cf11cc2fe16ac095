/* Permuting and slicing are one operation: the spare task takes each index of a dimension from
 * some index of the first task. */
#include "ops/laws/helpers.h"

#include "base/coprime.h"

#include <inttypes.h>

/* Index j comes from (step*j + start) mod span, or from j itself past the span. */
typedef struct mapping {
    int dim;
    int64_t step, start, span;
} mapping;

/* Which of a tensor's stored axes is that dimension; -1 if none is. */
static int axis_of(const ka_task *task, int tensor, int dim)
{
    ka_task labelled = *task;
    for (int i = 0; i < task->signature->tensor_count; i++)
        for (int axis = 0; axis < task->tensors[i].rank; axis++)
            labelled.tensors[i].shape[axis] = ka_expr_name(&task->signature->tensors[i].axes[axis]);
    if (task->op->reshape)
        task->op->reshape(&labelled);
    for (int axis = 0; axis < task->tensors[tensor].rank; axis++)
        if (labelled.tensors[tensor].shape[axis] == dim)
            return axis;
    return -1;
}

/* The flat index in `from` that gives element `index` of `to`. */
static int64_t source(const mapping *map, int axis, const ka_tensor *from, const ka_tensor *to,
                      int64_t index)
{
    if (axis < 0)
        return index;
    int64_t inner = 1;
    for (int later = axis + 1; later < to->rank; later++)
        inner *= to->shape[later];
    int64_t line = index / inner, j = line % to->shape[axis];
    j = j < map->span ? (map->step * j + map->start) % map->span : j;
    return (line / to->shape[axis] * from->shape[axis] + j) * inner + index % inner;
}

/* A packed tensor moves in whole blocks, so `axis` must not be its last. */
static void gather(const mapping *map, int axis, const ka_tensor *from, ka_tensor *to)
{
    for (int64_t i = 0; to->present && i < to->count; i += ka_dtypes[to->dtype].block_elements)
        memcpy(ka_tensor_at(to, i), ka_tensor_at(from, source(map, axis, from, to, i)),
               ka_dtype_bytes(to->dtype, 1));
}

static bool outputs_agree(ka_law_env *env, const mapping *map, int tensor, ka_rounding rounding,
                          const char *when)
{
    const ka_task *task = env->task;
    const ka_tensor *from = &task->tensors[tensor], *to = &env->spare->tensors[tensor];
    int axis = axis_of(task, tensor, map->dim);
    bool sliced = env->spare->dims[map->dim] != task->dims[map->dim];
    if (!to->present || (axis < 0 && sliced))
        return true;
    int64_t columns = ka_tensor_columns(to);
    int64_t judged = task->op->judged_columns ? task->op->judged_columns(task) : columns;
    for (int64_t i = 0; i < to->count; i++) {
        double wanted = ka_tensor_get(from, source(map, axis, from, to, i));
        ka_rounding own = {rounding.size + (isinf(wanted) ? 0 : fabs(wanted)), rounding.sum,
                           rounding.terms};
        double tolerance = ka_dtype_is_real(to->dtype) ? 2 * ka_law_tolerance(env, own) : 0;
        if (i % columns < judged &&
            !ka_law_expect(env, env->spare, tensor, i, wanted, tolerance, when))
            return false;
    }
    return true;
}

/* The task has run. False if there is no point in trying another mapping. */
static bool relate(ka_law_env *env, const mapping *map, int64_t size, ka_rounding rounding,
                   const char *when)
{
    const ka_task *task = env->task;
    ka_task *other = ka_law_fork(env);
    if (!other)
        return false;
    other->dims[map->dim] = size;
    if (!ka_task_shape(other) || ka_task_allocate(other, NULL) != KA_OK)
        return false;
    int inputs = task->signature->input_count;
    for (int i = 0; i < inputs; i++)
        gather(map, axis_of(task, i, map->dim), &task->tensors[i], &other->tensors[i]);
    gather(map, axis_of(task, inputs, map->dim), &task->old_output, &other->old_output);

    bool agree = ka_law_run(env, other);
    for (int i = inputs; agree && i < task->signature->tensor_count; i++)
        agree = outputs_agree(env, map, i, rounding, when);
    return agree;
}

void ka_law_permute_first(ka_law_env *env, const char *dim, int64_t span, ka_rounding rounding)
{
    if (span < 2 || !ka_law_run(env, env->task))
        return;
    mapping map = {ka_signature_dim(env->task->signature, dim), .span = span};
    map.step = ka_coprime_below(ka_random_int(&env->random, 1, span - 1), span);
    map.start = ka_random_int(&env->random, 1, span - 1);
    char when[64];
    ka_format(when, sizeof when, "after a permutation along %s", dim);
    relate(env, &map, env->task->dims[map.dim], rounding, when);
}

void ka_law_permute(ka_law_env *env, const char *dim, ka_rounding rounding)
{
    int64_t size = env->task->dims[ka_signature_dim(env->task->signature, dim)];
    ka_law_permute_first(env, dim, size, rounding);
}

void ka_law_alone(ka_law_env *env, const char *dim, ka_rounding rounding)
{
    int index = ka_signature_dim(env->task->signature, dim);
    int64_t size = env->task->dims[index];
    if (size < 2 || !ka_law_run(env, env->task))
        return;
    const int64_t members[] = {size - 1, 0,
                               size > 2 ? ka_random_int(&env->random, 1, size - 2) : 0};
    for (int i = 0; i < ka_min(KA_COUNT(members), size); i++) {
        char when[96];
        ka_format(when, sizeof when, "with index %" PRId64 " of %s run alone", members[i], dim);
        if (!relate(env, &(mapping){index, 1, members[i], size}, 1, rounding, when))
            return;
    }
}
