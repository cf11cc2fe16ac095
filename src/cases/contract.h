/** A contract in ULPs, which takes the place of the derived bound. */
#ifndef KA_CASES_CONTRACT_H
#define KA_CASES_CONTRACT_H

#include "cases/problem.h"

/** Holds a problem whose types are settled to that many; 0 changes nothing. */
ka_code ka_problem_hold_to_ulps(ka_problem *problem, double ulps, ka_error *error);
/** Whether each output seems to come from the inputs at its own place. For a user's operator that
 * goes by the shapes alone. */
bool ka_problem_is_elementwise(const ka_problem *problem);
/** Whether some output is f64, whose ULPs a reference in fp64 cannot count. */
bool ka_problem_has_f64_output(const ka_problem *problem);

#endif
