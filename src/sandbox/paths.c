#include "sandbox/paths.h"

#include "base/file.h"
#include "sandbox/rules.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <link.h>
#include <linux/landlock.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

/* The system's header may be older than its kernel. */
enum { REFER = 1 << 13, TRUNCATE = 1 << 14, SCOPE_SOCKETS = 1, SCOPE_SIGNALS = 2 };
typedef struct ruleset_attributes {
    uint64_t files, network, scopes;
} ruleset_attributes;

enum {
    EVERYTHING = 2 * TRUNCATE - 1,
    LIST = LANDLOCK_ACCESS_FS_READ_DIR,
    READ = LANDLOCK_ACCESS_FS_READ_FILE | LANDLOCK_ACCESS_FS_EXECUTE | LIST,
    REWRITE = LANDLOCK_ACCESS_FS_READ_FILE | LANDLOCK_ACCESS_FS_WRITE_FILE | TRUNCATE,
    OWN = READ | REWRITE | REFER | LANDLOCK_ACCESS_FS_MAKE_DIR | LANDLOCK_ACCESS_FS_MAKE_REG |
          LANDLOCK_ACCESS_FS_MAKE_SYM | LANDLOCK_ACCESS_FS_REMOVE_DIR |
          LANDLOCK_ACCESS_FS_REMOVE_FILE,
    FOR_A_FILE = REWRITE | LANDLOCK_ACCESS_FS_EXECUTE
};

/* Programs and libraries, and what they read to learn about the machine. Of /proc, nothing that
 * describes another process: a command line may hold the seed. */
static const char system_paths[] =
    "{/usr,/bin,/sbin,/lib*,/opt,/nix/store,/sys,"
    "/etc/{ld.so.*,localtime,passwd,group,nsswitch.conf,os-release,OpenCL,python3*},"
    "/proc/{cpuinfo,meminfo,stat,loadavg,version,filesystems,devices,modules,driver,sys/vm,"
    "sys/kernel/osrelease}}";
static const char devices[] =
    "/dev/{null,zero,full,random,urandom,nvidia*,dri,kfd,dxg,accel,nvmap,nvhost*,nvgpu}";
/* Variables that list the folders of tools and libraries. */
static const char *const searches[] = {
    "PATH",      "LD_LIBRARY_PATH", "LIBRARY_PATH", "CPATH",        "C_INCLUDE_PATH",
    "CUDA_HOME", "CUDA_PATH",       "ROCM_PATH",    "CONDA_PREFIX", "CPLUS_INCLUDE_PATH"};

ka_code ka_sandbox_probe(int *abi, ka_error *error)
{
    *abi = (int)syscall(SYS_landlock_create_ruleset, NULL, 0, LANDLOCK_CREATE_RULESET_VERSION);
    if (*abi < 0)
        return ka_fail(error, KA_UNSUPPORTED,
                       "--sandbox needs Landlock, which %s. The kernel was not run",
                       errno == EOPNOTSUPP ? "is turned off here: add it to Linux's lsm= parameter"
                                           : "this system lacks, or this container forbids");
    if (*abi < KA_LANDLOCK_NEEDED)
        return ka_fail(error, KA_UNSUPPORTED,
                       "--sandbox needs version %d of Landlock (Linux 6.2), and this system has "
                       "version %d. The kernel was not run",
                       KA_LANDLOCK_NEEDED, *abi);
    if (prctl(PR_GET_SECCOMP, 0, 0, 0, 0) < 0)
        return ka_fail(error, KA_UNSUPPORTED,
                       "--sandbox needs seccomp, which this system lacks. The kernel was not run");
    return KA_OK;
}

typedef struct ruleset {
    int file;
    ka_strings hidden; /* without links */
} ruleset;

/* A path that is not there needs no rule, and a rule that fails only allows less. */
static void allow(const ruleset *set, const char *path, uint64_t access)
{
    struct stat about;
    int file = open(path, O_PATH | O_CLOEXEC);
    if (file < 0)
        return;
    bool folder = fstat(file, &about) == 0 && S_ISDIR(about.st_mode);
    struct landlock_path_beneath_attr rule = {folder ? access : access & FOR_A_FILE, file};
    syscall(SYS_landlock_add_rule, set->file, LANDLOCK_RULE_PATH_BENEATH, &rule, 0);
    close(file);
}

/* Landlock has no exceptions, so around a hidden folder, such as a project in /usr/src, it allows
 * each neighbour on the way there. `path` has no links, and none is followed. */
static void allow_around_hidden(const ruleset *set, const char *path)
{
    size_t length = strcmp(path, "/") == 0 ? 0 : strlen(path);
    bool holds_one = false;
    for (int i = 0; i < set->hidden.count; i++) {
        const char *hidden = set->hidden.items[i];
        if (strcmp(hidden, path) == 0)
            return;
        holds_one |= strncmp(hidden, path, length) == 0 && hidden[length] == '/';
    }
    allow(set, path, holds_one ? LIST : READ);
    DIR *listing = holds_one ? opendir(path) : NULL;
    for (struct dirent *item; listing && (item = readdir(listing));) {
        char inner[PATH_MAX];
        struct stat about;
        if (strcmp(item->d_name, ".") != 0 && strcmp(item->d_name, "..") != 0 &&
            ka_path_join(inner, length ? path : "", item->d_name, NULL) == KA_OK &&
            lstat(inner, &about) == 0 && !S_ISLNK(about.st_mode))
            allow_around_hidden(set, inner);
    }
    if (listing)
        closedir(listing);
}

static void allow_tools(const ruleset *set, const char *path)
{
    char real[PATH_MAX];
    if (realpath(path, real) && strcmp(real, "/") != 0)
        allow_around_hidden(set, real);
}

static void allow_system(const ruleset *set)
{
    glob_t found = {0};
    glob(system_paths, GLOB_BRACE | GLOB_NOSORT, NULL, &found);
    size_t first_device = found.gl_pathc;
    glob(devices, GLOB_BRACE | GLOB_NOSORT | GLOB_APPEND, NULL, &found);
    for (size_t i = 0; i < found.gl_pathc; i++) {
        if (i < first_device)
            allow_tools(set, found.gl_pathv[i]);
        else
            allow(set, found.gl_pathv[i], REWRITE | LIST);
    }
    globfree(&found);

    for (int i = 0; i < KA_COUNT(searches); i++) {
        const char *list = getenv(searches[i]);
        for (size_t length; list && *list; list += length + (list[length] == ':')) {
            char folder[PATH_MAX];
            length = strcspn(list, ":");
            ka_format(folder, sizeof folder, "%.*s", (int)length, list);
            allow_tools(set, folder);
        }
    }
}

/* The worker is this program again, and a wheel keeps its libraries outside the system's folders.
 */
static int allow_library(struct dl_phdr_info *library, size_t size, void *set)
{
    (void)size;
    if (*library->dlpi_name == '/')
        allow(set, library->dlpi_name, READ);
    return 0;
}

/* procfs forgets an inode that nobody has open, and the rule would go with it; so these stay open.
 * CUDA's driver names its threads through the second, and fails to start if it cannot. */
static void allow_own_process(const ruleset *set)
{
    static const struct {
        const char *path;
        uint64_t access;
    } own[] = {{"/proc/self", READ}, {"/proc/self/task", REWRITE}};
    enum { OUT_OF_THE_WAY = 200 };
    for (int i = 0; i < KA_COUNT(own); i++) {
        int file = open(own[i].path, O_PATH | O_CLOEXEC);
        fcntl(file, F_DUPFD, OUT_OF_THE_WAY);
        allow(set, own[i].path, own[i].access);
        close(file);
    }
}

static void allow_named(const ruleset *set, const char *rule)
{
    static const struct {
        const char *key;
        uint64_t access;
    } kinds[] = {{KA_RULE_WRITE, OWN}, {KA_RULE_READ, READ}, {KA_RULE_LIST, LIST}};
    const char *path = ka_rule_value(rule, KA_RULE_TOOLS);
    if (path)
        allow_tools(set, path);
    for (int i = 0; i < KA_COUNT(kinds); i++)
        if ((path = ka_rule_value(rule, kinds[i].key)))
            allow(set, path, kinds[i].access);
}

ka_code ka_paths_confine(char *const *rules, const char *shared_file, int abi, ka_error *error)
{
    ruleset_attributes handled = {
        EVERYTHING, .scopes = abi >= KA_LANDLOCK_SCOPES ? SCOPE_SOCKETS | SCOPE_SIGNALS : 0};
    ruleset set = {(int)syscall(SYS_landlock_create_ruleset, &handled, sizeof handled, 0)};
    if (set.file < 0)
        return ka_fail_errno(error, "--sandbox: Landlock refuses its rules");
    for (char *const *rule = rules; *rule; rule++) {
        char real[PATH_MAX];
        const char *path = ka_rule_value(*rule, KA_RULE_HIDE);
        if (path && realpath(path, real))
            ka_strings_add(&set.hidden, real);
    }
    allow_system(&set);
    dl_iterate_phdr(allow_library, &set);
    allow_own_process(&set);
    allow(&set, shared_file, REWRITE & ~TRUNCATE);
    for (char *const *rule = rules; *rule; rule++)
        allow_named(&set, *rule);
    ka_code code = set.hidden.failed ? ka_fail_memory(error)
                   : syscall(SYS_landlock_restrict_self, set.file, 0) != 0
                       ? ka_fail_errno(error, "--sandbox: Landlock refuses to confine the kernel")
                       : KA_OK;
    close(set.file);
    ka_strings_free(&set.hidden);
    return code;
}
