/** SHA-256, as lower-case hex. */
#ifndef KA_BASE_DIGEST_H
#define KA_BASE_DIGEST_H

#include "base/common.h"

#include <sha2.h>

enum { KA_DIGEST_SIZE = 65 };

typedef struct ka_digest {
    SHA2_CTX state;
} ka_digest;

void ka_digest_start(ka_digest *digest);
void ka_digest_add(ka_digest *digest, const void *bytes, size_t count);
/** Adds the terminator too, so that ("ab", "c") and ("a", "bc") differ. */
void ka_digest_add_string(ka_digest *digest, const char *string);
void ka_digest_finish(ka_digest *digest, char hex[KA_DIGEST_SIZE]);
/** False if the file cannot be read. */
bool ka_digest_file(const char *path, char hex[KA_DIGEST_SIZE]);

#endif
