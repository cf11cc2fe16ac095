/** Arrays that grow. */
#ifndef KA_VLIW_ARRAY_H
#define KA_VLIW_ARRAY_H

#include "base/common.h"

#include <stdlib.h>

/** Start from {0}, and free `items`. */
#define KA_ARRAY(type)                                                                             \
    struct {                                                                                       \
        type *items; /* NOLINT(bugprone-macro-parentheses) */                                      \
        int64_t count, capacity;                                                                   \
    }

/** Makes room for `extra` items after `count`. False, with nothing lost, if there is no memory. */
#define KA_RESERVE(array, extra)                                                                   \
    ((array).count + (extra) <= (array).capacity ||                                                \
     ((array).items = ka_array_grow((array).items, sizeof *(array).items, &(array).capacity,       \
                                    (array).count + (extra)),                                      \
      (array).count + (extra) <= (array).capacity))

/** For KA_RESERVE. Leaves `capacity` alone and returns `items` if there is no memory. */
void *ka_array_grow(void *items, size_t item_bytes, int64_t *capacity, int64_t needed);

typedef KA_ARRAY(uint32_t) ka_vliw_words;

#endif
