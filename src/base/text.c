#include "base/text.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static bool make_room(ka_text *text, size_t extra)
{
    if (text->failed)
        return false;
    if (text->data && text->length + extra < text->capacity)
        return true;
    size_t capacity = 2 * text->capacity + extra + 64;
    char *data = realloc(text->data, capacity);
    if (!data) {
        text->failed = true;
        return false;
    }
    text->data = data;
    text->capacity = capacity;
    return true;
}

void ka_text_add_bytes(ka_text *text, const void *bytes, size_t count)
{
    if (!make_room(text, count))
        return;
    if (count)
        memcpy(text->data + text->length, bytes, count);
    text->length += count;
    text->data[text->length] = '\0';
}

void ka_text_add(ka_text *text, const char *string)
{
    ka_text_add_bytes(text, string, strlen(string));
}

__attribute__((format(printf, 2, 0))) static void text_vprintf(ka_text *text, const char *format,
                                                               va_list args)
{
    va_list again;
    va_copy(again, args);
    int length = ka_vformat(NULL, 0, format, args);
    if (length >= 0 && make_room(text, (size_t)length))
        text->length += ka_vformat(text->data + text->length, (size_t)length + 1, format, again);
    va_end(again);
}

void ka_text_printf(ka_text *text, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    text_vprintf(text, format, args);
    va_end(args);
}

void ka_text_add_shell_word(ka_text *text, const char *word)
{
    static const char plain[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+=.,/:@%";
    if (*word && !word[strspn(word, plain)]) {
        ka_text_add(text, word);
        return;
    }
    ka_text_add(text, "'");
    for (; *word; word++) {
        if (*word == '\'')
            ka_text_add(text, "'\\''");
        else
            ka_text_add_bytes(text, word, 1);
    }
    ka_text_add(text, "'");
}

void ka_text_add_printable(ka_text *text, const char *string)
{
    for (; *string; string++) {
        unsigned char c = (unsigned char)*string;
        if ((c < ' ' && c != '\n' && c != '\t') || c == 0x7f)
            ka_text_printf(text, "\\x%02x", c);
        else
            ka_text_add_bytes(text, string, 1);
    }
}

const char *ka_text_string(const ka_text *text)
{
    return text->data ? text->data : "";
}

char *ka_text_take(ka_text *text)
{
    ka_text_add(text, "");
    char *string = NULL;
    if (!text->failed) {
        string = text->data;
        text->data = NULL;
    }
    ka_text_free(text);
    return string;
}

void ka_text_free(ka_text *text)
{
    free(text->data);
    *text = (ka_text){0};
}

bool ka_parse_int(const char *text, int64_t *value)
{
    char *end;
    errno = 0;
    *value = strtoll(text, &end, 10);
    return end != text && !*end && !errno;
}

bool ka_parse_real(const char *text, double *value)
{
    char *end;
    errno = 0;
    *value = ka_strtod(text, &end);
    return end != text && !*end && !(errno && isinf(*value));
}

const char *ka_count_text(char buffer[32], int64_t count)
{
    char digits[24];
    int length = ka_format(digits, sizeof digits, "%" PRId64, count), used = 0;
    for (int i = 0; i < length; i++) {
        if (i > 0 && digits[i - 1] != '-' && (length - i) % 3 == 0)
            buffer[used++] = ',';
        buffer[used++] = digits[i];
    }
    buffer[used] = '\0';
    return buffer;
}

const char *ka_seconds_text(char buffer[32], double seconds)
{
    if (seconds < 10)
        ka_format(buffer, 32, "%.2g s", seconds);
    else
        ka_format(buffer, 32, "%.0f s", seconds);
    return buffer;
}

enum { LONGEST_NAME = 48 };

/* Edits needed, ignoring case, where swapping two neighbours counts as one. */
static int edit_distance(const char *a, int a_length, const char *b, int b_length)
{
    int cost[LONGEST_NAME + 1][LONGEST_NAME + 1] = {{0}};
    for (int i = 0; i <= a_length; i++) {
        for (int j = 0; j <= b_length; j++) {
            int64_t best = i + j;
            if (i && j) {
                bool differ = tolower((unsigned char)a[i - 1]) != tolower((unsigned char)b[j - 1]);
                best =
                    ka_min(ka_min(cost[i - 1][j], cost[i][j - 1]) + 1, cost[i - 1][j - 1] + differ);
            }
            if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
                best = ka_min(best, cost[i - 2][j - 2] + 1);
            cost[i][j] = (int)best;
        }
    }
    return cost[a_length][b_length];
}

void ka_suggestion_offer(ka_suggestion *suggestion, const char *name)
{
    size_t typed = strlen(suggestion->typed), known = strlen(name);
    if (typed > LONGEST_NAME || known > LONGEST_NAME)
        return;
    int distance = edit_distance(suggestion->typed, (int)typed, name, (int)known);
    bool close = distance <= (int)(typed + 1) / 3 ||
                 (typed >= 3 && strncmp(suggestion->typed, name, typed) == 0);
    if (close && (!suggestion->best || distance < suggestion->distance)) {
        suggestion->best = name;
        suggestion->distance = distance;
    }
}

const char *ka_suggestion_hint(ka_suggestion *suggestion, const char *prefix)
{
    if (!suggestion->best)
        return "";
    ka_format(suggestion->hint, sizeof suggestion->hint, "; did you mean '%s%s'?", prefix,
              suggestion->best);
    return suggestion->hint;
}

static void strings_adopt(ka_strings *list, char *string)
{
    char **items = NULL;
    if (string && !list->failed)
        items = realloc(list->items, (size_t)(list->count + 2) * sizeof *items);
    if (!items) {
        free(string);
        list->failed = true;
        return;
    }
    list->items = items;
    items[list->count++] = string;
    items[list->count] = NULL;
}

void ka_strings_add(ka_strings *list, const char *string)
{
    strings_adopt(list, strdup(string));
}

void ka_strings_printf(ka_strings *list, const char *format, ...)
{
    ka_text text = {0};
    va_list args;
    va_start(args, format);
    text_vprintf(&text, format, args);
    va_end(args);
    strings_adopt(list, ka_text_take(&text));
}

bool ka_strings_contain(const ka_strings *list, const char *string)
{
    for (int i = 0; i < list->count; i++)
        if (strcmp(list->items[i], string) == 0)
            return true;
    return false;
}

ka_code ka_strings_add_words(ka_strings *list, const char *line, ka_error *error)
{
    for (const char *at = line + strspn(line, " \t\r\n"); *at; at += strspn(at, " \t\r\n")) {
        ka_text word = {0};
        char quote = 0;
        for (; *at && (quote || !strchr(" \t\r\n", *at)); at++) {
            if (*at == quote) {
                quote = 0;
            } else if (!quote && (*at == '\'' || *at == '"')) {
                quote = *at;
            } else {
                if (*at == '\\' && at[1] && (!quote || (quote == '"' && strchr("\"\\", at[1]))))
                    at++;
                ka_text_add_bytes(&word, at, 1);
            }
        }
        strings_adopt(list, ka_text_take(&word));
        if (quote)
            return ka_fail(error, KA_INVALID, "a %c quote is never closed in: %s", quote, line);
    }
    return list->failed ? ka_fail_memory(error) : KA_OK;
}

void ka_strings_free(ka_strings *list)
{
    for (int i = 0; i < list->count; i++)
        free(list->items[i]);
    free(list->items);
    *list = (ka_strings){0};
}
