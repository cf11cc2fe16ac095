/** A kernel that runs under another program, such as an emulator. Its worker, the guest, is built
 * from kassay's own sources by the kernel's compiler, so nothing else has to be installed. */
#ifndef KA_TARGET_GUEST_H
#define KA_TARGET_GUEST_H

#include "target/target.h"

/** If the source names a runner, or the built target is for another processor: sets the target's
 * command, environment, `runner` and `emulated`. Either way, it reads the lengths of vectors. */
ka_code ka_guest_prepare(const ka_source *source, ka_target *target, ka_error *error);
/** Adds those of a compiler's flags that say which system it builds for, such as --target. */
void ka_guest_add_system_flags(const ka_strings *flags, ka_strings *to);

#endif
