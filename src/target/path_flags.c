#include "target/path_flags.h"

#include <string.h>

static const struct {
    const char *option;
    bool doubtful;
} path_options[] = {
    {"-I"},         {"-iquote"},   {"-isystem"}, {"-idirafter"},     {"-isysroot"},      {"-L"},
    {"--sysroot="}, {"--sysroot"}, {"@"},        {"-include", true}, {"-imacros", true},
};

/* These take the next word, which is no path even if a file has that name. */
static bool takes_a_word(const char *flag)
{
    static const char *const options[] = {"-D", "-U", "-l", "-x", "-target", "--param"};
    for (int i = 0; i < KA_COUNT(options); i++)
        if (strcmp(flag, options[i]) == 0)
            return true;
    return false;
}

void ka_flags_move_paths(ka_strings *flags, ka_path_mover *move, const void *context)
{
    ka_strings moved = {.failed = flags->failed};
    for (int i = 0; i < flags->count; i++) {
        const char *word = flags->items[i];
        size_t length = 0;
        bool doubtful = true;
        for (int j = 0; j < KA_COUNT(path_options) && !length; j++) {
            if (strncmp(word, path_options[j].option, strlen(path_options[j].option)) == 0) {
                length = strlen(path_options[j].option);
                doubtful = path_options[j].doubtful;
            }
        }
        if (length && !word[length] && i + 1 < flags->count) {
            ka_strings_add(&moved, word);
            word = flags->items[++i];
            length = 0;
        }
        char path[PATH_MAX];
        if (!word[length] || word[length] == '-' || strlen(word) >= PATH_MAX ||
            (i && takes_a_word(flags->items[i - 1]))) {
            ka_strings_add(&moved, word);
            continue;
        }
        move(context, word + length, doubtful, path);
        ka_strings_printf(&moved, "%.*s%s", (int)length, word, path);
    }
    ka_strings_free(flags);
    *flags = moved;
}

void ka_flags_values(const ka_strings *flags, const char *option, ka_strings *values)
{
    size_t length = strlen(option);
    for (int i = 0; i < flags->count; i++) {
        if (strncmp(flags->items[i], option, length) != 0)
            continue;
        const char *value = flags->items[i] + length;
        ka_strings_add(values, *value || i + 1 == flags->count ? value : flags->items[i + 1]);
    }
}
