/** The rounds of one point so far, and the verdict that they support. No clock is read here. */
#ifndef KA_BENCH_LEDGER_H
#define KA_BENCH_LEDGER_H

#include "bench/round.h"

/** Set the first four fields, and zero the rest. */
typedef struct ka_ledger {
    int parties;
    double noise, required_speedup;
    bool same_workers; /**< in every round, so that the rounds cannot show a worker's own bias */

    ka_look look; /**< for the caller to set once the time is up */
    int rounds, control_rounds, stalled_rounds, charged_rounds[KA_PARTIES];
    /** Sums over the rounds: the candidate's doubtful time beyond the baseline's, and its median.
     */
    double doubt_s, candidate_s;
    /** The speedups of each round, as in ka_reading. Without a baseline, the first two hold the
     * candidate's times. */
    double claimed[KA_MOST_ROUNDS], vouched[KA_MOST_ROUNDS], in_total[KA_MOST_ROUNDS];
    double control[KA_MOST_ROUNDS];
} ka_ledger;

void ka_ledger_add(ka_ledger *ledger, const ka_reading *reading);
/** True if more rounds would not change the answer. */
bool ka_ledger_is_settled(const ka_ledger *ledger);
/** True if the answer is undecided, and `times` as many rounds would probably decide it. */
bool ka_ledger_is_close(const ka_ledger *ledger, double times);
/** Sets the point's verdicts and estimates, and adds any warnings, which name its label. */
void ka_ledger_conclude(const ka_ledger *ledger, ka_point *point, ka_strings *warnings);

#endif
