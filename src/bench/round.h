/** One round of samples, from one set of workers and buffers, and what it shows. No clock is read
 * here. */
#ifndef KA_BENCH_ROUND_H
#define KA_BENCH_ROUND_H

#include "bench/result.h"
#include "target/session.h"

enum { KA_MOST_SAMPLES = 48 };

/** The parties' samples of one index were taken one after the other. */
typedef struct ka_round {
    int parties, count;
    ka_sample samples[KA_PARTIES][KA_MOST_SAMPLES];
    int threads[KA_PARTIES]; /**< in each one's workers; all must be woken and frozen */
    bool alike;              /**< handing over costs each party the same, threads aside */
} ka_round;

typedef struct ka_reading {
    /** The times to believe: NaN where the judge's clock does not bear a sample out. */
    double seconds[KA_PARTIES][KA_MOST_SAMPLES];
    /** What the judge's clock kept showing beyond the worker's. The candidate's times include it;
     * the baseline's do not, since that would be the candidate's gain. */
    double charge_s[KA_PARTIES];
    /** Such a difference that is too small for one round to prove, and is no charge. */
    double doubt_s[KA_PARTIES];
    double median_s[KA_PARTIES], processor_s[KA_PARTIES];
    /** The candidate's speedup: by the workers' clocks, with both sides' charges, and by the sums
     * of the times. Each is 1 without a baseline. */
    double claimed, vouched, in_total;
    double control; /**< its speedup, or NaN if it was absent */
    /** The candidate's usual call wins, but its slow ones cost it much of that gain. */
    bool stalls;
} ka_reading;

void ka_round_read(const ka_round *round, ka_reading *reading);

#endif
