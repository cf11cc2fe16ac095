/** Checks a solution to a problem that declares its workloads. */
#ifndef KA_CHECK_WORKLOADS_H
#define KA_CHECK_WORKLOADS_H

#include "check/rungs.h"

/** Whether the outline is of such a problem. */
bool ka_outline_has_workloads(const ka_outline *outline);
/** As ka_rungs_run(), which it starts with. It goes on to the other workloads until one fails, and
 * then sets the result's `workloads`; also after an error, if the solution could not be loaded. */
ka_code ka_workloads_run(ka_rungs *rungs, const ka_check_request *given, const ka_source *solution,
                         ka_check_result *result, ka_error *error);

#endif
