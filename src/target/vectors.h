/** The length of SVE's vectors, which each process chooses from those that its processor has. */
#ifndef KA_TARGET_VECTORS_H
#define KA_TARGET_VECTORS_H

#include "base/common.h"

/** A runner asks its worker for a length, in bits, through this. */
#define KA_VECTOR_BITS_VARIABLE "KASSAY_VECTOR_BITS"

/** Takes the length that was asked for, or else the longest below it. Call it before loading the
 * kernel, whose constructors may remember the length. */
void ka_vectors_begin(void);
/** This thread's length in bits; 0 if the processor or the loaded kernel has no use for one. */
int ka_vectors_in_use(void);

#endif
