/* The activations of the form x*gate(x): SiLU, both GELUs and SwiGLU, and their gradients. A gate
 * is only known to within a few u of 1, so the gauges scale with x and not with the result. */
#include "ops/elementwise/activation.h"
#include "ops/laws/laws.h"

#include <float.h>
#include <math.h>

static const double cubic = 0.044715, root_two_over_pi = M_2_SQRTPI * M_SQRT1_2;

static ka_gate erf_gate(ka_eval *eval, const double *x, int64_t n)
{
    ka_gate gate = {ka_eval_room(eval, n), ka_eval_room(eval, n)};
    eval->rows->affine(x, -M_SQRT1_2, 0, gate.value, n);
    eval->maths->erfc(gate.value, gate.value, n);
    eval->rows->affine(gate.value, 0.5, 0, gate.value, n);

    eval->rows->multiply(x, x, gate.slope, n);
    eval->rows->affine(gate.slope, -0.5, 0, gate.slope, n);
    eval->maths->exp(gate.slope, gate.slope, n);
    eval->rows->affine(gate.slope, root_two_over_pi / 2, 0, gate.slope, n);
    return gate;
}

static double tanh_argument_slope(double x)
{
    return root_two_over_pi * (1 + 3 * cubic * x * x);
}

/* (1 + tanh(z))/2 is sigmoid(2z). */
static ka_gate tanh_gate(ka_eval *eval, const double *x, int64_t n)
{
    double *twice = ka_eval_room(eval, n);
#pragma omp simd
    for (int64_t i = 0; i < n; i++)
        twice[i] = 2 * root_two_over_pi * x[i] * (1 + cubic * x[i] * x[i]);
    ka_gate gate = ka_sigmoid_gate(eval, twice, n);
#pragma omp simd
    for (int64_t i = 0; i < n; i++)
        gate.slope[i] *= gate.slope[i] > 0 ? 2 * tanh_argument_slope(x[i]) : 0;
    return gate;
}

/* How much an error in the gate grows in the derivative, where a kernel works out the gate's slope
 * from its value. */
static double sigmoid_leverage(double x)
{
    return 1 + fabs(x);
}

static double erf_leverage(double x)
{
    (void)x;
    return 1;
}

/* Past 10, tanh is exactly 1 in every type. */
static double tanh_leverage(double x)
{
    double size = fabs(x) < 10 ? fabs(x) : 10;
    return 1 + size * tanh_argument_slope(size);
}

typedef struct gating {
    ka_gate (*gate)(ka_eval *eval, const double *x, int64_t n);
    double (*leverage)(double x);
    const struct gating *rival; /**< the other GELU */
} gating;

static const gating silu = {ka_sigmoid_gate, sigmoid_leverage};
static const gating gelus[] = {{erf_gate, erf_leverage, &gelus[1]},
                               {tanh_gate, tanh_leverage, &gelus[0]}};

/* Each of these drafts `factor` times a function of x, and sets `loose` to what m would be if the
 * kernel rounded its gate to storage. */
typedef void drafter(ka_eval *eval, const gating *form, const ka_piece *p, const double *factor,
                     double *loose);

/* g = 4*|x| and m = |out|. With SwiGLU's factor b, g = 4*|x*b| and m = 2*|out|. */
static void draft_forward(ka_eval *eval, const gating *form, const ka_piece *p,
                          const double *factor, double *loose)
{
    const double *gate = form->gate(eval, p->x, p->n).value;
#pragma omp simd
    for (int64_t i = 0; i < p->n; i++) {
        double x = p->x[i], size = fabs(x);
        p->out.value[i] = x * gate[i];
        p->out.g[i] = 4 * size;
        p->out.m[i] = size * gate[i];
        p->out.f[i] = size;
        loose[i] = p->out.m[i] + size / 2;
    }
    if (!factor)
        return;
#pragma omp simd
    for (int64_t i = 0; i < p->n; i++) {
        double size = fabs(factor[i]);
        p->out.value[i] *= factor[i];
        p->out.g[i] *= size;
        p->out.m[i] *= 2 * size;
        p->out.f[i] = (1 + p->out.f[i]) * size;
        loose[i] *= 2 * size;
    }
}

/* With dy for the factor:
 *
 *     g = 4*|dy|*leverage(x)          m = 2*|dy|*(gate + |x*gate'|) */
static void draft_derivative(ka_eval *eval, const gating *form, const ka_piece *p,
                             const double *factor, double *loose)
{
    ka_gate gate = form->gate(eval, p->x, p->n);
    for (int64_t i = 0; i < p->n; i++) {
        double size = fabs(factor[i]), bend = p->x[i] * gate.slope[i];
        double leverage = form->leverage(p->x[i]);
        p->out.value[i] = factor[i] * (gate.value[i] + bend);
        p->out.g[i] = 4 * size * leverage;
        p->out.m[i] = 2 * size * (gate.value[i] + fabs(bend));
        p->out.f[i] = 1 + (1 + size) * leverage;
        loose[i] = p->out.m[i] + size * leverage;
    }
}

/* The excuse for a rounded gate is wide enough to hide the wrong GELU. So it is withdrawn from a
 * piece that fits the rival strictly throughout, and misses its own form at too many different
 * points for that to be chance. */
static bool follows_rival(ka_eval *eval, int tensor, const ka_piece *own, const ka_piece *rival)
{
    enum { WITNESSES = 8 };
    ka_expected ours = ka_draft_expected(own->out), theirs = ka_draft_expected(rival->out);
    const ka_arithmetic *arithmetic = &eval->arithmetic;
    ka_bound bound = ka_bound_of(arithmetic, eval->task->tensors[tensor].dtype, &ours, 1);
    const double *got = ka_eval_load(eval, tensor, own->offset, own->n);
    double witnesses[WITNESSES];
    int count = 0;
    for (int64_t i = 0; i < own->n; i++) {
        if (!ka_bound_admits(&bound, arithmetic, &theirs, i, got[i]))
            return false;
        bool fresh = count < WITNESSES && !ka_bound_admits(&bound, arithmetic, &ours, i, got[i]);
        for (int k = 0; fresh && k < count; k++)
            fresh = witnesses[k] != own->x[i];
        if (fresh)
            witnesses[count++] = own->x[i];
    }
    return count == WITNESSES;
}

static void emit_gated(ka_eval *eval, int tensor, const ka_piece *p, const gating *form,
                       drafter *draft, const double *factor)
{
    if (!eval->task->tensors[tensor].present)
        return;
    double *loose = ka_eval_room(eval, p->n);
    draft(eval, form, p, factor, loose);
    ka_expected expected = ka_draft_expected(p->out);

    bool excused = eval->arithmetic.u_storage > 0 && (form->rival || draft == draft_derivative);
    if (excused && form->rival) {
        ka_piece rival = {p->offset, p->n, p->x, ka_eval_draft(eval, p->n)};
        draft(eval, form->rival, &rival, factor, ka_eval_room(eval, p->n));
        excused = !follows_rival(eval, tensor, p, &rival);
    }
    if (excused) {
        expected.excuse = "values where an erf, tanh or sigmoid rounded to 16 bits would cancel";
        expected.excused_m = loose;
    }
    ka_eval_emit(eval, tensor, p->offset, p->n, &expected);
}

static void forward(ka_eval *eval, int64_t unit)
{
    enum { X, OUT };
    ka_piece p = ka_piece_load(eval, unit);
    emit_gated(eval, OUT, &p, eval->task->op->state, draft_forward, NULL);
}

static void backward(ka_eval *eval, int64_t unit)
{
    enum { X, GRAD_OUT, GRAD_X };
    ka_piece p = ka_piece_load(eval, unit);
    emit_gated(eval, GRAD_X, &p, eval->task->op->state, draft_derivative,
               ka_eval_load(eval, GRAD_OUT, p.offset, p.n));
}

/* Defines an activation and its gradient. */
#define GATED(op_name, form, formula, cost)                                                        \
    const ka_op ka_op_##op_name = {                                                                \
        KA_ELEMENTWISE_OP(op_name, forward, KA_OP_ANY_FINITE),                                     \
        .state = (form),                                                                           \
        .summary = (formula),                                                                      \
        .signature = "x[N] -> out[N]",                                                             \
        .patterns = ka_activation_patterns,                                                        \
        .flops_each = (cost),                                                                      \
        .laws = ka_symmetric_curve_laws,                                                           \
    };                                                                                             \
    const ka_op ka_op_##op_name##_backward = {                                                     \
        KA_ELEMENTWISE_OP(op_name##_backward, backward, 0),                                        \
        .state = (form),                                                                           \
        .summary = "grad_out times the derivative of " #op_name " at x",                           \
        .signature = "x[N] grad_out[N] -> grad_x[N]",                                              \
        .inputs = {{KA_INPUT_DATA}, {KA_INPUT_WEIGHT}},                                            \
        .patterns = ka_gradient_patterns,                                                          \
        .flops_each = 2 * (cost),                                                                  \
        .laws = ka_symmetric_curve_laws,                                                           \
    }

GATED(silu, &silu, "x*sigmoid(x)", 5);
GATED(gelu, &gelus[0], "x*(1 + erf(x/sqrt(2)))/2", 5);
GATED(gelu_tanh, &gelus[1], "x*(1 + tanh(sqrt(2/pi)*(x + 0.044715*x^3)))/2", 9);

enum { A, B };

static void swiglu_reference(ka_eval *eval, int64_t unit)
{
    enum { OUT = B + 1 };
    ka_piece p = ka_piece_load(eval, unit);
    const double *b = ka_eval_load(eval, B, p.offset, p.n);
    draft_forward(eval, &silu, &p, b, ka_eval_room(eval, p.n));

    /* A kernel may multiply a by b before the gate brings it back into range. */
    double largest = eval->arithmetic.u < FLT_EPSILON / 2 ? DBL_MAX : FLT_MAX;
    for (int64_t first = 0, end = 0; first < p.n; first = end) {
        bool overflows = fabs(p.x[first] * b[first]) > largest;
        while (end < p.n && (fabs(p.x[end] * b[end]) > largest) == overflows)
            end++;
        ka_eval_emit(eval, OUT, p.offset + first, end - first,
                     &(ka_expected){p.out.value + first, p.out.g + first, p.out.m + first,
                                    p.out.f + first,
                                    .excuse = overflows ? "values where a*b overflows" : NULL,
                                    .excuses_non_finite = true});
    }
}

static void swiglu_backward_reference(ka_eval *eval, int64_t unit)
{
    enum { GRAD_OUT = B + 1, GRAD_A, GRAD_B };
    ka_piece p = ka_piece_load(eval, unit);
    const double *grad_out = ka_eval_load(eval, GRAD_OUT, p.offset, p.n);
    emit_gated(eval, GRAD_B, &p, &silu, draft_forward, grad_out);

    double *factor = ka_eval_load(eval, B, p.offset, p.n);
    eval->rows->multiply(factor, grad_out, factor, p.n);
    emit_gated(eval, GRAD_A, &p, &silu, draft_derivative, factor);
}

const ka_op ka_op_swiglu = {
    KA_ELEMENTWISE_OP(swiglu, swiglu_reference, KA_OP_ANY_FINITE),
    .summary = "silu(a)*b",
    .signature = "a[N] b[N] -> out[N]",
    .patterns = ka_activation_patterns,
    .flops_each = 6,
    .laws = ka_symmetric_curve_laws,
};

const ka_op ka_op_swiglu_backward = {
    KA_ELEMENTWISE_OP(swiglu_backward, swiglu_backward_reference, 0),
    .summary = "the gradients of swiglu",
    .signature = "a[N] b[N] grad_out[N] -> grad_a?[N] grad_b?[N]",
    .inputs = {{KA_INPUT_DATA}, {KA_INPUT_DATA}, {KA_INPUT_WEIGHT}},
    .patterns = ka_gradient_patterns,
    .flops_each = 13,
    .laws = ka_symmetric_curve_laws,
};
