/** Globs in kassay.yaml. */
#ifndef KA_VALIDATE_PATTERN_H
#define KA_VALIDATE_PATTERN_H

#include "base/text.h"

/** False for the name of a file that exists, whatever characters it has. */
bool ka_is_pattern(const char *path);
/** Fills `matches` with the files, sorted. A component of two stars stands for up to 12 folders. */
void ka_pattern_match(const char *pattern, ka_strings *matches);
/** Adds `value`, with each {stem} replaced by the name of `path` less its folder and extension. */
void ka_pattern_fill(ka_text *text, const char *value, const char *path);

#endif
