#include "target/revision.h"

#include "base/process.h"
#include "target/cache.h"
#include "target/own_build.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

enum { GIT_TIMEOUT_S = 600, DEEPEST_SUBMODULE = 8 };

/* A hook of git's runs with variables that name its repository and its index. `words` ends at NULL.
 * `output`, which may be NULL, gets what git prints. */
static ka_code git(const char *folder, const char *index, const char *const *words, ka_text *output,
                   ka_error *error)
{
    ka_strings command = {0}, env = {0};
    for (char **entry = environ; *entry; entry++)
        if (strncmp(*entry, "GIT_DIR=", 8) != 0 && strncmp(*entry, "GIT_WORK_TREE=", 14) != 0 &&
            strncmp(*entry, "GIT_INDEX_FILE=", 15) != 0)
            ka_strings_add(&env, *entry);
    if (index)
        ka_strings_printf(&env, "GIT_INDEX_FILE=%s", index);
    ka_strings_add_words(&command,
                         "git --literal-pathspecs -c core.splitIndex=false "
                         "-c core.sparseCheckout=false -c core.fsmonitor= -C",
                         NULL);
    ka_strings_add(&command, folder);
    while (*words)
        ka_strings_add(&command, *words++);
    ka_process process = {
        {command.items, .env = env.items}, .timeout_s = GIT_TIMEOUT_S, .separate = true};
    ka_code code =
        command.failed || env.failed ? ka_fail_memory(error) : ka_process_run(&process, error);
    const char *said = ka_text_string(&process.errors);
    if (code == KA_OK && (process.status || process.timed_out))
        code = ka_fail(error, KA_INVALID, "git: %.*s", (int)strcspn(said, "\n"), said);
    if (output)
        ka_text_add_bytes(output, ka_text_string(&process.output), process.output.length);
    ka_process_free(&process);
    ka_strings_free(&command);
    ka_strings_free(&env);
    return code;
}

static ka_code git_line(const char *folder, const char *const *words, char *line, size_t size,
                        ka_error *error)
{
    ka_text output = {0};
    ka_code code = git(folder, NULL, words, &output, error);
    ka_format(line, size, "%.*s", (int)ka_max((int64_t)output.length - 1, 0),
              ka_text_string(&output));
    ka_text_free(&output);
    return code;
}

ka_code ka_revision_resolve(ka_revision *revision, const char *name, const ka_strings *files,
                            const char *build, ka_error *error)
{
    static const char *const find_root[] = {"rev-parse", "--show-toplevel", NULL};
    char folder[PATH_MAX] = ".", root[PATH_MAX], wanted[PATH_MAX];
    const char *first = files->count && !build ? files->items[0] : "";
    ka_format(folder, sizeof folder, "%.*s.", (int)(ka_path_name(first) - first), first);
    if (git_line(folder, find_root, root, sizeof root, NULL) != KA_OK)
        KA_TRY(git_line(".", find_root, root, sizeof root, error));
    if (!realpath(root, revision->root))
        return ka_fail_errno(error, "cannot find %s", root);
    ka_format(wanted, sizeof wanted, "%s^{commit}", name);
    ka_code code = git_line(
        root, (const char *const[]){"rev-parse", "--verify", "--end-of-options", wanted, NULL},
        revision->commit, sizeof revision->commit, error);
    if (code == KA_INVALID || (code == KA_OK && revision->commit[0] == '^'))
        return ka_fail(error, KA_INVALID,
                       "%s has no such commit. A clone may know a branch only as origin/NAME, and "
                       "a shallow one has to fetch it first",
                       revision->root);
    return code;
}

/* `git archive` would leave out what .gitattributes keeps from releases, such as tests. */
static ka_code write_files(const char *root, const char *commit, const char *tree,
                           const char *index, int depth, ka_error *error)
{
    char prefix[PATH_MAX + 16];
    ka_format(prefix, sizeof prefix, "--prefix=%s/", tree);
    unlink(index);
    KA_TRY(ka_folder_make(tree, error));
    KA_TRY(git(root, index, (const char *const[]){"read-tree", commit, NULL}, NULL, error));
    KA_TRY(
        git(root, index, (const char *const[]){"checkout-index", "-a", prefix, NULL}, NULL, error));

    ka_text listing = {0};
    ka_code code = git(root, NULL, (const char *const[]){"ls-tree", "-r", "-d", "-z", commit, NULL},
                       &listing, error);
    for (size_t at = 0; code == KA_OK && at < listing.length; at += strlen(listing.data + at) + 1) {
        static const char submodule[] = "160000 commit ";
        char *row = listing.data + at, *path = strchr(row, '\t');
        char inner_root[PATH_MAX], inner_tree[PATH_MAX], mark[PATH_MAX], pinned[KA_DIGEST_SIZE];
        if (strncmp(row, submodule, strlen(submodule)) != 0 || !path || depth == DEEPEST_SUBMODULE)
            continue;
        row += strlen(submodule);
        ka_format(pinned, sizeof pinned, "%.*s", (int)(path++ - row), row);
        if (ka_path_join(inner_root, root, path, NULL) == KA_OK &&
            ka_path_join(inner_tree, tree, path, NULL) == KA_OK &&
            ka_path_join(mark, inner_root, ".git", NULL) == KA_OK && access(mark, F_OK) == 0 &&
            (code = write_files(inner_root, pinned, inner_tree, index, depth + 1, error)) != KA_OK)
            ka_error_prefix(error, "the submodule %s", path);
    }
    ka_text_free(&listing);
    return code;
}

static ka_code fill(const ka_revision *revision, const char *folder, const char *build,
                    ka_error *error)
{
    char index[PATH_MAX], here[PATH_MAX];
    KA_TRY(ka_path_join(index, folder, ".kassay-index", error));
    ka_folder_remove(folder);
    KA_TRY(write_files(revision->root, revision->commit, revision->tree, index, 0, error));
    if (!build)
        return KA_OK;
    if (!ka_revision_twin(revision, ".", here))
        return ka_fail(error, KA_INVALID, "--build runs in the current folder, which is outside %s",
                       revision->root);
    KA_TRY(ka_folder_make(here, error));
    ka_code code = ka_own_build_run(build, here, 0, error);
    if (code == KA_BUILD && error)
        ka_append(error->message, sizeof error->message,
                  "\nThere it starts from a fresh checkout, so it has to configure the build too.");
    return code;
}

static void make_key(const ka_revision *revision, const char *build, char key[KA_DIGEST_SIZE])
{
    static const char *const compilers[][2] = {{"CC", "cc"}, {"CXX", "c++"}};
    static const char *const variables[] = {"CC",       "CXX",      "CFLAGS",
                                            "CXXFLAGS", "CPPFLAGS", "LDFLAGS"};
    char here[PATH_MAX];
    ka_digest digest;
    ka_digest_start(&digest);
    ka_digest_add_string(&digest, revision->commit);
    ka_digest_add_string(&digest, revision->root);
    if (build) {
        ka_digest_add_string(&digest, build);
        ka_digest_add_string(&digest, getcwd(here, sizeof here) ? here : "");
        for (int i = 0; i < KA_COUNT(compilers); i++) {
            const char *named = getenv(compilers[i][0]);
            ka_cache_digest_program(&digest, named ? named : compilers[i][1]);
        }
        for (int i = 0; i < KA_COUNT(variables); i++)
            ka_digest_add_string(&digest, getenv(variables[i]) ? getenv(variables[i]) : "");
        /* The command may take its flags from any other variable that it names. */
        for (char **entry = environ; *entry; entry++)
            if (strchr(build, '$') && memmem(build, strlen(build), *entry, strcspn(*entry, "=")) &&
                strncmp(*entry, "_=", 2) != 0)
                ka_digest_add_string(&digest, *entry);
    }
    ka_digest_finish(&digest, key);
}

/* A build writes its own absolute paths into what it makes, so the folder cannot be renamed into
 * place. A lock and a mark do instead. */
ka_code ka_revision_lay_out(ka_revision *revision, const char *build, ka_error *error)
{
    char key[KA_DIGEST_SIZE], builds[PATH_MAX], name[KA_DIGEST_SIZE];
    char folder[PATH_MAX], mark[PATH_MAX], lock[PATH_MAX + 8];
    make_key(revision, build, key);
    KA_TRY(ka_cache_builds_folder(builds, error));
    KA_TRY(ka_folder_make(builds, error));
    ka_format(name, sizeof name, "%.12s-%.16s", revision->commit, key);
    KA_TRY(ka_path_join(folder, builds, name, error));
    KA_TRY(ka_path_join(mark, folder, ".kassay-complete", error));
    KA_TRY(ka_path_join(revision->tree, folder, "tree", error));
    ka_format(lock, sizeof lock, "%s.lock", folder);
    int file = open(lock, O_WRONLY | O_CREAT | O_CLOEXEC, 0666);
    if (file < 0)
        return ka_fail_errno(error, "cannot write %s", lock);
    flock(file, LOCK_EX);
    ka_code code = KA_OK;
    if (access(mark, F_OK) != 0 && (code = fill(revision, folder, build, error)) == KA_OK)
        code = ka_file_write(mark, "", 0, error);
    utimensat(AT_FDCWD, folder, NULL, 0);
    close(file);
    return code;
}

/* A file's own name is kept, since a link such as libk.so may lead elsewhere in the revision. */
static void spell(const char *path, char absolute[PATH_MAX])
{
    char folder[PATH_MAX], real[PATH_MAX];
    struct stat about;
    if (stat(path, &about) == 0 && S_ISDIR(about.st_mode) && realpath(path, absolute))
        return;
    const char *name = ka_path_name(path);
    ka_format(folder, sizeof folder, "%.*s.", (int)(name - path), path);
    if (realpath(folder, real))
        ka_format(absolute, PATH_MAX, "%s/%s", real[1] ? real : "", name);
    else if (*path != '/' && realpath(".", real))
        ka_format(absolute, PATH_MAX, "%s/%s", real, path);
    else
        ka_format(absolute, PATH_MAX, "%s", path);
}

/* What follows the folder in an absolute path; NULL if it lies elsewhere. */
static const char *within(const char *folder, const char *path)
{
    size_t length = strlen(folder);
    return strncmp(path, folder, length) == 0 && (!path[length] || path[length] == '/')
               ? path + length
               : NULL;
}

bool ka_revision_twin(const ka_revision *revision, const char *path, char twin[PATH_MAX])
{
    char absolute[PATH_MAX];
    spell(path, absolute);
    /* The cache may be inside the working tree. */
    const char *rest = within(revision->tree, absolute) ? NULL : within(revision->root, absolute);
    if (rest)
        ka_format(twin, PATH_MAX, "%s%s", revision->tree, rest);
    return rest;
}

bool ka_revision_origin(const ka_revision *revision, const char *path, char origin[PATH_MAX])
{
    const char *rest = within(revision->tree, path);
    if (rest)
        ka_format(origin, PATH_MAX, "%s%s", revision->root, rest);
    return rest;
}

void ka_revision_move(const void *revision, const char *path, bool doubtful, char moved[PATH_MAX])
{
    if (revision && ka_revision_twin(revision, path, moved) && access(moved, F_OK) == 0)
        return;
    if (doubtful && access(path, F_OK) != 0)
        ka_format(moved, PATH_MAX, "%s", path);
    else
        spell(path, moved);
}

bool ka_files_differ(const char *path, const char *other)
{
    char ours[KA_DIGEST_SIZE], theirs[KA_DIGEST_SIZE];
    return ka_digest_file(other, theirs) && ka_digest_file(path, ours) && strcmp(ours, theirs) != 0;
}

bool ka_revision_is_tracked(const ka_revision *revision, const char *path)
{
    char absolute[PATH_MAX];
    spell(path, absolute);
    return git(revision->root, NULL,
               (const char *const[]){"ls-files", "--error-unmatch", "--", absolute, NULL}, NULL,
               NULL) == KA_OK;
}
