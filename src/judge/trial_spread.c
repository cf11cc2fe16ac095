/* An index times a stride past 2^32, without the memory. The judge lays a tensor out in whole
 * pages, one run of them for each row or entry, and the worker maps those runs far apart. */
#include "cases/spread.h"
#include "judge/trial.h"

#include <sys/resource.h>

/* A third of the rows then lie beyond any 32-bit offset, and two thirds beyond a signed one. */
static const int64_t reach_elements = (int64_t)3 << 31;

static int padded_tensor(const ka_case *c)
{
    for (int i = 0; i < KA_MAX_TENSORS; i++)
        if (c->layouts[i].pad)
            return i;
    return -1;
}

/* False if the runs do not fill whole pages. */
static bool spread_slot(ka_slot *slot, int64_t runs, int64_t run_bytes, int64_t factor,
                        int64_t page_bytes)
{
    slot->blocks = runs;
    slot->period_bytes = run_bytes;
    slot->repeats = 1;
    slot->gap_bytes = (factor - 1) * run_bytes;
    return run_bytes > 0 && run_bytes % page_bytes == 0;
}

/* Calls with `told` for sizes and `spread` for strides, while the worker maps `slots`. */
static ka_code call_spread(ka_trial *trial, const ka_task *task, const ka_task *told,
                           const ka_case *spread, const ka_slot *slots, ka_finding *finding,
                           ka_error *error)
{
    ka_arena *arena = trial->stage.arena;
    ka_stage described = trial->stage;
    ka_stage_describe(&described, told, spread);
    for (int i = 0; i < task->signature->tensor_count; i++) {
        const ka_buffer *placed = &trial->stage.call.buffers[i];
        described.call.buffers[i].slot = placed->slot;
        described.call.buffers[i].data = described.call.buffers[i].region = placed->data;
    }
    described.call.buffers[KA_WORKSPACE] = trial->stage.call.buffers[KA_WORKSPACE];
    ka_slot plain[KA_MAX_BUFFERS];
    memcpy(plain, arena->slots, sizeof plain);
    memcpy(arena->slots, slots, sizeof plain);
    ka_code code = ka_trial_invoke(trial, task, &described.call,
                                   ka_pace_timeout_s(&trial->pace, task), finding, error);
    memcpy(arena->slots, plain, sizeof plain);
    if (code != KA_OK || ka_finding_ends_case(finding))
        return code;
    ka_stage_collect(&trial->stage, &trial->task);
    return ka_trial_judge(trial, spread, finding, error);
}

static ka_code stage(ka_trial *trial, const ka_task *task, const ka_case *c, ka_slot *slots,
                     ka_error *error)
{
    KA_TRY(ka_stage_prepare(&trial->stage, trial->runner, task, c, false,
                            ka_pace_timeout_s(&trial->pace, task), error));
    memcpy(slots, trial->stage.arena->slots, KA_MAX_BUFFERS * sizeof *slots);
    return KA_OK;
}

static ka_code spread_rows(ka_trial *trial, const ka_case *c, int index, ka_finding *finding,
                           ka_error *error)
{
    const ka_tensor *tensor = &trial->task.tensors[index];
    int64_t rows = ka_tensor_rows(tensor), columns = ka_tensor_columns(tensor);
    int64_t pitch = columns + c->layouts[index].pad;
    /* The stride itself stays within an int, as interfaces promise. */
    int64_t factor = ka_min(reach_elements / ka_max(rows - 1, 1), INT32_MAX) / pitch;
    ka_slot slots[KA_MAX_BUFFERS];
    KA_TRY(stage(trial, &trial->task, c, slots, error));
    /* The stage may have widened the padding of a packed tensor. */
    finding->unjudged = rows < 3 ||
                        trial->stage.call.buffers[index].strides[tensor->rank - 2] != pitch ||
                        !spread_slot(&slots[index], rows, ka_dtype_bytes(tensor->dtype, pitch),
                                     factor, trial->runner->page_bytes);
    ka_case spread = *c;
    spread.layouts[index].pad = (int32_t)(factor * pitch - columns);
    return finding->unjudged
               ? KA_OK
               : call_spread(trial, &trial->task, &trial->task, &spread, slots, finding, error);
}

/* Entry k becomes entry k*factor, and so does each index. */
static ka_code spread_entries(ka_trial *trial, const ka_case *c, int dim, int64_t factor,
                              ka_finding *finding, ka_error *error)
{
    const ka_problem *problem = trial->problem;
    ka_task *scaled = &trial->spare;
    KA_TRY(ka_task_copy(scaled, &trial->task, error));
    for (int i = 0; i < problem->signature.input_count; i++) {
        ka_tensor *indices = &scaled->tensors[i];
        for (int64_t k = 0; ka_spread_indexed_dim(problem, i) == dim && k < indices->count; k++)
            if (ka_tensor_get(indices, k) > 0)
                ka_tensor_set(indices, k, ka_tensor_get(indices, k) * (double)factor);
    }
    ka_task told = *scaled;
    told.dims[dim] = (c->dims[dim] - 1) * factor + 1;
    ka_slot slots[KA_MAX_BUFFERS];
    KA_TRY(stage(trial, scaled, c, slots, error));
    finding->unjudged = !ka_task_shape(&told) || !ka_problem_admits(problem, &told, false);
    for (int i = 0; i < problem->signature.input_count; i++)
        if (ka_spread_leads(problem, i, dim))
            finding->unjudged |=
                !spread_slot(&slots[i], c->dims[dim],
                             (int64_t)ka_tensor_bytes(&scaled->tensors[i]) / c->dims[dim], factor,
                             trial->runner->page_bytes);
    return finding->unjudged ? KA_OK : call_spread(trial, scaled, &told, c, slots, finding, error);
}

static int64_t far_factor(const ka_task *task, const ka_problem *problem, int dim)
{
    int64_t smallest = reach_elements;
    for (int i = 0; i < problem->signature.input_count; i++)
        if (ka_spread_leads(problem, i, dim))
            smallest = ka_min(smallest, ka_max(task->tensors[i].count, 1));
    return reach_elements / smallest * task->dims[dim] / (task->dims[dim] - 1);
}

ka_code ka_trial_spread(ka_trial *trial, const ka_case *c, ka_finding *finding, ka_error *error)
{
    const ka_problem *problem = trial->problem;
    int padded = padded_tensor(c), dim = -1;
    for (int i = 0; padded < 0 && dim < 0 && i < problem->signature.input_count; i++)
        dim = ka_spread_indexed_dim(problem, i);
    ka_case near = *c;
    memset(near.layouts, 0, sizeof near.layouts);
    if (padded >= 0)
        near.layouts[padded].pad = c->layouts[padded].pad;
    struct rlimit addresses;
    trial->accepted = false;
    finding->unjudged =
        !problem->stretchable || !ka_runner_is_isolated(trial->runner) || problem->overread_bytes ||
        c->inplace || (padded < 0 && (dim < 0 || c->dims[dim] < 2)) ||
        getrlimit(RLIMIT_AS, &addresses) != 0 || addresses.rlim_cur != RLIM_INFINITY;
    if (finding->unjudged)
        return KA_OK;

    /* A kernel that is wrong at near offsets is for other cases to report, and one may rightly do
     * more with an index than look an entry up. */
    if (padded < 0) {
        KA_TRY(spread_entries(trial, &near, dim, 2, finding, error));
    } else {
        KA_TRY(ka_trial_call(trial, &trial->task, &near, finding, error));
        ka_stage_collect(&trial->stage, &trial->task);
        if (!ka_finding_ends_case(finding))
            KA_TRY(ka_trial_judge(trial, &near, finding, error));
    }
    if (ka_finding_ends_case(finding)) {
        *finding = (ka_finding){.unjudged = true};
        return KA_OK;
    }
    KA_TRY(padded < 0 ? spread_entries(trial, &near, dim, far_factor(&trial->task, problem, dim),
                                       finding, error)
                      : spread_rows(trial, &near, padded, finding, error));
    if (!finding->fault)
        return KA_OK;
    const char *what = ka_faults[finding->fault].in_output ? "the outputs are wrong"
                       : finding->fault == KA_FAULT_HANG   ? "it does not finish"
                                                           : "it strays outside its buffers";
    if (padded < 0)
        ka_format(finding->message, sizeof finding->message,
                  "%s once an index along %s times the size of an entry passes 2^31", what,
                  problem->signature.dims[dim]);
    else
        ka_format(finding->message, sizeof finding->message,
                  "%s once a row's number times %s_stride passes 2^31", what,
                  problem->signature.tensors[padded].name);
    return KA_OK;
}
