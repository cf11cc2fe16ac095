#include "ops/gauge.h"
#include "ops/laws/laws.h"

#include <math.h>

enum { Y, GRAD_OUT, GRAD_X };

/* The pattern gives logits, and y is their softmax. Shares below 2^-60 become 0, which keeps
 * subnormal numbers out of the kernel's products. */
static void make_probabilities(ka_task *task, ka_random *random)
{
    (void)random;
    ka_tensor *y = &task->tensors[Y];
    int64_t n = ka_tensor_columns(y);
    for (int64_t start = 0; start < y->count; start += n) {
        double top = -INFINITY, total = 0;
        for (int64_t i = start; i < start + n; i++)
            top = fmax(top, ka_tensor_get(y, i));
        for (int64_t i = start; i < start + n; i++)
            total += exp(ka_tensor_get(y, i) - top);
        for (int64_t i = start; i < start + n; i++) {
            double share = exp(ka_tensor_get(y, i) - top) / total;
            ka_tensor_set(y, i, share < 0x1p-60 ? 0 : share);
        }
    }
}

/* With k = sum(y*dy):
 *
 *     g = y*(2*|dy| + 2*|k| + R(y*dy))          m = 2*y*(|dy| + |k| + norm(y*dy)) */
static void reference(ka_eval *eval, int64_t unit)
{
    ka_block block = ka_eval_block(eval->task, unit);
    int64_t n = block.columns;
    const double *y = ka_eval_load(eval, Y, block.offset, block.count);
    const double *dy = ka_eval_load(eval, GRAD_OUT, block.offset, block.count);
    double *terms = ka_eval_room(eval, n);
    ka_draft out = ka_eval_draft(eval, block.count);
    for (int64_t start = 0; start < block.count; start += n) {
        eval->rows->multiply(y + start, dy + start, terms, n);
        double k = eval->rows->sum(terms, n), k_gauge = ka_gauge_sum(eval, terms, n);
        double norm = sqrt(eval->rows->dot(terms, terms, n)), lost = 0;
        for (int64_t j = 0; eval->arithmetic.underflow > 0 && j < n; j++)
            lost += fabs(terms[j]) < eval->arithmetic.underflow;
#pragma omp simd
        for (int64_t i = start; i < start + n; i++) {
            double share = fabs(y[i]), size = fabs(dy[i]) + fabs(k);
            out.value[i] = y[i] * (dy[i] - k);
            out.g[i] = share * (2 * size + k_gauge);
            out.m[i] = 2 * share * (size + norm);
            out.f[i] = 1 + share * lost;
        }
    }
    ka_eval_emit_draft(eval, GRAD_X, block.offset, block.count, out);
}

const ka_op ka_op_softmax_backward = {
    .name = "softmax_backward",
    .summary = "y*(grad_out - sum(y*grad_out)), where y is the forward result",
    .signature = "y[M,N] grad_out[M,N] -> grad_x[M,N]",
    .inputs = {{KA_INPUT_DATA, .finished = true}, {KA_INPUT_WEIGHT}},
    .traits = KA_OP_MASKS,
    .long_dim = "M",
    .finish = make_probabilities,
    .reference = reference,
    .flops_each = 4,
    .laws = ka_softmax_backward_laws,
};
