/** Finding the functions that a line calls in its sources, without parsing them. A wrong guess
 * costs a failed compilation, never a wrong build. */
#ifndef KA_TARGET_CALLEES_H
#define KA_TARGET_CALLEES_H

#include "base/text.h"

/** Adds the names that the line calls, less keywords such as `for`. The line may be NULL. */
void ka_callees_of_line(const char *line, ka_strings *called);

/** Whether the C or C++ text defines that function. If another file could call it, its declaration
 * is added to `prototype`, which may be NULL. */
bool ka_text_defines(const char *text, const char *name, ka_text *prototype);
/** The same for each of the names, in a file. False unless that is a source in C, C++ or CUDA. */
bool ka_file_defines_any(const char *path, const ka_strings *names, ka_text *prototypes);

/** Whether the word is anywhere in the file, which may be a library. */
bool ka_file_has_word(const char *path, const char *word);

#endif
