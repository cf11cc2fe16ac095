#include "validate/variables.h"

#include "target/line.h"

#include <stdlib.h>
#include <string.h>

enum { NAME_SIZE = 128 };

ka_code ka_variables_fill(const char *value, size_t most_bytes, ka_text *text, ka_error *error)
{
    for (const char *at; (at = strchr(value, '$')) && text->length <= most_bytes;) {
        bool braced = at[1] == '{';
        const char *start = at + 1 + braced, *end = start + strspn(start, KA_WORD_CHARACTERS);
        char name[NAME_SIZE];
        ka_format(name, sizeof name, "%.*s", (int)ka_min(end - start, NAME_SIZE), start);
        bool has_default = braced && strncmp(end, ":-", 2) == 0;
        const char *close = has_default ? strchr(end, '}') : end, *set = getenv(name);
        ka_text_add_bytes(text, value, (size_t)(at - value));
        if (!close)
            return ka_fail(error, KA_INVALID, "${%s:- has no closing }", name);
        if (!*name || strcmp(name, "ORIGIN") == 0 || (braced ? *close != '}' : !set)) {
            ka_text_add(text, "$");
            value = at + 1;
            continue;
        }
        if (has_default && (!set || !*set))
            ka_text_add_bytes(text, end + 2, (size_t)(close - end - 2));
        else if (set)
            ka_text_add(text, set);
        else
            return ka_fail(error, KA_INVALID,
                           "the environment has no %s; set it, or write ${%s:-DEFAULT}", name,
                           name);
        value = close + braced;
    }
    ka_text_add(text, value);
    return KA_OK;
}
