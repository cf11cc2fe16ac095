/** Statistics of timings: pure functions of samples. */
#ifndef KA_BENCH_STATS_H
#define KA_BENCH_STATS_H

#include "base/common.h"

/** The share of runs whose intervals all hold the truth, however early each run stops. */
#define KA_CONFIDENCE 0.99

typedef struct ka_summary {
    int64_t count;
    double median, p20, p80, least, mean; /**< NaN without samples */
} ka_summary;

/** Sorts `samples`. Percentiles interpolate between neighbours, as NumPy's do. */
ka_summary ka_summarise(double *samples, int64_t count);

/** A ratio of times. The ends are 0 and infinity while there is too little to go by. */
typedef struct ka_estimate {
    double value, low, high;
} ka_estimate;

enum { KA_LEAST_ROUNDS = 6, KA_MOST_ROUNDS = 256 };

/** Whether the measurements might have gone on. One that was always going to be the last, because
 * the time is up, allows a narrower interval. */
typedef enum ka_look { KA_LOOK_EARLY, KA_LOOK_LAST } ka_look;

/** From up to KA_MOST_ROUNDS independent measurements of a ratio, a few of which may be wild. The
 * interval is never narrower than a share `least_margin` to either side. */
ka_estimate ka_estimate_ratio(const double *ratios, int count, ka_look look, double least_margin);

typedef enum ka_speed {
    KA_SPEED_NONE, /**< nothing was compared */
    KA_FASTER,
    KA_SLOWER,
    KA_SAME,
    KA_UNDECIDED
} ka_speed;

/** NULL for KA_SPEED_NONE. */
extern const char *const ka_speed_names[];

/** `noise` is the share by which two times may differ and still be the same. */
ka_speed ka_speed_of(ka_estimate speedup, double noise);
/** True once the interval holds neither edge of the noise, nor `required` (0 for none). */
bool ka_speed_is_settled(ka_estimate speedup, double noise, double required);

/** True once the last `patience` of these successive times are no real gain on those before. */
bool ka_times_are_stable(const double *times, int count, int patience);
/** How many of them it took to come near the best, which `*best` is set to. */
int ka_times_settle_after(const double *times, int count, double *best);

#endif
