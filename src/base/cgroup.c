#include "base/cgroup.h"

#include "base/file.h"

#include <math.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { LIMIT_BYTES = 16 << 20, MOST_FIELDS = 32 };
/* The fields of a line of mountinfo: from its start, and from the "-" after the optional ones. */
enum { MOUNT_ROOT = 3, MOUNT_POINT = 4, MOUNT_TYPE = 1, MOUNT_OPTIONS = 3 };

static char *read_file(const char *folder, const char *name, ka_text *text)
{
    char path[PATH_MAX];
    if (ka_path_join(path, folder, name, NULL) == KA_OK)
        ka_file_read(path, LIMIT_BYTES, text, NULL);
    return text->data;
}

/* The file's first or second number. "max", -1 and no file all mean that there is no limit. */
static double number_in(const char *folder, const char *name, bool second)
{
    ka_text text = {0};
    const char *at = read_file(folder, name, &text);
    at = at && second ? strchr(at, ' ') : at;
    long long value = at ? strtoll(at, NULL, 10) : 0;
    ka_text_free(&text);
    return value > 0 ? (double)value : INFINITY;
}

static void tighten(double *limit, double value)
{
    if (value > 0 && value < *limit)
        *limit = value;
}

static void read_folder(const char *folder, ka_cgroup_limits *limits)
{
    static const char *const memories[] = {"memory.max", "memory.high", "memory.limit_in_bytes"};
    for (int i = 0; i < KA_COUNT(memories); i++)
        tighten(&limits->memory_bytes, number_in(folder, memories[i], false));
    double quota = number_in(folder, "cpu.max", false);
    if (isfinite(quota))
        tighten(&limits->cores, quota / number_in(folder, "cpu.max", true));
    quota = number_in(folder, "cpu.cfs_quota_us", false);
    if (isfinite(quota))
        tighten(&limits->cores, quota / number_in(folder, "cpu.cfs_period_us", false));
}

static bool lists(const char *list, size_t list_length, const char *name)
{
    for (size_t at = 0, length; at < list_length; at += length + 1) {
        length = strcspn(list + at, ",:\n");
        if (length == strlen(name) && strncmp(list + at, name, length) == 0)
            return true;
    }
    return false;
}

/* Lines are "ID:CONTROLLERS:PATH", with no controller for version 2. */
static bool find_own_path(const char *lines, const char *controller, char path[PATH_MAX])
{
    for (size_t length; *lines; lines += length + (lines[length] != '\0')) {
        length = strcspn(lines, "\n");
        size_t first = strcspn(lines, ":\n") + 1;
        size_t span = first < length ? strcspn(lines + first, ":\n") : length;
        if (first + span < length &&
            (controller ? lists(lines + first, span, controller) : !span)) {
            ka_format(path, PATH_MAX, "%.*s", (int)(length - first - span - 1),
                      lines + first + span + 1);
            return true;
        }
    }
    return false;
}

/* mountinfo writes a space as \040. */
static void unescape(char *text)
{
    char *to = text;
    for (; *text; to++) {
        bool octal = *text == '\\' && strspn(text + 1, "01234567") >= 3;
        *to = (char)(octal ? (text[1] & 3) << 6 | (text[2] & 7) << 3 | (text[3] & 7) : *text);
        text += octal ? 4 : 1;
    }
    *to = '\0';
}

/* A container mounts only its own part of the tree, which starts at `root`. */
static void climb(const char *point, const char *root, const char *own, ka_cgroup_limits *limits)
{
    char folder[PATH_MAX];
    size_t shared = strcmp(root, "/") == 0 ? 0 : strlen(root);
    bool inside = strncmp(own, root, shared) == 0 && (!own[shared] || own[shared] == '/');
    if (!inside || ka_format(folder, sizeof folder, "%s%s", point, own + shared) >= PATH_MAX)
        return;
    for (char *slash;; *slash = '\0') {
        read_folder(folder, limits);
        if (!(slash = strrchr(folder + strlen(point), '/')))
            return;
    }
}

static void read_mount(char *line, const char *memberships, ka_cgroup_limits *limits)
{
    static const char *const controllers[] = {NULL, "cpu", "memory"};
    char *fields[MOST_FIELDS], *rest = NULL, own[PATH_MAX];
    int count = 0, dash = MOUNT_POINT + 1;
    for (char *field; count < MOST_FIELDS && (field = strtok_r(count ? NULL : line, " ", &rest));)
        fields[count++] = field;
    while (dash < count && strcmp(fields[dash], "-") != 0)
        dash++;
    if (dash + MOUNT_OPTIONS >= count)
        return;
    unescape(fields[MOUNT_ROOT]);
    unescape(fields[MOUNT_POINT]);
    const char *type = fields[dash + MOUNT_TYPE], *options = fields[dash + MOUNT_OPTIONS];
    for (int i = 0; i < KA_COUNT(controllers); i++) {
        const char *name = controllers[i];
        bool has = name ? strcmp(type, "cgroup") == 0 && lists(options, strlen(options), name)
                        : strcmp(type, "cgroup2") == 0;
        if (has && find_own_path(memberships, name, own))
            climb(fields[MOUNT_POINT], fields[MOUNT_ROOT], own, limits);
    }
}

ka_cgroup_limits ka_cgroup_read(const char *process)
{
    ka_cgroup_limits limits = {INFINITY, INFINITY};
    ka_text memberships = {0}, mounts = {0};
    char *rest = NULL;
    if (read_file(process, "cgroup", &memberships) && read_file(process, "mountinfo", &mounts))
        for (char *line = strtok_r(mounts.data, "\n", &rest); line;
             line = strtok_r(NULL, "\n", &rest))
            read_mount(line, memberships.data, &limits);
    ka_text_free(&memberships);
    ka_text_free(&mounts);
    return limits;
}

static ka_cgroup_limits own_limits;

static void read_own(void)
{
    own_limits = ka_cgroup_read("/proc/self");
}

ka_cgroup_limits ka_cgroup_own(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, read_own);
    return own_limits;
}

int64_t ka_memory_limit_bytes(void)
{
    double bytes = (double)sysconf(_SC_PHYS_PAGES) * (double)sysconf(_SC_PAGESIZE);
    tighten(&bytes, ka_cgroup_own().memory_bytes);
    return (int64_t)bytes;
}
