/** The plan's pass, and then the pass over the paths that the kernel's own branches lead to. */
#ifndef KA_CHECK_STEERED_H
#define KA_CHECK_STEERED_H

#include "check/check.h"
#include "steer/head_start.h"

/** As ka_check_run() on `plan`, while the kernel is explored; and if that passes, adds the second
 * pass, where there is any case for one, and the first one's `branches`. `source` is the
 * candidate's, or NULL for --no-steer. */
ka_code ka_check_steered(const ka_check_request *request, const ka_source *source,
                         ka_head_start *head_start, ka_case_source *plan, ka_check_result *result,
                         ka_error *error);

#endif
