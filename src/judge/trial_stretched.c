/* Offsets past 2^31 without the memory. Along the operator's long dimension the case is a period
 * and a tail; the worker sees the period mapped again and again, so that the tail lies past 2^31.
 * The period's outputs are written many times over and prove nothing, so only the tail is judged.
 */
#include "judge/trial.h"

static int long_axis(const ka_tensor_spec *spec, int dim)
{
    for (int axis = 0; axis < spec->rank; axis++)
        if (ka_expr_name(&spec->axes[axis]) == dim)
            return axis;
    return -1;
}

/* Describes the tensor as blocks of a period and a tail; no blocks if it lacks the dimension. */
static ka_slot cut(const ka_task *task, int index, int dim)
{
    const ka_tensor *tensor = &task->tensors[index];
    int axis = tensor->present ? long_axis(&task->signature->tensors[index], dim) : -1;
    ka_slot slot = {.blocks = axis >= 0};
    int64_t inner = 1;
    for (int i = 0; i < tensor->rank; i++)
        *(i < axis ? &slot.blocks : &inner) *= i == axis ? 1 : tensor->shape[i];
    slot.period_bytes = ka_dtype_bytes(tensor->dtype, (task->dims[dim] - KA_STRETCH_TAIL) * inner);
    slot.tail_bytes = ka_dtype_bytes(tensor->dtype, KA_STRETCH_TAIL * inner);
    return slot;
}

static bool outputs_have(const ka_task *task, int dim)
{
    bool found = false;
    for (int i = task->signature->input_count; i < task->signature->tensor_count; i++)
        found |= cut(task, i, dim).blocks > 0;
    return found;
}

static bool fills_pages(const ka_task *task, int dim)
{
    bool whole = true;
    for (int i = 0; i < task->signature->tensor_count; i++) {
        ka_slot slot = cut(task, i, dim);
        whole &= !slot.blocks || slot.tail_bytes % ka_page_bytes() == 0;
    }
    return whole;
}

/* Where the dimension is summed over, a period of zeros adds nothing however often it repeats. */
static void zero_periods(ka_task *task, int dim)
{
    for (int i = 0; i < task->signature->input_count; i++) {
        ka_slot slot = cut(task, i, dim);
        for (int64_t block = 0; block < slot.blocks; block++)
            memset((char *)task->tensors[i].data + block * (slot.period_bytes + slot.tail_bytes), 0,
                   (size_t)slot.period_bytes);
    }
}

/* Puts the accepted outputs back over the periods, on the stage. */
static void restore_periods(ka_trial *trial, int dim)
{
    const ka_task *task = &trial->task;
    for (int i = task->signature->input_count; i < task->signature->tensor_count; i++) {
        ka_slot slot = cut(task, i, dim);
        for (int64_t block = 0; block < slot.blocks; block++) {
            int64_t at = block * (slot.period_bytes + slot.tail_bytes);
            memcpy(trial->stage.call.buffers[i].data + at, (char *)task->tensors[i].data + at,
                   (size_t)slot.period_bytes);
        }
    }
}

static ka_code call_stretched(ka_trial *trial, const ka_case *c, int dim, ka_finding *finding,
                              ka_error *error)
{
    const ka_task *task = &trial->task;
    ka_arena *arena = trial->stage.arena;
    double timeout_s = ka_pace_timeout_s(&trial->pace, task);
    KA_TRY(ka_stage_prepare(&trial->stage, trial->runner, task, c, false, timeout_s, error));

    int64_t period = task->dims[dim] - KA_STRETCH_TAIL, widest = 1;
    for (int i = 0; i < task->signature->tensor_count; i++)
        if (cut(task, i, dim).blocks)
            widest = ka_max(widest, task->tensors[i].count / task->dims[dim]);
    /* A little further than 2^31, so that the last row starts past it whichever axis is long. */
    int64_t repeats = ka_ceil_div(((int64_t)1 << 31) + ((int64_t)1 << 27), period * widest);

    ka_task huge = *task;
    huge.dims[dim] = repeats * period + KA_STRETCH_TAIL;
    ka_stage described = trial->stage;
    if (!ka_task_shape(&huge) || !ka_problem_admits(trial->problem, &huge, false)) {
        finding->unjudged = true;
        return KA_OK;
    }
    ka_stage_describe(&described, &huge, c);
    ka_slot plain[KA_MAX_BUFFERS];
    memcpy(plain, arena->slots, sizeof plain);
    for (int i = 0; i < task->signature->tensor_count; i++) {
        ka_slot slot = cut(task, i, dim);
        ka_buffer *buffer = &described.call.buffers[i];
        const ka_buffer *placed = &trial->stage.call.buffers[i];
        buffer->slot = placed->slot;
        buffer->data = buffer->region = placed->data;
        if (!slot.blocks)
            continue;
        slot.file_offset = plain[buffer->slot].file_offset;
        slot.bytes = plain[buffer->slot].bytes;
        slot.repeats = repeats;
        arena->slots[buffer->slot] = slot;
    }
    timeout_s += 30 + 10 * (double)repeats * trial->call_s;
    ka_code code = ka_trial_invoke(trial, task, &described.call, timeout_s, finding, error);
    memcpy(arena->slots, plain, sizeof plain);
    return code;
}

ka_code ka_trial_stretched(ka_trial *trial, const ka_case *c, ka_finding *finding, ka_error *error)
{
    const ka_problem *problem = trial->problem;
    ka_task *task = &trial->task;
    int dim =
        problem->op->long_dim ? ka_signature_dim(&problem->signature, problem->op->long_dim) : -1;
    trial->generated = trial->accepted = false;
    ka_case dense = *c;
    memset(dense.layouts, 0, sizeof dense.layouts);
    finding->unjudged = dim < 0 || !problem->stretchable || !ka_runner_is_isolated(trial->runner) ||
                        problem->overread_bytes || c->dims[dim] <= KA_STRETCH_TAIL ||
                        c->dims[dim] % KA_STRETCH_TAIL || trial->runner->target->emulated ||
                        !fills_pages(task, dim);
    if (finding->unjudged)
        return KA_OK;
    if (!outputs_have(task, dim))
        zero_periods(task, dim);

    KA_TRY(ka_trial_call(trial, task, &dense, finding, error));
    if (!ka_finding_ends_case(finding)) {
        ka_stage_collect(&trial->stage, task);
        KA_TRY(ka_trial_judge(trial, &dense, finding, error));
    }
    /* A kernel that is wrong before stretching is for the other cases to report. */
    if (ka_finding_ends_case(finding)) {
        *finding = (ka_finding){.unjudged = true};
        return KA_OK;
    }
    KA_TRY(call_stretched(trial, &dense, dim, finding, error));
    if (!ka_finding_ends_case(finding)) {
        restore_periods(trial, dim);
        ka_stage_collect(&trial->stage, task);
        KA_TRY(ka_trial_judge(trial, &dense, finding, error));
    }
    /* Positions would be those of the short case, which the kernel never saw. */
    if (finding->fault && (ka_faults[finding->fault].in_output || finding->spot.buffer >= 0))
        ka_format(finding->message, sizeof finding->message,
                  "%s once %s takes a tensor past 2^31 elements",
                  ka_faults[finding->fault].in_output ? "the last outputs are wrong"
                                                      : "it strays outside its buffers",
                  problem->op->long_dim);
    return KA_OK;
}
