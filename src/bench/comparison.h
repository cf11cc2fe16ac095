/** What the two sides' builds say before either has run. */
#ifndef KA_BENCH_COMPARISON_H
#define KA_BENCH_COMPARISON_H

#include "bench/sides.h"

/** `opened` is what ka_sides_open() returned, and this returns it in turn. If the baseline failed
 * only because its revision lacks the function, the error comes to say so. */
ka_code ka_comparison_make(const ka_bench_job *job, ka_lineup lineup, ka_code opened,
                           ka_comparison *comparison, ka_error *error);

#endif
