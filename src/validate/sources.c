#include "validate/sources.h"

#include "base/digest.h"
#include "base/file.h"
#include "target/problem_folder.h"

#include <sys/stat.h>

enum { SCAN_LIMIT_BYTES = 16 << 20, LONGEST_NAME = 512, MOST_FILES = 10000 };

#define WORD "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_"

/* Other strings may name files too, but a log that the kernel writes is no part of it. */
static bool looks_like_source(const char *name)
{
    return ka_path_is_among(name, "c cc cpp cxx h hh hpp hxx inc inl def cu cuh cl S s py so a o ");
}

static void add_quoted(const char *line, const char *end, json_t *names)
{
    const char *word = line + strspn(line, " \t#.");
    bool includes = word > line && strncmp(word, "inc", 3) == 0;
    for (const char *at = line; at < end; at++) {
        if (*at != '"' && *at != '\'' && *at != '<')
            continue;
        const char *close =
            memchr(at + 1, *at == '<' ? '>' : *at, (size_t)ka_min(end - at - 1, LONGEST_NAME - 1));
        char name[LONGEST_NAME];
        ka_format(name, sizeof name, "%.*s", close ? (int)(close - at - 1) : 0, at + 1);
        if (*name && (includes || looks_like_source(name)))
            json_array_append_new(names, json_string_nocheck(name));
    }
}

/* Each package on the way to the module is imported too. Leading dots climb folders. */
static void add_module(const char *module, json_t *names)
{
    char path[2 * LONGEST_NAME] = "";
    size_t dots = strspn(module, ".");
    for (size_t i = 1; i < dots; i++)
        ka_append(path, sizeof path, "../");
    for (module += dots; *module; module += strspn(module, ".")) {
        size_t length = strcspn(module, ".");
        ka_append(path, sizeof path, "%.*s", (int)length, module);
        json_array_append_new(names, json_sprintf("%s.py", path));
        ka_append(path, sizeof path, "/");
        json_array_append_new(names, json_sprintf("%s__init__.py", path));
        module += length;
    }
}

/* Any word of the statement may be a module, or one inside the package after `from`. Returns where
 * the statement ends. */
static const char *add_imports(const char *at, json_t *names)
{
    char package[LONGEST_NAME] = "", module[LONGEST_NAME];
    bool from = *at == 'f', bracketed = false;
    for (at += strspn(at, WORD); *at && (bracketed ? *at != ')' : *at != '\n');) {
        size_t length = strspn(at, WORD ".");
        bracketed |= *at == '(' && from;
        if (length) {
            ka_format(module, sizeof module, "%s%.*s", package, (int)ka_min(length, 200), at);
            add_module(module, names);
            if (from && !*package)
                ka_format(package, sizeof package, "%s%s", module,
                          at[length - 1] == '.' ? "" : ".");
        } else {
            length = *at == '#' ? strcspn(at, "\n") : *at == '\\' ? 1 + strspn(at + 1, "\r\n") : 1;
        }
        at += length;
    }
    return at;
}

void ka_sources_mentioned(const char *text, bool python, json_t *names)
{
    text += strncmp(text, "\xef\xbb\xbf", 3) == 0 ? 3 : 0;
    while (*text) {
        const char *start = text + strspn(text, " \t"), *end = text + strcspn(text, "\n");
        add_quoted(text, end, names);
        if (python && (strncmp(start, "import ", 7) == 0 || strncmp(start, "from ", 5) == 0))
            end = add_imports(start, names);
        text = end + (*end != '\0');
    }
}

typedef struct search {
    json_t *found, *memo;
    ka_strings queue, folders;
} search;

/* One spelling for each file, as far as that is safe without following links: no "./", and no
 * "folder/../" where the folder is a real one. */
static void tidy(const char *path, char tidied[PATH_MAX])
{
    ka_format(tidied, PATH_MAX, "%s", *path == '/' ? "/" : "");
    for (size_t length; *path; path += length + strspn(path + length, "/")) {
        length = strcspn(path, "/");
        char *slash = strrchr(tidied, '/'), *last = slash ? slash + 1 : tidied;
        struct stat about;
        if (length == 2 && strncmp(path, "..", 2) == 0 && *last && strcmp(last, "..") != 0 &&
            lstat(tidied, &about) == 0 && S_ISDIR(about.st_mode))
            *(slash && slash > tidied ? slash : last) = '\0';
        else if (length && !(length == 1 && *path == '.'))
            ka_append(tidied, PATH_MAX, "%s%.*s", *last ? "/" : "", (int)length, path);
    }
}

static void offer(search *s, const char *folder, const char *name)
{
    char joined[PATH_MAX], path[PATH_MAX];
    struct stat about;
    if (ka_path_join(joined, *name == '/' ? "" : folder, name, NULL) != KA_OK ||
        stat(joined, &about) != 0 || !S_ISREG(about.st_mode) || s->queue.count >= MOST_FILES)
        return;
    tidy(joined, path);
    if (json_object_get(s->found, path))
        return;
    json_object_set_new_nocheck(s->found, path, json_null());
    ka_strings_add(&s->queue, path);
}

static void offer_everywhere(search *s, const char *name)
{
    for (int i = 0; i < s->folders.count; i++)
        offer(s, s->folders.items[i], name);
}

static void add_folder(search *s, const char *folder, size_t length)
{
    char path[PATH_MAX];
    ka_format(path, sizeof path, "%.*s", (int)length, folder);
    if (length && !ka_strings_contain(&s->folders, path))
        ka_strings_add(&s->folders, path);
}

static void offer_with_folder(search *s, const char *path)
{
    const char *slash = strrchr(path, '/');
    add_folder(s, path, slash ? (size_t)(slash - path) : 0);
    offer(s, ".", path);
}

/* Folders to search go to `s`, and the files that flags name to `names`. */
static void read_flags(search *s, const char *flags, json_t *names)
{
    static const char *const searches[] = {"-I", "-L", "-isystem", "-iquote", "-idirafter"};
    ka_strings words = {0};
    ka_strings_add_words(&words, flags, NULL);
    for (int i = 0; i < words.count; i++) {
        const char *word = words.items[i];
        for (int j = 0; j < KA_COUNT(searches); j++) {
            size_t length = strlen(searches[j]);
            if (strncmp(word, searches[j], length) != 0)
                continue;
            const char *folder =
                word[length] || i + 1 == words.count ? word + length : words.items[i + 1];
            add_folder(s, folder, strlen(folder));
        }
        if (strncmp(word, "-l", 2) == 0) {
            json_array_append_new(names, json_sprintf("lib%s.so", word + 2));
            json_array_append_new(names, json_sprintf("lib%s.a", word + 2));
        } else if (*word == '-') {
            ka_sources_mentioned(word, false, names);
        } else if (!i || strcmp(words.items[i - 1], "-o") != 0) {
            json_array_append_new(names, json_string_nocheck(word + (*word == '@')));
        }
    }
    ka_strings_free(&words);
}

static void read_settings(search *s, const ka_settings *settings)
{
    json_t *names = json_array();
    for (int i = 0; i < settings->count; i++) {
        const ka_option *option = settings->items[i].option;
        const char *value = settings->items[i].value, *form = option->value ? option->value : "";
        const char *bare = value + strspn(value, "<");
        if (strstr(option->name, "source") || strcmp(option->name, "problem") == 0 ||
            strcmp(option->name, "sandbox-read") == 0)
            offer_with_folder(s, value);
        else if (strcmp(form, "HEADER") == 0)
            json_array_append_new(names, json_stringn_nocheck(bare, strcspn(bare, ">")));
        else if (strcmp(form, "FLAGS") == 0 || (strcmp(form, "COMPILER") == 0 && *value == '.'))
            read_flags(s, value, names);
    }
    KA_JSON_EACH (name, names)
        offer_everywhere(s, ka_json_as_text(name));
    json_decref(names);
}

/* What is wrong with the folder is left for the check to say. */
static void offer_problem(search *s, const ka_entry *entry)
{
    const char *folder = ka_settings_get(&entry->settings, "problem");
    ka_strings files = {0};
    json_t *layout = NULL;
    if (entry->files.count && ka_problem_is_folder(folder))
        ka_problem_folder_read(folder, entry->files.items[0], &layout, &files, NULL);
    for (int i = 0; i < files.count; i++)
        offer(s, ".", files.items[i]);
    json_decref(layout);
    ka_strings_free(&files);
}

/* {"sha256": ..., "names": [...]}, borrowed from the memo. */
static json_t *read_file(json_t *memo, const char *path)
{
    json_t *known = json_object_get(memo, path);
    if (known)
        return known;
    char hex[KA_DIGEST_SIZE] = "unreadable";
    ka_text text = {0};
    json_t *names = json_array();
    ka_digest_file(path, hex);
    if (ka_file_read(path, SCAN_LIMIT_BYTES, &text, NULL) == KA_OK)
        ka_sources_mentioned(ka_text_string(&text), strcmp(ka_path_extension(path), "py") == 0,
                             names);
    ka_text_free(&text);
    json_object_set_new_nocheck(memo, path, json_pack("{s:s, s:o}", "sha256", hex, "names", names));
    return json_object_get(memo, path);
}

json_t *ka_sources_find(const ka_entry *entry, json_t *memo)
{
    search s = {json_object(), memo};
    add_folder(&s, ".", 1);
    for (int i = 0; i < entry->files.count; i++)
        offer_with_folder(&s, entry->files.items[i]);
    read_settings(&s, &entry->settings);
    offer_problem(&s, entry);
    for (int i = 0; i < s.queue.count; i++) {
        const char *path = s.queue.items[i], *slash = strrchr(path, '/');
        char folder[PATH_MAX];
        ka_format(folder, sizeof folder, "%.*s", slash ? (int)(slash - path) : 1,
                  slash ? path : ".");
        json_t *file = read_file(memo, path);
        json_object_set_nocheck(s.found, path, json_object_get(file, "sha256"));
        KA_JSON_EACH (name, json_object_get(file, "names")) {
            offer(&s, folder, ka_json_as_text(name));
            offer_everywhere(&s, ka_json_as_text(name));
        }
    }
    ka_strings_free(&s.queue);
    ka_strings_free(&s.folders);
    return s.found;
}

bool ka_sources_are_current(const json_t *sources)
{
    const char *path;
    json_t *digest;
    json_object_foreach ((json_t *)sources, path, digest) {
        char hex[KA_DIGEST_SIZE];
        if (!ka_digest_file(path, hex) || strcmp(hex, ka_json_as_text(digest)) != 0)
            return false;
    }
    return true;
}
