/** A git revision of the user's project, laid out in the cache. The working tree, its index and its
 * repository are only read. */
#ifndef KA_TARGET_REVISION_H
#define KA_TARGET_REVISION_H

#include "base/digest.h"
#include "base/file.h"

typedef struct ka_revision {
    char commit[KA_DIGEST_SIZE];
    char root[PATH_MAX]; /**< of the working tree; absolute, with no links */
    char tree[PATH_MAX]; /**< likewise, of the revision's files */
} ka_revision;

/** Sets `commit` and `root`. The repository is that of the first of `files`, if that is a source;
 * otherwise, or with a `build`, that of the current folder. */
ka_code ka_revision_resolve(ka_revision *revision, const char *name, const ka_strings *files,
                            const char *build, ka_error *error);
/** After that, sets `tree`. The first time, this writes the files, submodules included, and runs
 * `build` among them unless it is NULL. */
ka_code ka_revision_lay_out(ka_revision *revision, const char *build, ka_error *error);

/** Sets `twin` to the same place in the revision, whether or not there is such a file. False if the
 * path lies outside the working tree. */
bool ka_revision_twin(const ka_revision *revision, const char *path, char twin[PATH_MAX]);
/** The reverse; false for a path outside the revision's files. */
bool ka_revision_origin(const ka_revision *revision, const char *path, char origin[PATH_MAX]);
/** A ka_path_mover: to the twin if the revision has one, and otherwise to the path's one absolute
 * spelling. `revision` may be NULL. */
void ka_revision_move(const void *revision, const char *path, bool doubtful, char moved[PATH_MAX]);
/** False unless both can be read. */
bool ka_files_differ(const char *path, const char *other);
/** Whether git knows this file of the working tree. */
bool ka_revision_is_tracked(const ka_revision *revision, const char *path);

#endif
