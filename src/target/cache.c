/* KEY.inputs holds the build's own digest, then a fingerprint and a path on each line. The build is
 * named by the digest of the key and that list, so a newer build never replaces one that another
 * command is still using. */
#include "target/cache.h"

#include "base/random.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { LIST_LIMIT_BYTES = 16 << 20, DAY_S = 86400, KEPT_DAYS = 30, BUILDS_BETWEEN_SWEEPS = 64 };

#define ABSENT "absent"

/* The hundreds of installed files are known by size and time; the user's own files, which may be
 * rewritten within one tick of the clock, by their contents. */
static bool fingerprint(const char *path, char text[KA_DIGEST_SIZE])
{
    struct stat about;
    if (stat(path, &about) != 0) {
        ka_format(text, KA_DIGEST_SIZE, ABSENT);
        return true;
    }
    bool installed = strncmp(path, "/usr/", 5) == 0 || strncmp(path, "/lib", 4) == 0 ||
                     strstr(path, "-packages/") || strstr(path, "/lib/python3");
    if (!installed && about.st_size < 4 << 20)
        return ka_digest_file(path, text);
    ka_format(text, KA_DIGEST_SIZE, "%lld:%lld.%ld", (long long)about.st_size,
              (long long)about.st_mtim.tv_sec, about.st_mtim.tv_nsec);
    return true;
}

static ka_code name_build(ka_cache_entry *entry, const char *list, ka_error *error)
{
    char hex[KA_DIGEST_SIZE], name[KA_DIGEST_SIZE + 8];
    ka_digest digest;
    ka_digest_start(&digest);
    ka_digest_add_string(&digest, entry->key);
    ka_digest_add_string(&digest, list);
    ka_digest_finish(&digest, hex);
    ka_format(name, sizeof name, "%.32s.%s", hex, entry->is_object ? "o" : "so");
    return ka_path_join(entry->path, entry->folder, name, error);
}

static ka_code name_list(const ka_cache_entry *entry, char path[PATH_MAX], ka_error *error)
{
    char name[KA_DIGEST_SIZE + 8];
    ka_format(name, sizeof name, "%.32s.inputs", entry->key);
    return ka_path_join(path, entry->folder, name, error);
}

static bool is_whole(const char *list, const char *build)
{
    char digest[KA_DIGEST_SIZE];
    return ka_digest_file(build, digest) && strncmp(list, digest, KA_DIGEST_SIZE - 1) == 0 &&
           list[KA_DIGEST_SIZE - 1] == '\n';
}

bool ka_cache_is_current(const char *list)
{
    while (*list) {
        char path[PATH_MAX], now[KA_DIGEST_SIZE];
        size_t length = strcspn(list, "\n"), then = strcspn(list, " \n");
        if (then == length || !list[length] || length >= PATH_MAX)
            return false;
        ka_format(path, sizeof path, "%.*s", (int)(length - then - 1), list + then + 1);
        if (!fingerprint(path, now) || strlen(now) != then || strncmp(now, list, then) != 0)
            return false;
        list += length + 1;
    }
    return true;
}

static void tell_parent(const char *lines)
{
    const char *path = getenv(KA_INPUTS_VARIABLE);
    FILE *stream = path ? fopen(path, "ae") : NULL;
    if (stream) {
        fputs(lines, stream);
        fclose(stream);
    }
}

static void hand_over(const ka_cache_entry *entry, const char *lines)
{
    tell_parent(lines);
    for (size_t length; entry->inputs && *lines; lines += length + (lines[length] == '\n')) {
        size_t lead = strcspn(lines, " \n") + 1;
        length = strcspn(lines, "\n");
        if (lead < length && strncmp(lines, ABSENT " ", lead) != 0)
            ka_strings_printf(entry->inputs, "%.*s", (int)(length - lead), lines + lead);
    }
}

static bool is_in_cache(const char *path)
{
    char root[PATH_MAX], cache[PATH_MAX], real[PATH_MAX];
    return ka_cache_folder(root, NULL) == KA_OK && realpath(root, cache) && realpath(path, real) &&
           strncmp(real, cache, strlen(cache)) == 0 && real[strlen(cache)] == '/';
}

void ka_cache_note_input(const char *path)
{
    char text[KA_DIGEST_SIZE], line[KA_DIGEST_SIZE + PATH_MAX + 1];
    struct stat about;
    bool special = stat(path, &about) == 0 && !S_ISREG(about.st_mode);
    if (special || strchr(path, '\n') || is_in_cache(path) || !fingerprint(path, text))
        return;
    ka_format(line, sizeof line, "%s %s\n", text, path);
    tell_parent(line);
}

ka_code ka_cache_builds_folder(char path[PATH_MAX], ka_error *error)
{
    char root[PATH_MAX], absolute[PATH_MAX];
    KA_TRY(ka_cache_folder(root, error));
    return ka_path_join(path, realpath(root, absolute) ? absolute : root, "builds", error);
}

ka_code ka_cache_find(ka_cache_entry *entry, const char key[KA_DIGEST_SIZE], ka_error *error)
{
    char list_path[PATH_MAX];
    memcpy(entry->key, key, KA_DIGEST_SIZE);
    KA_TRY(ka_cache_builds_folder(entry->folder, error));
    KA_TRY(name_list(entry, list_path, error));

    ka_text list = {0};
    bool found = ka_file_read(list_path, LIST_LIMIT_BYTES, &list, NULL) == KA_OK && list.length &&
                 name_build(entry, list.data, NULL) == KA_OK && is_whole(list.data, entry->path) &&
                 ka_cache_is_current(list.data + KA_DIGEST_SIZE);
    if (found)
        hand_over(entry, list.data + KA_DIGEST_SIZE);
    ka_text_free(&list);
    if (!found) {
        entry->path[0] = '\0';
        return KA_OK;
    }
    utimensat(AT_FDCWD, entry->path, NULL, 0);
    utimensat(AT_FDCWD, list_path, NULL, 0);
    return KA_OK;
}

ka_code ka_cache_begin(ka_cache_entry *entry, ka_error *error)
{
    KA_TRY(ka_folder_make(entry->folder, error));
    /* The files are builds, and the folders are revisions. */
    if (ka_entropy() % BUILDS_BETWEEN_SWEEPS == 0)
        ka_folder_sweep(entry->folder, KEPT_DAYS * DAY_S, DAY_S);
    clock_gettime(CLOCK_REALTIME, &entry->began);
    entry->scratch = (ka_keeper){0};
    return ka_keeper_open(&entry->scratch, error);
}

static bool changed_since(const char *path, struct timespec when)
{
    struct stat about;
    return stat(path, &about) != 0 || about.st_ctim.tv_sec > when.tv_sec ||
           (about.st_ctim.tv_sec == when.tv_sec && about.st_ctim.tv_nsec > when.tv_nsec);
}

ka_code ka_cache_store(ka_cache_entry *entry, const char *built, const ka_strings *inputs,
                       const ka_strings *absent, ka_error *error)
{
    char text[KA_DIGEST_SIZE];
    if (!ka_digest_file(built, text))
        return ka_fail_errno(error, "cannot read %s", built);
    ka_text list = {0};
    ka_text_printf(&list, "%s\n", text);
    for (int i = 0; i < inputs->count; i++) {
        const char *path = inputs->items[i];
        if (strncmp(path, entry->scratch.folder, strlen(entry->scratch.folder)) == 0)
            continue;
        /* For a file edited during the build, a fingerprint that nothing will match. */
        if (!fingerprint(path, text) || changed_since(path, entry->began))
            ka_format(text, sizeof text, "unsettled-%llx", (unsigned long long)ka_entropy());
        ka_text_printf(&list, "%s %s\n", text, path);
    }
    for (int i = 0; i < absent->count; i++)
        if (strncmp(absent->items[i], entry->scratch.folder, strlen(entry->scratch.folder)) != 0)
            ka_text_printf(&list, ABSENT " %s\n", absent->items[i]);
    char list_path[PATH_MAX];
    ka_code code = list.failed || inputs->failed || absent->failed
                       ? ka_fail_memory(error)
                       : name_build(entry, ka_text_string(&list), error);
    if (code == KA_OK && rename(built, entry->path) != 0)
        code = ka_fail_errno(error, "cannot write %s", entry->path);
    if (code == KA_OK && name_list(entry, list_path, NULL) == KA_OK)
        code = ka_file_write(list_path, list.data, list.length, error);
    if (code == KA_OK)
        hand_over(entry, list.data + KA_DIGEST_SIZE);
    ka_text_free(&list);
    return code;
}

void ka_cache_end(ka_cache_entry *entry)
{
    ka_keeper_close(&entry->scratch);
}

void ka_cache_digest_list(ka_digest *digest, const ka_strings *list)
{
    ka_digest_add(digest, &list->count, sizeof list->count);
    for (int i = 0; i < list->count; i++)
        ka_digest_add_string(digest, list->items[i]);
}

void ka_cache_digest_program(ka_digest *digest, const char *program)
{
    const char *folders = strchr(program, '/') ? NULL : getenv("PATH");
    char path[PATH_MAX], text[KA_DIGEST_SIZE];
    ka_format(path, sizeof path, "%s", program);
    for (size_t length; folders && *folders; folders += length + (folders[length] == ':')) {
        length = strcspn(folders, ":");
        ka_format(path, sizeof path, "%.*s/%s", (int)length, folders, program);
        if (access(path, X_OK) == 0)
            break;
    }
    ka_digest_add_string(digest, path);
    ka_digest_add_string(digest, fingerprint(path, text) ? text : "");
}
