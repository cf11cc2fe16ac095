/** Files compiled into the library by kassay_embed() in cmake/embed.cmake. */
#ifndef KA_BASE_EMBEDDED_H
#define KA_BASE_EMBEDDED_H

#include <stddef.h>
#include <string.h>

/** A table of these ends at a NULL name. Declare one as `extern const ka_embedded SYMBOL[];`. */
typedef struct ka_embedded {
    const char *name;
    const char *bytes; /**< followed by a zero that `size` leaves out, so text is a string */
    size_t size;
} ka_embedded;

/** NULL if the table has no file of that name. */
static inline const ka_embedded *ka_embedded_find(const ka_embedded *table, const char *name)
{
    for (; table->name; table++)
        if (strcmp(table->name, name) == 0)
            return table;
    return NULL;
}

#endif
