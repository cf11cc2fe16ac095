/** Recognisable garbage, for memory that a kernel must not read or must not write. */
#ifndef KA_TARGET_POISON_H
#define KA_TARGET_POISON_H

#include "cases/case.h"

/** Eight bytes of poisoned elements. Each buffer has its own, so that copying one buffer's padding
 * over another's shows; and the NaN is a signalling one, so that any arithmetic on it shows. */
uint64_t ka_poison_word(ka_poison poison, ka_dtype dtype, int buffer);

/** `at` must be the start of an element. */
void ka_poison_fill(char *at, int64_t bytes, uint64_t word);
/** The offset of the first byte that is not as filled, or -1. */
int64_t ka_poison_find_change(const char *at, int64_t bytes, uint64_t word);

#endif
