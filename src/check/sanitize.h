/** --sanitize: a few small cases again, under NVIDIA's compute-sanitizer. */
#ifndef KA_CHECK_SANITIZE_H
#define KA_CHECK_SANITIZE_H

#include "check/check.h"

/** Reruns the smallest failure, or else some of `cases`, and adds what the tools find to the
 * result. A tool that cannot run is an error, unless the kernel has already failed. */
ka_code ka_sanitize(const ka_check_request *request, const ka_case *cases, int count,
                    ka_check_result *result, ka_error *error);

#endif
