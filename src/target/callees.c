#include "target/callees.h"

#include "base/file.h"
#include "target/file_kinds.h"
#include "target/line.h"

#include <string.h>

enum { FILE_LIMIT_BYTES = 1 << 30 };

void ka_callees_of_line(const char *line, ka_strings *called)
{
    static const char *const keywords[] = {"for", "if", "while", "switch", "sizeof", "return"};
    ka_strings all = {0};
    ka_line_scan(line, NULL, &all);
    for (int i = 0; i < all.count; i++) {
        bool kept = !ka_strings_contain(called, all.items[i]);
        for (int j = 0; j < KA_COUNT(keywords); j++)
            kept &= strcmp(all.items[i], keywords[j]) != 0;
        if (kept)
            ka_strings_add(called, all.items[i]);
    }
    called->failed |= all.failed;
    ka_strings_free(&all);
}

static bool is_word_character(char c)
{
    return c && strchr(KA_WORD_CHARACTERS, c);
}

static bool has_word(const char *text, size_t size, const char *word)
{
    size_t length = strlen(word);
    const char *end = text + size;
    for (const char *at = text; length && (at = memmem(at, (size_t)(end - at), word, length)); at++)
        if ((at == text || !is_word_character(at[-1])) &&
            (at + length == end || !is_word_character(at[length])))
            return true;
    return false;
}

bool ka_file_has_word(const char *path, const char *word)
{
    ka_text text = {0};
    char mangled[160];
    ka_format(mangled, sizeof mangled, "%zu%s", strlen(word), word);
    bool found = ka_file_read(path, FILE_LIMIT_BYTES, &text, NULL) == KA_OK && text.length &&
                 (has_word(text.data, text.length, word) ||
                  memmem(text.data, text.length, mangled, strlen(mangled)));
    ka_text_free(&text);
    return found;
}

static const char *past_blanks(const char *at)
{
    for (;;) {
        at += strspn(at, " \t\r\n");
        if (*at != '/' || ka_line_past_inert(at) == at)
            return at;
        at = ka_line_past_inert(at);
    }
}

static const char *past_directive(const char *at)
{
    while (*at && *at != '\n') {
        const char *next = *at == '/' ? ka_line_past_inert(at) : at;
        at = next != at ? next : at + (*at == '\\' ? 1 + strspn(at + 1, "\r\n") : 1);
    }
    return at;
}

/* From an opening bracket to just past its partner. */
static const char *past_brackets(const char *at)
{
    for (int depth = 0; *at;) {
        const char *next = ka_line_past_inert(at);
        depth += (*at == '(') - (*at == ')');
        at = next == at ? at + 1 : next;
        if (!depth)
            break;
    }
    return at;
}

static void add_prototype(ka_text *prototype, const char *start, const char *end)
{
    static const char *const private[] = {"static", "inline", "template"};
    for (int i = 0; i < KA_COUNT(private); i++)
        if (has_word(start, (size_t)(end - start), private[i]))
            return;
    ka_text_add_bytes(prototype, start, (size_t)(end - start));
    ka_text_add(prototype, ";\n");
}

bool ka_text_defines(const char *text, const char *name, ka_text *prototype)
{
    const char *start = text; /* of the declaration */
    for (const char *at = text; *(at = past_blanks(at));) {
        size_t length = strspn(at, KA_WORD_CHARACTERS);
        const char *next = length ? at + length : ka_line_past_inert(at);
        if (*at == '#') {
            start = next = past_directive(at);
        } else if (strchr(";{}", *at)) {
            start = at + 1;
        } else if (length && length == strlen(name) && strncmp(at, name, length) == 0 &&
                   *past_blanks(next) == '(') {
            next = past_brackets(past_blanks(next));
            const char *body = past_blanks(next);
            if (*body == '{' || strncmp(body, "noexcept", 8) == 0) {
                if (prototype)
                    add_prototype(prototype, past_blanks(start), next);
                return true;
            }
        }
        at = next == at ? at + 1 : next;
    }
    return false;
}

bool ka_file_defines_any(const char *path, const ka_strings *names, ka_text *prototypes)
{
    ka_text text = {0};
    bool found = false;
    if (ka_file_is_includable(path) && ka_file_read(path, FILE_LIMIT_BYTES, &text, NULL) == KA_OK)
        for (int i = 0; i < names->count; i++)
            found |= ka_text_defines(ka_text_string(&text), names->items[i], prototypes);
    ka_text_free(&text);
    return found;
}
