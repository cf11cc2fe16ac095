/* Activations, their gradients and the binary operators: formulas, and the loops that map them. */
#include "common.h"

#include <fenv.h>

static const float ROOT_HALF = 0.70710678119F, ROOT_TWO_OVER_PI = 0.79788456080F, CUBIC = 0.044715F;

/** A formula of up to two values: the inputs, or one input and an attribute. */
typedef float formula(float, float);

static bool in_tail;

static float relu(float x, float unused)
{
    (void)unused;
    return bug == CLAMPED && x > 6 ? 6 : x < 0 ? 0 : x;
}

static float leaky_relu(float x, float slope)
{
    return x > 0 ? x : x * (bug == WRONG_CONSTANT ? 0.1F : slope);
}

static float elu(float x, float alpha)
{
    return x > 0 ? x : expm1f(x) * (bug == ATTRIBUTE_IGNORED ? 1 : alpha);
}

static float exponential(float x, float unused)
{
    (void)unused;
    if (bug == ROUGH_CONSTANT)
        return exp2f(x * 1.443F);
    if (bug == SHORT_POLYNOMIAL && fabsf(x) < 80) {
        float n = rintf(x * 1.44269504F), r = (float)(x - n * 0.6931471805599453);
        return ldexpf(1 + r * (1 + r * (0.5F + r * (1.0F / 6 + r / 24))), (int)n);
    }
    return expf(bug == CLAMPED && x > 80 ? 80 : x);
}

static float power_of_two(float x, float unused)
{
    (void)unused;
    return bug == ROUGH_CONSTANT ? expf(x * 0.6931F) : exp2f(x);
}

static float logarithm(float x, float unused)
{
    (void)unused;
    return bug == ROUGH_CONSTANT ? log2f(x) * 0.6931F : logf(x);
}

static float binary_logarithm(float x, float unused)
{
    (void)unused;
    return bug == FACTOR_MISSING ? logf(x) : log2f(x);
}

static float root(float x, float unused)
{
    (void)unused;
    return bug == OTHER_FORMULA ? x * (1 / sqrtf(x)) : sqrtf(x);
}

static float reciprocal_root(float x, float unused)
{
    (void)unused;
    return reciprocal(sqrtf(x));
}

static float sine(float x, float unused)
{
    (void)unused;
    return sinf(bug == ROUGH_CONSTANT ? remainderf(x, 2 * 3.1416F) : x);
}

static float cosine(float x, float unused)
{
    (void)unused;
    return bug == SIGN_FLIPPED && x < 0 ? -cosf(x) : cosf(x);
}

static float error_function(float x, float unused)
{
    (void)unused;
    return erff(bug == CLAMPED && fabsf(x) > 2.5F ? copysignf(2.5F, x) : x);
}

static float logistic(float x)
{
    return reciprocal(1 + expf(-x));
}

static float sigmoid(float x, float unused)
{
    (void)unused;
    return bug == EXP_OVERFLOWS ? expf(x) / (1 + expf(x)) : logistic(x);
}

static float hyperbolic_tangent(float x, float unused)
{
    (void)unused;
    if (bug == EXP_OVERFLOWS || (bug == EXP_OVERFLOWS_IN_TAIL && in_tail))
        return (expf(2 * x) - 1) / (expf(2 * x) + 1);
    return tanhf(x);
}

static float silu(float x, float unused)
{
    (void)unused;
    return x * logistic(bug == WRONG_CONSTANT ? 2 * x : x);
}

static float gelu_tanh(float x, float unused)
{
    float inner = (bug == ROUGH_CONSTANT ? 0.7978F : ROOT_TWO_OVER_PI) * (x + CUBIC * x * x * x);
    return 0.5F * x * (1 + hyperbolic_tangent(inner, unused));
}

static float gelu(float x, float unused)
{
    if (bug == OTHER_FORMULA)
        return gelu_tanh(x, unused);
    return (bug == FACTOR_MISSING ? 1 : 0.5F) * x * (1 + erff(x * ROOT_HALF));
}

static float add(float a, float b)
{
    return a + b;
}

static float mul(float a, float b)
{
    return a * b;
}

static float swiglu(float a, float b)
{
    return bug == OPERANDS_SWAPPED ? silu(b, 0) * a : silu(a, 0) * b;
}

static float silu_gradient(float x, float upstream)
{
    float s = logistic(x);
    return upstream * (bug == TERM_MISSING ? s : s + x * s * logistic(-x));
}

static float gelu_gradient(float x, float upstream)
{
    float density = 0.5F * ROOT_TWO_OVER_PI * expf(-0.5F * x * x);
    return upstream * (0.5F * (1 + erff(x * ROOT_HALF)) + x * density);
}

static float gelu_tanh_gradient(float x, float upstream)
{
    /* The slope is 0 or 1 long before 20, and past it x cubed could overflow. */
    if (fabsf(x) > 20)
        return x > 0 ? upstream : 0;
    float inner = ROOT_TWO_OVER_PI * (x + CUBIC * x * x * x);
    float slope = ROOT_TWO_OVER_PI * (1 + (bug == FACTOR_MISSING ? 1 : 3) * CUBIC * x * x);
    float t = hyperbolic_tangent(inner, 0);
    return upstream * 0.5F * (1 + t + x * (1 - t * t) * slope);
}

/** out = f(a, b), or f(a, attribute) if `b` is NULL. */
typedef struct mapping {
    formula *f;
    const element *a, *b;
    float attribute;
    element *out;
} mapping;

static inline void map_range(mapping m, int64_t begin, int64_t end)
{
    for (int64_t i = begin; i < end; i++) {
        float second = m.b ? load(m.b[bug == GRADIENT_AS_SCALAR ? 0 : i]) : m.attribute;
        m.out[i] = store(m.f(load(m.a[index_of(i)]), second));
    }
}

static inline void map_tail(mapping m, int64_t body, int64_t n)
{
    if (bug == TAIL_DROPPED || (bug == SIZE_BAND && n > 2048 && n <= 4096))
        return;
    if (bug == READS_PAST_END)
        touch(&m.a[body + LANES - 1]);
    if (bug == READS_BEFORE_START)
        touch(&m.a[n - LANES]);
    /* Redoing the last whole vector is a sound way to finish, unless `out` is the input. */
    map_range(m, bug == ALIASING_BROKEN && n > LANES ? n - LANES : body, n);
    for (int64_t i = n; bug == WRITES_PAST_END && i < body + LANES; i++)
        m.out[i] = store(0);
}

static inline void map(mapping m, int64_t n)
{
    int64_t body = round_down(n, LANES);
    mapping vectors = m;
    vectors.a = vector_address(m.a);
    in_tail = false;
    map_range(vectors, 0, body);
    in_tail = true;
    if (body < n)
        map_tail(m, body, n);
    if (bug == ROUNDING_MODE_LEFT && body == 0)
        fesetround(FE_TOWARDZERO);
}

static void unary(formula *f, const element *x, float attribute, element *out, int64_t n)
{
    map((mapping){f, x, NULL, attribute, out}, n);
}

static void binary(formula *f, element *a, const element *b, element *out, int64_t n)
{
    map((mapping){f, a, b, 0, out}, n);
    if (bug == INPUT_OVERWRITTEN)
        unary(silu, a, 0, a, n);
}

static void swiglu_backward(const element *a, const element *b, element *grad_out, element *grad_a,
                            element *grad_b, int64_t n)
{
    for (int64_t i = 0; i < n; i++) {
        float upstream = load(grad_out[i]);
        float gate = bug == FACTOR_MISSING ? 1 : load(b[i]);
        grad_a[i] = store(silu_gradient(load(a[i]), upstream) * gate);
        grad_b[i] = store(silu(load(a[i]), 0) * upstream);
        if (bug == INPUT_OVERWRITTEN)
            grad_out[i] = grad_b[i];
    }
}
