/** The sum gauge R(t): how far rounding can move a sum of terms, in units of u, in any of the
 * orders that kernels use. docs/bounds.md derives it. */
#ifndef KA_OPS_GAUGE_H
#define KA_OPS_GAUGE_H

#include "ops/eval.h"

double ka_gauge_sum(const ka_arithmetic *arithmetic, const double *terms, int64_t n);
/** gauges[k] is R of terms[0..k]. */
void ka_gauge_running_sum(const ka_arithmetic *arithmetic, const double *terms, int64_t n,
                          double *gauges);
/** How often the running maximum rises: each rise rescales an online softmax. */
int64_t ka_gauge_rises(const double *x, int64_t n);

#endif
