/** A digest of the code that a call can reach, which the rest of its files leave unchanged. */
#ifndef KA_TARGET_REACH_H
#define KA_TARGET_REACH_H

#include "base/digest.h"

/** `object` is a relocatable ELF64 file with a section for each function and variable. The digest
 * covers what the symbols in `roots`, which ends at NULL, and the constructors refer to, however
 * indirectly. False if the first root is not defined there, or the file cannot be followed. */
bool ka_reach_digest(const char *object, size_t size, const char *const *roots,
                     char hex[KA_DIGEST_SIZE]);

#endif
