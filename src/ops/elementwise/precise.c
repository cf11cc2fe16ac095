#include "ops/elementwise/precise.h"

#include "ops/elementwise/activation.h"
#include "tensor/ulps.h"

#include <math.h>

enum { OUT = 1 };

static double reciprocal_root(double x)
{
    return 1 / sqrt(x);
}

static long double wide_reciprocal_root(long double x)
{
    return 1 / sqrtl(x);
}

/* None of these cancels, so each is right in proportion to its result, far into the tails. */
static double sigmoid(double x)
{
    return 1 / (1 + exp(-x));
}

static double silu(double x)
{
    return x * sigmoid(x);
}

static double gelu(double x)
{
    return x / 2 * erfc(-x * M_SQRT1_2);
}

static double gelu_tanh(double x)
{
    return x * sigmoid(M_2_SQRTPI * M_SQRT2 * (x + 0.044715 * x * x * x));
}

static double elu(double x, double alpha)
{
    return x > 0 ? x : alpha * expm1(x);
}

static const ka_elementary functions[] = {
    {"exp", exp, NULL, expl, "mpfr_exp"},
    {"exp2", exp2, NULL, exp2l, "mpfr_exp2"},
    {"log", log, NULL, logl, "mpfr_log"},
    {"log2", log2, NULL, log2l, "mpfr_log2"},
    {"sin", sin, NULL, sinl, "mpfr_sin"},
    {"cos", cos, NULL, cosl, "mpfr_cos"},
    {"tanh", tanh, NULL, tanhl, "mpfr_tanh"},
    {"erf", erf, NULL, erfl, "mpfr_erf"},
    {"sqrt", sqrt, NULL, sqrtl, "mpfr_sqrt"},
    {"rsqrt", reciprocal_root, NULL, wide_reciprocal_root, "mpfr_rec_sqrt"},
    {"sigmoid", sigmoid},
    {"silu", silu},
    {"gelu", gelu},
    {"gelu_tanh", gelu_tanh},
    {"elu", NULL, elu},
};

const ka_elementary *ka_elementary_find(const char *name)
{
    for (int i = 0; i < KA_COUNT(functions); i++)
        if (strcmp(functions[i].name, name) == 0)
            return &functions[i];
    return NULL;
}

static double ulp_of(double value)
{
    return ka_ulp_at(&ka_dtypes[KA_F64], DBL_EPSILON, fabs(value));
}

typedef struct wide_piece {
    const ka_precise *precise;
    const double *x, *value;
} wide_piece;

static double exact_low(void *context, int64_t i)
{
    const wide_piece *p = context;
    return p->precise->residual(p->precise, p->x[i], p->value[i], ulp_of(p->value[i]));
}

static void emit_wide(ka_eval *eval, const ka_precise *precise, ka_piece p)
{
    double *low = ka_eval_room(eval, p.n);
    for (int64_t i = 0; i < p.n; i++) {
        long double wide = precise->function->wide(p.x[i]);
        double value = p.out.value[i] = (double)wide;
        low[i] = isfinite(value) ? (double)((wide - value) / ulp_of(value)) : 0;
    }
    ka_eval_emit(eval, OUT, p.offset, p.n,
                 &(ka_expected){.value = p.out.value,
                                .low = low,
                                .exact_low = precise->residual ? exact_low : NULL,
                                .context = &(wide_piece){precise, p.x, p.out.value}});
}

void ka_precise_reference(ka_eval *eval, int64_t unit)
{
    const ka_precise *precise = eval->task->op->state;
    const ka_elementary *f = precise->function;
    ka_piece p = ka_piece_load(eval, unit);
    if (eval->task->tensors[OUT].dtype == KA_F64 && f->wide) {
        emit_wide(eval, precise, p);
        return;
    }
    double (*plain)(double) = f->plain;
    for (int64_t i = 0; plain && i < p.n; i++)
        p.out.value[i] = plain(p.x[i]);
    for (int64_t i = 0; !plain && i < p.n; i++)
        p.out.value[i] = f->with_attr(p.x[i], eval->task->attrs[0]);
    ka_eval_emit(eval, OUT, p.offset, p.n, &(ka_expected){.value = p.out.value});
}
