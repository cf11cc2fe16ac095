#include "target/rivals.h"

#include "target/file_kinds.h"
#include "target/path_flags.h"

#include <string.h>
#include <unistd.h>

static const char system_headers[] = "/usr/include/";

/* Each folder ends with a slash, but for the current one, which is empty. */
static void add_folder(ka_strings *folders, const char *path, size_t length)
{
    char folder[PATH_MAX];
    for (; length >= 2 && strncmp(path, "./", 2) == 0; length -= 2)
        path += 2;
    length -= length == 1 && *path == '.';
    ka_format(folder, sizeof folder, "%.*s%s", (int)length, path,
              length && path[length - 1] != '/' ? "/" : "");
    if (!ka_strings_contain(folders, folder))
        ka_strings_add(folders, folder);
}

static void add_named_folders(const ka_strings *flags, const char *option, ka_strings *folders)
{
    ka_strings named = {0};
    ka_flags_values(flags, option, &named);
    for (int i = 0; i < named.count; i++)
        add_folder(folders, named.items[i], strlen(named.items[i]));
    folders->failed |= named.failed;
    ka_strings_free(&named);
}

static void add_absent(const ka_strings *folders, const char *name, ka_strings *rivals)
{
    char path[PATH_MAX];
    for (int i = 0; i < folders->count; i++) {
        ka_format(path, sizeof path, "%s%s", folders->items[i], name);
        if (access(path, F_OK) != 0)
            ka_strings_add(rivals, path);
    }
}

static bool is_library(const char *path)
{
    return ka_file_is_in(path, KA_LINKED);
}

/* The compiler does not say how a header was spelled, so each folder that holds it gives a way. */
static void add_header(const ka_strings *folders, const char *path, ka_strings *rivals)
{
    path += strncmp(path, "./", 2) == 0 ? 2 : 0;
    for (int i = 0; i <= folders->count; i++) {
        const char *folder = i < folders->count ? folders->items[i] : system_headers;
        size_t length = strlen(folder);
        if (strncmp(path, folder, length) == 0 && path[length] != '/')
            add_absent(folders, path + length, rivals);
    }
}

void ka_rivals_find(const ka_strings *flags, const ka_strings *inputs, ka_strings *rivals)
{
    ka_strings headers = {0}, libraries = {0};
    add_named_folders(flags, "-I", &headers);
    add_named_folders(flags, "-iquote", &headers);
    add_named_folders(flags, "-isystem", &headers);
    add_named_folders(flags, "-L", &libraries);
    for (int i = 0; i < inputs->count; i++) {
        const char *path = inputs->items[i];
        if (!is_library(path) && strncmp(path, "/usr/", 5) != 0)
            add_folder(&headers, path, (size_t)(ka_path_name(path) - path));
    }
    for (int i = 0; i < inputs->count; i++) {
        if (is_library(inputs->items[i]))
            add_absent(&libraries, ka_path_name(inputs->items[i]), rivals);
        else
            add_header(&headers, inputs->items[i], rivals);
    }
    rivals->failed |= headers.failed || libraries.failed;
    ka_strings_free(&headers);
    ka_strings_free(&libraries);
}
