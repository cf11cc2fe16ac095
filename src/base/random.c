#include "base/random.h"

#include <sys/random.h>
#include <unistd.h>

uint64_t ka_entropy(void)
{
    uint64_t bits;
    if (getrandom(&bits, sizeof bits, 0) == (ssize_t)sizeof bits)
        return bits;
    return ka_key((uint64_t)(ka_now_s() * 1e9), (uint64_t)getpid());
}
