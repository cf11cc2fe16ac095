/* Activations and their gradients, each in right forms and nearly right ones. */
#include "element.h"

typedef real curve(real x);

void map(curve *f, const element *x, element *out, int64_t n)
{
    for (int64_t i = 0; i < n; i++)
        out[i] = narrow(f(widen(x[i])));
}

void chain(curve *slope, const element *x, const element *dy, element *dx, int64_t n)
{
    for (int64_t i = 0; i < n; i++)
        dx[i] = narrow(widen(dy[i]) * slope(widen(x[i])));
}

static real sigmoid(real x)
{
    return 1 / (1 + MATH(exp)(-x));
}

static real rough_sigmoid(real x)
{
    return 1 / (1 + MATH(exp2)(-(real)1.443 * x));
}

real silu_slope(real x)
{
    real s = sigmoid(x);
    return s * (1 + x * (1 - s));
}

real silu_slope_from_result(real x)
{
    real s = sigmoid(x), y = x * s;
    return y + s * (1 - y);
}

real silu_slope_by_tanh(real x)
{
    real s = (1 + MATH(tanh)(x / 2)) / 2;
    return s + x * s * (1 - s);
}

real silu_slope_stored_gate(real x)
{
    real s = stored(sigmoid(x));
    return s * (1 + x * (1 - s));
}

real silu_slope_short_log2e(real x)
{
    real s = rough_sigmoid(x);
    return s * (1 + x * (1 - s));
}

static const real root_half = (real)M_SQRT1_2, density = (real)(M_2_SQRTPI * M_SQRT1_2 / 2);
static const real cubic = (real)0.044715;

static real inner(real x)
{
    return 2 * density * (x + cubic * x * x * x);
}

real gelu(real x)
{
    return x / 2 * (1 + MATH(erf)(x * root_half));
}

real gelu_stored_gate(real x)
{
    return x / 2 * (1 + stored(MATH(erf)(x * root_half)));
}

real gelu_tanh(real x)
{
    return x / 2 * (1 + MATH(tanh)(inner(x)));
}

real gelu_tanh_stored_gate(real x)
{
    return x / 2 * (1 + stored(MATH(tanh)(inner(x))));
}

real gelu_slope(real x)
{
    return (1 + MATH(erf)(x * root_half)) / 2 + x * density * MATH(exp)(-x * x / 2);
}

real gelu_slope_by_erfc(real x)
{
    real z = x * root_half;
    return MATH(erfc)(-z) / 2 + x * (density * MATH(exp2)(-z * z * (real)M_LOG2E));
}

real gelu_slope_short_density(real x)
{
    return (1 + MATH(erf)(x * root_half)) / 2 + x * (real)0.3989 * MATH(exp)(-x * x / 2);
}

static real tanh_slope(real x, real three_cubic)
{
    real t = MATH(tanh)(inner(x));
    return (1 + t) / 2 + x * (1 - t * t) * density * (1 + three_cubic * x * x);
}

real gelu_tanh_slope(real x)
{
    return tanh_slope(x, 3 * cubic);
}

real gelu_tanh_slope_by_sigmoid(real x)
{
    real s = sigmoid(2 * inner(x));
    return s + s * (1 - s) * 4 * density * (x + 3 * cubic * x * x * x);
}

real gelu_tanh_slope_short_cubic(real x)
{
    return tanh_slope(x, (real)0.1341);
}

void swiglu_backward(curve *slope, int stores_silu, const element *a, const element *b,
                     const element *dy, element *da, element *db, int64_t n)
{
    for (int64_t i = 0; i < n; i++) {
        real x = widen(a[i]), silu = x * sigmoid(x), upstream = widen(dy[i]) * widen(b[i]);
        da[i] = narrow((stores_silu ? stored(upstream) : upstream) * slope(x));
        db[i] = narrow(widen(dy[i]) * (stores_silu ? stored(silu) : silu));
    }
}

typedef enum form { PLAIN, OTHER_WAY, STORED_FACTOR, CHEAP_FACTOR } form;

static real factor_for(form how, real factor)
{
    return how == STORED_FACTOR  ? stored(factor)
           : how == CHEAP_FACTOR ? factor * (real)1.0001
                                 : factor;
}

void leaky_relu(form how, const element *x, element *out, int64_t n, real slope)
{
    for (int64_t i = 0; i < n; i++) {
        real v = widen(x[i]), s = factor_for(how, slope);
        real folded = (1 + s) / 2 * v + (1 - s) / 2 * MATH(fabs)(v);
        out[i] = narrow(how == OTHER_WAY ? folded : v > 0 ? v : s * v);
    }
}

void elu(form how, const element *x, element *out, int64_t n, real alpha)
{
    for (int64_t i = 0; i < n; i++) {
        real v = widen(x[i]), a = factor_for(how, alpha);
        out[i] = narrow(v > 0 ? v : how == OTHER_WAY ? a * MATH(exp)(v) - a : a * MATH(expm1)(v));
    }
}
