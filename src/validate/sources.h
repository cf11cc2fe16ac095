/** The project's files that a kernel is made of, found without building it. */
#ifndef KA_VALIDATE_SOURCES_H
#define KA_VALIDATE_SOURCES_H

#include "report/json.h"
#include "validate/config.h"

/** A new object, {path: SHA-256}: the entry's files, those that its settings name, and what those
 * include or import, whether or not a build would take that branch. `memo` is an object that
 * spares reading a file twice; share it between entries for as long as no file changes. */
json_t *ka_sources_find(const ka_entry *entry, json_t *memo);
/** Whether each file in such an object still has that digest. */
bool ka_sources_are_current(const json_t *sources);

/** Adds to the array `names` each file that a text may refer to, as it spells it. */
void ka_sources_mentioned(const char *text, bool python, json_t *names);

#endif
