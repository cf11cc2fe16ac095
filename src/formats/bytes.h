/** What the readers of binary formats share. */
#ifndef KA_FORMATS_BYTES_H
#define KA_FORMATS_BYTES_H

#include "tensor/array.h"

#include <inttypes.h>

#define KA_BIG_ENDIAN (__BYTE_ORDER__ == __ORDER_BIG_ENDIAN__)

static inline uint64_t ka_little_endian(const char *bytes, int count)
{
    uint64_t value = 0;
    while (count--)
        value = value << 8 | (uint8_t)bytes[count];
    return value;
}

/** Refuses data at `offset` that is not the size that `array` needs. */
static inline ka_code ka_expect_bytes(const ka_array *array, uint64_t offset, uint64_t present,
                                      int64_t needed, ka_error *error)
{
    char shape[KA_SHAPE_TEXT_SIZE];
    if (present == (uint64_t)needed)
        return KA_OK;
    return ka_fail(
        error, KA_INVALID,
        "%s: %s %s needs %" PRId64 " bytes from byte %" PRIu64 ", and there are %" PRIu64,
        present < (uint64_t)needed ? "truncated" : "too much data", ka_dtypes[array->dtype].name,
        ka_shape_text(shape, array->shape, array->rank), needed, offset, present);
}

#endif
