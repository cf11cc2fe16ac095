/** Blocks of host addresses between inaccessible pages. A kernel that touches those pages is noted
 * and let go on, since a crash would cost a new OpenCL context at every step of a shrink. */
#ifndef KA_TARGET_DEVICE_GUARD_H
#define KA_TARGET_DEVICE_GUARD_H

#include "target/device/runtime.h"

/** Only if `accessible` is there memory behind the addresses. NULL if it fails. */
char *ka_guard_map(size_t bytes, bool accessible);
void ka_guard_unmap(char *block);
/** As a device's trespassed(). No kernel may be running. */
bool ka_guard_trespassed(char *block, int64_t *offset_bytes, bool *wrote);

#endif
