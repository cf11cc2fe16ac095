#include "judge/ulps.h"

#include "cases/contract.h"
#include "ops/elementwise/functions.h"

#include <math.h>

static bool comes_first(const ka_worst_ulps *a, const ka_worst_ulps *b)
{
    double x = a->arguments[0], y = b->arguments[0];
    return !signbit(x) != !signbit(y) ? !signbit(x) : fabs(x) < fabs(y);
}

void ka_worst_ulps_merge(ka_worst_ulps *worst, const ka_worst_ulps *other)
{
    if (other->ulps > worst->ulps || (other->ulps == worst->ulps && comes_first(other, worst)))
        *worst = *other;
}

void ka_worst_ulps_note(ka_worst_ulps *worst, const ka_problem *problem, const ka_task *task,
                        const ka_tally *tally)
{
    const ka_miss *miss = &tally->worst;
    if (problem->ulps == 0 || miss->ratio == 0 ||
        !ka_dtype_is_real(task->tensors[miss->tensor].dtype))
        return;
    ka_worst_ulps seen = {miss->ratio * problem->ulps, miss->got, miss->expected,
                          task->tensors[miss->tensor].dtype};
    bool aligned = ka_problem_is_elementwise(problem);
    for (int i = 0; i < problem->signature.input_count; i++)
        aligned &= task->tensors[i].data && miss->index < task->tensors[i].count;
    for (int i = 0; aligned && i < problem->signature.input_count; i++)
        seen.arguments[seen.argument_count++] = ka_tensor_get(&task->tensors[i], miss->index);
    ka_worst_ulps_merge(worst, &seen);
}

void ka_word_argument(const ka_problem *problem, const ka_task *task, ka_finding *finding)
{
    const ka_tensor *x = &task->tensors[0];
    bool swept =
        task->pattern == ka_consecutive_patterns || task->pattern == ka_consecutive_patterns + 1;
    if (!ka_fault_is_numeric(finding->fault) || !(swept || problem->ulps > 0) ||
        !ka_problem_is_elementwise(problem) || problem->signature.input_count != 1 || !x->data ||
        task->excerpt || finding->index < 0)
        return;
    double ulps = finding->tally.first.ratio * problem->ulps;
    ka_append(finding->message, sizeof finding->message, ",");
    if (ulps > 0 && isfinite(ulps))
        ka_append(finding->message, sizeof finding->message, " an error of %.4g ULP", ulps);
    ka_append(finding->message, sizeof finding->message, " at %s = %a",
              problem->signature.tensors[0].name, ka_tensor_get(x, finding->index));
}
