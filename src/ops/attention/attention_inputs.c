/* Inputs that set attention's scores, which the general patterns reach only by chance. The first
 * column of q and k carries the shape of the scores, and the others add noise. */
#include "ops/attention/attention.h"

#include "ops/positions.h"

#include <math.h>
#include <stdlib.h>

/* Far above most values, and well within f16. */
static const double loud_value = 1024;

double ka_attention_usual_scale(int64_t depth)
{
    return 1 / sqrt((double)ka_max(depth, 1));
}

/* A window near the number of keys leaves out few of them, so half are much shorter. */
double ka_attention_some_window(int64_t keys, int64_t tile, ka_random *random)
{
    int64_t most = ka_random_one_in(random, 2) ? keys + 1 : keys / 4 + 2;
    return (double)ka_telling_number(random, (ka_limits){1, most}, tile);
}

/* Without the memory to mark the rows, nothing changes, which is still a valid task. */
void ka_attention_amplify_unseen(ka_task *task, ka_random *random)
{
    const ka_attention_form *form = ka_attention_form_of(task);
    ka_tensor *v = &task->tensors[V];
    int64_t rows = ka_tensor_rows(v), depth = ka_tensor_columns(v);
    bool *seen = rows && ka_random_one_in(random, 2) ? calloc((size_t)rows, sizeof *seen) : NULL;
    ka_sequence s;
    for (int64_t i = 0; seen && i < form->count(task) && form->locate(task, i, &s); i++)
        for (ka_keys keys = ka_sequence_reach(&s); keys.first < keys.end; keys.first++)
            seen[ka_sequence_key_row(&s, keys.first)] = true;
    for (int64_t row = 0; seen && row < rows; row++)
        for (int64_t d = 0; !seen[row] && d < depth; d++)
            ka_tensor_set(v, row * depth + d, loud_value);
    free(seen);
}

/* The same for every row of the task. */
static double task_choice(const ka_span *span, const double *choices, int count)
{
    return choices[ka_key(span->task->key, 77) % (uint64_t)count];
}

static double scale_of(const ka_span *span)
{
    double scale = span->task->attrs[SCALE];
    return fabs(scale) > 0x1p-6 ? scale : 0x1p-6;
}

/* Adds `score` to this key's score with every query. Values are made positive, so that an error in
 * the shares cannot cancel. A sink moves with the scores, or it would take everything or nothing.
 */
static void add_to_scores(const ka_span *span, double score, double *values)
{
    const double query = 16;
    for (int64_t j = 0; span->tensor == V && j < span->count; j++)
        values[j] = fabs(values[j]) + 0.5;
    if (span->tensor > V)
        span->rows->affine(values, 1, score, values, span->count);
    if (span->tensor < V && span->first == 0)
        values[0] = span->tensor == Q ? query : score / scale_of(span) / query;
}

static void fill_one_signed(const ka_span *span, double *values)
{
    add_to_scores(span, ka_random_real(span->random) - 0.5, values);
}

static void fill_trend(const ka_span *span, double *values)
{
    static const double ranges[] = {4, 20, -20, 8, 300, -300};
    ka_key_place place = {.position = 1, .count = 2};
    if (span->tensor == K)
        place = ka_attention_key_place(span->task, span->row);
    double along = (double)place.position / (double)place.count;
    add_to_scores(span, task_choice(span, ranges, KA_COUNT(ranges)) * along, values);
}

static void fill_far(const ka_span *span, double *values)
{
    static const double levels[] = {-20, -120, -1000, -12000, 120, 1000, -120000, -25};
    double level = task_choice(span, levels, KA_COUNT(levels));
    add_to_scores(span, span->range == KA_F16 ? fmax(level, -12000) : level, values);
}

/* Every score is one and the same product of powers of two, which no order of scaling can spoil. */
static void fill_bottomless(const ka_span *span, double *values)
{
    double size = span->range == KA_F16 ? 0x1p7 : 0x1p18;
    if (span->tensor == Q)
        memset(values, 0, (size_t)span->count * sizeof *values);
    if (span->tensor < V && span->first == 0)
        values[0] = span->tensor == Q ? size : -size;
}

static void fill_peaked(const ka_span *span, double *values)
{
    double spread = scale_of(span) * sqrt((double)span->length);
    if (span->tensor == Q)
        span->rows->affine(values, 5 / spread, 0, values, span->count);
}

/* clang-format off */
#define SHAPED_SCORES                                                                              \
    {"one_signed", "positive values under nearly equal scores", "a narrow accumulator",            \
     fill_one_signed, .traits = KA_PATTERN_FAVOURED | KA_PATTERN_LIKE_TERMS},                      \
    {"trend", "scores that rise or fall along the keys", "a missing rescale", fill_trend,          \
     .traits = KA_PATTERN_FAVOURED},                                                               \
    {"far_scores", "scores that are all far from zero",                                            \
     "a maximum that is missing or starts at zero, or padding in the sum", fill_far}
#define PEAKED {"peaked", "scores of which a few dominate", "a wrong scale", fill_peaked}
/* clang-format on */

const ka_pattern ka_attention_patterns[] = {
    SHAPED_SCORES,
    {"bottomless", "scores that are all hugely negative", "a finite stand-in for -inf",
     fill_bottomless},
    PEAKED,
    {0},
};

/* A backward pass works from a saved logsumexp, in which bottomless scores would drown the total.
 */
const ka_pattern ka_attention_backward_patterns[] = {SHAPED_SCORES, PEAKED, {0}};
