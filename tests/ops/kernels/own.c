/* Operators outside the catalogue, whose bound is estimated from the PLAIN form. */
#include "element.h"

typedef enum form {
    PLAIN,
    BACKWARDS,    /* the other order of summing */
    IN_DOUBLE,    /* a more accurate accumulator */
    CHEAP_FACTOR, /* each term's factor rounded to a narrower type */
    CHEAP_SUM     /* an accumulator of a narrower type */
} form;

static double add(form how, double sum, real factor, real value)
{
    real term = (how == CHEAP_FACTOR ? cheapened(factor) : factor) * value;
    if (how == IN_DOUBLE)
        return sum + term;
    return how == CHEAP_SUM ? cheapened((real)sum + term) : (real)sum + term;
}

/* Softened gravity. */
void forces(form how, const element *pos, element *force, int64_t n)
{
    for (int64_t i = 0; i < n; i++) {
        double sum[3] = {0};
        for (int64_t step = 0; step < n; step++) {
            int64_t j = how == BACKWARDS ? n - 1 - step : step;
            real d[3], squared = (real)0.25;
            for (int axis = 0; axis < 3; axis++) {
                d[axis] = widen(pos[3 * j + axis]) - widen(pos[3 * i + axis]);
                squared += d[axis] * d[axis];
            }
            real pull = 1 / (squared * MATH(sqrt)(squared));
            for (int axis = 0; axis < 3; axis++)
                sum[axis] = add(how, sum[axis], pull, d[axis]);
        }
        for (int axis = 0; axis < 3; axis++)
            force[3 * i + axis] = narrow((real)sum[axis]);
    }
}

/* A dense layer with a softsign. */
void layer(form how, const element *w, const element *x, element *y, int64_t m, int64_t n)
{
    for (int64_t i = 0; i < m; i++) {
        double sum = 0;
        for (int64_t step = 0; step < n; step++) {
            int64_t j = how == BACKWARDS ? n - 1 - step : step;
            sum = add(how, sum, widen(w[i * n + j]), widen(x[j]));
        }
        y[i] = narrow((real)sum / (1 + MATH(fabs)((real)sum)));
    }
}
