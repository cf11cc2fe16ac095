#include "target/sameness.h"

#include "base/process.h"
#include "target/file_kinds.h"
#include "target/reach.h"
#include "target/revision.h"
#include "target/shim.h"

#define STAMP "\nkassay reaches "

enum { OBJECT_LIMIT_BYTES = 1 << 30, LDD_TIMEOUT_S = 60 };
enum { STAMP_BYTES = sizeof STAMP - 1 + KA_DIGEST_SIZE - 1 };

void ka_sameness_stamp(const char *library, const char *object)
{
    static const char *const roots[] = {KA_SHIM_RUN, KA_SHIM_WORKSPACE, NULL};
    char hex[KA_DIGEST_SIZE];
    ka_text bytes = {0};
    FILE *stream = ka_file_read(object, OBJECT_LIMIT_BYTES, &bytes, NULL) == KA_OK &&
                           ka_reach_digest(bytes.data, bytes.length, roots, hex)
                       ? fopen(library, "ae")
                       : NULL;
    if (stream) {
        fprintf(stream, STAMP "%s", hex);
        fclose(stream);
    }
    ka_text_free(&bytes);
}

static bool add_stamp(ka_digest *digest, const char *library)
{
    char stamp[STAMP_BYTES];
    FILE *stream = fopen(library, "re");
    bool found = stream && fseek(stream, -STAMP_BYTES, SEEK_END) == 0 &&
                 fread(stamp, sizeof stamp, 1, stream) == 1 &&
                 memcmp(stamp, STAMP, strlen(STAMP)) == 0;
    if (stream)
        fclose(stream);
    if (found)
        ka_digest_add(digest, stamp, sizeof stamp);
    return found;
}

static bool is_installed(const char *path)
{
    return strncmp(path, "/usr/lib", 8) == 0 || strncmp(path, "/lib", 4) == 0;
}

static bool add_library(ka_digest *digest, const char *path)
{
    char hex[KA_DIGEST_SIZE];
    bool known = is_installed(path) || ka_digest_file(path, hex);
    if (known)
        ka_digest_add_string(digest, is_installed(path) ? path : hex);
    return known;
}

/* Two equal libraries may each find another beside them, through $ORIGIN. */
static bool add_loaded(ka_digest *digest, const char *library)
{
    ka_process ldd = {{(char *[]){"ldd", (char *)library, NULL}}, .timeout_s = LDD_TIMEOUT_S};
    bool known = ka_process_run(&ldd, NULL) == KA_OK && !ldd.status && ldd.output.length;
    char *rest = NULL;
    for (char *line = known ? strtok_r(ldd.output.data, "\n", &rest) : NULL; line;
         line = strtok_r(NULL, "\n", &rest)) {
        char *path = strchr(line, '/'), *address = strrchr(line, '(');
        if (path && address && address > path) {
            address[-1] = '\0';
            known &= add_library(digest, path);
        }
    }
    ka_process_free(&ldd);
    return known;
}

static bool is_among_files(const ka_source *source, const char *input)
{
    for (int i = 0; i < source->files.count; i++) {
        char path[PATH_MAX];
        ka_revision_move(NULL, source->files.items[i], false, path);
        if (strcmp(path, input) == 0)
            return true;
    }
    return false;
}

/* The stamp covers the objects and static libraries among the files. All else counts whole. */
static bool digest_code(const ka_source *source, const ka_target *target, char hex[KA_DIGEST_SIZE])
{
    ka_digest digest;
    ka_digest_start(&digest);
    bool known = add_stamp(&digest, target->library), has_own = false;
    for (int i = 0; known && i < target->inputs.count; i++) {
        const char *path = target->inputs.items[i];
        bool shared = ka_file_is_shared_library(path);
        if (shared || (ka_file_is_in(path, KA_LINKED) && !is_among_files(source, path)))
            known = add_library(&digest, path);
        has_own |= shared && !is_installed(path);
    }
    known = known && (!has_own || add_loaded(&digest, target->library));
    ka_digest_finish(&digest, hex);
    return known;
}

static bool is_same_text(const char *one, const char *other)
{
    return strcmp(one ? one : "", other ? other : "") == 0;
}

bool ka_targets_are_identical(const ka_source *const sources[2], const ka_target *const targets[2])
{
    char hex[2][KA_DIGEST_SIZE];
    if (!targets[0]->library || !targets[1]->library ||
        sources[0]->variant != sources[1]->variant ||
        !is_same_text(sources[0]->device, sources[1]->device))
        return false;
    if (ka_digest_file(targets[0]->library, hex[0]) &&
        ka_digest_file(targets[1]->library, hex[1]) && strcmp(hex[0], hex[1]) == 0)
        return true;
    return digest_code(sources[0], targets[0], hex[0]) &&
           digest_code(sources[1], targets[1], hex[1]) && strcmp(hex[0], hex[1]) == 0;
}
