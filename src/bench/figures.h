/** What a point reports besides its times. */
#ifndef KA_BENCH_FIGURES_H
#define KA_BENCH_FIGURES_H

#include "bench/crew.h"

/** Notes how much memory a party's processes hold, before its setups. */
void ka_figures_mark(const ka_crew *crew, int party, int64_t marks[2]);
/** Sets the memory figures, once that party and no other has made some calls. */
void ka_figures_weigh(const ka_crew *crew, int party, const int64_t marks[2], ka_timing *timing);
/** Sets the counters and the energy, from batches of their own. */
ka_code ka_figures_meter(ka_crew *crew, int party, ka_timing *timing, ka_error *error);
/** Sets the input's digest and, if the point has room for it, the evidence, from the last batch. */
ka_code ka_figures_witness(ka_crew *crew, ka_point *point, ka_error *error);
/** Sets whatever follows from the times and the memory, and measures the machine's peaks. */
void ka_figures_derive(const ka_crew *crew, ka_point *point);

#endif
