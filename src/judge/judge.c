/* Takes a task's outputs from whatever gives their bounds, and adds up the threads' counts. */
#include "judge/judge.h"

#include "judge/stretch.h"

enum { CHUNKS_AT_A_TIME = 64 };

static void sink(void *context, const ka_eval *eval, int tensor, int64_t offset, int64_t n,
                 const ka_expected *expected)
{
    ka_judge_stretch(context, eval->thread, tensor, offset, n, expected);
}

static void judge_by_bounds(void *context, int64_t begin, int64_t end, int thread)
{
    ka_judging *whole = context;
    const double *bounds = whole->judge->bounds[whole->tensor];
    /* Given bounds always come with a task that holds the values. */
    if (!whole->judge->against)
        __builtin_unreachable();
    ka_judge_stretch(whole, thread, whole->tensor, begin, end - begin,
                     &(ka_expected){.g = bounds + begin});
}

static ka_code judge_supplied(ka_judging *whole, ka_error *error)
{
    const ka_task *task = whole->task;
    ka_supplier *supplier = whole->judge->supplier;
    for (int i = task->signature->input_count; i < task->signature->tensor_count; i++) {
        int64_t total = task->tensors[i].present ? task->tensors[i].count : 0;
        for (int64_t first = 0, count; first < total; first += count) {
            ka_expected expected;
            count = total - first;
            KA_TRY(supplier->supply(supplier, i, first, &count, &expected, error));
            ka_judge_stretch(whole, 0, i, first, count, &expected);
        }
    }
    return KA_OK;
}

static void merge(ka_tally *total, ka_miss *first_excused, const ka_judge_share *one)
{
    const ka_tally *part = &one->tally;
    if (part->wrong && (!total->wrong || ka_miss_precedes(&part->first, &total->first)))
        total->first = part->first;
    if (part->excused &&
        (!total->excused || ka_miss_precedes(&one->first_excused, first_excused))) {
        *first_excused = one->first_excused;
        total->excuse = part->excuse;
    }
    if (part->worst.ratio > total->worst.ratio)
        total->worst = part->worst;
    if (ka_miss_error(&part->largest) > ka_miss_error(&total->largest))
        total->largest = part->largest;
    total->judged += part->judged;
    total->wrong += part->wrong;
    total->excused += part->excused;
    total->undefined += part->undefined;
    total->gross += part->gross;
    total->differs |= part->differs || part->wrong;
    total->telling |= part->telling;
    total->lost |= part->lost;
    total->bounded |= part->bounded;
    total->max_absolute_error = fmax(total->max_absolute_error, part->max_absolute_error);
    total->max_relative_error = fmax(total->max_relative_error, part->max_relative_error);
    total->inexact += part->inexact;
    total->rounded_outwards += part->rounded_outwards;
    total->noise_squares += part->noise_squares;
    total->noise_count += part->noise_count;
}

static void excuse_blending(const ka_judging *whole, int threads, ka_tally *tally)
{
    const ka_judge *judge = whole->judge;
    const ka_problem *problem = judge->problem;
    if (!problem->op->blended_gauge || problem->strict || problem->fixed_tolerance)
        return;
    double overshoot = 0;
    for (int i = 0; i < threads; i++)
        overshoot = fmax(overshoot, whole->shares[i].overshoot);
    if (isinf(overshoot) ||
        !(overshoot <= 4 * judge->arithmetic.u * problem->op->blended_gauge(whole->task)))
        return;
    tally->excused += tally->wrong;
    tally->wrong = 0;
    tally->excuse = "outputs so small that the rounding of the largest inputs swamps them";
}

/* Whether every real input is a number that a model's tensors may well hold. A few subnormal ones
 * come by chance in f16, and count only where a pattern puts them in on purpose. */
static bool is_moderate(const ka_task *task)
{
    static const double most = 1024;
    bool soft = ka_task_has_trait(task, KA_PATTERN_SOFT);
    for (int i = 0; i < task->signature->input_count; i++) {
        const ka_tensor *input = &task->tensors[i];
        if (!input->present || !ka_dtype_is_real(input->dtype))
            continue;
        if (!input->data)
            return false;
        double least = soft ? ka_dtypes[input->dtype].smallest_normal : 0;
        for (int64_t k = 0; k < input->count; k++) {
            double size = fabs(ka_tensor_get(input, k));
            if (!(size <= most) || (size > 0 && size < least))
                return false;
        }
    }
    return true;
}

static ka_code judge_all(ka_judging *whole, ka_judge *judge, ka_tally *tally, ka_error *error)
{
    const ka_task *task = whole->task;
    int threads = ka_pool_threads(judge->evaluator.pool);
    memset(whole->shares, 0, (size_t)threads * sizeof *whole->shares);
    if (judge->supplier)
        KA_TRY(judge_supplied(whole, error));
    else if (!judge->bounds)
        KA_TRY(ka_evaluate(&judge->evaluator, task, &judge->arithmetic, sink, whole, error));
    for (int i = task->signature->input_count; judge->bounds && i < task->signature->tensor_count;
         i++) {
        whole->tensor = i;
        if (task->tensors[i].present)
            ka_pool_for(judge->evaluator.pool, task->tensors[i].count,
                        KA_JUDGE_CHUNK * CHUNKS_AT_A_TIME, judge_by_bounds, whole);
    }
    *tally = (ka_tally){0};
    ka_miss first_excused = {0};
    for (int i = 0; i < threads; i++)
        merge(tally, &first_excused, &whole->shares[i]);
    if (!tally->wrong)
        tally->first = first_excused;
    else
        excuse_blending(whole, threads, tally);
    return KA_OK;
}

ka_code ka_judge_task(ka_judge *judge, const ka_task *task, ka_tally *tally, ka_error *error)
{
    ka_judging whole;
    whole.judge = judge;
    whole.task = task;
    whole.nan_must_match = ka_task_has_trait(task, KA_PATTERN_NAN);
    whole.moderate = false;
    KA_TRY(judge_all(&whole, judge, tally, error));
    /* Reading the inputs again is left until it matters. */
    tally->lost = whole.moderate = tally->lost && is_moderate(task);
    return tally->lost && tally->excused ? judge_all(&whole, judge, tally, error) : KA_OK;
}

double ka_tally_bits(const ka_tally *tally)
{
    return tally->noise_squares > 0 ? -log2(tally->noise_squares / (double)tally->noise_count) / 2
                                    : INFINITY;
}
