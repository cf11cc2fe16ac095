/** A pull reader for bulk JSON in memory. It allocates nothing, checks the whole grammar, and
 * takes what Python's json module writes: NaN, Infinity, -Infinity and integers of any size. */
#ifndef KA_FORMATS_JSON_READER_H
#define KA_FORMATS_JSON_READER_H

#include "base/text.h"

#include <string.h>

enum { KA_JSON_MAX_DEPTH = 64 };

typedef enum ka_token {
    KA_TOKEN_ERROR, /**< the reader's `error` says what and where; every later token is this too */
    KA_TOKEN_END,   /**< after the one top-level value, when only white space follows it */
    KA_TOKEN_ARRAY,
    KA_TOKEN_ARRAY_END,
    KA_TOKEN_OBJECT,
    KA_TOKEN_OBJECT_END,
    KA_TOKEN_KEY,
    KA_TOKEN_STRING,
    KA_TOKEN_NUMBER,
    KA_TOKEN_TRUE,
    KA_TOKEN_FALSE,
    KA_TOKEN_NULL
} ka_token;

/** A plain value: a copy is a bookmark that reads on by itself. */
typedef struct ka_json_reader {
    /* The latest token. */
    ka_token token;
    const char *text; /**< in the input, so not terminated; of a string or key, without quotes */
    size_t length;
    bool escaped;    /**< a string or key has a backslash, so `text` is not its value */
    bool is_integer; /**< a number has no point or exponent, and is not NaN or Infinity */
    bool fits;       /**< an integer is in the range of int64_t */
    int64_t integer; /**< an integer's value, modulo 2^64 unless it `fits` */
    int depth;       /**< the arrays and objects that are open */

    /* Private. */
    const char *start, *at, *end;
    uint64_t in_object; /* one bit for each open level, the innermost lowest */
    int expecting;
    ka_error *error;
} ka_json_reader;

/** `data` is UTF-8, with or without a byte-order mark, and needs no terminator. Failures are
 * KA_INVALID, and their messages start "line L, column C: ". `error` may be NULL. */
void ka_json_reader_start(ka_json_reader *reader, const char *data, size_t size, ka_error *error);
ka_token ka_json_next(ka_json_reader *reader);
/** If the latest token opened an array or object, reads to its end. False after an error. */
bool ka_json_skip(ka_json_reader *reader);

/** The same, without looking, where the caller already knows that the array or object is valid and
 * that its text, with both brackets, has `length` bytes. */
static inline void ka_json_skip_known(ka_json_reader *reader, size_t length)
{
    reader->at = reader->text + length - 1;
    ka_json_next(reader);
}

/** The nearest double to the latest number; an infinity if it is too large. */
double ka_json_real(const ka_json_reader *reader);
/** Adds the value of the latest string or key, which may hold NULs. A lone surrogate is encoded as
 * any other three-byte character. */
void ka_json_unescape(const ka_json_reader *reader, ka_text *value);
bool ka_json_escaped_is(const ka_json_reader *reader, const char *string);

/** Whether the latest string or key has this value. */
static inline bool ka_json_is(const ka_json_reader *reader, const char *string)
{
    if (reader->escaped)
        return ka_json_escaped_is(reader, string);
    return reader->length == strlen(string) && memcmp(reader->text, string, reader->length) == 0;
}

/** "an array", "a number", "null" and so on, for messages. */
const char *ka_token_name(ka_token token);

/** Stops the reader with a message placed at the latest token, and evaluates to KA_INVALID. After
 * KA_TOKEN_ERROR the first message is kept, so callers need not tell the two cases apart. */
#define ka_json_fail(reader, ...) (ka_json_reader_stop((reader), __VA_ARGS__), KA_INVALID)
void ka_json_reader_stop(ka_json_reader *reader, const char *format, ...) KA_PRINTF(2);

#endif
