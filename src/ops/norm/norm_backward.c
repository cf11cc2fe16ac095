/* The gradients of rmsnorm and layernorm. The first two units sum those of the weight and the bias
 * down all the rows; each later unit is a block of grad_x. */
#include "ops/gauge.h"
#include "ops/laws/laws.h"
#include "ops/norm/normal.h"

#include <math.h>

enum { X, WEIGHT };

/* layernorm has a bias among its inputs, so the later tensors are found by counting. */
typedef struct layout {
    ka_norm_kind kind;
    int grad_out, grad_x, grad_weight, grad_bias;
} layout;

static layout layout_of(const ka_task *task)
{
    int inputs = task->signature->input_count;
    ka_norm_kind kind = ka_norm_kind_of(task);
    return (layout){kind, inputs - 1, inputs, inputs + 1, kind == KA_NORM_LAYER ? inputs + 2 : -1};
}

static bool wanted(const ka_task *task, int tensor)
{
    return tensor >= 0 && task->tensors[tensor].present;
}

/* Frameworks save layernorm's mean and deviation, and sum its gradients, in the storage type. That
 * is excused as far as g says such roundings can reach. */
static void emit(ka_eval *eval, int tensor, int64_t offset, int64_t n, ka_draft draft,
                 const char *excuse, double *spare)
{
    ka_expected expected = ka_draft_expected(draft);
    expected.excuse = excuse;
    if (!excuse && eval->arithmetic.u_storage > 0 && layout_of(eval->task).kind == KA_NORM_LAYER) {
        for (int64_t j = 0; j < n; j++)
            spare[j] = draft.m[j] + draft.g[j];
        expected.excuse = "16-bit layernorm gradients, whose statistics are often kept in 16 bits";
        expected.excused_m = spare;
    }
    ka_eval_emit(eval, tensor, offset, n, &expected);
}

/* A mean over a row, and its gauges. */
typedef struct average {
    double value, g, m;
} average;

static average average_of(const ka_eval *eval, const double *terms, int64_t n)
{
    double count = (double)n;
    return (average){eval->rows->sum(terms, n) / count, ka_gauge_sum(eval, terms, n) / count,
                     sqrt(eval->rows->dot(terms, terms, n)) / count};
}

/* g is r times: c times the sizes of the terms, plus the gauges of the two means. m is 2*r times
 * the sizes of the terms and of those means.
 *
 * grad_x = r*(h - mean(h) - xh*mean(h*xh)), with h = grad_out*weight; rmsnorm has no mean(h). */
static void draft_row(const ka_normal *normal, const double *h, double *spare, ka_draft out)
{
    const ka_eval *eval = normal->eval;
    const double *xh = normal->xh, *gx = normal->gx;
    int64_t n = normal->n;
    bool layer = normal->kind == KA_NORM_LAYER;
    eval->rows->multiply(h, xh, spare, n);
    average along = average_of(eval, spare, n);
    average level = layer ? average_of(eval, h, n) : (average){0};
    double r = normal->r, c = normal->c, k = fabs(along.value);
    along.g += layer ? eval->rows->spread(h, gx, 0, n).reach / (double)n : 2 * c * k;
    double own = layer ? k : 0;
#pragma omp simd
    for (int64_t j = 0; j < n; j++) {
        double size = fabs(xh[j]), terms = fabs(h[j]) + fabs(level.value) + size * k;
        out.value[j] = r * (h[j] - level.value - xh[j] * along.value);
        out.g[j] = r * (c * terms + level.g + gx[j] * own + size * along.g);
        out.m[j] = 2 * r * (terms + level.m + size * along.m);
        out.f[j] = r * (1 + size);
    }
}

static void input_gradient(ka_eval *eval, ka_block block)
{
    layout at = layout_of(eval->task);
    int64_t n = block.columns;
    const double *x = ka_eval_load(eval, X, block.offset, block.count);
    const double *weight = ka_eval_load_or(eval, WEIGHT, 0, n, 1);
    double *h = ka_eval_load(eval, at.grad_out, block.offset, block.count);
    double *spare = ka_eval_room(eval, n);
    ka_normal normal = ka_normal_start(eval);
    ka_draft out = ka_eval_draft(eval, n);
    for (int64_t row = 0; row < block.rows; row++, h += n) {
        ka_normal_take(&normal, x + row * n);
        eval->rows->multiply(h, weight, h, n);
        draft_row(&normal, h, spare, out);
        emit(eval, at.grad_x, block.offset + row * n, n, out, normal.excuse, spare);
    }
}

/* For the weight, g = R(dy*xh) + sum(|dy|*gx) and m = |out| + 2*norm(dy*xh). For the bias,
 * g = R(dy) and m = 0.
 *
 * Sums grad_out*xh down each column for the weight, or grad_out alone for the bias. */
static void parameter_gradient(ka_eval *eval, int tensor)
{
    const ka_task *task = eval->task;
    layout at = layout_of(task);
    int64_t rows = task->tensors[X].shape[0], n = task->tensors[X].shape[1];
    ka_running_sum *columns =
        (ka_running_sum *)ka_eval_filled(eval, n * (sizeof *columns / sizeof(double)), 0);
    double *x = ka_eval_room(eval, n), *terms = ka_eval_room(eval, n);
    double *inherited = ka_eval_filled(eval, n, 0);
    ka_normal normal = ka_normal_start(eval);
    const char *excuse = NULL;
    for (int64_t row = 0; row < rows; row++) {
        ka_eval_read(eval, &task->tensors[at.grad_out], row * n, n, terms);
        if (tensor == at.grad_weight) {
            ka_normal_take(&normal, ka_eval_read(eval, &task->tensors[X], row * n, n, x));
            excuse = excuse ? excuse : normal.excuse;
            for (int64_t j = 0; j < n; j++)
                inherited[j] += fabs(terms[j]) * normal.gx[j];
            eval->rows->multiply(terms, normal.xh, terms, n);
        }
        for (int64_t j = 0; j < n; j++)
            ka_running_sum_add(&columns[j], &eval->arithmetic, terms[j]);
    }

    ka_draft out = ka_eval_draft(eval, n);
    for (int64_t j = 0; j < n; j++) {
        out.value[j] = columns[j].sum;
        out.g[j] = ka_running_sum_gauge(&columns[j], &eval->arithmetic) + inherited[j];
        if (tensor == at.grad_weight) {
            out.m[j] = fabs(columns[j].sum) + 2 * sqrt(columns[j].squares);
            out.f[j] = 4 * (double)rows;
        }
    }
    emit(eval, tensor, 0, n, out, excuse, terms);
}

static void reference(ka_eval *eval, int64_t unit)
{
    layout at = layout_of(eval->task);
    int parameters[] = {at.grad_weight, at.grad_bias};
    if (unit >= KA_COUNT(parameters))
        input_gradient(eval, ka_eval_block(eval->task, unit - KA_COUNT(parameters)));
    else if (wanted(eval->task, parameters[unit]))
        parameter_gradient(eval, parameters[unit]);
}

static int64_t units(const ka_task *task)
{
    return 2 + (wanted(task, layout_of(task).grad_x) ? ka_eval_block_count(task) : 0);
}

const ka_op ka_op_rmsnorm_backward = {
    .name = "rmsnorm_backward",
    .summary = "the gradients of rmsnorm",
    .state = &(const ka_norm_kind){KA_NORM_RMS},
    .signature = "x[M,N] weight?[N] grad_out[M,N] -> grad_x?[M,N] grad_weight?[N]",
    .attrs = ka_norm_attrs,
    .patterns = ka_norm_patterns,
    .inputs = {{KA_INPUT_DATA}, {KA_INPUT_WEIGHT}, {KA_INPUT_WEIGHT}},
    .units = units,
    .reference = reference,
    .flops_each = 11,
    .laws = ka_norm_backward_laws,
};

const ka_op ka_op_layernorm_backward = {
    .name = "layernorm_backward",
    .summary = "the gradients of layernorm",
    .state = &(const ka_norm_kind){KA_NORM_LAYER},
    .signature = "x[M,N] weight?[N] bias?[N] grad_out[M,N] -> grad_x?[M,N] grad_weight?[N] "
                 "grad_bias?[N]",
    .attrs = ka_norm_attrs,
    .patterns = ka_norm_patterns,
    .inputs = {{KA_INPUT_DATA}, {KA_INPUT_WEIGHT}, {KA_INPUT_WEIGHT}, {KA_INPUT_WEIGHT}},
    .units = units,
    .reference = reference,
    .flops_each = 16,
    .laws = ka_norm_backward_laws,
};
