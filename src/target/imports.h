/** The Python files that others may import from beside them, found without running any. */
#ifndef KA_TARGET_IMPORTS_H
#define KA_TARGET_IMPORTS_H

#include "base/digest.h"
#include "base/text.h"

/** Both of these add what they find to `files`, and give up at a few hundred. */
/** Whether any holds one of the words, which end at NULL; or true, on giving up. */
bool ka_imports_mention(ka_strings *files, const char *const *words);
/** Adds their names and contents. False on giving up. */
bool ka_imports_digest(ka_strings *files, ka_digest *digest);

#endif
