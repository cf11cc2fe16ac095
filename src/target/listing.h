/** Which lines of the user's source each block of a traced kernel holds. */
#ifndef KA_TARGET_LISTING_H
#define KA_TARGET_LISTING_H

#include "base/text.h"

#include <stdatomic.h>

typedef struct ka_listed_line {
    uint32_t block;
    int32_t file, line; /**< line 0 is the call's own, or otherwise has no place to report */
} ka_listed_line;

/** Start from {0}. Blocks of system headers and of kassay's own are left out. */
typedef struct ka_listing {
    ka_strings files;
    ka_listed_line *lines; /**< in order of block */
    int count;
} ka_listing;

/** Replaces the listing. Each line of `text` is "F" and a path, or else a block and a line of the
 * last such file, in decimal. Others are passed over. */
ka_code ka_listing_parse(ka_listing *listing, const char *text, ka_error *error);
/** Lists a build in the cache with objdump, and keeps that beside it. `processor` is NULL for this
 * machine's. `unwanted` is as in ka_process. */
ka_code ka_listing_of_build(ka_listing *listing, const char *library, const char *processor,
                            const atomic_bool *unwanted, ka_error *error);
/** The first of the block's lines, or NULL. */
const ka_listed_line *ka_listing_find(const ka_listing *listing, uint32_t block);
void ka_listing_free(ka_listing *listing);

#endif
