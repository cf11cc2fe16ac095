#include "target/source.h"

#include "target/line.h"

const ka_option_group ka_source_options = {
    "The kernel",
    (const ka_option[]){
        {"call", "LINE", "one line that calls it: 'softmax(x, out, M, N)'"},
        {"cflags", "FLAGS", "compiler flags, after -O2", 0},
        {"libs", "FLAGS", "linker flags: '-lopenblas'"},
        {"include", "HEADER", "a header that the line needs", KA_OPTION_REPEATS},
        {"cc", "COMPILER", "the compiler; default $CC or cc, and $CXX or c++ for C++"},
        {"runner", "COMMAND",
         "an emulator to run it under; default qemu-aarch64, if it is for Arm"},
        {"vector-bits", "LIST", "the lengths of SVE vectors that it supports: 128,256"},
        {"compile-commands", "PATH",
         "the project's compile_commands.json, or its folder, for the compiler and flags",
         KA_OPTION_PATH},
        {"build", "COMMAND", "runs first, to make a library with the project's own build"},
        {"rev", "REVISION", "take the kernel from that git revision, not from the working tree"},
        {"setup", "LINE", "runs untimed before the call, in the same scope"},
        {"teardown", "LINE", "runs untimed after it"},
        {"prepare", "LINE",
         "packs weights: runs untimed on each new input, and sees only those that it names"},
        {"workspace", "BYTES", "a C expression; the call gets that much as 'workspace'"},
        {"global", "SIZES", "OpenCL: work-items along each axis, as in 'M*64' or 'N,M'"},
        {"local", "SIZES", "OpenCL: the size of a work-group"},
        {"device", "WHICH", "one that 'kassay devices' lists: cuda:1, gpu, or part of a name"},
        {"build-timeout", "SECONDS", "for compiling it, which no other limit counts; default 1200"},
        {"sandbox", NULL, "it is not trusted: no network, and only its own files"},
        {"sandbox-read", "PATH", "more that it may read", KA_OPTION_REPEATS | KA_OPTION_PATH},
        {"sandbox-memory", "GIB", "what it may use; default half of the machine's"},
        {0},
    },
};

const ka_option_group ka_reference_options = {
    "Your own reference (each option defaults to the kernel's)",
    (const ka_option[]){
        {"reference", "LINE", "a line that calls a kernel you trust"},
        {"reference-source", "FILE", "its source", KA_OPTION_REPEATS | KA_OPTION_PATH},
        {"reference-cflags", "FLAGS", "its compiler flags"},
        {"reference-libs", "FLAGS", "its linker flags"},
        {"reference-include", "HEADER", "a header that it needs", KA_OPTION_REPEATS},
        {"reference-cc", "COMPILER", "its compiler"},
        {"reference-runner", "COMMAND", "its emulator; not inherited if it has its own compiler"},
        {"reference-compile-commands", "PATH", "its compile_commands.json", KA_OPTION_PATH},
        {"reference-build", "COMMAND", "what makes its library"},
        {"reference-rev", "REVISION", "its git revision"},
        {"reference-setup", "LINE", "its setup"},
        {"reference-teardown", "LINE", "its teardown"},
        {"reference-prepare", "LINE", "its packing"},
        {"reference-workspace", "BYTES", "its workspace"},
        {"reference-global", "SIZES", "its work-items"},
        {"reference-local", "SIZES", "its work-group"},
        {"reference-device", "WHICH", "its device"},
        {0},
    },
};

const ka_option_group ka_framework_options = {
    "Python kernels",
    (const ka_option[]){
        {"framework", "NAME", "whose tensors it takes: numpy (default), torch or jax"},
        {"reference-framework", "NAME", "the same for the reference"},
        {"python", "PROGRAM", "the interpreter; default $KASSAY_PYTHON or python3"},
        {"compiles", "WHEN", "'per-shape' or 'once'; by default kassay guesses from its imports"},
        {"backward", NULL, "judge autograd's gradients too"},
        {"gradients", NULL, "judge those alone"},
        {"problem", "PATH", "KernelBench's file, or another set's folder; --set changes its sizes",
         KA_OPTION_PATH},
        {"trace", "FILE", "with a folder: write SOL-ExecBench's records", KA_OPTION_PATH},
        {0},
    },
};

static const char *const frameworks[] = {"numpy", "torch", "jax", NULL};
static const char *const compilations[] = {"once", "per-shape", NULL};

static const struct {
    const char *option;
    size_t offset;
    enum { TEXT, LIST, SWITCH } form;
    const char *const *choices;
} fields[] = {
    {"source", offsetof(ka_source, files), LIST},
    {"include", offsetof(ka_source, includes), LIST},
    {"setup", offsetof(ka_source, setup)},
    {"teardown", offsetof(ka_source, teardown)},
    {"prepare", offsetof(ka_source, prepare)},
    {"compile-commands", offsetof(ka_source, compile_commands)},
    {"build", offsetof(ka_source, build)},
    {"rev", offsetof(ka_source, rev)},
    {"workspace", offsetof(ka_source, workspace)},
    {"cflags", offsetof(ka_source, cflags)},
    {"libs", offsetof(ka_source, libs)},
    {"cc", offsetof(ka_source, cc)},
    {"runner", offsetof(ka_source, runner)},
    {"vector-bits", offsetof(ka_source, vector_bits)},
    {"global", offsetof(ka_source, global)},
    {"local", offsetof(ka_source, local)},
    {"device", offsetof(ka_source, device)},
    {"framework", offsetof(ka_source, framework), .choices = frameworks},
    {"python", offsetof(ka_source, python)},
    {"compiles", offsetof(ka_source, compiles), .choices = compilations},
    {"problem", offsetof(ka_source, problem_file)},
    {"gradients", offsetof(ka_source, gradients), SWITCH},
    {"sanitize", offsetof(ka_source, sanitize), SWITCH},
    {"in-process", offsetof(ka_source, in_process), SWITCH},
    {"sandbox", offsetof(ka_source, sandbox), SWITCH},
    {"sandbox-read", offsetof(ka_source, sandbox_reads), LIST},
    {"sandbox-memory", offsetof(ka_source, sandbox_memory)},
    {"build-timeout", offsetof(ka_source, build_timeout)},
};

/* A line that itself takes whatever its parent's gets only in packed form has no use for packing.
 */
static bool does_without_preparing(const ka_source *parent, const char *line)
{
    ka_strings prepared = {0}, parents = {0}, own = {0};
    ka_line_scan(parent->prepare, &prepared, NULL);
    ka_line_scan(parent->line, &parents, NULL);
    ka_line_scan(line, &own, NULL);
    int packed = 0, taken = 0;
    for (int i = 0; i < prepared.count; i++) {
        bool only_packed = !ka_strings_contain(&parents, prepared.items[i]);
        packed += only_packed;
        taken += only_packed && ka_strings_contain(&own, prepared.items[i]);
    }
    ka_strings_free(&prepared);
    ka_strings_free(&parents);
    ka_strings_free(&own);
    return packed && taken == packed;
}

ka_code ka_source_read(ka_source *source, const ka_settings *settings, const char *line_flag,
                       const char *prefix, ka_error *error)
{
    if (does_without_preparing(source, ka_settings_get(settings, line_flag)))
        source->prepare = NULL;
    source->line_flag = line_flag;
    source->line = ka_settings_get(settings, line_flag);
    for (int i = 0; i < KA_COUNT(fields); i++) {
        char option[64];
        ka_format(option, sizeof option, "%s%s", prefix, fields[i].option);
        const char *value = ka_settings_get(settings, option);
        void *field = (char *)source + fields[i].offset;
        if (!value)
            continue;
        /* Another compiler may be for another processor. */
        if (field == &source->cc)
            source->runner = NULL;
        if (*value && fields[i].choices)
            KA_TRY(ka_settings_choice(settings, option, fields[i].choices, &(int){0}, error));
        if (fields[i].form == TEXT)
            *(const char **)field = *value ? value : NULL;
        else if (fields[i].form == LIST)
            *(ka_strings *)field = ka_settings_all(settings, option);
        else
            *(bool *)field = ka_settings_flag(settings, option);
    }
    return KA_OK;
}

ka_code ka_source_write(const ka_source *source, const ka_source *parent, const char *line_flag,
                        const char *prefix, ka_settings *settings, ka_error *error)
{
    if (source->line)
        KA_TRY(ka_settings_add(settings, line_flag, source->line, error));
    for (int i = 0; i < KA_COUNT(fields); i++) {
        char option[64];
        ka_format(option, sizeof option, "%s%s", prefix, fields[i].option);
        const void *field = (const char *)source + fields[i].offset;
        const void *inherited = (const char *)parent + fields[i].offset;
        const char *const *text = field;
        const ka_strings *list = field;
        if (fields[i].form == SWITCH && *(const bool *)field > *(const bool *)inherited)
            KA_TRY(ka_settings_add(settings, option, NULL, error));
        if (fields[i].form == TEXT && *text != *(const char *const *)inherited)
            KA_TRY(ka_settings_add(settings, option, *text ? *text : "", error));
        if (fields[i].form == LIST && list->items != ((const ka_strings *)inherited)->items)
            for (int j = 0; j < list->count || !j; j++)
                KA_TRY(ka_settings_add(settings, option, list->count ? list->items[j] : "", error));
    }
    return KA_OK;
}
