#include "ops/laws/laws.h"
#include "ops/softmax/logits.h"

#include <math.h>

enum { X, TARGET, GRAD_OUT, GRAD_X };
enum { DIM_M, DIM_N };
enum { IGNORE_INDEX, USUAL_IGNORE_INDEX = -100 };

static double some_index(const int64_t *dims, ka_random *random)
{
    int64_t last = ka_max(dims[DIM_N] - 1, 0);
    int64_t choices[] = {0, 0, last, ka_random_int(random, 0, last), -1, 255};
    return (double)KA_RANDOM_PICK(random, choices);
}

static const ka_attr attrs[] = {
    {"ignore_index", KA_ATTR_INTEGER, USUAL_IGNORE_INDEX, .pick = some_index},
    {0},
};

static void fill_confident(const ka_span *span, double *values)
{
    int64_t at = ka_random_int(span->random, 0, span->length - 1) - span->first;
    if (at >= 0 && at < span->count)
        values[at] = log((double)span->length) + 3 + 10 * ka_random_real(span->random);
}

static const ka_pattern patterns[] = {
    {"confident", "rows that predict one class almost surely", "a probability rounded too early",
     fill_confident},
    {0},
};

static int64_t likeliest(const ka_tensor *x, int64_t start, int64_t n)
{
    int64_t best = 0;
    double top = -INFINITY;
    for (int64_t j = 0; j < n; j++) {
        double value = ka_tensor_get(x, start + j);
        best = value > top ? j : best;
        top = value > top ? value : top;
    }
    return best;
}

/* Any class, the last one or the predicted one, but never a masked one. */
static void choose_targets(ka_task *task, ka_random *random)
{
    const ka_tensor *x = &task->tensors[X];
    int64_t n = task->dims[DIM_N];
    double ignored = task->attrs[IGNORE_INDEX];
    bool ignores = task->named_attrs >> IGNORE_INDEX & 1 || ignored != USUAL_IGNORE_INDEX;
    int predicted_one_in = task->pattern && task->pattern->fill == fill_confident ? 1 : 8;
    for (int64_t row = 0; row < task->dims[DIM_M]; row++) {
        /* Long rows are few, and only a class near their end shows a narrow index. */
        bool last = ka_random_one_in(random, 4) != (n > 1 << 15);
        int64_t target = last ? n - 1 : ka_random_int(random, 0, n - 1);
        bool predicted = ka_random_one_in(random, predicted_one_in) && !ka_random_one_in(random, 4);
        if (predicted || ka_tensor_get(x, row * n + target) == -INFINITY)
            target = likeliest(x, row * n, n);
        ka_tensor_set(&task->tensors[TARGET], row,
                      ignores && ka_random_one_in(random, 4) ? ignored : (double)target);
    }
}

/* One row, as both directions see it. */
typedef struct example {
    ka_logits *logits;
    int64_t start, target; /**< the target is -1 if the row is ignored */
    double weight;
    const char *excuse;
} example;

/* False for a target that is no class, which only inputs from elsewhere can hold. */
static bool example_of(ka_logits *logits, int64_t row, example *e)
{
    const ka_task *task = logits->eval->task;
    int64_t n = logits->block.columns;
    double target = ka_tensor_get(&task->tensors[TARGET], logits->block.first_row + row);
    *e = (example){logits, row * n, -1, .excuse = ka_logits_excuse(logits, row)};
    bool masked = false;
    for (int64_t j = 0; j < n; j++)
        masked |= logits->x[e->start + j] == -INFINITY;
    e->excuse = masked ? "logits that are masked with -inf" : e->excuse;
    if (target == task->attrs[IGNORE_INDEX])
        return true;
    e->target = target >= 0 && target < (double)n ? (int64_t)target : -1;
    return e->target >= 0;
}

/* g = L at the target, from ka_logits_gauge(); m = 1 + |out|. */
static double loss_gauge(void *context, int64_t unused)
{
    (void)unused;
    const example *e = context;
    return e->target < 0 ? 0 : ka_logits_gauge(e->logits, e->start + e->target);
}

static void loss_reference(ka_eval *eval, int64_t unit)
{
    enum { OUT = TARGET + 1 };
    ka_logits logits = ka_logits_load(eval, unit);
    for (int64_t row = 0; row < logits.block.rows; row++) {
        example e;
        if (!example_of(&logits, row, &e))
            continue;
        double loss = 0, g = 0, m = 0;
        if (e.target >= 0) {
            double x = logits.x[e.start + e.target];
            loss = logits.top[row] - x + log(logits.total[row]);
            g = fabs(x) + ka_logits_cheap_gauge(&logits, row);
            m = 1 + loss;
        }
        ka_eval_emit(eval, OUT, logits.block.first_row + row, 1,
                     &(ka_expected){&loss, &g, &m, .d = &m, .refine = loss_gauge, .context = &e,
                                    .excuse = e.excuse, .excuses_non_finite = true,
                                    .coarse = ka_logits_coarse(&logits, row, 1),
                                    .coarse_floor = 1});
    }
}

/* g = |dy|*p*L, plus |dy| at the target. */
static double gradient_gauge(void *context, int64_t j)
{
    const example *e = context;
    double p = e->logits->p[e->start + j];
    return fabs(e->weight) * (p * ka_logits_gauge(e->logits, e->start + j) + (j == e->target));
}

/* m = |dy|*p*(3 + |ln p|), and 4*|dy|*(1 - p) at the target.
 *
 * Frameworks keep log(p) in the storage type between the passes, so m grows with it. At the target
 * m follows 1 - p: a confident row must keep its small gradient. */
static void draft_storage_gauges(const example *e, int64_t row, ka_draft out)
{
    const ka_logits *logits = e->logits;
    const double *x = logits->x + e->start, *p = logits->p + e->start;
    double size = fabs(e->weight), log_total = log(logits->total[row]);
    double lost = (double)ka_logits_underflows(logits, row);
    for (int64_t j = 0; j < logits->block.columns; j++) {
        out.m[j] = p[j] > 0 ? size * p[j] * (3 + logits->top[row] - x[j] + log_total) : 0;
        out.f[j] = 1 + size * (1 + p[j] * lost);
    }
    out.m[e->target] = 4 * size * (1 - p[e->target]);
}

/* The forward pass may round a row's total to storage, as PyTorch's does, and then the gradient at
 * the target is that of the rounded total. Rounding p itself gives other values. */
static bool follows_a_rounded_total(const example *e, ka_draft out)
{
    const ka_eval *eval = e->logits->eval;
    const ka_tensor *tensors = eval->task->tensors;
    double got = ka_tensor_get(&tensors[GRAD_X], e->logits->block.offset + e->start + e->target);
    double total = ka_element_round(tensors[X].dtype, e->weight / (e->weight + got));
    double value = e->weight * (1 / total - 1), m = 4 * fabs(value);
    ka_expected rounded = {&value, &out.g[e->target], &m, &out.f[e->target]};
    ka_bound bound = ka_bound_of(&eval->arithmetic, tensors[GRAD_X].dtype, &rounded, 1);
    return ka_bound_admits(&bound, &eval->arithmetic, &rounded, 0, got);
}

/* `loose` is room for a row. */
static void emit_gradient(ka_eval *eval, example *e, int64_t row, ka_draft out, double *loose)
{
    const ka_logits *logits = e->logits;
    int64_t n = logits->block.columns;
    eval->rows->affine(logits->p + e->start, e->weight, 0, out.value, n);
    eval->rows->weigh(out.value, logits->x + e->start, ka_logits_cheap_gauge(logits, row), out.g,
                      n);
    out.value[e->target] -= e->weight;
    out.g[e->target] += fabs(e->weight);

    ka_expected expected = {out.value,
                            out.g,
                            out.m,
                            out.f,
                            .refine = gradient_gauge,
                            .context = e,
                            .excuse = e->excuse,
                            .excuses_non_finite = e->excuse != NULL,
                            .coarse = ka_logits_coarse(logits, row, 1),
                            .coarse_floor = fabs(e->weight)};
    bool narrow = eval->arithmetic.u_storage > 0;
    if (narrow)
        draft_storage_gauges(e, row, out);
    if (narrow && !e->excuse && follows_a_rounded_total(e, out)) {
        memcpy(loose, out.m, (size_t)n * sizeof *loose);
        loose[e->target] += fabs(e->weight);
        expected.excuse = "confident rows, where a total rounded to 16 bits hides the gradient";
        expected.excused_m = loose;
    }
    ka_eval_emit(eval, GRAD_X, logits->block.offset + e->start, n, &expected);
}

static void gradient_reference(ka_eval *eval, int64_t unit)
{
    ka_logits logits = ka_logits_load(eval, unit);
    ka_block block = logits.block;
    int64_t n = block.columns;
    const double *grad_out = ka_eval_load(eval, GRAD_OUT, block.first_row, block.rows);
    const double *zeros = ka_eval_filled(eval, n, 0);
    double *loose = ka_eval_room(eval, n);
    ka_draft out = ka_eval_draft(eval, n);
    for (int64_t row = 0; row < block.rows; row++) {
        example e;
        if (!example_of(&logits, row, &e))
            continue;
        e.weight = grad_out[row];
        if (e.target >= 0)
            emit_gradient(eval, &e, row, out, loose);
        else
            ka_eval_emit(eval, GRAD_X, block.offset + e.start, n,
                         &(ka_expected){zeros, .excuse = e.excuse, .excuses_non_finite = true});
    }
}

/* Speaks only if stored probabilities give every output, and true ones do not. */
static bool explain_gradient(const ka_task *task, char *buffer, size_t size)
{
    const ka_tensor *x = &task->tensors[X], *out = &task->tensors[GRAD_X];
    int64_t n = task->dims[DIM_N];
    double rounding = 2 * ka_dtype_roundoff(out->dtype),
           floor = ka_dtypes[out->dtype].smallest_normal;
    bool matters = false;
    for (int64_t row = 0; ka_dtypes[out->dtype].block_bytes == 2 && row < task->dims[DIM_M];
         row++) {
        double target = ka_tensor_get(&task->tensors[TARGET], row), top = -INFINITY, total = 0;
        double weight =
            target == task->attrs[IGNORE_INDEX] ? 0 : ka_tensor_get(&task->tensors[GRAD_OUT], row);
        for (int64_t j = 0; j < n; j++)
            top = fmax(top, ka_tensor_get(x, row * n + j));
        for (int64_t j = 0; j < n; j++)
            total += exp(ka_tensor_get(x, row * n + j) - top);
        for (int64_t j = 0; j < n; j++) {
            double p = exp(ka_tensor_get(x, row * n + j) - top) / total, one = (double)j == target;
            double stored = weight * (ka_element_round(out->dtype, p) - one);
            if (!(fabs(ka_tensor_get(out, row * n + j) - stored) <=
                  rounding * fabs(stored) + floor))
                return false;
            matters |= fabs(weight * (p - one) - stored) > rounding * fabs(stored) + floor;
        }
    }
    ka_format(buffer, size, "the target's probability is rounded to %s before 1 is taken from it",
              ka_dtypes[out->dtype].name);
    return matters;
}

static bool has_classes(ka_task *task)
{
    return task->dims[DIM_N] > 0;
}

#define CROSS_ENTROPY                                                                              \
    .attrs = attrs, .patterns = patterns,                                                          \
    .inputs = {{KA_INPUT_DATA}, {KA_INPUT_OWN}, {KA_INPUT_WEIGHT}},                                \
    .traits = KA_OP_MASKS | KA_OP_LOGITS, .long_dim = "M", .derive = has_classes,                  \
    .finish = choose_targets

const ka_op ka_op_cross_entropy = {
    .name = "cross_entropy",
    .summary = "each row's -log_softmax at its target; 0 where the target is ignore_index",
    .signature = "x[M,N] target:i64[M] -> out[M]",
    CROSS_ENTROPY,
    .reference = loss_reference,
    .flops_each = 4,
    .laws = ka_cross_entropy_laws,
};

const ka_op ka_op_cross_entropy_backward = {
    .name = "cross_entropy_backward",
    .summary = "grad_out*(softmax(x) - 1 at the target); 0 in an ignored row",
    .signature = "x[M,N] target:i64[M] grad_out[M] -> grad_x[M,N]",
    CROSS_ENTROPY,
    .reference = gradient_reference,
    .explain = explain_gradient,
    .flops_each = 6,
    .laws = ka_cross_entropy_backward_laws,
};
