#include "target/history.h"

#include "target/callees.h"
#include "target/database.h"
#include "target/own_build.h"
#include "target/path_flags.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static ka_code move_flags(const ka_revision *revision, const char **flags, ka_text *owned,
                          ka_error *error)
{
    ka_strings words = {0};
    ka_code code = *flags ? ka_strings_add_words(&words, *flags, error) : KA_OK;
    ka_flags_move_paths(&words, ka_revision_move, revision);
    for (int i = 0; i < words.count; i++) {
        ka_text_add(owned, i ? " " : "");
        ka_text_add_shell_word(owned, words.items[i]);
    }
    *flags = owned->data;
    owned->failed |= words.failed;
    ka_strings_free(&words);
    return owned->failed ? ka_fail_memory(error) : code;
}

/* A file that the revision lacks was either added since, and then the old code did without it; or
 * git does not know it, as with a generated one, and then both sides share it. */
static ka_code move_files(ka_source *source, ka_error *error)
{
    const ka_revision *revision = &source->past->revision;
    ka_strings moved = {0};
    ka_code code = KA_OK;
    bool any_old = !source->files.count;
    for (int i = 0; code == KA_OK && i < source->files.count; i++) {
        const char *path = source->files.items[i];
        char twin[PATH_MAX];
        bool inside = ka_revision_twin(revision, path, twin);
        bool old = inside && access(twin, F_OK) == 0;
        any_old |= old;
        if (!old && inside && source->build && ka_file_is_in(path, KA_LINKED))
            code = ka_fail(error, KA_INVALID, "--build does not make %s there", path);
        if (old || !inside || !ka_revision_is_tracked(revision, path))
            ka_strings_add(&moved, old ? twin : path);
    }
    if (code == KA_OK && !any_old)
        code = ka_fail(error, KA_INVALID, "it has no %s%s", source->files.items[0],
                       ka_file_is_in(source->files.items[0], KA_LINKED)
                           ? "; --build COMMAND makes a library on each side, within the repository"
                           : "");
    ka_strings_free(&source->files);
    source->files = moved;
    return moved.failed ? ka_fail_memory(error) : code;
}

static ka_code go_back(ka_source *source, ka_error *error)
{
    ka_past *past = source->past = calloc(1, sizeof *past);
    if (!past)
        return ka_fail_memory(error);
    ka_revision *revision = &past->revision;
    KA_TRY(ka_revision_resolve(revision, source->rev, &source->files, source->build, error));
    ka_code code = ka_revision_lay_out(revision, source->build, error);
    if (code != KA_OK) {
        ka_history_close(source);
        return code;
    }
    KA_TRY(move_files(source, error));
    ka_flags_move_paths(&source->includes, ka_revision_move, revision);
    KA_TRY(move_flags(revision, &source->cflags, &past->cflags, error));
    KA_TRY(move_flags(revision, &source->libs, &past->libs, error));
    /* A database that the revision's own build wrote has that revision's flags. */
    if (source->compile_commands && source->build) {
        char path[PATH_MAX];
        KA_TRY(ka_database_locate(source->compile_commands, path, error));
        ka_revision_move(revision, path, true, past->compile_commands);
        source->compile_commands = past->compile_commands;
    }
    return KA_OK;
}

ka_code ka_history_open(ka_source *source, ka_error *error)
{
    if (!source->rev)
        return source->build && !source->built ? ka_own_build_run(source->build, ".", 0, error)
                                               : KA_OK;
    ka_code code = go_back(source, error);
    if (code != KA_OK)
        ka_error_prefix(error, "the revision '%.200s'", source->rev);
    return code;
}

void ka_history_close(ka_source *source)
{
    if (source->past) {
        ka_text_free(&source->past->cflags);
        ka_text_free(&source->past->libs);
    }
    free(source->past);
    source->past = NULL;
}

/* Where the kernel's version of a file of the working tree is. */
static const char *version_of(const ka_source *source, const char *path, char twin[PATH_MAX])
{
    return source->past && ka_revision_twin(&source->past->revision, path, twin) ? twin : path;
}

/* The kernel's files, by their places in the working tree, but for those that the old one uses as
 * they are. */
static ka_strings own_files(const ka_source *source, const ka_strings *inputs, const ka_source *old)
{
    const ka_revision *revision = &old->past->revision;
    ka_strings files = {0}, shared = {0};
    char path[PATH_MAX], twin[PATH_MAX];
    for (int i = 0; i < old->files.count; i++) {
        ka_revision_move(NULL, old->files.items[i], false, path);
        ka_strings_add(&shared, path);
    }
    for (int i = 0; i < source->files.count + inputs->count; i++) {
        int input = i - source->files.count;
        ka_revision_move(NULL, input < 0 ? source->files.items[i] : inputs->items[input], false,
                         path);
        if (source->past && ka_revision_origin(&source->past->revision, path, twin))
            memcpy(path, twin, sizeof path);
        if (ka_revision_twin(revision, path, twin) && !ka_strings_contain(&files, path) &&
            !ka_strings_contain(&shared, path))
            ka_strings_add(&files, path);
    }
    ka_strings_free(&shared);
    return files;
}

void ka_history_changes(const ka_source *source, const ka_strings *inputs, const ka_source *old,
                        ka_strings *changed)
{
    const ka_revision *revision = &old->past->revision;
    ka_strings files = own_files(source, inputs, old);
    for (int i = 0; i < files.count; i++) {
        char ours[PATH_MAX], theirs[PATH_MAX];
        const char *path = files.items[i];
        if (ka_revision_twin(revision, path, theirs) &&
            (access(theirs, F_OK) == 0 ? ka_files_differ(version_of(source, path, ours), theirs)
                                       : ka_revision_is_tracked(revision, path)))
            ka_strings_add(changed, path + strlen(revision->root) + 1);
    }
    ka_strings_free(&files);
}

bool ka_history_gained(const ka_source *source, const ka_strings *inputs, const ka_source *old,
                       char *name, size_t size)
{
    const ka_revision *revision = &old->past->revision;
    ka_strings files = own_files(source, inputs, old), called = {0};
    ka_callees_of_line(old->line, &called);
    bool gained = false;
    for (int i = 0; i < called.count && !gained; i++) {
        bool now = false, then = false;
        for (int j = 0; j < files.count; j++) {
            char twin[PATH_MAX];
            now =
                now || ka_file_has_word(version_of(source, files.items[j], twin), called.items[i]);
            then = then || (ka_revision_twin(revision, files.items[j], twin) &&
                            ka_file_has_word(twin, called.items[i]));
        }
        for (int j = 0; j < old->files.count; j++)
            then = then || ka_file_has_word(old->files.items[j], called.items[i]);
        gained = now && !then;
        ka_format(name, size, "%s", called.items[i]);
    }
    ka_strings_free(&files);
    ka_strings_free(&called);
    return gained;
}
