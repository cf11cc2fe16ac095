#include "base/file.h"

#include "base/random.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

ka_code ka_file_read_rest(int file, const char *path, size_t limit_bytes, ka_text *contents,
                          ka_error *error)
{
    struct stat about;
    bool too_large =
        fstat(file, &about) == 0 && S_ISREG(about.st_mode) && (size_t)about.st_size > limit_bytes;
    char block[32768], limit[32];
    for (size_t total = 0; !too_large && !contents->failed; too_large = total > limit_bytes) {
        ssize_t count = TEMP_FAILURE_RETRY(read(file, block, sizeof block));
        if (count <= 0)
            return count ? ka_fail_errno(error, "cannot read %s", path) : KA_OK;
        ka_text_add_bytes(contents, block, (size_t)count);
        total += (size_t)count;
    }
    if (!too_large)
        return ka_fail(error, KA_NO_MEMORY, "%s: out of memory", path);
    return ka_fail(error, KA_INVALID, "%s is above the limit of %s bytes", path,
                   ka_count_text(limit, (int64_t)limit_bytes));
}

ka_code ka_file_read(const char *path, size_t limit_bytes, ka_text *contents, ka_error *error)
{
    int file = open(path, O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return ka_fail_errno(error, "cannot read %s", path);
    ka_code code = ka_file_read_rest(file, path, limit_bytes, contents, error);
    close(file);
    return code;
}

void ka_interrupts_hold(sigset_t *before)
{
    sigset_t held;
    sigemptyset(&held);
    sigaddset(&held, SIGINT);
    sigaddset(&held, SIGTERM);
    sigaddset(&held, SIGHUP);
    pthread_sigmask(SIG_BLOCK, &held, before);
}

void ka_interrupts_release(const sigset_t *before)
{
    pthread_sigmask(SIG_SETMASK, before, NULL);
}

ka_code ka_output_open(ka_output *output, const char *path, ka_error *error)
{
    if (strlen(path) + 32 > PATH_MAX)
        return ka_fail(error, KA_INVALID, "the path %.64s... is too long", path);
    struct stat about;
    bool direct = stat(path, &about) == 0 && !S_ISREG(about.st_mode);
    /* Resolving links first replaces the file that a link names, not the link. */
    if (direct || !realpath(path, output->path))
        ka_format(output->path, PATH_MAX, "%s", path);
    output->temporary[0] = '\0';
    if (!direct)
        ka_format(output->temporary, PATH_MAX, "%s.%08" PRIx32 ".tmp", output->path,
                  (uint32_t)ka_entropy());

    ka_interrupts_hold(&output->mask);
    output->stream = direct ? fopen(path, "wbe") : fopen(output->temporary, "wbxe");
    if (output->stream)
        return KA_OK;
    ka_error_set_errno(error, "cannot write %s", path);
    ka_interrupts_release(&output->mask);
    return KA_SYSTEM;
}

ka_code ka_output_commit(ka_output *output, ka_error *error)
{
    bool written = !ferror(output->stream);
    written &= fclose(output->stream) == 0;
    output->stream = NULL;
    ka_code code = KA_OK;
    if (!written || (output->temporary[0] && rename(output->temporary, output->path) != 0))
        code = ka_fail_errno(error, "cannot write %s", output->path);
    ka_output_abandon(output);
    return code;
}

void ka_output_abandon(ka_output *output)
{
    if (output->stream)
        fclose(output->stream);
    output->stream = NULL;
    if (output->temporary[0])
        unlink(output->temporary);
    ka_interrupts_release(&output->mask);
}

ka_code ka_file_write(const char *path, const void *bytes, size_t count, ka_error *error)
{
    ka_output output;
    KA_TRY(ka_output_open(&output, path, error));
    if (count)
        fwrite(bytes, 1, count, output.stream);
    return ka_output_commit(&output, error);
}

ka_code ka_text_save(ka_text *text, const char *path, ka_error *error)
{
    ka_code code =
        text->failed ? ka_fail_memory(error) : ka_file_write(path, text->data, text->length, error);
    ka_text_free(text);
    return code;
}

ka_code ka_path_join(char path[PATH_MAX], const char *folder, const char *name, ka_error *error)
{
    if (ka_format(path, PATH_MAX, "%s/%s", folder, name) >= PATH_MAX)
        return ka_fail(error, KA_INVALID, "the path %.64s... is too long", folder);
    return KA_OK;
}

const char *ka_path_name(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

const char *ka_path_extension(const char *path)
{
    const char *dot = strrchr(path, '.');
    return dot && !strchr(dot, '/') ? dot + 1 : "";
}

bool ka_path_is_among(const char *path, const char *extensions)
{
    const char *own = ka_path_extension(path);
    for (size_t length; *extensions; extensions += length + 1) {
        length = strcspn(extensions, " ");
        if (length == strlen(own) && strncmp(extensions, own, length) == 0)
            return true;
    }
    return false;
}

ka_code ka_folder_make(const char *path, ka_error *error)
{
    char partial[PATH_MAX];
    KA_TRY(ka_path_join(partial, *path ? path : ".", "", error));
    for (char *slash = partial; (slash = strchr(slash + 1, '/'));) {
        struct stat about;
        *slash = '\0';
        if (mkdir(partial, 0777) != 0 && !(stat(partial, &about) == 0 && S_ISDIR(about.st_mode)))
            return ka_fail_errno(error, "cannot make the folder %s", partial);
        *slash = '/';
    }
    return KA_OK;
}

static int remove_entry(const char *path, const struct stat *about, int kind, struct FTW *place)
{
    (void)about, (void)kind, (void)place;
    remove(path);
    return 0;
}

void ka_folder_remove(const char *path)
{
    nftw(path, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
}

void ka_folder_sweep(const char *folder, int file_age_s, int folder_age_s)
{
    DIR *listing = opendir(folder);
    for (struct dirent *item; listing && (item = readdir(listing));) {
        char path[PATH_MAX];
        struct stat about;
        if (item->d_name[0] != '.' && ka_path_join(path, folder, item->d_name, NULL) == KA_OK &&
            lstat(path, &about) == 0 &&
            time(NULL) - about.st_mtime > (S_ISDIR(about.st_mode) ? folder_age_s : file_age_s))
            ka_folder_remove(path);
    }
    if (listing)
        closedir(listing);
}

static bool usable_cache(char path[PATH_MAX], const char *variable, const char *name)
{
    const char *base = getenv(variable);
    return base && *base && ka_path_join(path, base, name, NULL) == KA_OK &&
           ka_folder_make(path, NULL) == KA_OK && access(path, W_OK) == 0;
}

ka_code ka_cache_folder(char path[PATH_MAX], ka_error *error)
{
    if (usable_cache(path, "KASSAY_CACHE", ".") || usable_cache(path, "XDG_CACHE_HOME", "kassay") ||
        usable_cache(path, "HOME", ".cache/kassay"))
        return KA_OK;

    /* Code is loaded from the cache, so a folder in a shared place must be this user's alone. */
    const char *base = getenv("TMPDIR");
    ka_format(path, PATH_MAX, "%s/kassay-%u", base && *base ? base : "/tmp", (unsigned)getuid());
    struct stat about;
    if ((mkdir(path, 0700) != 0 && errno != EEXIST) || lstat(path, &about) != 0)
        return ka_fail_errno(error, "no writable cache folder (set KASSAY_CACHE); tried %s", path);
    if (!S_ISDIR(about.st_mode) || about.st_uid != getuid() || about.st_mode & 022)
        return ka_fail(error, KA_SYSTEM, "%s is not a private folder; set KASSAY_CACHE", path);
    return KA_OK;
}
