/** The wider reference that an f64 contract needs. MPFR is loaded only for one. */
#ifndef KA_CHECK_MPFR_H
#define KA_CHECK_MPFR_H

#include "cases/problem.h"

/** Does nothing unless the problem holds f64 to ULPs of a built-in reference. */
ka_code ka_mpfr_adopt(ka_problem *problem, ka_error *error);

#endif
