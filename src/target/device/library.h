/** Finding a runtime's functions without linking to it. */
#ifndef KA_TARGET_DEVICE_LIBRARY_H
#define KA_TARGET_DEVICE_LIBRARY_H

#include "base/text.h"

#include <dlfcn.h>
#include <string.h>

/** Fills `table`, a struct of `count` function pointers, with the functions that `names` lists in
 * the same order. The library stays loaded. False, with the reason in `why`, if one is missing. */
static inline bool ka_library_bind(const char *file, const char *const *names, int count,
                                   void *table, char *why, size_t why_size)
{
    void *library = dlopen(file, RTLD_NOW | RTLD_LOCAL);
    for (int i = 0; i < count; i++) {
        void *function = library ? dlsym(library, names[i]) : NULL;
        if (!function) {
            const char *reason = dlerror();
            ka_format(why, why_size, "%s", reason ? reason : file);
            return false;
        }
        memcpy((char *)table + i * sizeof function, &function, sizeof function);
    }
    return true;
}

#endif
