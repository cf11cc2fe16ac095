/** How a kernel's second build, which reports its branches, differs from the user's. */
#ifndef KA_TARGET_TRACING_FLAGS_H
#define KA_TARGET_TRACING_FLAGS_H

#include "base/embedded.h"
#include "target/source.h"

/** The one file to link in, and its flags. */
extern const ka_embedded ka_coverage_hook_files[];
#define KA_COVERAGE_HOOK_FLAGS "-O1 -fvisibility=hidden -DKASSAY_DEFINE_HOOKS"

/** Turns the user's flags into those of that build. */
void ka_tracing_change_cflags(ka_tracing tracing, ka_strings *cflags);
void ka_tracing_change_libs(ka_tracing tracing, bool cuda, ka_strings *libs);
/** Adds what only some compilers take. `version` is what this one's --version prints. */
void ka_tracing_suit_compiler(const char *version, ka_strings *cflags);

#endif
