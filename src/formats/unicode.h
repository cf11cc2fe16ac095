/** UTF-8, one character at a time. */
#ifndef KA_FORMATS_UNICODE_H
#define KA_FORMATS_UNICODE_H

#include "base/common.h"

#define KA_UTF8_MARK "\xef\xbb\xbf"

static inline bool ka_is_surrogate(uint32_t code)
{
    return code >> 11 == 0xd800 >> 11;
}

/** The character that two UTF-16 units make, or 0 if they are not a pair. */
static inline uint32_t ka_surrogates_join(uint32_t high, uint32_t low)
{
    if (high >> 10 != 0xd800 >> 10 || low >> 10 != 0xdc00 >> 10)
        return 0;
    return 0x10000 + ((high & 0x3ff) << 10 | (low & 0x3ff));
}

/** Returns how many bytes it wrote. */
static inline int ka_utf8_encode(uint32_t code, char bytes[4])
{
    int count = code < 0x80 ? 1 : code < 0x800 ? 2 : code < 0x10000 ? 3 : 4;
    for (int i = count - 1; i > 0; i--, code >>= 6)
        bytes[i] = (char)(0x80 | (code & 0x3f));
    bytes[0] = (char)(count == 1 ? code : 0xff00U >> count | code);
    return count;
}

/** Returns the character's length, or 0 if it is cut short, overlong or out of range. Surrogates
 * are let through. */
static inline int ka_utf8_decode(const char *at, const char *end, uint32_t *code)
{
    static const uint32_t least[] = {0, 0, 0x80, 0x800, 0x10000};
    uint8_t lead = (uint8_t)*at;
    int count = lead < 0x80 ? 1 : lead < 0xc0 ? 0 : lead < 0xe0 ? 2 : lead < 0xf0 ? 3 : 4;
    *code = count == 1 ? lead : lead & 0xffU >> (count + 1);
    if (lead > 0xf4 || count > end - at)
        return 0;
    for (int i = 1; i < count; i++) {
        if ((at[i] & 0xc0) != 0x80)
            return 0;
        *code = *code << 6 | (at[i] & 0x3f);
    }
    return *code >= least[count] && *code <= 0x10ffff ? count : 0;
}

#endif
