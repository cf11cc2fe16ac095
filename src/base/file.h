/** Files that are whole or absent, never half-written. */
#ifndef KA_BASE_FILE_H
#define KA_BASE_FILE_H

#include "base/text.h"

#include <limits.h>
#include <signal.h>
#include <stdio.h>

/** Adds the file's bytes to `contents`, and refuses one above `limit_bytes`. */
ka_code ka_file_read(const char *path, size_t limit_bytes, ka_text *contents, ka_error *error);
/** The same, from an open file, which `path` names in messages. */
ka_code ka_file_read_rest(int file, const char *path, size_t limit_bytes, ka_text *contents,
                          ka_error *error);
ka_code ka_file_write(const char *path, const void *bytes, size_t count, ka_error *error);
/** Writes the text unless it has failed, and frees it. */
ka_code ka_text_save(ka_text *text, const char *path, ka_error *error);

/** A file being written under a temporary name. Ctrl-C is held back until it is committed or
 * abandoned. A path that is not a regular file, such as /dev/stdout, is written directly. */
typedef struct ka_output {
    FILE *stream;
    char path[PATH_MAX], temporary[PATH_MAX];
    sigset_t mask;
} ka_output;

ka_code ka_output_open(ka_output *output, const char *path, ka_error *error);
/** Closes the stream, reports any failed write, and gives the file its name. */
ka_code ka_output_commit(ka_output *output, ka_error *error);
void ka_output_abandon(ka_output *output);

/** Holds back the signals that end a program, so that a clean-up can finish first. */
void ka_interrupts_hold(sigset_t *before);
void ka_interrupts_release(const sigset_t *before);

/** "folder/name"; an error if that is too long. */
ka_code ka_path_join(char path[PATH_MAX], const char *folder, const char *name, ka_error *error);
/** What follows the last dot of the last component, without the dot; "" if there is none. */
const char *ka_path_extension(const char *path);
/** What follows the last slash, or the whole path. */
const char *ka_path_name(const char *path);
/** Whether its extension is in a list in which each is followed by a space: "c cpp ". */
bool ka_path_is_among(const char *path, const char *extensions);
/** Makes the folder and any parents it lacks. */
ka_code ka_folder_make(const char *path, ka_error *error);
/** Removes the folder and all in it, without following links. */
void ka_folder_remove(const char *path);
/** Removes the files and the folders in it that have not changed for so many seconds. */
void ka_folder_sweep(const char *folder, int file_age_s, int folder_age_s);
/** A writable cache folder: $KASSAY_CACHE, else the user's, else a private one under $TMPDIR. */
ka_code ka_cache_folder(char path[PATH_MAX], ka_error *error);

#endif
