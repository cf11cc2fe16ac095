/** A kernel as it was at a revision, and how the present one differs from that. */
#ifndef KA_TARGET_HISTORY_H
#define KA_TARGET_HISTORY_H

#include "target/revision.h"
#include "target/source.h"

/** What an open source with a `rev` owns. */
struct ka_past {
    ka_revision revision;
    ka_text cflags, libs;
    char compile_commands[PATH_MAX];
};

/** NULL for a source of the working tree. */
static inline const ka_revision *ka_source_revision(const ka_source *source)
{
    return source->past ? &source->past->revision : NULL;
}

/** Runs the source's --build; or with a `rev`, lays that out and points the source's paths there.
 * Its lists must be its own. */
ka_code ka_history_open(ka_source *source, ka_error *error);
void ka_history_close(ka_source *source);

/* Each of these compares a kernel, whose build read `inputs`, with an `old` one
 * that has a revision. */

/** Adds the project's files that went into the kernel and have changed since, from its root. */
void ka_history_changes(const ka_source *source, const ka_strings *inputs, const ka_source *old,
                        ka_strings *changed);
/** Sets `name` to a function of the old one's line that the project has gained since, if any. */
bool ka_history_gained(const ka_source *source, const ka_strings *inputs, const ka_source *old,
                       char *name, size_t size);

#endif
