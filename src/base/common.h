/** What every file needs: errors and a few small helpers. */
#ifndef KA_BASE_COMMON_H
#define KA_BASE_COMMON_H

#include "base/format.h"
#include "kassay.h"

#include <stdbool.h>

#define KA_COUNT(array) ((int)(sizeof(array) / sizeof((array)[0])))

/** Returns from the calling function unless `call` gives KA_OK. */
#define KA_TRY(call)                                                                               \
    do {                                                                                           \
        ka_code ka_tried = (call);                                                                 \
        if (ka_tried != KA_OK)                                                                     \
            return ka_tried;                                                                       \
    } while (0)

/** Records a message in `error`, which may be NULL, and evaluates to `code`. A macro, so that
 * static analysis sees which code comes back. */
#define ka_fail(error, code, ...) (ka_error_set((error), (code), __VA_ARGS__), (ka_code)(code))
#define ka_fail_memory(error) ka_fail((error), KA_NO_MEMORY, "out of memory")
/** As ka_fail with KA_SYSTEM, adding ": " and the text for errno. */
#define ka_fail_errno(error, ...) (ka_error_set_errno((error), __VA_ARGS__), KA_SYSTEM)

void ka_error_set(ka_error *error, ka_code code, const char *format, ...) KA_PRINTF(3);
void ka_error_set_errno(ka_error *error, const char *format, ...) KA_PRINTF(2);
/** Puts context, such as a file name, and ": " before the recorded message. */
void ka_error_prefix(ka_error *error, const char *format, ...) KA_PRINTF(2);

static inline int64_t ka_min(int64_t a, int64_t b)
{
    return a < b ? a : b;
}

static inline int64_t ka_max(int64_t a, int64_t b)
{
    return a > b ? a : b;
}

static inline int64_t ka_ceil_div(int64_t a, int64_t b)
{
    return (a + b - 1) / b;
}

static inline int64_t ka_round_up(int64_t a, int64_t multiple)
{
    return ka_ceil_div(a, multiple) * multiple;
}

/** Seconds on a monotonic clock. */
double ka_now_s(void);
/** The processor time that this process has used, and this thread. */
double ka_process_s(void);
double ka_thread_s(void);

/** Room for one more in a growing array, of which `count` items are in use; NULL if there is none.
 * `items` is the address of the array's pointer. */
void *ka_array_extend(void *items, int *count, int *capacity, size_t item_bytes);

#endif
