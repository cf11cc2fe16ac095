/** A batch as graders report it: the share that is correct and faster than each of several factors,
 * and pass@k for each problem. */
#ifndef KA_VALIDATE_SHARES_H
#define KA_VALIDATE_SHARES_H

#include "report/json.h"
#include "validate/request.h"

/** The chance that `k` solutions, drawn without replacement from `count`, hold one of the `good`.
 * That estimates without bias the chance for `k` new ones. */
double ka_pass_at_k(int count, int good, int k);

/** Adds to a report that has its "kernels", in the order of the config, and its "summary". */
void ka_shares_add(json_t *report, const ka_validation *request);

#endif
