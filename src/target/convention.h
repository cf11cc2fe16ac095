/** Holds hand-written functions to the calling convention. The linker sends each call of one
 * through convention_glue.S, which plants canaries in the callee-saved registers and looks at them,
 * at the stack and at the flags when the function returns. */
#ifndef KA_TARGET_CONVENTION_H
#define KA_TARGET_CONVENTION_H

#include "base/embedded.h"
#include "target/convention_record.h"
#include "target/source.h"

#include <signal.h>

/** For the build: adds the glue's source to `glue`, and what the linker needs to `flags`; or
 * nothing, if no function is to be watched. `objects` are those that were compiled or assembled.
 * Write ka_convention_files beside the glue. */
void ka_convention_plan(const ka_source *source, const ka_strings *objects, ka_text *glue,
                        ka_strings *flags);

extern const ka_embedded ka_convention_files[];

/* For the worker. */

#define KA_WATCH_RECORD "kassay_watch"

/** Watches the first calls from now on. */
void ka_watch_begin(ka_watch *watch);
/** Stops, and says how the convention was broken and what was merely rude; each may stay empty. */
void ka_watch_end(ka_watch *watch, char *breach, char *caution, size_t size);
/** For a signal handler: says so if the crash is a watched function's return to a wrong address. */
void ka_watch_explain_crash(const siginfo_t *about, const void *context, char *breach, size_t size);

#endif
