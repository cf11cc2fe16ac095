/** Tries every input of a function of one argument, on every core. */
#ifndef KA_CHECK_EXHAUSTIVE_H
#define KA_CHECK_EXHAUSTIVE_H

#include "check/check.h"

/** Refuses a problem whose inputs cannot be counted through. */
ka_code ka_exhaustive_admit(const ka_problem *problem, ka_error *error);
/** Adds a pass to the plan's result. After a failure it runs only to find the worst ULPs. */
ka_code ka_exhaustive_check(const ka_check_request *request, ka_check_result *result,
                            ka_error *error);

#endif
