#include "target/poison.h"

#include "target/kernel.h"

uint64_t ka_poison_word(ka_poison poison, ka_dtype dtype, int buffer)
{
    static const uint64_t reals[][2] = {
        [KA_F64] = {0x7ff5a5a5a5a5a500, 0x7e37e43c88007500},
        [KA_F32] = {0x7fa5a500, 0x7149f200},
        [KA_F16] = {0x7d40, 0x7b40},
        [KA_BF16] = {0x7fa0, 0x7140},
    };
    /* Whatever type a kernel keeps in its workspace, these bytes are NaN, or large. */
    if (buffer == KA_WORKSPACE)
        return poison == KA_POISON_NAN ? UINT64_MAX : 0x7b7b7b7b7b7b7b7b;
    uint64_t element = poison == KA_POISON_NAN ? 0xa5a5a5a5a5a5a5a0 : 0x5a5a5a5a5a5a5a50;
    if (dtype <= KA_BF16)
        element = reals[dtype][poison];
    element += (uint64_t)buffer;
    int bits = 8 * ka_dtypes[dtype].size;
    return bits == 64 ? element
                      : (element & ((1ULL << bits) - 1)) * (UINT64_MAX / ((1ULL << bits) - 1));
}

void ka_poison_fill(char *at, int64_t bytes, uint64_t word)
{
    const uint64_t line[8] = {word, word, word, word, word, word, word, word};
    for (; bytes >= (int64_t)sizeof line; bytes -= sizeof line, at += sizeof line)
        memcpy(at, line, sizeof line);
    memcpy(at, line, (size_t)bytes);
}

int64_t ka_poison_find_change(const char *at, int64_t bytes, uint64_t word)
{
    /* Memory that starts with the word and equals itself eight bytes on is all that word. */
    if (memcmp(at, &word, (size_t)ka_min(bytes, 8)) == 0 &&
        (bytes <= 8 || memcmp(at, at + 8, (size_t)bytes - 8) == 0))
        return -1;
    for (int64_t i = 0; i < bytes; i++)
        if (at[i] != ((const char *)&word)[i % 8])
            return i;
    return -1;
}
