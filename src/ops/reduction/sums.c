/* sum, dot and cumsum. */
#include "ops/gauge.h"
#include "ops/laws/laws.h"
#include "ops/product/narrow_gauge.h"

#include <math.h>

enum { X, OUT };

/* Small, and of another parity than its neighbours. */
static inline double level(uint64_t key, int64_t column)
{
    return column < 0 ? 0 : (double)(2 * (int64_t)(ka_key(key, column) % 5) - 5 + column % 2);
}

/* Each term is the step from one level to the next: never zero, yet every prefix is small enough
 * for any type to show a dropped term. dot's factors share a sign that cancels. */
static void fill_telescoping(const ka_span *span, double *values)
{
    uint64_t key = ka_key(span->task->key, span->row);
    bool paired = span->task->signature->input_count == 2;
    double before = level(key, span->first - 1);
    for (int64_t j = 0; j < span->count; j++) {
        double here = span->tensor == X ? level(key, span->first + j) : 0;
        double sign = paired ? 1 - 2 * (int)(ka_key(~key, span->first + j) % 2) : 1;
        values[j] = span->tensor == X ? sign * (here - before) : sign;
        before = here;
    }
}

static const ka_pattern patterns[] = {
    {"cancelling", "small integers that nearly cancel", "one dropped or repeated term",
     fill_telescoping,
     .traits =
         KA_PATTERN_EXACT | KA_PATTERN_EVERY_INPUT | KA_PATTERN_FAVOURED | KA_PATTERN_CANCELLING},
    {0},
};

/* Integers add up exactly, in any order, while no partial sum can pass 2^24. */
static bool adds_exactly(const ka_eval *eval, const double *terms, int64_t n)
{
    if (!eval->exact || eval->arithmetic.declared > 0)
        return false;
    double total = 0;
#pragma omp simd reduction(+ : total)
    for (int64_t k = 0; k < n; k++)
        total += fabs(terms[k]);
    return total <= 0x1p24;
}

/* g = R(t), over the terms or the products; m = 0.
 *
 * `narrow_g` and `storage_factor` are what narrow operands add to the one sum of a dot product. */
static void emit_sums(ka_eval *eval, int tensor, ka_block block, const double *terms,
                      double narrow_g, double storage_factor)
{
    int64_t n = block.columns;
    double *value = ka_eval_room(eval, block.rows), *g = NULL, *d = NULL;
    for (int64_t row = 0; row < block.rows; row++)
        value[row] = eval->rows->sum(terms + row * n, n);
    if (!adds_exactly(eval, terms, block.count)) {
        g = ka_eval_room(eval, block.rows);
        d = ka_eval_room(eval, block.rows);
        for (int64_t row = 0; row < block.rows; row++, terms += n) {
            g[row] = ka_gauge_sum(eval, terms, n) + narrow_g;
            d[row] = fabs(value[row]) + sqrt(eval->rows->dot(terms, terms, n));
        }
    }
    double m = d ? storage_factor * *d : 0;
    ka_eval_emit(eval, tensor, block.first_row, block.rows,
                 &(ka_expected){.value = value, .g = g, .m = m > 0 ? &m : NULL, .d = d});
}

static void sum_reference(ka_eval *eval, int64_t unit)
{
    ka_block block = ka_eval_block(eval->task, unit);
    emit_sums(eval, OUT, block, ka_eval_load(eval, X, block.offset, block.count), 0, 0);
}

static void dot_reference(ka_eval *eval, int64_t unit)
{
    enum { A, B, PRODUCT };
    ka_block block = ka_eval_block(eval->task, unit);
    double *terms = ka_eval_load(eval, A, 0, block.count);
    eval->rows->multiply(terms, ka_eval_load(eval, B, 0, block.count), terms, block.count);
    ka_product product = {1, 1, 1, block.count, .transpose_b = true};
    double narrow_g = ka_narrow_gauge_applies(eval, &product)
                          ? ka_narrow_gauge(eval, &product, 0, 0, 0,
                                            ka_eval_room(eval, KA_NARROW_GAUGE_ROOM * block.count))
                          : 0;
    emit_sums(eval, PRODUCT, block, terms, narrow_g,
              ka_narrow_storage_factor(eval->task, &product));
}

static void cumsum_reference(ka_eval *eval, int64_t unit)
{
    ka_block block = ka_eval_block(eval->task, unit);
    const double *x = ka_eval_load(eval, X, block.offset, block.count);
    double *value = ka_eval_room(eval, block.count), *g = ka_eval_room(eval, block.count);
    for (int64_t start = 0; start < block.count; start += block.columns) {
        ka_running_sum running = {0};
        for (int64_t i = start; i < start + block.columns; i++) {
            ka_running_sum_add(&running, &eval->arithmetic, x[i]);
            value[i] = running.sum;
            g[i] = ka_running_sum_gauge(&running, &eval->arithmetic);
        }
    }
    bool exact = adds_exactly(eval, x, block.count);
    ka_eval_emit(eval, OUT, block.offset, block.count,
                 &(ka_expected){.value = value, .g = exact ? NULL : g});
}

const ka_op ka_op_sum = {
    .name = "sum",
    .summary = "of each row",
    .signature = "x[M,N] -> out[M]",
    .patterns = patterns,
    .traits = KA_OP_SUMS,
    .long_dim = "M",
    .reference = sum_reference,
    .flops_each = 1,
    .laws = ka_sum_laws,
};

const ka_op ka_op_dot = {
    .name = "dot",
    .summary = "the sum of a*b",
    .signature = "a[N] b[N] -> out[1]",
    .patterns = patterns,
    .traits = KA_OP_SUMS,
    .long_dim = "N",
    .reference = dot_reference,
    .flops_each = 2,
    .laws = ka_dot_laws,
    .narrow_laws = ka_narrow_dot_laws,
};

const ka_op ka_op_cumsum = {
    .name = "cumsum",
    .summary = "the running sum along each row, each element included in its own",
    .signature = "x[M,N] -> out[M,N]",
    .patterns = patterns,
    .traits = KA_OP_SUMS,
    .long_dim = "M",
    .reference = cumsum_reference,
    .flops_each = 1,
    .laws = ka_cumsum_laws,
};
