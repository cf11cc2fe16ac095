/* The format is Clang's "JSON Compilation Database": a list of objects, each with "directory",
 * "file", and "arguments" or else "command". */
#include "target/database.h"

#include "target/cache.h"
#include "target/path_flags.h"

#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { LIMIT_BYTES = 512 << 20, FLAG_FILE_LIMIT_BYTES = 16 << 20 };

static const char *text_at(const json_t *entry, const char *key)
{
    return json_string_value(json_object_get(entry, key));
}

static void from_directory(const void *directory, const char *path, bool doubtful,
                           char moved[PATH_MAX])
{
    if (*path == '/' || ka_path_join(moved, directory, path, NULL) != KA_OK ||
        (doubtful && access(moved, F_OK) != 0))
        ka_format(moved, PATH_MAX, "%s", path);
}

ka_code ka_database_locate(const char *given, char path[PATH_MAX], ka_error *error)
{
    struct stat about;
    if (stat(given, &about) == 0 && S_ISDIR(about.st_mode))
        return ka_path_join(path, given, "compile_commands.json", error);
    ka_format(path, PATH_MAX, "%s", given);
    return KA_OK;
}

ka_code ka_database_parse(ka_database *database, const char *text, size_t size,
                          const ka_revision *revision, ka_error *error)
{
    json_error_t fault;
    database->entries = json_loadb(text, size, 0, &fault);
    if (!database->entries)
        return ka_fail(error, KA_INVALID, "line %d is not JSON: %s", fault.line, fault.text);
    if (!json_array_size(database->entries))
        return ka_fail(error, KA_INVALID, "it is not a list with at least one command");
    for (size_t i = 0; i < json_array_size(database->entries); i++) {
        const json_t *entry = json_array_get(database->entries, i);
        const char *directory = text_at(entry, "directory"), *file = text_at(entry, "file");
        if (!directory || !file ||
            !(json_is_array(json_object_get(entry, "arguments")) || text_at(entry, "command")))
            return ka_fail(error, KA_INVALID,
                           "entry %zu needs 'directory', 'file', and 'arguments' or 'command'",
                           i + 1);
        char joined[PATH_MAX], path[PATH_MAX];
        from_directory(directory, file, false, joined);
        ka_revision_move(revision, joined, false, path);
        ka_strings_add(&database->files, path);
    }
    return database->files.failed ? ka_fail_memory(error) : KA_OK;
}

ka_code ka_database_open(ka_database *database, const char *given, const ka_revision *revision,
                         ka_error *error)
{
    char path[PATH_MAX];
    KA_TRY(ka_database_locate(given, path, error));
    if (access(path, F_OK) != 0)
        return ka_fail(error, KA_INVALID,
                       "--compile-commands: there is no %s. Meson writes one, CMake does with "
                       "-DCMAKE_EXPORT_COMPILE_COMMANDS=ON, and 'bear -- make' for a Makefile",
                       path);
    ka_cache_note_input(path);
    ka_text text = {0};
    ka_code code = ka_file_read(path, LIMIT_BYTES, &text, error);
    if (code == KA_OK &&
        (code = ka_database_parse(database, ka_text_string(&text), text.length, revision, error)))
        ka_error_prefix(error, "%s", path);
    ka_text_free(&text);
    return code;
}

void ka_database_close(ka_database *database)
{
    json_decref(database->entries);
    ka_strings_free(&database->files);
    database->entries = NULL;
}

/* More folders in common count most; then the same stem, as of vec.h and vec.c; then fewer folders
 * of its own. */
static int nearness(const char *path, const char *other)
{
    enum { STEM = 1 << 8, FOLDER = 1 << 9 };
    int score = STEM - 1;
    size_t at = 0;
    for (; path[at] && path[at] == other[at]; at++)
        score += path[at] == '/' ? FOLDER : 0;
    for (const char *rest = other + at; *rest; rest++)
        score -= *rest == '/' && score % STEM > 0;
    const char *name = ka_path_name(path);
    return score + (strncmp(name, ka_path_name(other), strcspn(name, ".") + 1) == 0 ? STEM : 0);
}

int ka_database_find(const ka_database *database, const char *path, ka_language language)
{
    int best = -1, best_score = -1;
    for (int i = 0; i < database->files.count; i++) {
        const char *file = database->files.items[i];
        if (strcmp(file, path) == 0)
            return i;
        bool own = ka_file_is_in(file, language);
        if (!own && !ka_file_is_in(file, KA_C) && !ka_file_is_in(file, KA_CXX))
            continue;
        enum { SAME_LANGUAGE = 1 << 24 };
        int score = nearness(path, file) + (own ? SAME_LANGUAGE : 0);
        best = score > best_score ? i : best;
        best_score = score > best_score ? score : best_score;
    }
    return best;
}

static bool is_one_of(const char *word, const char *const *words)
{
    for (; *words; words++)
        if (strcmp(word, *words) == 0)
            return true;
    return false;
}

/* How many words to leave out from here on. */
static int count_unwanted(const char *const *words, int count)
{
    static const char *const alone[] = {
        "-c", "-S", "-M", "-MM", "-MMD", "-MP", "-w", "--", "-pedantic", "-pedantic-errors", NULL};
    static const char *const paired[] = {"-o", "-MF", "-MT", "-MQ", "-MJ", "-x", NULL};
    const char *word = words[0];
    if (is_one_of(word, paired))
        return 2;
    /* NASM's -MD takes a file. */
    if (strcmp(word, "-MD") == 0)
        return count > 1 && *words[1] != '-' ? 2 : 1;
    /* A precompiled header suits only the very flags that it was made with. */
    if (count > 3 && strcmp(word, "-Xclang") == 0 && strcmp(words[1], "-include-pch") == 0)
        return 4;
    bool passes_on = word[0] && word[1] && word[2] && word[3] == ',';
    return is_one_of(word, alone) || (strncmp(word, "-W", 2) == 0 && !passes_on) ||
           strncmp(word, "-Wp,-M", 6) == 0 || strncmp(word, "-MF", 3) == 0 ||
           (strncmp(word, "-o", 2) == 0 && ka_path_is_among(word, "o obj lo ")) ||
           strncmp(word, "-fdiagnostics-", 14) == 0 || strcmp(word, "-fcolor-diagnostics") == 0;
}

/* The paths in a file of flags also start from the entry's directory. */
static ka_code read_words(const json_t *entry, ka_strings *words, ka_error *error)
{
    const json_t *arguments = json_object_get(entry, "arguments");
    ka_strings given = {0};
    ka_code code = json_is_array(arguments)
                       ? KA_OK
                       : ka_strings_add_words(&given, text_at(entry, "command"), error);
    for (size_t i = 0; i < json_array_size(arguments); i++)
        if (json_is_string(json_array_get(arguments, i)))
            ka_strings_add(&given, json_string_value(json_array_get(arguments, i)));
    for (int i = 0; code == KA_OK && i < given.count; i++) {
        if (*given.items[i] != '@') {
            ka_strings_add(words, given.items[i]);
            continue;
        }
        char path[PATH_MAX];
        ka_text text = {0};
        from_directory(text_at(entry, "directory"), given.items[i] + 1, false, path);
        ka_cache_note_input(path);
        /* CMake names a map of C++ modules that only its build writes. */
        if (!ka_path_is_among(path, "modmap ") &&
            (code = ka_file_read(path, FLAG_FILE_LIMIT_BYTES, &text, error)) == KA_OK)
            code = ka_strings_add_words(words, ka_text_string(&text), error);
        ka_text_free(&text);
    }
    words->failed |= given.failed;
    ka_strings_free(&given);
    return words->failed ? ka_fail_memory(error) : code;
}

ka_code ka_database_read(const ka_database *database, int entry, ka_strings *compiler,
                         ka_strings *flags, ka_error *error)
{
    static const char *const launchers[] = {"ccache", "sccache", "distcc", "icecc", NULL};
    const json_t *command = json_array_get(database->entries, (size_t)entry);
    const char *directory = text_at(command, "directory"), *file = text_at(command, "file");
    ka_strings words = {0}, kept = {0};
    ka_code code = read_words(command, &words, error);
    int at = 0;
    while (at < words.count && is_one_of(ka_path_name(words.items[at]), launchers))
        at++;
    if (code == KA_OK && at == words.count)
        code = ka_fail(error, KA_INVALID, "it names no compiler");
    if (code == KA_OK) {
        char program[PATH_MAX];
        from_directory(directory, words.items[at], !strchr(words.items[at], '/'), program);
        ka_strings_add(compiler, strchr(words.items[at], '/') ? program : words.items[at]);
    }
    for (at++; code == KA_OK && at < words.count;) {
        const char *word = words.items[at];
        int unwanted = count_unwanted((const char *const *)words.items + at, words.count - at);
        bool is_input = *word != '-' && strcmp(ka_path_name(word), ka_path_name(file)) == 0;
        if (!unwanted && !is_input)
            ka_strings_add(&kept, word);
        at += unwanted ? unwanted : 1;
    }
    ka_flags_move_paths(&kept, from_directory, directory);
    for (int i = 0; i < kept.count; i++)
        ka_strings_add(flags, kept.items[i]);
    flags->failed |= kept.failed;
    ka_strings_free(&words);
    ka_strings_free(&kept);
    if (code != KA_OK)
        ka_error_prefix(error, "--compile-commands: the entry for %s", file);
    return code;
}
