#include "target/imports.h"

#include "base/file.h"

#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

/* A larger file is data, such as a workload's tensors, and is known by its size and time. */
enum { MOST_FILES = 500, MOST_READ_BYTES = 4 << 20 };

static const char name_characters[] =
    "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_0123456789";

static void add_if_there(const char *folder, const char *ending, ka_strings *files)
{
    char path[PATH_MAX];
    ka_format(path, sizeof path, "%s%s", folder, ending);
    if (access(path, R_OK) == 0 && !ka_strings_contain(files, path))
        ka_strings_add(files, path);
}

/* Adds the modules and packages that a line of `file` may import from beside it, or from beside the
 * kernel's own file, which is `first`. */
static void add_imported(const char *line, const char *file, const char *first, ka_strings *files)
{
    for (const char *end = line + strcspn(line, "\n#"); line < end; line++) {
        size_t length = 0;
        while (line[length] && (strchr(name_characters, line[length]) || line[length] == '.'))
            length++;
        for (int i = 0; length && length < NAME_MAX && i < 2; i++) {
            const char *beside = i ? first : file;
            char path[PATH_MAX];
            size_t folder = (size_t)(ka_path_name(beside) - beside);
            ka_format(path, sizeof path, "%.*s%.*s", (int)folder, beside, (int)length, line);
            for (char *dot = path + folder; (dot = strchr(dot, '.')); *dot = '/') {
                *dot = '\0';
                add_if_there(path, "/__init__.py", files);
            }
            add_if_there(path, ".py", files);
            add_if_there(path, "/__init__.py", files);
        }
        line += length;
    }
}

/* False if it cannot be read. */
static bool read_and_follow(ka_strings *files, int index, ka_text *text)
{
    if (ka_file_read(files->items[index], MOST_READ_BYTES, text, NULL) != KA_OK)
        return false;
    for (const char *line = ka_text_string(text); *line; line += strcspn(line, "\n")) {
        line += strspn(line, " \t\r\n");
        if (strncmp(line, "import ", 7) == 0 || strncmp(line, "from ", 5) == 0)
            add_imported(line, files->items[index], files->items[0], files);
    }
    return true;
}

bool ka_imports_mention(ka_strings *files, const char *const *words)
{
    bool found = false;
    for (int i = 0; i < files->count && !found; i++) {
        ka_text text = {0};
        found = i == MOST_FILES || !read_and_follow(files, i, &text);
        for (const char *const *word = words; *word; word++)
            found |= strstr(ka_text_string(&text), *word) != NULL;
        ka_text_free(&text);
    }
    return found || files->failed;
}

bool ka_imports_digest(ka_strings *files, ka_digest *digest)
{
    for (int i = 0; i < files->count && i < MOST_FILES; i++) {
        struct stat about = {0};
        ka_text text = {0};
        stat(files->items[i], &about);
        if (!S_ISREG(about.st_mode) || !read_and_follow(files, i, &text))
            ka_digest_add(digest, &about.st_mtim, sizeof about.st_mtim);
        ka_digest_add_string(digest, files->items[i]);
        ka_digest_add(digest, &about.st_size, sizeof about.st_size);
        ka_digest_add(digest, ka_text_string(&text), text.length);
        ka_text_free(&text);
    }
    return files->count <= MOST_FILES && !files->failed;
}
