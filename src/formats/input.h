/** A file's bytes in memory, and text in whatever encoding it was saved. */
#ifndef KA_FORMATS_INPUT_H
#define KA_FORMATS_INPUT_H

#include "base/text.h"

/** What cannot be mapped, such as a pipe, is read into memory up to this size. */
#define KA_MAX_PIPED_BYTES ((size_t)1 << 30)

typedef struct ka_input {
    const char *data; /**< never NULL once open; read-only and not terminated */
    size_t size;

    /* Private. */
    void *mapping;
    size_t mapped_bytes;
    ka_text owned;
} ka_input;

/** Maps the file, or reads it if it is a pipe; "-" is standard input. Refuses one above
 * `limit_bytes`. Messages name the file. On failure there is nothing to close. */
ka_code ka_input_open(ka_input *input, const char *path, size_t limit_bytes, ka_error *error);
/** Makes `data` UTF-8 without a byte-order mark. UTF-16 and UTF-32 are recognised by their mark or
 * by the zero bytes of a first ASCII character; anything else is left as it is. To decode memory
 * that is not a file, start from {.data, .size}. Close the input whatever this returns. */
ka_code ka_input_decode(ka_input *input, ka_error *error);
/** Both of the above. On failure there is nothing to close. */
ka_code ka_input_open_text(ka_input *input, const char *path, size_t limit_bytes, ka_error *error);
/** Makes `input` that many bytes for the caller to fill. More than a few megabytes go in a nameless
 * file under $TMPDIR, which the system can page out. */
ka_code ka_input_reserve(ka_input *input, size_t size, char **bytes, ka_error *error);
/** Safe on {0}, and more than once. */
void ka_input_close(ka_input *input);

#endif
