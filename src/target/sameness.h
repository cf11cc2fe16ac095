/** Whether two builds are the same code. A yes is certain; a no may only mean that it is not known.
 */
#ifndef KA_TARGET_SAMENESS_H
#define KA_TARGET_SAMENESS_H

#include "target/target.h"

/** Notes in a built library, after its last byte, a digest of what its line can reach in `object`,
 * which is the same code before linking. It does nothing if that cannot be followed. */
void ka_sameness_stamp(const char *library, const char *object);

bool ka_targets_are_identical(const ka_source *const sources[2], const ka_target *const targets[2]);

#endif
