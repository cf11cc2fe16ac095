/** What a check covered, and what it did not. */
#ifndef KA_CHECK_COVERAGE_H
#define KA_CHECK_COVERAGE_H

#include "check/check.h"

/** What the run had to leave out. Start from {0}. */
typedef struct ka_omissions {
    int unpaid, too_slow, over_budget, after_failures, sampled;
    ka_case first_too_slow;
    ka_strings refusals; /**< the first few reasons that the kernel gave for declining */
    int64_t most_declined[KA_MAX_DIMS];
    int zeros_pass,
        ordinary; /**< cases of ordinary values that zeros would pass, and all of them */
} ka_omissions;

/** Counts a case that ran to a verdict. */
void ka_coverage_add(ka_check_result *result, const ka_case *c);
/** Writes `not_covered`. */
void ka_coverage_explain(const ka_check_request *request, const ka_omissions *omitted,
                         ka_check_result *result);

#endif
