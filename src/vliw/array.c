#include "vliw/array.h"

#include <sys/mman.h>

enum { PAGE_BYTES = 4096, HUGE_PAGE_BYTES = 2 << 20 };

void *ka_array_grow(void *items, size_t item_bytes, int64_t *capacity, int64_t needed)
{
    int64_t wanted = ka_max(needed, 2 * *capacity + 16);
    size_t bytes = (size_t)wanted * item_bytes;
    char *grown = realloc(items, bytes);
    if (!grown)
        return items;
    /* Faulting small pages in would be a fifth of the time that a large program takes to load. */
    size_t into_page = (uintptr_t)grown % PAGE_BYTES;
    if (bytes >= HUGE_PAGE_BYTES)
        madvise(grown - into_page, bytes + into_page, MADV_HUGEPAGE);
    *capacity = wanted;
    return grown;
}
