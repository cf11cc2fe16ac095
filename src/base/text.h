/** Building and reading text. Numbers use a decimal point whatever the process's locale. */
#ifndef KA_BASE_TEXT_H
#define KA_BASE_TEXT_H

#include "base/common.h"

/** A growing string; start from {0}. After a failed allocation `failed` stays set and further
 * additions do nothing, so a writer checks once, at the end. */
typedef struct ka_text {
    char *data;
    size_t length, capacity;
    bool failed;
} ka_text;

void ka_text_add(ka_text *text, const char *string);
void ka_text_add_bytes(ka_text *text, const void *bytes, size_t count);
void ka_text_printf(ka_text *text, const char *format, ...) KA_PRINTF(2);
/** Adds `word` so that a POSIX shell reads it back as one word. */
void ka_text_add_shell_word(ka_text *text, const char *word);
/** Adds users' text for a terminal: control characters but newline and tab become \xNN. */
void ka_text_add_printable(ka_text *text, const char *string);
/** Never NULL. */
const char *ka_text_string(const ka_text *text);
/** Hands the string to the caller to free, and empties `text`. NULL if an allocation failed. */
char *ka_text_take(ka_text *text);
void ka_text_free(ka_text *text);

/** True if the whole of `text` is one number that fits. */
bool ka_parse_int(const char *text, int64_t *value);
bool ka_parse_real(const char *text, double *value);
/** The shortest decimal that reads back as `value`, laid out as by %g. Returns `buffer`. */
const char *ka_real_text(char buffer[32], double value);
/** 1234567 as "1,234,567". Returns `buffer`. */
const char *ka_count_text(char buffer[32], int64_t count);
/** "0.25 s" or "150 s". Returns `buffer`. */
const char *ka_seconds_text(char buffer[32], double seconds);

/** Finds a near miss: start from {.typed = word}, offer each known name, then read the hint. */
typedef struct ka_suggestion {
    const char *typed, *best;
    int distance;
    char hint[96];
} ka_suggestion;

void ka_suggestion_offer(ka_suggestion *suggestion, const char *name);
/** "; did you mean 'PREFIXname'?", or "" when nothing offered is close. */
const char *ka_suggestion_hint(ka_suggestion *suggestion, const char *prefix);

/** An owned list of strings, NULL-terminated once it has any; start from {0}. Failure is sticky,
 * as in ka_text. */
typedef struct ka_strings {
    char **items;
    int count;
    bool failed;
} ka_strings;

void ka_strings_add(ka_strings *list, const char *string);
void ka_strings_printf(ka_strings *list, const char *format, ...) KA_PRINTF(2);
bool ka_strings_contain(const ka_strings *list, const char *string);
/** Adds the words of `line`, honouring a shell's quotes and backslashes but expanding nothing. */
ka_code ka_strings_add_words(ka_strings *list, const char *line, ka_error *error);
void ka_strings_free(ka_strings *list);

#endif
