#include "target/target.h"

#include "base/cpu.h"
#include "base/file.h"
#include "target/cell.h"
#include "target/file_kinds.h"
#include "target/history.h"

#include <sys/stat.h>

static const double library_start_s = 0.003, device_start_s = 0.2;

/* The first that claims a source gets it. */
static const ka_target_kind *const kinds[] = {
    &ka_target_opencl,
    &ka_target_python,
    &ka_target_cuda,
    &ka_target_native,
};

static ka_code check_files(const ka_strings *files, ka_error *error)
{
    for (int i = 0; i < files->count; i++) {
        struct stat about;
        if (stat(files->items[i], &about) != 0)
            return ka_fail_errno(error, "cannot read %s", files->items[i]);
        if (!S_ISREG(about.st_mode))
            return ka_fail(error, KA_INVALID, "%s is not a regular file", files->items[i]);
        if (about.st_size > KA_SOURCE_LIMIT_BYTES && !ka_file_is_in(files->items[i], KA_LINKED))
            return ka_fail(error, KA_INVALID, "%s is above the limit of %d MiB for a source",
                           files->items[i], KA_SOURCE_LIMIT_BYTES >> 20);
    }
    return KA_OK;
}

/* It also leaves out the empty names, which only clear an inherited list. */
static ka_strings copy_except(const ka_strings *names, const char *extensions)
{
    ka_strings kept = {0};
    for (int i = 0; i < names->count; i++)
        if (*names->items[i] && !ka_path_is_among(names->items[i], extensions))
            ka_strings_add(&kept, names->items[i]);
    return kept;
}

/* C that was meant for a GPU must not pass on the processor. */
static ka_code check_device(const ka_source *source, ka_error *error)
{
    bool alone = !source->role && !source->has_reference;
    if (alone && source->kind == &ka_target_native && source->device &&
        strcmp(source->device, "cpu") != 0)
        return ka_fail(error, KA_INVALID,
                       "--device %.100s: a C kernel runs on the processor. Name a .cl or .cu file, "
                       "or pass --cc nvcc for host code that takes device pointers",
                       source->device);
    return KA_OK;
}

static ka_code check_confinable(const ka_source *source, ka_error *error)
{
    const char *obstacle = source->sanitize     ? "sanitize"
                           : source->in_process ? "in-process"
                           : source->build      ? "build"
                           : source->rev        ? "baseline-rev"
                                                : NULL;
    if (source->sandbox && obstacle)
        return ka_fail(error, KA_INVALID, "--sandbox cannot confine a kernel that needs --%s",
                       obstacle);
    return KA_OK;
}

ka_code ka_source_open(ka_source *source, const ka_source *spec, ka_usage *usage, ka_error *error)
{
    *source = *spec;
    source->past = NULL;
    source->files = copy_except(&spec->files, "");
    source->includes = copy_except(&spec->includes, "");
    if (source->files.failed || source->includes.failed)
        return ka_fail_memory(error);
    KA_TRY(check_confinable(source, error));
    KA_TRY(ka_history_open(source, error));
    KA_TRY(check_files(&source->files, error));

    for (int i = 0; i < KA_COUNT(kinds) && !source->kind; i++)
        if (kinds[i]->claims(source))
            source->kind = kinds[i];
    /* A device's source is there for another role, if this one's kind is not that device's. */
    ka_strings all = source->files;
    source->files = copy_except(&all, source->kind == &ka_target_opencl ? "cu cuh "
                                      : source->kind == &ka_target_cuda ? "cl "
                                                                        : "cl cu cuh ");
    ka_strings_free(&all);
    if (source->files.failed)
        return ka_fail_memory(error);
    KA_TRY(check_device(source, error));
    const char *foreign = source->runner             ? "runner"
                          : source->prepare          ? "prepare"
                          : source->compile_commands ? "compile-commands"
                                                     : NULL;
    if (foreign && source->kind != &ka_target_native && !source->role)
        return ka_fail(error, KA_INVALID, "--%s is for kernels in C, C++ or assembly", foreign);
    source->prepare = source->kind == &ka_target_native ? source->prepare : NULL;
    KA_TRY(source->kind->survey(source, usage, error));
    if (source->gradients && !usage->gradients && !source->role)
        return ka_fail(error, KA_INVALID,
                       "only a Python kernel has autograd; check a backward kernel of your own "
                       "against an operator such as rmsnorm_backward");
    return KA_OK;
}

bool ka_source_has(const ka_source *source, const char *extensions)
{
    for (int i = 0; i < source->files.count; i++)
        if (ka_path_is_among(source->files.items[i], extensions))
            return true;
    return false;
}

bool ka_source_names_callee(const ka_source *source, const char *extensions)
{
    ka_strings called = {0}, named = {0};
    ka_line_scan(source->line, NULL, &called);
    for (int i = 0; i < source->files.count; i++) {
        ka_text text = {0};
        if (ka_path_is_among(source->files.items[i], extensions) &&
            ka_file_read(source->files.items[i], KA_SOURCE_LIMIT_BYTES, &text, NULL) == KA_OK)
            ka_line_scan(ka_text_string(&text), NULL, &named);
        ka_text_free(&text);
    }
    bool found = false;
    for (int i = 0; i < called.count; i++)
        found |=
            strcmp(called.items[i], "sizeof") != 0 && ka_strings_contain(&named, called.items[i]);
    ka_strings_free(&called);
    ka_strings_free(&named);
    return found;
}

bool ka_source_suggests_cuda(const ka_source *source)
{
    return ka_source_has(source, "cu cuh ") || (source->line && strstr(source->line, "<<<")) ||
           (source->device && strncmp(source->device, "cuda", 4) == 0) ||
           (source->cc && strstr(source->cc, "nvcc")) || ka_source_includes_cuda(source);
}

bool ka_source_prefers_gpu(const ka_source *source)
{
    if (source->device)
        return strcmp(source->device, "cpu") != 0;
    return source->problem_file || ka_source_has(source, "cl ");
}

void ka_source_free(ka_source *source)
{
    ka_strings_free(&source->files);
    ka_strings_free(&source->includes);
    ka_history_close(source);
}

const ka_target_kind *ka_target_kind_find(const char *name)
{
    for (int i = 0; i < KA_COUNT(kinds); i++)
        if (strcmp(kinds[i]->name, name) == 0)
            return kinds[i];
    return NULL;
}

ka_code ka_target_build(const ka_source *source, const ka_problem *problem, ka_target *target,
                        ka_error *error)
{
    *target = (ka_target){.kind = source->kind};
    KA_TRY(ka_cell_open(source, &target->cell, error));
    KA_TRY(source->kind->build(source, problem, target, error));
    if (target->usual_start_s == 0)
        target->usual_start_s = target->copies ? device_start_s : library_start_s;
    bool failed = target->arguments.failed || target->command.failed || target->env.failed;
    return failed ? ka_fail_memory(error) : KA_OK;
}

ka_code ka_target_load(const ka_target_kind *kind, char *const *arguments, ka_kernel **kernel,
                       ka_error *error)
{
    uint64_t before = ka_fp_mode_get();
    ka_code code = kind->load(arguments, kernel, error);
    uint64_t after = ka_fp_mode_get();
    ka_fp_mode_set(before);
    if (code == KA_OK && after != before) {
        char changed[128];
        ka_fp_mode_describe(before, after, changed, sizeof changed);
        ka_append((*kernel)->note, sizeof(*kernel)->note,
                  "loading the kernel changes the floating-point mode (%s) for its whole process\n",
                  changed);
    }
    return code;
}

void ka_target_free(ka_target *target)
{
    if (target->kernel)
        target->kernel->close(target->kernel);
    ka_cell_close(target->cell);
    ka_strings_free(&target->arguments);
    ka_strings_free(&target->command);
    ka_strings_free(&target->warm_command);
    ka_strings_free(&target->env);
    ka_strings_free(&target->inputs);
    ka_text_free(&target->toolchain);
    ka_text_free(&target->sanitizer);
    ka_text_free(&target->runner);
    *target = (ka_target){0};
}
