/* The walk through an object's sections. */
#include "target/reach.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char hex[KA_DIGEST_SIZE];
    ka_reach_digest((const char *)data, size, (const char *const[]){"f", "g", NULL}, hex);
    return 0;
}
