/** What every command's JSON has in common. */
#ifndef KA_REPORT_JSON_H
#define KA_REPORT_JSON_H

#include "base/text.h"

#include <jansson.h>

enum { KA_FORMAT_VERSION = 1 };

/** A new result: {"format_version": ..., "verdict": "pass", "fail" or "error"}. */
json_t *ka_json_result(const char *verdict);
/** The result of a command that could not judge, with the message under "error". */
json_t *ka_json_error(const ka_error *error);

/** A number, or "nan", "inf" or "-inf". */
json_t *ka_json_number(double value);
/** Any bytes as a string, with U+FFFD for what is not UTF-8. null for NULL. */
json_t *ka_json_string(const char *string);
json_t *ka_json_strings(const ka_strings *list);
json_t *ka_json_ints(const int64_t *values, int count);

/* Reading a result back. Whatever is missing, or of another type, reads as nothing. */
/** "" for anything but a string. */
const char *ka_json_as_text(const json_t *value);
/** Undoes ka_json_number(); NaN for anything else. */
double ka_json_as_real(const json_t *value);
const char *ka_json_text(const json_t *object, const char *key);
double ka_json_figure(const json_t *object, const char *key);
bool ka_json_says(const json_t *object, const char *key, const char *text);

/** Loops over an array, declaring `item` and its index, `item_at`. */
#define KA_JSON_EACH(item, array)                                                                  \
    for (size_t item##_at = 0, item##_once = 1; item##_once; item##_once = 0)                      \
        for (json_t * (item); ((item) = json_array_get((array), item##_at)); item##_at++)

/** Adds `value` to `text`, indented, with each real in its shortest exact form. */
void ka_json_write(ka_text *text, const json_t *value);

#endif
