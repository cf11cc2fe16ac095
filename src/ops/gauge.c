/* Each addition rounds at the size of a partial sum. Independent errors grow with the root of
 * their number. Where terms are constant, smooth, or too small to register, the errors share a
 * sign and add up instead: those terms are said to drift.
 *
 * Equal terms also round alike, wherever they lie: a partial sum is a whole number of its last
 * place, so what an addition loses depends on the term alone. Groups of n[k] equal terms are
 * independent of each other, and lose sqrt(sum of (n[k]*e[k])^2), with e[k] the most that one can.
 * A term equals another that is drawn at random with the chance n[k]/K. So a witness is drawn for
 * each stretch of the terms, and K times the sum of e^2 over its matches estimates that square.
 * docs/bounds.md gives R in full, with its measurements. */
#include "ops/gauge.h"

#include <math.h>

/* Up to this many terms, the part for independent errors covers the worst that could happen. */
enum { ALWAYS_COVERED = 16, SHORTEST_STRETCH = 12 };

static double larger(double a, double b)
{
    return a > b ? a : b;
}

static double combine(const ka_arithmetic *arithmetic, int64_t n, double size, double drifting,
                      double matching)
{
    drifting = larger(drifting, sqrt((double)n * matching));
    double truncation = arithmetic->tensor_cores ? (double)n * size / 16 : 0;
    return sqrt((double)n) * size + drifting / arithmetic->u / 2 + truncation;
}

/* About sqrt(K) witnesses meet any group that is large enough to matter. Their stretches differ in
 * length, so that no period of the terms keeps in step with them. */
static int64_t stretch_after(int64_t index)
{
    return SHORTEST_STRETCH + (int64_t)sqrt((double)index);
}

static double matching_sum(const double *terms, int64_t n, double rounding)
{
    double total = 0;
    for (int64_t at = 0, end; at < n; at = end) {
        double witness = terms[at], error = fabs(witness) < rounding ? witness : rounding;
        double matches = 0;
        end = at + stretch_after(at);
        int64_t last = ka_min(end, n - 1);
#pragma omp simd reduction(+ : matches)
        for (int64_t k = at + 1; k <= last; k++)
            matches += terms[k] == witness ? 1 : 0;
        total += matches * error * error;
    }
    return total;
}

double ka_gauge_sum(const ka_eval *eval, const double *terms, int64_t n)
{
    ka_extent walk = eval->rows->walk(terms, n);
    double size = walk.reach + sqrt(walk.squares), rounding = eval->arithmetic.u * size;
    return combine(&eval->arithmetic, n, size,
                   eval->rows->smooth_sum(terms, 4 * rounding, rounding, n),
                   n > ALWAYS_COVERED ? matching_sum(terms, n, rounding) : 0);
}

void ka_running_sum_add(ka_running_sum *running, const ka_arithmetic *arithmetic, double term)
{
    running->sum += term;
    running->squares += term * term;
    running->reach = larger(fabs(running->sum), running->reach);
    double rounding = arithmetic->u * (running->reach + sqrt(running->squares));
    if (running->count++ >= 2 &&
        fabs(term - 2 * running->last + running->before_last) <= 4 * rounding)
        running->drifting += fabs(term) < rounding ? fabs(term) : rounding;
    double error = fabs(term) < rounding ? term : rounding;
    running->matching += term == running->witness ? error * error : 0;
    if (running->count > running->next_witness) {
        running->witness = term;
        running->next_witness += stretch_after(running->next_witness);
    }
    running->before_last = running->last;
    running->last = term;
}

double ka_running_sum_gauge(const ka_running_sum *running, const ka_arithmetic *arithmetic)
{
    return combine(arithmetic, running->count, running->reach + sqrt(running->squares),
                   running->drifting, running->count > ALWAYS_COVERED ? running->matching : 0);
}

int64_t ka_gauge_rises(const double *x, int64_t n)
{
    int64_t rises = 0;
    double highest = -INFINITY;
    for (int64_t k = 0; k < n; k++) {
        rises += x[k] > highest;
        highest = larger(x[k], highest);
    }
    return rises;
}
