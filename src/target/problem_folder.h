/** Finds the files of a problem that is a folder: SOL-ExecBench's, FlashInfer-Bench's or GPU
 * MODE's. python/kassay/_formats reads them. */
#ifndef KA_TARGET_PROBLEM_FOLDER_H
#define KA_TARGET_PROBLEM_FOLDER_H

#include "base/text.h"

#include <jansson.h>

bool ka_problem_is_folder(const char *path);

/** Adds every file of the problem to `files`, the chief one first, and sets `layout`, which the
 * caller owns. `solution` is read only to choose among several definitions. The layout has "reads",
 * which lists the paths that a sandbox must allow, and either of:
 *   "definition" and "workloads", two paths; and "blobs", where each folder of tensors really is;
 *   "task", with task.yml's values as text; and "modules", the path of each of its files. */
ka_code ka_problem_folder_read(const char *folder, const char *solution, json_t **layout,
                               ka_strings *files, ka_error *error);

/** A YAML document, with each scalar as a string. NULL after an error. */
json_t *ka_task_parse(const char *text, size_t size, const char *label, ka_error *error);

#endif
