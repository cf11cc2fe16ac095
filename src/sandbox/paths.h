/** Which files a confined process can reach: Landlock. */
#ifndef KA_SANDBOX_PATHS_H
#define KA_SANDBOX_PATHS_H

#include "base/common.h"

/** Versions of Landlock: the first that guards truncation, and the first that guards signals. */
enum { KA_LANDLOCK_NEEDED = 3, KA_LANDLOCK_SCOPES = 6 };

/** Refuses a system that cannot provide the sandbox, and says why. Sets Landlock's version. */
ka_code ka_sandbox_probe(int *abi, ka_error *error);
/** Leaves this thread the system's files, the GPUs, and what the rules (sandbox/rules.h) name.
 * `shared_file` is one more that it may rewrite, or "". */
ka_code ka_paths_confine(char *const *rules, const char *shared_file, int abi, ka_error *error);

#endif
