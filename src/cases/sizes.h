/** The sizes that a kernel supports in one dimension. */
#ifndef KA_CASES_SIZES_H
#define KA_CASES_SIZES_H

#include "base/common.h"

enum { KA_MAX_LISTED_SIZES = 64 };
#define KA_LARGEST_SIZE ((int64_t)1 << 40)

/** least, least + step, ... up to most; or, if any are listed, those, in rising order. */
typedef struct ka_sizes {
    int64_t least, most, step;
    int64_t listed[KA_MAX_LISTED_SIZES];
    int listed_count;
    bool stated; /**< by the user, not by default */
} ka_sizes;

/** Reads "8:4096:8", "1:512", "16:" or "64,128". */
ka_code ka_sizes_parse(const char *text, ka_sizes *sizes, ka_error *error);
ka_sizes ka_sizes_only(int64_t size);
/** The smallest supported size at or above `wanted`; failing that, the largest. */
int64_t ka_sizes_snap(const ka_sizes *sizes, int64_t wanted);

static inline bool ka_sizes_admit(const ka_sizes *sizes, int64_t size)
{
    return ka_sizes_snap(sizes, size) == size;
}

#endif
