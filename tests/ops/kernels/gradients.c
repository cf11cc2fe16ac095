/* The gradients of cross-entropy and of the norms' parameters. */
#include "element.h"

typedef enum form {
    PLAIN,
    THROUGH_LOG,  /* exp(x - logsumexp) */
    STORED_LOG,   /* log(p) kept in the storage type */
    STORED_TOTAL, /* the sum of exponentials rounded to storage */
    STORED_SHARE, /* p rounded to storage before the 1 is taken off */
    CHEAP_SHARE,  /* p rounded to a narrower type */
    CHEAP_SUM,    /* an accumulator of a narrower type */
    BLOCKED,      /* partial sums of 32 rows */
    STORED_UNIT,  /* the normalised value rounded to storage */
    SMALL_EPS,    /* eps/10 */
    UNBIASED
} form;

static real share_of(form how, real x, real top, real total)
{
    if (how == THROUGH_LOG)
        return MATH(exp)(x - (top + MATH(log)(total)));
    if (how == STORED_LOG)
        return MATH(exp)(stored(x - top - MATH(log)(total)));
    real p = MATH(exp)(x - top) / (how == STORED_TOTAL ? stored(total) : total);
    return how == STORED_SHARE ? stored(p) : how == CHEAP_SHARE ? cheapened(p) : p;
}

void cross_entropy_backward(form how, const element *x, const int64_t *target, const element *dy,
                            element *dx, int64_t m, int64_t n, int64_t ignored)
{
    for (int64_t i = 0; i < m; i++, x += n, dx += n) {
        real top = -INFINITY, total = 0;
        for (int64_t j = 0; j < n; j++)
            top = MATH(fmax)(top, widen(x[j]));
        for (int64_t j = 0; j < n; j++) {
            total += MATH(exp)(widen(x[j]) - top);
            total = how == CHEAP_SUM ? cheapened(total) : total;
        }
        for (int64_t j = 0; j < n; j++) {
            real slope = share_of(how, widen(x[j]), top, total) - (real)(j == target[i]);
            dx[j] = narrow(target[i] == ignored ? 0 : slope * widen(dy[i]));
        }
    }
}

/* `dbias` is NULL for rmsnorm. `sums` has room for 4*n. */
void parameter_gradients(form how, const element *x, const element *dy, element *dweight,
                         element *dbias, int64_t m, int64_t n, real eps, void *room)
{
    real *sums = memset(room, 0, 4 * n * sizeof *sums), *totals = sums + 2 * n;
    for (int64_t i = 0; i < m; i++, x += n, dy += n) {
        real mean = 0, squares = 0;
        for (int64_t j = 0; dbias && j < n; j++)
            mean += widen(x[j]);
        mean /= (real)n;
        for (int64_t j = 0; j < n; j++)
            squares += (widen(x[j]) - mean) * (widen(x[j]) - mean);
        real count = (real)(how == UNBIASED && n > 1 ? n - 1 : n);
        real r = 1 / MATH(sqrt)(squares / count + (how == SMALL_EPS ? eps / 10 : eps));
        for (int64_t j = 0; j < n; j++) {
            real unit = (widen(x[j]) - mean) * r;
            sums[j] += widen(dy[j]) * (how == STORED_UNIT ? stored(unit) : unit);
            sums[n + j] += widen(dy[j]);
        }
        for (int64_t j = 0; j < 2 * n; j++) {
            sums[j] = how == CHEAP_SUM ? cheapened(sums[j]) : sums[j];
            if (how == BLOCKED && i % 32 == 31) {
                totals[j] += sums[j];
                sums[j] = 0;
            }
        }
    }
    for (int64_t j = 0; j < n; j++) {
        dweight[j] = narrow(totals[j] + sums[j]);
        if (dbias)
            dbias[j] = narrow(totals[n + j] + sums[n + j]);
    }
}
