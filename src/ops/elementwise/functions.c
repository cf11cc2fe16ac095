/* The functions of a maths library. Their gauges admit the usual vector polynomials, whose errors
 * are absolute near a root; --ulp holds a kernel to more. */
#include "ops/elementwise/functions.h"

#include "ops/elementwise/activation.h"
#include "ops/laws/laws.h"

#include <math.h>

enum { OUT = 1 };

/* g = relative*|value| + absolute + per_argument*|x|, where the last is also times |value| for a
 * function that has no root. A 16-bit kernel may round once on the way, as in 1/sqrt(x). */
typedef struct gauged {
    double (*function)(double);
    double relative, absolute, per_argument;
} gauged;

static void reference(ka_eval *eval, int64_t unit)
{
    const gauged *f = eval->task->op->state;
    ka_piece p = ka_piece_load(eval, unit);
    for (int64_t i = 0; i < p.n; i++) {
        double size = fabs(p.out.value[i] = f->function(p.x[i]));
        double scale = f->absolute > 0 ? 1 : size;
        p.out.m[i] = size;
        p.out.g[i] = f->relative * size + f->absolute +
                     (f->per_argument * scale > 0 ? f->per_argument * scale * fabs(p.x[i]) : 0);
    }
    ka_eval_emit_draft(eval, OUT, p.offset, p.n, p.out);
}

static double reciprocal_root(double x)
{
    return 1 / sqrt(x);
}

/* In [0, 1), and a function of the position alone. */
static double share_at(const ka_span *span, int64_t j)
{
    return ka_random_real(&(ka_random){ka_key(span->task->key, (uint64_t)(span->first + j))});
}

static void fill_near_one(const ka_span *span, double *values)
{
    int bits = ka_dtypes[span->range].precision_bits;
    for (int64_t j = 0; j < span->count; j++)
        values[j] = 1 + ldexp(values[j], -3 - (int)(bits * share_at(span, j)));
}

static void fill_outside(const ka_span *span, double *values)
{
    for (int64_t j = 0; j < span->count; j++)
        values[j] = share_at(span, j) < 0.5 ? 0 : -fabs(values[j]);
}

static void fill_near_roots(const ka_span *span, double *values)
{
    int reach = span->range == KA_F16 ? 6 : 10;
    for (int64_t j = 0; j < span->count; j++)
        values[j] = M_PI_2 * rint(ldexp(values[j], (int)(reach * share_at(span, j))));
}

static void fill_few_turns(const ka_span *span, double *values)
{
    for (int64_t j = 0; j < span->count; j++)
        values[j] = 4 * M_PI * (2 * share_at(span, j) - 1);
}

/* Past the largest result, and the smallest subnormal one. */
static void fill_every_power(const ka_span *span, double *values)
{
    double edge = 1.25 * ilogb(ka_dtypes[span->range].largest) + 8;
    for (int64_t j = 0; j < span->count; j++)
        values[j] = edge * (2 * share_at(span, j) - 1);
}

enum { OFTEN = KA_PATTERN_FIRST_INPUT | KA_PATTERN_FAVOURED };

static const ka_pattern positive_patterns[] = {
    {"near_one", "values near 1", "a cancellation at the root", fill_near_one, .traits = OFTEN},
    {"outside_domain", "zeros and negative arguments", "a number where there is none", fill_outside,
     .traits = KA_PATTERN_FIRST_INPUT | KA_PATTERN_SOFT | KA_PATTERN_APART | KA_PATTERN_UNBOUNDED |
               KA_PATTERN_NAN},
    {0},
};

static const ka_pattern wave_patterns[] = {
    {"few_turns", "values spread evenly over two turns each way", "a wrong quadrant",
     fill_few_turns, .traits = OFTEN},
    {"near_roots", "values near multiples of pi/2", "a range reduction with too short a pi",
     fill_near_roots, .traits = OFTEN},
    {0},
};

static const ka_pattern power_patterns[] = {
    {"saturating", "values out to where exp2() overflows", "an exponent that wraps",
     fill_every_power, .traits = OFTEN},
    {0},
};

int64_t ka_bits_class_end(ka_dtype dtype, int64_t bits)
{
    const ka_dtype_info *type = &ka_dtypes[dtype];
    int64_t sign = (int64_t)1 << (8 * type->block_bytes - 1), size = bits % sign;
    int64_t normal = (int64_t)1 << (type->precision_bits - 1), infinite = sign - normal;
    return bits - size + (size < normal ? normal : size < infinite ? infinite : sign);
}

static void fill_consecutive(const ka_span *span, double *values)
{
    ka_dtype dtype = span->task->tensors[0].dtype;
    if (ka_dtypes[dtype].block_bytes > 4 || ka_dtypes[dtype].narrow)
        return;
    int64_t last = ka_bits_class_end(dtype, span->task->origin) - 1;
    for (int64_t j = 0; j < span->count; j++) {
        values[j] = ka_element_load(dtype, &(uint32_t){(uint32_t)ka_min(span->first + j, last)}, 0);
        if (span->ends && !isnan(values[j]))
            values[j] = fmin(fmax(values[j], span->ends[0]), span->ends[1]);
    }
}

const ka_pattern ka_consecutive_patterns[] = {
    {"consecutive", "consecutive values", "a fault at one argument", fill_consecutive,
     .traits = KA_PATTERN_FIRST_INPUT | KA_PATTERN_APART},
    {"consecutive_odd", "consecutive odd values", "a fault at one argument", fill_consecutive,
     .traits = KA_PATTERN_FIRST_INPUT | KA_PATTERN_APART | KA_PATTERN_SOFT | KA_PATTERN_NAN},
};

/* A zero becomes a number that every type holds, unless it is an end of the user's own range. */
static void fold_into_domain(ka_task *task, double zero)
{
    enum { STRETCH = 512 };
    const ka_tensor *x = &task->tensors[0];
    if (task->pattern &&
        (task->pattern->fill == fill_outside || task->pattern->fill == fill_consecutive))
        return;
    zero = ka_task_has_trait(task, KA_PATTERN_ENDS) ? 0 : zero;
    for (int64_t first = 0; first < x->count; first += STRETCH) {
        double values[STRETCH];
        int64_t n = ka_min(STRETCH, x->count - first);
        ka_elements_load(x->dtype, x->data, first, n, values);
        for (int64_t i = 0; i < n; i++)
            values[i] = values[i] == 0 ? zero : fabs(values[i]);
        ka_dtypes[x->dtype].encode(values, ka_tensor_at(x, first), n);
    }
}

static void make_positive(ka_task *task, ka_random *random)
{
    (void)random;
    fold_into_domain(task, 0x1p-14);
}

static void drop_signs(ka_task *task, ka_random *random)
{
    (void)random;
    fold_into_domain(task, 0);
}

bool ka_op_needs_positive(const ka_op *op)
{
    return op->finish == make_positive || op->finish == drop_signs;
}

bool ka_op_needs_nonzero(const ka_op *op)
{
    return op->finish == make_positive;
}

#define FUNCTION(op_name, traits, ...)                                                             \
    KA_ELEMENTWISE_OP(op_name, reference, traits),                                                 \
        .signature = "x[N] -> out[N]", .types = {KA_TYPES_WIDE, KA_TYPES_WIDE}, .flops_each = 1,   \
        .laws = ka_function_laws, .state = &(const gauged)                                         \
    {                                                                                              \
        __VA_ARGS__                                                                                \
    }

#define OF_POSITIVE(its_finish)                                                                    \
    .patterns = positive_patterns, .inputs = {{.finished = true}}, .finish = (its_finish)

const ka_op ka_op_log = {
    FUNCTION(log, KA_OP_ANY_FINITE, log, .relative = 4, .absolute = 2),
    OF_POSITIVE(make_positive),
    .summary = "the natural logarithm",
};

const ka_op ka_op_log2 = {
    FUNCTION(log2, KA_OP_ANY_FINITE, log2, .relative = 4, .absolute = 2),
    OF_POSITIVE(make_positive),
    .summary = "the logarithm to base 2",
};

const ka_op ka_op_sqrt = {
    FUNCTION(sqrt, KA_OP_ANY_FINITE, sqrt, .relative = 4),
    OF_POSITIVE(drop_signs),
    .summary = "the square root",
};

const ka_op ka_op_rsqrt = {
    FUNCTION(rsqrt, KA_OP_ANY_FINITE, reciprocal_root, .relative = 4),
    OF_POSITIVE(make_positive),
    .summary = "1 / sqrt(x)",
};

const ka_op ka_op_exp2 = {
    FUNCTION(exp2, KA_OP_ANY_FINITE, exp2, .relative = 4, .per_argument = 1),
    .patterns = power_patterns,
    .summary = "2 to the power x",
};

const ka_op ka_op_erf = {
    FUNCTION(erf, KA_OP_ANY_FINITE, erf, .absolute = 4),
    .patterns = ka_activation_patterns,
    .summary = "the error function",
};

/* A reduction in the working type is no use for a huge argument, so only --ulp tries those. */
const ka_op ka_op_sin = {
    FUNCTION(sin, 0, sin, .absolute = 4, .per_argument = 1),
    .patterns = wave_patterns,
    .summary = "the sine",
};

const ka_op ka_op_cos = {
    FUNCTION(cos, 0, cos, .absolute = 4, .per_argument = 1),
    .patterns = wave_patterns,
    .summary = "the cosine",
};
