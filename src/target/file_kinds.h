/** What a native build does with a file, by its name. */
#ifndef KA_TARGET_FILE_KINDS_H
#define KA_TARGET_FILE_KINDS_H

#include <stdbool.h>

typedef enum ka_language {
    KA_LINKED, /**< it goes straight to the linker */
    KA_C,
    KA_CXX,
    KA_CUDA,
    KA_GAS,
    KA_NASM
} ka_language;

typedef struct ka_file_kind {
    const char *extensions; /**< each followed by a space */
    ka_language language;
    bool header;
} ka_file_kind;

/** NULL for a name that says nothing. */
const ka_file_kind *ka_file_kind_of(const char *path);
bool ka_file_is_in(const char *path, ka_language language);
/** Whether it is a source that a shim can include. */
bool ka_file_is_includable(const char *path);
bool ka_file_is_shared_library(const char *path);

#endif
