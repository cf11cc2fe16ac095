/* The elementwise operators that have no gate. Their gauges are absolute wherever a right kernel
 * may subtract two exponentials. */
#include "ops/elementwise/activation.h"
#include "ops/laws/laws.h"

#include <math.h>

enum { X, OUT };

static void relu_reference(ka_eval *eval, int64_t unit)
{
    ka_piece p = ka_piece_load(eval, unit);
#pragma omp simd
    for (int64_t i = 0; i < p.n; i++)
        p.out.value[i] = p.x[i] < 0 ? 0 : p.x[i];
    ka_eval_emit(eval, OUT, p.offset, p.n, &(ka_expected){.value = p.out.value});
}

/* g = |x| + |out|, for a kernel that goes through |x|; m = |out| below zero, for a stored slope. */
static void leaky_relu_reference(ka_eval *eval, int64_t unit)
{
    ka_piece p = ka_piece_load(eval, unit);
    double slope = eval->task->attrs[0];
#pragma omp simd
    for (int64_t i = 0; i < p.n; i++) {
        p.out.value[i] = p.x[i] > 0 ? p.x[i] : slope * p.x[i];
        p.out.g[i] = fabs(p.x[i]) + fabs(p.out.value[i]);
        p.out.m[i] = p.x[i] > 0 ? 0 : fabs(p.out.value[i]);
    }
    ka_eval_emit_draft(eval, OUT, p.offset, p.n, p.out);
}

/* A polynomial for a 16-bit output is only made good to about its last place: m = |out|/2 allows
 * that one rounding more. This is that share of |out|. */
static double polynomial_share(const ka_eval *eval)
{
    return ka_dtype_roundoff(eval->task->tensors[OUT].dtype) > eval->arithmetic.u ? 0.5 : 0;
}

static const double *polynomial_gauge(const ka_eval *eval, const ka_piece *p)
{
    double share = polynomial_share(eval);
    for (int64_t i = 0; share > 0 && i < p->n; i++)
        p->out.m[i] = share * fabs(p->out.value[i]);
    return share > 0 ? p->out.m : NULL;
}

/* Below zero, g = 4*|alpha|, since exp(x) - 1 cancels; and m = |out|, or a polynomial's if alpha is
 * 1. Above it, g = x. */
static void elu_reference(ka_eval *eval, int64_t unit)
{
    ka_piece p = ka_piece_load(eval, unit);
    double alpha = eval->task->attrs[0], *power = ka_eval_room(eval, p.n);
    double share = alpha == 1 ? polynomial_share(eval) : 1;
#pragma omp simd
    for (int64_t i = 0; i < p.n; i++)
        power[i] = p.x[i] > 0 ? 0 : p.x[i];
    eval->maths->exp(power, power, p.n);
    /* One choice to a loop, or the compiler turns them into a branch. */
#pragma omp simd
    for (int64_t i = 0; i < p.n; i++)
        p.out.g[i] = p.x[i] > 0 ? p.x[i] : 4 * fabs(alpha);
#pragma omp simd
    for (int64_t i = 0; i < p.n; i++) {
        double falling = alpha * (power[i] - 1);
        p.out.m[i] = share * fabs(falling);
        p.out.value[i] = p.x[i] > 0 ? p.x[i] : falling;
    }
    ka_eval_emit_draft(eval, OUT, p.offset, p.n, p.out);
}

/* g = 4, and m = out. */
static void sigmoid_reference(ka_eval *eval, int64_t unit)
{
    ka_piece p = ka_piece_load(eval, unit);
    const double *value = ka_sigmoid_gate(eval, p.x, p.n).value;
    ka_eval_emit(eval, OUT, p.offset, p.n,
                 &(ka_expected){.value = value, .g = ka_eval_filled(eval, p.n, 4), .m = value});
}

/* g = 4, and m is a polynomial's. */
static void tanh_reference(ka_eval *eval, int64_t unit)
{
    ka_piece p = ka_piece_load(eval, unit);
    eval->maths->tanh(p.x, p.out.value, p.n);
    ka_eval_emit(eval, OUT, p.offset, p.n,
                 &(ka_expected){.value = p.out.value,
                                .g = ka_eval_filled(eval, p.n, 4),
                                .m = polynomial_gauge(eval, &p)});
}

/* g = out*(4 + |x|): a rounding of x*log2(e) moves the result in proportion to x. m
 * is a polynomial's. */
static void exp_reference(ka_eval *eval, int64_t unit)
{
    ka_piece p = ka_piece_load(eval, unit);
    eval->maths->exp(p.x, p.out.value, p.n);
    eval->rows->weigh(p.out.value, p.x, 4, p.out.g, p.n);
    ka_eval_emit(
        eval, OUT, p.offset, p.n,
        &(ka_expected){.value = p.out.value, .g = p.out.g, .m = polynomial_gauge(eval, &p)});
}

#define UNARY(op_name)                                                                             \
    KA_ELEMENTWISE_OP(op_name, op_name##_reference, KA_OP_ANY_FINITE), .signature = "x[N] -> "     \
                                                                                    "out[N]"

const ka_op ka_op_relu = {
    UNARY(relu),
    .summary = "max(x, 0), exactly",
    .flops_each = 1,
    .laws = ka_symmetric_curve_laws,
};

const ka_op ka_op_leaky_relu = {
    UNARY(leaky_relu),
    .summary = "x if it is positive, else slope*x",
    .attrs = (const ka_attr[]){{"slope", KA_ATTR_REAL, 0.01, .values = {0.2, 0.1, 0.3, 0.001, 0},
                                .value_count = 5},
                               {0}},
    .flops_each = 2,
    .laws = ka_curve_laws,
};

const ka_op ka_op_elu = {
    UNARY(elu),
    .summary = "x if it is positive, else alpha*(exp(x) - 1)",
    .attrs =
        (const ka_attr[]){
            {"alpha", KA_ATTR_REAL, 1, .values = {0.5, 1.6732632, 2, 0.1}, .value_count = 4}, {0}},
    .patterns = ka_activation_patterns,
    .flops_each = 4,
    .laws = ka_curve_laws,
};

const ka_op ka_op_sigmoid = {
    UNARY(sigmoid),  .summary = "1 / (1 + exp(-x))",  .patterns = ka_activation_patterns,
    .flops_each = 4, .laws = ka_symmetric_curve_laws,
};

const ka_op ka_op_tanh = {
    UNARY(tanh),     .summary = "the hyperbolic tangent", .patterns = ka_activation_patterns,
    .flops_each = 1, .laws = ka_symmetric_curve_laws,
};

const ka_op ka_op_exp = {
    UNARY(exp),      .summary = "e to the power x", .patterns = ka_activation_patterns,
    .flops_each = 1, .laws = ka_curve_laws,
};

enum { SECOND = 1, BINARY_OUT };

static void add_reference(ka_eval *eval, int64_t unit)
{
    ka_piece p = ka_piece_load(eval, unit);
    const double *b = ka_eval_load(eval, SECOND, p.offset, p.n);
    double *operands = ka_eval_room(eval, p.n);
#pragma omp simd
    for (int64_t i = 0; i < p.n; i++) {
        p.out.value[i] = p.x[i] + b[i];
        p.out.g[i] = fabs(p.out.value[i]);
        operands[i] = fabs(p.x[i]) + fabs(b[i]);
    }
    ka_eval_emit(eval, BINARY_OUT, p.offset, p.n,
                 &(ka_expected){.value = p.out.value, .g = p.out.g, .d = operands});
}

static void mul_reference(ka_eval *eval, int64_t unit)
{
    ka_piece p = ka_piece_load(eval, unit);
    const double *b = ka_eval_load(eval, SECOND, p.offset, p.n);
    eval->rows->multiply(p.x, b, p.out.value, p.n);
    eval->rows->weigh(p.x, b, 0, p.out.g, p.n);
    ka_eval_emit(eval, BINARY_OUT, p.offset, p.n,
                 &(ka_expected){.value = p.out.value, .g = p.out.g, .d = p.out.g});
}

#define BINARY(op_name)                                                                            \
    KA_ELEMENTWISE_OP(op_name, op_name##_reference, KA_OP_ANY_FINITE),                             \
        .signature = "a[N] b[N] -> out[N]", .flops_each = 1

const ka_op ka_op_add = {
    BINARY(add),
    .summary = "a + b",
    .laws = ka_curve_laws,
};
const ka_op ka_op_mul = {
    BINARY(mul),
    .summary = "a * b",
    .laws = ka_symmetric_curve_laws,
};
