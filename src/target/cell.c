#include "target/cell.h"

#include "base/cgroup.h"
#include "sandbox/paths.h"
#include "sandbox/rules.h"
#include "target/cache.h"
#include "target/kernel.h"
#include "target/outline.h"

#include <fcntl.h>
#include <inttypes.h>
#include <jansson.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

/* nvcc takes minutes over PyTorch's headers, and several times that beside other builds. */
static const double usual_build_timeout_s = 1200;
enum { KEPT_S = 7 * 86400, CELLS_BETWEEN_SWEEPS = 256 };

static ka_code read_positive(const char *text, const char *flag, double *value, ka_error *error)
{
    if (text && (!ka_parse_real(text, value) || !(*value > 0 && *value <= 1e7)))
        return ka_fail(error, KA_INVALID, "--%s %.100s: expected a number above 0, up to 1e7", flag,
                       text);
    return KA_OK;
}

static void digest_file(ka_digest *digest, const char *path, bool contents)
{
    char real[PATH_MAX], hex[KA_DIGEST_SIZE] = "";
    ka_digest_add_string(digest, realpath(path, real) ? real : path);
    if (contents)
        ka_digest_file(path, hex);
    ka_digest_add_string(digest, hex);
}

/* A kernel that is being edited keeps its caches. But a grader may write one solution after another
 * to the same path, so a solution's contents count, as do the sizes that it is loaded with. */
static void name_scratch(const ka_source *source, char name[KA_DIGEST_SIZE])
{
    ka_digest digest;
    ka_digest_start(&digest);
    ka_digest_add_string(&digest, source->line ? source->line : "");
    ka_digest_add_string(&digest, source->python ? source->python : "");
    ka_digest_add_string(&digest, !source->sandbox ? "" : source->role ? source->role : "kernel");
    for (int i = 0; i < source->files.count; i++)
        digest_file(&digest, source->files.items[i], source->sandbox || source->problem_file);
    if (source->problem_file)
        digest_file(&digest, source->problem_file, true);
    for (int i = 0; source->problem_file && i < source->promises->pins.count; i++)
        ka_digest_add_string(&digest, source->promises->pins.items[i]);
    ka_digest_finish(&digest, name);
    name[KA_DIGEST_SIZE / 2] = '\0';
}

/* The folder is made by whichever tool first needs it. */
static ka_code choose_scratch(ka_kernel_cell *cell, const ka_source *source, ka_error *error)
{
    static const char *const caches[][2] = {{"TORCH_EXTENSIONS_DIR", "extensions"},
                                            {"TRITON_CACHE_DIR", "triton"},
                                            {"TORCHINDUCTOR_CACHE_DIR", "inductor"},
                                            {"TVM_FFI_CACHE_DIR", "tvm-ffi"},
                                            {"KASSAY_SCRATCH", ""}};
    char all[PATH_MAX], name[KA_DIGEST_SIZE];
    const char *run = cell->keeper.folder;
    ka_format(all, sizeof all, "%.*ssolutions", (int)(ka_path_name(run) - run), run);
    name_scratch(source, name);
    KA_TRY(ka_path_join(cell->scratch, all, name, error));
    utimensat(AT_FDCWD, cell->scratch, NULL, 0);
    if (cell->keeper.mark % CELLS_BETWEEN_SWEEPS == 0)
        ka_folder_sweep(all, KEPT_S, KEPT_S);
    /* A callable from a program keeps that program's caches. */
    for (int i = 0; (source->files.count || source->sandbox) && i < KA_COUNT(caches); i++)
        ka_strings_printf(&cell->rules, KA_RULE_ENV "%s=%s/%s", caches[i][0], cell->scratch,
                          caches[i][1]);
    return KA_OK;
}

static void add_folder_of(ka_strings *rules, const char *key, const char *path)
{
    ka_strings_printf(rules, "%s%.*s.", key, (int)(ka_path_name(path) - path), path);
}

/* The files and folders that flags name, as -Iinclude, `-L lib` and libk.so do. */
static void allow_words(ka_strings *rules, const char *flags)
{
    static const char *const prefixes[] = {"-I", "-L", "-isystem", "-iquote", "@", ""};
    ka_strings words = {0};
    ka_strings_add_words(&words, flags ? flags : "", NULL);
    for (int i = 0; i < words.count; i++) {
        const char *path = NULL;
        for (int j = 0; !path; j++)
            path = ka_rule_value(words.items[i], prefixes[j]);
        if (access(path, F_OK) == 0)
            ka_strings_printf(rules, KA_RULE_READ "%s", path);
    }
    ka_strings_free(&words);
}

/* A problem's folder may hold other solutions too. */
static void allow_problem(const ka_source *source, ka_strings *rules)
{
    json_t *layout = source->outline ? json_object_get(source->outline->answer, "layout") : NULL;
    json_t *path;
    size_t index;
    if (source->problem_file)
        ka_strings_printf(rules, "%s%s", layout ? KA_RULE_HIDE : KA_RULE_READ,
                          source->problem_file);
    json_array_foreach (json_object_get(layout, "reads"), index, path)
        ka_strings_printf(rules, KA_RULE_READ "%s", json_string_value(path));
}

/* Only what the user named. What a solution itself mentions may well be another solution. */
static ka_code allow_reading(const ka_source *source, ka_strings *rules, ka_error *error)
{
    char real[PATH_MAX];
    for (int i = 0; i < source->files.count; i++) {
        const char *path = source->files.items[i];
        ka_strings_printf(rules, KA_RULE_READ "%s", path);
        add_folder_of(rules, KA_RULE_HIDE, realpath(path, real) ? real : path);
    }
    allow_problem(source, rules);
    for (int i = 0; i < source->includes.count; i++)
        ka_strings_printf(rules, KA_RULE_READ "%s", source->includes.items[i]);
    for (int i = 0; i < source->sandbox_reads.count; i++) {
        const char *path = source->sandbox_reads.items[i];
        struct stat about;
        if (stat(path, &about) != 0)
            return ka_fail_errno(error, "--sandbox-read %s", path);
        ka_strings_printf(rules, KA_RULE_READ "%s", path);
        /* Python lists a folder before it imports from there. */
        add_folder_of(rules, KA_RULE_LIST, path);
    }
    const char *flags[] = {source->cflags, source->libs, source->cc, getenv("CC"), getenv("CXX")};
    for (int i = 0; i < KA_COUNT(flags); i++)
        allow_words(rules, flags[i]);
    return KA_OK;
}

static ka_code prepare_sandbox(ka_kernel_cell *cell, const ka_source *source, ka_error *error)
{
    /* Inductor's pool of compilers needs semaphores in /dev/shm. */
    static const char *const variables[] = {"TORCHINDUCTOR_COMPILE_THREADS=1", "XDG_CACHE_HOME",
                                            "TRITON_HOME", "CCACHE_DIR", KA_INPUTS_VARIABLE};
    ka_strings *rules = &cell->rules;
    KA_TRY(ka_sandbox_probe(&(int){0}, error));
    KA_TRY(ka_path_join(cell->fleeting, cell->keeper.folder, "tmp", error));
    KA_TRY(ka_folder_make(cell->fleeting, error));
    KA_TRY(ka_folder_make(cell->scratch, error));
    ka_strings_printf(rules, KA_RULE_WRITE "%s", cell->scratch);
    ka_strings_printf(rules, KA_RULE_WRITE "%s", cell->fleeting);
    if (source->exchange)
        ka_strings_printf(rules, KA_RULE_WRITE "%s", source->exchange);
    ka_strings_printf(rules, KA_RULE_ENV "HOME=%s", cell->scratch);
    ka_strings_printf(rules, KA_RULE_ENV "TMPDIR=%s", cell->fleeting);
    for (int i = 0; i < KA_COUNT(variables); i++)
        ka_strings_printf(rules, KA_RULE_ENV "%s", variables[i]);
    ka_strings_add(rules, KA_RULE_HIDE ".");
    add_folder_of(rules, KA_RULE_HIDE, cell->keeper.folder);
    KA_TRY(allow_reading(source, rules, error));

    /* The judge holds a copy of each of the kernel's tensors. A reference may also bound itself. */
    double gib = (double)ka_memory_limit_bytes() / 0x1p30 / (source->role ? 1 : 2);
    KA_TRY(
        read_positive(source->role ? NULL : source->sandbox_memory, "sandbox-memory", &gib, error));
    cell->sandboxed = true;
    cell->warden = (ka_warden){cell->keeper.mark,
                               (int64_t)(gib * 0x1p30),
                               {cell->scratch, cell->fleeting, source->exchange}};
    return ka_warden_start(&cell->warden, error);
}

ka_code ka_cell_open(const ka_source *source, ka_kernel_cell **opened, ka_error *error)
{
    ka_kernel_cell *cell = *opened = calloc(1, sizeof *cell);
    if (!cell)
        return ka_fail_memory(error);
    if (!source->sandbox && (source->sandbox_reads.count || source->sandbox_memory))
        return ka_fail(error, KA_INVALID, "--sandbox-read and --sandbox-memory need --sandbox");
    cell->build_timeout_s = usual_build_timeout_s;
    KA_TRY(read_positive(source->build_timeout, "build-timeout", &cell->build_timeout_s, error));
    KA_TRY(ka_keeper_open(&cell->keeper, error));
    ka_strings_printf(&cell->rules, KA_RULE_MARK "%" PRIu64, cell->keeper.mark);
    ka_strings_printf(&cell->rules, KA_RULE_CLAIMS "%s", cell->keeper.folder);
    KA_TRY(choose_scratch(cell, source, error));
    if (source->sandbox)
        KA_TRY(prepare_sandbox(cell, source, error));
    return cell->rules.failed ? ka_fail_memory(error) : KA_OK;
}

ka_code ka_cell_build(ka_kernel_cell *cell, const char *program, const char *folder,
                      ka_process *process, ka_error *error)
{
    char breach[KA_MESSAGE_SIZE];
    ka_strings command = {0};
    ka_launch_policy given = process->policy;
    ka_cell_wrap(cell, program, 0, folder, given.argv, &command);
    process->policy.argv = command.items;
    process->policy.mark = cell->keeper.mark;
    process->timeout_s = cell->build_timeout_s;
    ka_code code = command.failed ? ka_fail_memory(error) : ka_process_run(process, error);
    process->policy = given;
    ka_strings_free(&command);
    if (code == KA_OK && ka_warden_explain(&cell->warden, breach, sizeof breach))
        return ka_fail(error, KA_BUILD, "cannot build the kernel: %s", breach);
    if (code == KA_OK && process->timed_out)
        return ka_fail(error, KA_BUILD, "the compiler ran for more than %g s (--build-timeout)",
                       process->timeout_s);
    return code;
}

void ka_cell_close(ka_kernel_cell *cell)
{
    if (!cell)
        return;
    ka_warden_stop(&cell->warden);
    ka_keeper_close(&cell->keeper);
    ka_strings_free(&cell->rules);
    free(cell);
}
