#include "target/compile.h"

#include "base/process.h"
#include "target/build_log.h"
#include "target/cache.h"
#include "target/convention.h"
#include "target/guest.h"
#include "target/rivals.h"
#include "target/shim.h"
#include "target/tracing_flags.h"

#include <stdlib.h>
#include <unistd.h>

enum { COMPILE_TIMEOUT_S = 600, MOST_FLAG_FILES = 64 };

/* Raise this when the same sources are to be built or watched in another way. */
#define BUILD_RECIPE "3"

typedef struct file_kind {
    const char *extensions; /* each followed by a space */
    const char *language;   /* for -x; NULL for what goes straight to the linker */
    bool header;
} file_kind;

static const file_kind file_kinds[] = {
    {"c ", "c"},
    {"cc cpp cxx c++ C ", "c++"},
    {"cu ", "cu"},
    {"cuh ", "cu", true},
    {"h inc ", "c", true},
    {"hh hpp hxx ", "c++", true},
    {"S s ", "assembler-with-cpp"},
    {"o a so ", NULL},
};

typedef struct build {
    const ka_source *source;
    const ka_problem *problem;
    const ka_cuda_build *cuda;
    int included; /* the file that the shim includes, or -1 */
    bool shim_is_cxx, any_cxx;
    ka_strings compiler, cflags, libs, env;
    ka_text shim;
    ka_cache_entry entry;
    ka_strings objects, inputs, wraps;
} build;

static const file_kind *kind_of(const char *path)
{
    for (int i = 0; i < KA_COUNT(file_kinds); i++)
        if (ka_path_is_among(strstr(path, ".so.") ? "lib.so" : path, file_kinds[i].extensions))
            return &file_kinds[i];
    return NULL;
}

static bool is_cxx(const file_kind *kind)
{
    return kind && kind->language && strcmp(kind->language, "c++") == 0;
}

static bool is_includable(const file_kind *kind)
{
    return kind->language && kind->language[0] == 'c' && !kind->header;
}

static bool mentions(const char *path, const char *name)
{
    ka_text text = {0};
    bool found = ka_file_read(path, KA_SOURCE_LIMIT_BYTES, &text, NULL) == KA_OK &&
                 strstr(ka_text_string(&text), name);
    ka_text_free(&text);
    return found;
}

/* Two sources in one shim could clash over their static names, so it includes one: the first that
 * mentions the called function. The others are compiled beside it. */
static ka_code sort_files(build *b, ka_error *error)
{
    const ka_strings *files = &b->source->files;
    ka_strings called = {0};
    ka_line_scan(b->source->line, NULL, &called);
    bool settled = false;
    const char *unknown = NULL;
    b->included = -1;
    for (int i = 0; i < files->count && !unknown; i++) {
        const file_kind *kind = kind_of(files->items[i]);
        unknown = kind ? NULL : files->items[i];
        b->any_cxx |= is_cxx(kind);
        b->shim_is_cxx |= is_cxx(kind) && kind->header;
        if (!kind || !is_includable(kind) || settled)
            continue;
        settled = files->count > 1 && called.count && mentions(files->items[i], called.items[0]);
        b->included = settled || b->included < 0 ? i : b->included;
    }
    ka_strings_free(&called);
    if (unknown)
        return ka_fail(error, KA_INVALID,
                       "%s: cannot tell what kind of file this is; expected .c, .cpp, .h, .S, .o, "
                       ".a, .so, .cl, .cu or .py",
                       unknown);
    for (int i = 0; i < b->source->includes.count; i++)
        b->shim_is_cxx |= is_cxx(kind_of(b->source->includes.items[i]));
    b->shim_is_cxx |= b->included >= 0 ? is_cxx(kind_of(files->items[b->included]))
                                       : b->source->cc && strstr(b->source->cc, "++");
    b->any_cxx |= b->shim_is_cxx;
    return KA_OK;
}

static void add_all(ka_strings *to, const char *const *words, int count)
{
    for (int i = 0; i < count; i++)
        ka_strings_add(to, words[i]);
}

static void add_list(ka_strings *to, const ka_strings *list)
{
    add_all(to, (const char *const *)list->items, list->count);
}

static void write_shim(build *b)
{
    static const char *const types[KA_DTYPE_COUNT] = {
        [KA_F16] = "__half", [KA_BF16] = "__nv_bfloat16"};
    for (int i = 0; b->cuda && i < b->problem->signature.tensor_count; i++) {
        ka_dtype dtype = b->problem->tensors[i].dtype;
        if (types[dtype])
            ka_text_printf(&b->shim, "#include <cuda_%s.h>\n", dtype == KA_F16 ? "fp16" : "bf16");
    }
    ka_shim_write(b->source, b->problem, b->cuda ? types : NULL, &b->shim);
}

static ka_code read_flags(build *b, ka_error *error)
{
    const char *compiler = b->source->cc ? b->source->cc : getenv(b->any_cxx ? "CXX" : "CC");
    if (b->cuda)
        add_list(&b->compiler, &b->cuda->compiler);
    else
        KA_TRY(ka_strings_add_words(&b->compiler, compiler ? compiler : "", error));
    if (!b->compiler.count)
        ka_strings_add(&b->compiler, b->any_cxx ? "c++" : "cc");
    /* nvcc warns of a flag that is given twice. */
    if (!b->cuda || !b->source->cflags || !strstr(b->source->cflags, "-O"))
        ka_strings_add(&b->cflags, "-O2");
    KA_TRY(ka_strings_add_words(&b->cflags, b->source->cflags ? b->source->cflags : "", error));
    KA_TRY(ka_strings_add_words(&b->libs, b->source->libs ? b->source->libs : "", error));
    if (b->source->tracing)
        ka_tracing_change_flags(b->source->tracing, b->cuda, &b->cflags, &b->libs);
    /* Messages are read as well as shown. */
    ka_environment_with(&b->env, "LC_ALL", "C");
    write_shim(b);
    return b->compiler.failed || b->env.failed || b->shim.failed ? ka_fail_memory(error) : KA_OK;
}

/* A name that starts with a dash or an at sign must not be taken for an option. */
static void add_path(ka_strings *to, const char *path)
{
    ka_strings_printf(to, "%s%s", *path == '-' || *path == '@' ? "./" : "", path);
}

/* The cflags but those in `dropped`, which ends at NULL. */
static void start_command(const build *b, ka_strings *command, const char *const *dropped)
{
    add_list(command, &b->compiler);
    if (b->cuda)
        ka_strings_add(command, "--forward-unknown-to-host-compiler");
    for (int i = 0; i < b->cflags.count; i++) {
        const char *const *flag = dropped;
        while (*flag && strcmp(*flag, b->cflags.items[i]) != 0)
            flag++;
        if (!*flag)
            ka_strings_add(command, b->cflags.items[i]);
    }
}

/* Runs and frees the command. `log` gets what it wrote to its standard output. */
static ka_code run_step(const build *b, ka_strings *command, ka_text *log, ka_error *error)
{
    ka_process process = {{command->items, .env = b->env.items},
                          .timeout_s = COMPILE_TIMEOUT_S,
                          .separate = true,
                          .unwanted = b->source->unwanted};
    ka_code code = command->failed ? ka_fail_memory(error) : ka_process_run(&process, error);
    const char *errors = ka_text_string(&process.errors);
    if (code == KA_SYSTEM)
        ka_error_prefix(error, "no compiler (name one with --cc)");
    else if (code == KA_OK && process.timed_out)
        code = ka_fail(error, KA_BUILD, "the compiler ran for more than %d s", COMPILE_TIMEOUT_S);
    else if (code == KA_OK && (process.status || ka_build_log_has_real_for_integer(errors)))
        code = ka_build_log_explain(b->source, b->problem, errors, b->entry.scratch, error);
    if (log)
        ka_text_add(log, ka_text_string(&process.output));
    ka_process_free(&process);
    ka_strings_free(command);
    return code;
}

static void add_includes(const build *b, ka_strings *command)
{
    const ka_strings *files = &b->source->files;
    for (int i = 0; i < files->count; i++) {
        if (i == b->included || kind_of(files->items[i])->header) {
            ka_strings_add(command, "-include");
            add_path(command, files->items[i]);
        }
    }
    for (int i = 0; i < b->source->includes.count; i++) {
        const char *name = b->source->includes.items[i];
        name += strspn(name, "<");
        ka_strings_add(command, "-include");
        ka_strings_printf(command, "%.*s", (int)strcspn(name, ">"), name);
    }
}

/* A library's own sqrtf or memcpy must be called, not replaced by the compiler's. */
static void keep_calls(const build *b, ka_strings *command)
{
    ka_strings called = {0};
    if (!b->cuda && b->included < 0 && (b->source->files.count || b->libs.count))
        ka_line_scan(b->source->line, NULL, &called);
    for (int i = 0; i < called.count; i++)
        ka_strings_printf(command, "-fno-builtin-%s", called.items[i]);
    ka_strings_free(&called);
}

static ka_code compile_file(build *b, const char *path, const char *language, bool is_shim,
                            ka_error *error)
{
    char object[PATH_MAX], rule[PATH_MAX], name[32];
    ka_format(name, sizeof name, "%d.o", b->objects.count);
    KA_TRY(ka_path_join(object, b->entry.scratch, name, error));
    KA_TRY(ka_path_join(rule, b->entry.scratch, "inputs.d", error));
    ka_strings_add(&b->objects, object);

    /* -w would also silence the errors that the shim asks for. */
    ka_strings command = {0};
    start_command(b, &command, (const char *const[]){"-w", NULL});
    const char *const fixed[] = {"-fPIC",
                                 "-fno-semantic-interposition",
                                 "-fdiagnostics-color=never",
                                 "-pipe",
                                 "-MD",
                                 "-MT",
                                 "object",
                                 "-MF",
                                 rule,
                                 "-c",
                                 "-o",
                                 object};
    add_all(&command, fixed, KA_COUNT(fixed));
    if (is_shim) {
        add_includes(b, &command);
        keep_calls(b, &command);
    }
    add_all(&command, (const char *const[]){"-x", language}, 2);
    add_path(&command, path);
    KA_TRY(run_step(b, &command, NULL, error));

    ka_text text = {0};
    ka_code code = ka_file_read(rule, KA_SOURCE_LIMIT_BYTES, &text, error);
    ka_strings named = {0};
    ka_build_log_read_rule(ka_text_string(&text), &named);
    /* nvcc also lists whatever a #line directive names, such as "--call". */
    for (int i = 0; i < named.count; i++)
        if (!b->cuda || access(named.items[i], F_OK) == 0)
            ka_strings_add(&b->inputs, named.items[i]);
    b->inputs.failed |= named.failed;
    ka_strings_free(&named);
    ka_text_free(&text);
    return code;
}

/* A library that is found for linking should be found for running too. */
static void add_run_path(ka_strings *command, const char *path, bool is_file)
{
    char folder[PATH_MAX], absolute[PATH_MAX];
    ka_format(folder, sizeof folder, "%.*s", is_file ? (int)(ka_path_name(path) - path) : PATH_MAX,
              path);
    if (realpath(folder[0] ? folder : ".", absolute))
        add_all(command, (const char *const[]){"-Xlinker", "-rpath", "-Xlinker", absolute}, 4);
}

/* nvcc takes no file whose name ends in a version, as libk.so.1 does. */
static void add_library_file(const build *b, ka_strings *command, const char *path)
{
    const char *name = ka_path_name(path);
    if (b->cuda && strstr(name, ".so.")) {
        ka_strings_printf(command, "-L%.*s.", (int)(name - path), path);
        ka_strings_printf(command, "-l:%s", name);
    } else {
        add_path(command, path);
    }
    add_run_path(command, path, true);
}

static void add_libraries(const build *b, ka_strings *command)
{
    for (int i = 0; i < b->source->files.count; i++) {
        const char *path = b->source->files.items[i];
        if (!kind_of(path)->language)
            add_library_file(b, command, path);
    }
    for (int i = 0; i < b->libs.count; i++) {
        const char *word = b->libs.items[i];
        if (strncmp(word, "-L", 2) == 0)
            add_run_path(command,
                         word[2] || i + 1 == b->libs.count ? word + 2 : b->libs.items[i + 1],
                         false);
        else if (*word != '-' && strstr(word, ".so"))
            add_run_path(command, word, true);
    }
    add_list(command, &b->libs);
    ka_strings_add(command, "-lm");
}

/* The glue stands between the kernel and these functions of the runtime. */
static void add_cuda_linking(const build *b, ka_strings *command)
{
    ka_strings_add(command, "-fPIC");
    ka_strings_add(command,
                   "-Wl,--wrap=__cudaPushCallConfiguration,--wrap=cudaMalloc,--wrap=cudaFree");
    for (int i = 0; i < b->cuda->library_folders.count; i++)
        add_run_path(command, b->cuda->library_folders.items[i], false);
}

static bool sanitizes(const build *b, const char *kind)
{
    for (int i = 0; i < b->cflags.count; i++)
        if (strncmp(b->cflags.items[i], "-fsanitize=", 11) == 0 && strstr(b->cflags.items[i], kind))
            return true;
    return false;
}

/* A word such as @flags stands for the words in that file, which may name other such files. */
static ka_code store(build *b, const char *built, ka_error *error)
{
    ka_strings flags = {0}, rivals = {0};
    add_list(&flags, &b->cflags);
    add_list(&flags, &b->libs);
    int first_file = b->inputs.count;
    for (int i = 0; i < flags.count && b->inputs.count < first_file + MOST_FLAG_FILES; i++) {
        ka_text text = {0};
        const char *path = flags.items[i] + 1;
        if (path[-1] == '@' && ka_file_read(path, KA_SOURCE_LIMIT_BYTES, &text, NULL) == KA_OK) {
            ka_strings_add(&b->inputs, path);
            ka_strings_add_words(&flags, ka_text_string(&text), NULL);
        }
        ka_text_free(&text);
    }
    ka_rivals_find(&flags, &b->inputs, &rivals);
    rivals.failed |= flags.failed;
    ka_code code = ka_cache_store(&b->entry, built, &b->inputs, &rivals, error);
    ka_strings_free(&flags);
    ka_strings_free(&rivals);
    return code;
}

static ka_code link_objects(build *b, ka_error *error)
{
    char built[PATH_MAX];
    KA_TRY(ka_path_join(built, b->entry.scratch, "kernel.so", error));
    /* At link time these flags only add code that turns on flushing in whoever loads the result. */
    ka_strings command = {0};
    start_command(
        b, &command,
        (const char *const[]){"-Ofast", "-ffast-math", "-funsafe-math-optimizations", NULL});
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
    add_all(&command, fixed, KA_COUNT(fixed));
    if (b->cuda)
        add_cuda_linking(b, &command);
    if (!sanitizes(b, ""))
        ka_strings_add(&command, "-Wl,-z,defs");
    add_list(&command, &b->wraps);
    add_list(&command, &b->objects);
    add_libraries(b, &command);

    ka_text trace = {0};
    ka_code code = run_step(b, &command, &trace, error);
    char *rest = NULL;
    for (char *line = trace.data ? strtok_r(trace.data, "\n", &rest) : NULL; line;
         line = strtok_r(NULL, "\n", &rest)) {
        if (line[strlen(line) - 1] == ')' && strrchr(line, '('))
            *strrchr(line, '(') = '\0';
        if (access(line, R_OK) == 0 && !ka_strings_contain(&b->inputs, line))
            ka_strings_add(&b->inputs, line);
    }
    ka_text_free(&trace);
    return code == KA_OK ? store(b, built, error) : code;
}

/* `files` is a source of kassay's own, then its headers. The user's flags, which may define N or
 * size, are not for that. */
static ka_code compile_glue(build *b, const ka_embedded *files, const char *language,
                            const char *flags, ka_error *error)
{
    char path[PATH_MAX];
    for (const ka_embedded *file = files; file->name; file++) {
        KA_TRY(ka_path_join(path, b->entry.scratch, file->name, error));
        KA_TRY(ka_file_write(path, file->bytes, file->size, error));
    }
    KA_TRY(ka_path_join(path, b->entry.scratch, files->name, error));
    ka_strings users = b->cflags;
    b->cflags = (ka_strings){0};
    ka_guest_add_system_flags(&users, &b->cflags);
    ka_code code = ka_strings_add_words(&b->cflags, flags, error);
    if (code == KA_OK)
        code = compile_file(b, path, language, false, error);
    ka_strings_free(&b->cflags);
    b->cflags = users;
    return code;
}

static ka_code prepare_tracing(build *b, ka_error *error)
{
    ka_strings command = {0};
    ka_text version = {0};
    add_list(&command, &b->compiler);
    ka_strings_add(&command, "--version");
    ka_code code = run_step(b, &command, &version, error);
    ka_tracing_suit_compiler(ka_text_string(&version), &b->cflags);
    ka_text_free(&version);
    KA_TRY(code);
    return compile_glue(b, ka_coverage_hook_files, "c", KA_COVERAGE_HOOK_FLAGS, error);
}

static ka_code watch_functions(build *b, ka_error *error)
{
    ka_text glue = {0};
    ka_convention_plan(b->source, &b->objects, &glue, &b->wraps);
    const ka_embedded files[] = {
        {"watched.S", glue.data, glue.length}, ka_convention_files[0], ka_convention_files[1], {0}};
    ka_code code = glue.failed   ? ka_fail_memory(error)
                   : glue.length ? compile_glue(b, files, "assembler-with-cpp", "", error)
                                 : KA_OK;
    ka_text_free(&glue);
    return code;
}

static ka_code build_all(build *b, ka_error *error)
{
    char shim[PATH_MAX];
    KA_TRY(ka_path_join(shim, b->entry.scratch, "kassay-shim.c", error));
    KA_TRY(ka_file_write(shim, b->shim.data, b->shim.length, error));
    if (b->source->tracing)
        KA_TRY(prepare_tracing(b, error));
    KA_TRY(compile_file(b, shim, b->cuda ? "cu" : b->shim_is_cxx ? "c++" : "c", true, error));
    if (b->cuda)
        KA_TRY(compile_glue(b, b->cuda->glue, "c++", "", error));
    for (int i = 0; i < b->source->files.count; i++) {
        const file_kind *kind = kind_of(b->source->files.items[i]);
        if (i != b->included && kind->language && !kind->header)
            KA_TRY(compile_file(b, b->source->files.items[i], kind->language, false, error));
    }
    if (!b->cuda && !b->source->tracing)
        KA_TRY(watch_functions(b, error));
    return link_objects(b, error);
}

static void make_key(const build *b, char key[KA_DIGEST_SIZE])
{
    static const char *const variables[] = {
        "CPATH",        "C_INCLUDE_PATH",     "CPLUS_INCLUDE_PATH",
        "LIBRARY_PATH", "NVCC_PREPEND_FLAGS", "NVCC_APPEND_FLAGS",
        "NVCC_CCBIN"};
    const ka_strings *lists[] = {&b->compiler, &b->cflags, &b->libs, &b->source->files,
                                 &b->source->includes};
    char folder[PATH_MAX];
    ka_digest digest;
    ka_digest_start(&digest);
    ka_digest_add_string(&digest, KA_VERSION " " BUILD_RECIPE);
    ka_digest_add_string(&digest, b->shim.data);
    for (const ka_embedded *file = b->cuda ? b->cuda->glue : NULL; file && file->name; file++)
        ka_digest_add_string(&digest, file->bytes);
    if (b->source->tracing)
        ka_digest_add_string(&digest, ka_coverage_hook_files->bytes);
    ka_digest_add_string(&digest, ka_convention_files->bytes);
    ka_digest_add_string(&digest, getcwd(folder, sizeof folder) ? folder : "");
    ka_cache_digest_program(&digest, b->compiler.items[0]);
    for (int i = 0; i < KA_COUNT(variables); i++) {
        const char *value = getenv(variables[i]);
        ka_digest_add_string(&digest, value ? value : "");
    }
    for (int i = 0; i < KA_COUNT(lists); i++) {
        ka_digest_add(&digest, &lists[i]->count, sizeof lists[i]->count);
        for (int j = 0; j < lists[i]->count; j++)
            ka_digest_add_string(&digest, lists[i]->items[j]);
    }
    /* -march=native means something else on each machine that shares a home folder. */
    if (b->source->cflags && strstr(b->source->cflags, "native") &&
        gethostname(folder, sizeof folder) == 0)
        ka_digest_add_string(&digest, folder);
    ka_digest_finish(&digest, key);
}

/* AddressSanitizer's runtime must be in a process before anything that uses it is loaded. */
static ka_code preload_sanitizer(const build *b, ka_target *target, ka_error *error)
{
    ka_strings command = {0};
    ka_text path = {0};
    add_list(&command, &b->compiler);
    ka_strings_add(&command, "-print-file-name=libasan.so");
    ka_code code = run_step(b, &command, &path, error);
    if (code == KA_OK && path.length) {
        path.data[strcspn(path.data, "\n")] = '\0';
        ka_environment_with(&target->env, "LD_PRELOAD", path.data);
    }
    ka_text_free(&path);
    return code;
}

/* A header may hold a whole kernel, and a line may choose between kernels. */
static bool has_source(const ka_source *source)
{
    bool found =
        strchr(source->line, '?') || strstr(source->line, "if (") || strstr(source->line, "if(");
    for (int i = 0; i < source->files.count; i++)
        found |= kind_of(source->files.items[i])->language != NULL;
    for (int i = 0; i < source->includes.count; i++)
        found |= source->includes.items[i][0] != '<';
    return found;
}

static ka_code find_or_build(build *b, ka_target *target, ka_error *error)
{
    char key[KA_DIGEST_SIZE];
    KA_TRY(sort_files(b, error));
    KA_TRY(read_flags(b, error));
    make_key(b, key);
    KA_TRY(ka_cache_find(&b->entry, key, error));
    target->cached = b->entry.path[0] != '\0';
    if (!target->cached) {
        KA_TRY(ka_cache_begin(&b->entry, error));
        ka_code code = build_all(b, error);
        ka_cache_end(&b->entry);
        KA_TRY(code);
    }
    ka_strings_add(&target->arguments, b->entry.path);
    if (!target->arguments.failed)
        target->library = target->arguments.items[target->arguments.count - 1];
    target->branches = has_source(b->source) ? KA_BRANCHES_REBUILT : KA_BRANCHES_NO_SOURCE;
    const ka_strings *lists[] = {&b->compiler, &b->cflags, &b->libs};
    for (int list = 0; list < KA_COUNT(lists); list++) {
        for (int i = 0; i < lists[list]->count; i++) {
            ka_text_add(&target->toolchain, list || i ? " " : "");
            ka_text_add_shell_word(&target->toolchain, lists[list]->items[i]);
        }
    }
    return sanitizes(b, "address") ? preload_sanitizer(b, target, error) : KA_OK;
}

ka_code ka_compile(const ka_source *source, const ka_problem *problem, const ka_cuda_build *cuda,
                   ka_target *target, ka_error *error)
{
    build b = {.source = source, .problem = problem, .cuda = cuda};
    ka_code code = find_or_build(&b, target, error);
    ka_strings *lists[] = {&b.compiler, &b.cflags, &b.libs, &b.env,
                           &b.objects,  &b.inputs, &b.wraps};
    for (int i = 0; i < KA_COUNT(lists); i++)
        ka_strings_free(lists[i]);
    ka_text_free(&b.shim);
    return code;
}
