/** Built kernels, found again by a key and kept only while every file that went into them is
 * unchanged. Several commands may share the cache at once. */
#ifndef KA_TARGET_CACHE_H
#define KA_TARGET_CACHE_H

#include "base/digest.h"
#include "base/file.h"
#include "base/keeper.h"

#include <time.h>

/** Start from the first two fields. */
typedef struct ka_cache_entry {
    bool is_object; /**< and not a shared one */
    ka_strings
        *inputs; /**< gets the files that went into the build, once that is found or stored */

    char folder[PATH_MAX];
    char key[KA_DIGEST_SIZE];
    char path[PATH_MAX]; /**< of the build, once found or stored */
    ka_keeper scratch;   /**< its folder is where to build, between begin and end */
    struct timespec began;
} ka_cache_entry;

/** Where builds are kept; absolute. A folder there is removed once it has been untouched for a day.
 */
ka_code ka_cache_builds_folder(char path[PATH_MAX], ka_error *error);
/** Sets `path` if there is a build that is up to date, and empties it if not. */
ka_code ka_cache_find(ka_cache_entry *entry, const char key[KA_DIGEST_SIZE], ka_error *error);
/** Makes the scratch folder, which goes at ka_cache_end(), or when this process ends. */
ka_code ka_cache_begin(ka_cache_entry *entry, ka_error *error);
/** Moves `built` into the cache, to depend on those of `inputs` that are outside the scratch,
 * and on there being no file at any of `absent`. */
ka_code ka_cache_store(ka_cache_entry *entry, const char *built, const ka_strings *inputs,
                       const ka_strings *absent, ka_error *error);
void ka_cache_end(ka_cache_entry *entry);

/** If this variable names a file, each build that is found or stored appends its inputs there, a
 * line for each, so that a parent can tell later whether a verdict still stands. */
#define KA_INPUTS_VARIABLE "KASSAY_INPUTS_FILE"
/** Appends such a line for a file that a kernel loads as it runs, unless it is the cache's own. */
void ka_cache_note_input(const char *path);
/** Whether every file in such lines is as it was. */
bool ka_cache_is_current(const char *list);

/** Adds what identifies a program: where PATH finds it, and that file's size and time. */
void ka_cache_digest_program(ka_digest *digest, const char *program);
void ka_cache_digest_list(ka_digest *digest, const ka_strings *list);

#endif
