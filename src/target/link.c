/* From a build's objects to its shared object. */
#include "target/builder.h"
#include "target/sameness.h"

#include <stdlib.h>
#include <unistd.h>

/* A library that is found for linking should be found for running too. */
static void add_run_path(ka_strings *command, const char *path, bool is_file)
{
    char folder[PATH_MAX], absolute[PATH_MAX];
    ka_format(folder, sizeof folder, "%.*s", is_file ? (int)(ka_path_name(path) - path) : PATH_MAX,
              path);
    if (realpath(folder[0] ? folder : ".", absolute))
        ka_words_add(command, (const char *const[]){"-Xlinker", "-rpath", "-Xlinker", absolute}, 4);
}

/* nvcc takes no file whose name ends in a version, as libk.so.1 does. */
static void add_library_file(const ka_builder *b, ka_strings *command, const char *path)
{
    const char *name = ka_path_name(path);
    if (b->cuda && strstr(name, ".so.")) {
        ka_strings_printf(command, "-L%.*s.", (int)(name - path), path);
        ka_strings_printf(command, "-l:%s", name);
    } else {
        ka_words_add_path(command, path);
    }
    add_run_path(command, path, true);
}

static void add_libraries(const ka_builder *b, ka_strings *command)
{
    for (int i = 0; i < b->files.count; i++)
        if (ka_file_is_in(b->files.items[i], KA_LINKED))
            add_library_file(b, command, b->files.items[i]);
    for (int i = 0; i < b->libs.count; i++) {
        const char *word = b->libs.items[i];
        if (strncmp(word, "-L", 2) == 0)
            add_run_path(command,
                         word[2] || i + 1 == b->libs.count ? word + 2 : b->libs.items[i + 1],
                         false);
        else if (*word != '-' && strstr(word, ".so"))
            add_run_path(command, word, true);
    }
    ka_words_add_list(command, &b->libs);
    ka_strings_add(command, "-lm");
}

/* The glue stands between the kernel and these functions of the runtime. */
static void add_cuda_linking(const ka_builder *b, ka_strings *command)
{
    ka_strings_add(command, "-fPIC");
    ka_strings_add(command,
                   "-Wl,--wrap=__cudaPushCallConfiguration,--wrap=cudaMalloc,--wrap=cudaFree");
    for (int i = 0; i < b->cuda->library_folders.count; i++)
        add_run_path(command, b->cuda->library_folders.items[i], false);
}

/* At link time these flags only add code that turns on flushing in whoever loads the result. */
static void start_linking(const ka_builder *b, const ka_strings *driver, ka_strings *command)
{
    ka_builder linker = *b;
    linker.compiler = *driver;
    ka_builder_start_command(
        &linker, command,
        (const char *const[]){"-Ofast", "-ffast-math", "-funsafe-math-optimizations", NULL});
}

/* A project's file holds many functions, and needs the rest of the project for some of them. With
 * only the shim's names exported, the linker drops those that the line cannot reach. */
static ka_code add_trimming(const ka_builder *b, ka_strings *command, ka_error *error)
{
    static const char exports[] = "{ global: kassay_*; local: *; };\n";
    char script[PATH_MAX];
    KA_TRY(ka_path_join(script, b->entry.scratch.folder, "exports.map", error));
    ka_strings_add_words(command, "-Wl,--gc-sections -Xlinker", NULL);
    ka_strings_printf(command, "--version-script=%s", script);
    return ka_file_write(script, exports, strlen(exports), error);
}

/* Without a stamp, the kernel is merely never known to be unchanged. */
static void stamp(const ka_builder *b, const ka_strings *driver, const char *built)
{
    char object[PATH_MAX];
    if (ka_path_join(object, b->entry.scratch.folder, "whole.o", NULL) != KA_OK)
        return;
    ka_strings command = {0};
    start_linking(b, driver, &command);
    ka_strings_add_words(&command,
                         "-r -nostdlib -fuse-ld=bfd -Wl,--strip-debug,--unique=.text*,"
                         "--unique=.rodata*,--unique=.data*,--unique=.bss* -o",
                         NULL);
    ka_strings_add(&command, object);
    ka_words_add_list(&command, &b->objects);
    for (int i = 0; i < b->files.count; i++)
        if (ka_path_is_among(b->files.items[i], "o a "))
            ka_words_add_path(&command, b->files.items[i]);
    if (ka_builder_run(b, &command, NULL, NULL) == KA_OK)
        ka_sameness_stamp(built, object);
}

ka_code ka_builder_link(ka_builder *b, const ka_strings *driver, const ka_strings *more,
                        const char *built, ka_error *error)
{
    ka_strings command = {0};
    start_linking(b, driver, &command);
    /* -Bsymbolic: the kernel's own `index` or `expf` must win over the C library's. The older
     * kind of run path comes before LD_LIBRARY_PATH, so the library that was linked is what runs.
     */
    const char *const fixed[] = {"-shared",
                                 "-pthread",
                                 "-Wl,-Bsymbolic,--disable-new-dtags",
                                 "-Wl,-z,noexecstack",
                                 "-Wl,--trace",
                                 "-o",
                                 built};
    ka_words_add(&command, fixed, KA_COUNT(fixed));
    if (b->cuda)
        add_cuda_linking(b, &command);
    if (!ka_builder_sanitizes(b, ""))
        ka_strings_add(&command, "-Wl,-z,defs");
    ka_words_add_list(&command, more);
    ka_words_add_list(&command, &b->objects);
    add_libraries(b, &command);

    ka_text trace = {0};
    ka_code code = b->trimmed ? add_trimming(b, &command, error) : KA_OK;
    if (code == KA_OK)
        code = ka_builder_run(b, &command, &trace, error);
    ka_strings_free(&command);
    char *rest = NULL;
    for (char *line = code == KA_OK && trace.data ? strtok_r(trace.data, "\n", &rest) : NULL; line;
         line = strtok_r(NULL, "\n", &rest)) {
        if (line[strlen(line) - 1] == ')' && strrchr(line, '('))
            *strrchr(line, '(') = '\0';
        if (access(line, R_OK) == 0 && !ka_strings_contain(&b->inputs, line) &&
            !ka_strings_contain(&b->objects, line))
            ka_strings_add(&b->inputs, line);
    }
    ka_text_free(&trace);
    if (code == KA_OK && b->trimmed && !b->source->tracing)
        stamp(b, driver, built);
    return code;
}
