/** The cases of a whole problem at one set of sizes. They depend only on their number and the
 * seed, and end at the first failure, since each may be dear. */
#ifndef KA_CHECK_RUNG_CASES_H
#define KA_CHECK_RUNG_CASES_H

#include "check/source.h"
#include "target/outline.h"

typedef struct ka_rung_cases {
    ka_case_source source;
    const ka_outline *outline;
    uint64_t seed;
    int planned;
    /** Cases of another rung to start with: one that failed there, after the one before it. */
    const ka_case *leads;
    int lead_count;

    ka_case latest[2]; /**< the second ran last */
    bool failed;
    ka_miss lead_worst; /**< the furthest element of the last lead, wrong or not */
} ka_rung_cases;

ka_rung_cases ka_rung_cases_of(const ka_outline *outline, uint64_t seed, const ka_case *leads,
                               int lead_count, int planned);

#endif
