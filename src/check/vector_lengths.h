/** Checks an SVE kernel again at other lengths of vectors, a pass for each. */
#ifndef KA_CHECK_VECTOR_LENGTHS_H
#define KA_CHECK_VECTOR_LENGTHS_H

#include "check/check.h"

/** `result` is that of the first length. This does nothing for any other kind of kernel. */
ka_code ka_vector_lengths_check(const ka_check_request *request, ka_check_result *result,
                                ka_error *error);

#endif
