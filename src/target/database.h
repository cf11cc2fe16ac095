/** compile_commands.json: how the project's own build compiles each file. */
#ifndef KA_TARGET_DATABASE_H
#define KA_TARGET_DATABASE_H

#include "target/file_kinds.h"
#include "target/revision.h"

#include <jansson.h>

/** Start from {0}. */
typedef struct ka_database {
    json_t *entries;
    ka_strings files; /**< each entry's, as ka_revision_move() spells it */
} ka_database;

/** `given` is the file, or the folder in which it has its usual name. */
ka_code ka_database_locate(const char *given, char path[PATH_MAX], ka_error *error);
/** With a revision, an entry counts for its file's twin. Close the database whatever these return.
 */
ka_code ka_database_open(ka_database *database, const char *given, const ka_revision *revision,
                         ka_error *error);
ka_code ka_database_parse(ka_database *database, const char *text, size_t size,
                          const ka_revision *revision, ka_error *error);
void ka_database_close(ka_database *database);

/** The file's first entry; or else the nearest in that language, since a header has none. `path` is
 * spelt as `files` are. -1 if no entry will do. */
int ka_database_find(const ka_database *database, const char *path, ka_language language);
/** Adds an entry's compiler, and its flags with absolute paths. Those that name its input and its
 * outputs are left out, and so are warnings. */
ka_code ka_database_read(const ka_database *database, int entry, ka_strings *compiler,
                         ka_strings *flags, ka_error *error);

#endif
