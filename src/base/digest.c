#include "base/digest.h"

#include <string.h>

void ka_digest_start(ka_digest *digest)
{
    SHA256Init(&digest->state);
}

void ka_digest_add(ka_digest *digest, const void *bytes, size_t count)
{
    SHA256Update(&digest->state, bytes, count);
}

void ka_digest_add_string(ka_digest *digest, const char *string)
{
    ka_digest_add(digest, string, strlen(string) + 1);
}

void ka_digest_finish(ka_digest *digest, char hex[KA_DIGEST_SIZE])
{
    SHA256End(&digest->state, hex);
}

bool ka_digest_file(const char *path, char hex[KA_DIGEST_SIZE])
{
    return SHA256File(path, hex) != NULL;
}
