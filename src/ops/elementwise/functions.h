/** What the functions of a maths library share with the sweep over every input. */
#ifndef KA_OPS_FUNCTIONS_H
#define KA_OPS_FUNCTIONS_H

#include "ops/op.h"

/** The values whose bits count up from the task's origin. They stop at the end of their class
 * (subnormal, normal or neither) and at the ends of a --range. The first pattern is for arguments
 * that a kernel must get right, and the second for those that only warn. No plan has them. */
extern const ka_pattern ka_consecutive_patterns[2];

/** The first bits after those of the same sign and class. */
int64_t ka_bits_class_end(ka_dtype dtype, int64_t bits);
/** Whether the operator is defined only above zero; and whether at zero too. */
bool ka_op_needs_positive(const ka_op *op);
bool ka_op_needs_nonzero(const ka_op *op);

#endif
