#include "target/line.h"

const char *ka_line_past_inert(const char *at)
{
    if (*at == '"' || *at == '\'') {
        char quote = *at++;
        while (*at && *at != quote)
            at += at[0] == '\\' && at[1] ? 2 : 1;
        return at + (*at != '\0');
    }
    if (at[0] == '/' && at[1] == '*') {
        const char *end = strstr(at + 2, "*/");
        return end ? end + 2 : at + strlen(at);
    }
    return at[0] == '/' && at[1] == '/' ? at + strcspn(at, "\n") : at;
}

static bool is_member(const char *line, const char *word)
{
    while (word > line && strchr(" \t\n", word[-1]))
        word--;
    if (word - line >= 2 && (strncmp(word - 2, "->", 2) == 0 || strncmp(word - 2, "::", 2) == 0))
        return true;
    return word > line && word[-1] == '.';
}

void ka_line_scan(const char *line, ka_strings *values, ka_strings *called)
{
    for (const char *at = line; at && *at;) {
        const char *start = at;
        size_t length = strspn(at, KA_WORD_CHARACTERS);
        if (!length) {
            at = ka_line_past_inert(at);
            at += at == start;
            continue;
        }
        at += length;
        ka_blanks_skip(&at);
        bool is_call = *at == '(' || strncmp(at, "<<<", 3) == 0 || strncmp(at, "::", 2) == 0;
        ka_strings *list = is_call ? called : is_member(line, start) ? NULL : values;
        char name[128];
        ka_format(name, sizeof name, "%.*s", (int)ka_min((int64_t)length, 127), start);
        if (list && (*start < '0' || *start > '9') && !ka_strings_contain(list, name))
            ka_strings_add(list, name);
    }
}

unsigned ka_line_tensors(const char *line, const ka_problem *problem)
{
    ka_strings names = {0};
    unsigned named = 0;
    ka_line_scan(line, &names, NULL);
    for (int i = 0; i < problem->signature.tensor_count; i++)
        named |= (unsigned)ka_strings_contain(&names, problem->signature.tensors[i].name) << i;
    ka_strings_free(&names);
    return named;
}
