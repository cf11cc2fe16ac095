#include "target/guest.h"

#include "base/embedded.h"
#include "base/process.h"
#include "target/cache.h"
#include "target/elf.h"

#include <stdlib.h>
#include <unistd.h>

extern const ka_embedded ka_guest_files[];

enum { BUILD_TIMEOUT_S = 600, SHORTEST_VECTOR_BITS = 128, LONGEST_VECTOR_BITS = 2048 };

static const double guest_start_s = 0.05;

static const struct {
    int machine;
    const char *name; /* as qemu-user spells it */
} processors[] = {{EM_X86_64, "x86_64"}, {EM_AARCH64, "aarch64"}};

#if defined(__x86_64__)
enum { OWN_MACHINE = EM_X86_64 };
#elif defined(__aarch64__)
enum { OWN_MACHINE = EM_AARCH64 };
#else
enum { OWN_MACHINE = EM_NONE };
#endif

typedef struct guest {
    const ka_source *source;
    ka_strings toolchain; /* the kernel's compiler and flags */
    ka_strings compiler;  /* that, with only the flags that say which system it builds for */
    ka_strings runner;
    char libraries[PATH_MAX]; /* the folder of that system's C library */
    ka_cache_entry entry;
} guest;

static bool starts_with(const char *text, const char *start)
{
    return strncmp(text, start, strlen(start)) == 0;
}

static void add_words(ka_strings *to, const ka_strings *words)
{
    for (int i = 0; i < words->count; i++)
        ka_strings_add(to, words->items[i]);
}

void ka_guest_add_system_flags(const ka_strings *flags, ka_strings *to)
{
    static const char *const joined[] = {
        "--target=", "--sysroot=", "--gcc-toolchain=", "-fuse-ld=", "--ld-path=", "-B"};
    static const char *const parted[] = {"-target", "--sysroot", "-B"};
    bool wanted = false;
    for (int i = 0; i < flags->count; i++) {
        const char *word = flags->items[i];
        bool kept = wanted;
        wanted = false;
        for (int k = 0; k < KA_COUNT(joined); k++)
            kept |= starts_with(word, joined[k]);
        for (int k = 0; k < KA_COUNT(parted); k++)
            wanted |= strcmp(word, parted[k]) == 0;
        if (kept || wanted)
            ka_strings_add(to, word);
    }
}

/* Runs and frees the command. */
static ka_code run_compiler(const guest *g, ka_strings *command, ka_text *output, ka_error *error)
{
    ka_process process = {{command->items}, BUILD_TIMEOUT_S, .unwanted = g->source->unwanted};
    ka_code code = command->failed ? ka_fail_memory(error) : ka_process_run(&process, error);
    if (code == KA_OK && process.status)
        code = ka_fail(error, KA_BUILD, "%s cannot build kassay's worker for the runner:\n%.1000s",
                       command->items[0], ka_text_string(&process.output));
    if (output)
        ka_text_add(output, ka_text_string(&process.output));
    ka_process_free(&process);
    ka_strings_free(command);
    return code;
}

static ka_code find_libraries(guest *g, ka_error *error)
{
    ka_strings command = {0};
    ka_text path = {0};
    add_words(&command, &g->compiler);
    ka_strings_add(&command, "-print-file-name=libc.so.6");
    ka_code code = run_compiler(g, &command, &path, error);
    if (path.data)
        path.data[strcspn(path.data, "\n")] = '\0';
    if (code == KA_OK && strchr(ka_text_string(&path), '/') && realpath(path.data, g->libraries))
        *strrchr(g->libraries, '/') = '\0';
    else
        g->libraries[0] = '\0';
    ka_text_free(&path);
    return code;
}

static bool is_on_path(const char *program)
{
    char path[PATH_MAX];
    const char *folders = getenv("PATH");
    for (size_t length; folders && *folders; folders += length + (folders[length] == ':')) {
        length = strcspn(folders, ":");
        ka_format(path, sizeof path, "%.*s/%s", (int)length, folders, program);
        if (access(path, X_OK) == 0)
            return true;
    }
    return false;
}

static ka_code find_runner(guest *g, const char *processor, ka_error *error)
{
    static const char *const endings[] = {"", "-static"};
    for (int i = 0; i < KA_COUNT(endings); i++) {
        char name[64];
        ka_format(name, sizeof name, "qemu-%s%s", processor, endings[i]);
        if (is_on_path(name)) {
            ka_strings_add(&g->runner, name);
            return KA_OK;
        }
    }
    return ka_fail(error, KA_UNSUPPORTED,
                   "the kernel is built for %s, and there is no qemu-%s to run it; install "
                   "qemu-user, or name an emulator with --runner",
                   processor, processor);
}

/* The table of types would bring in all their codecs, and a worker needs only their sizes. */
static void write_types(ka_text *text)
{
    ka_text_add(text, "#include \"target/guest_main.h\"\n"
                      "const ka_dtype_info ka_dtypes[KA_DTYPE_COUNT] = {\n");
    for (int i = 0; i < KA_DTYPE_COUNT; i++)
        ka_text_printf(text, "{.block_elements = %d, .block_bytes = %d},\n",
                       ka_dtypes[i].block_elements, ka_dtypes[i].block_bytes);
    ka_text_add(text, "};\n");
}

static ka_code unpack(const guest *g, const ka_embedded *file, ka_strings *command, ka_error *error)
{
    char path[PATH_MAX], folder[PATH_MAX];
    KA_TRY(ka_path_join(path, g->entry.scratch.folder, file->name, error));
    ka_format(folder, sizeof folder, "%.*s", (int)(ka_path_name(path) - path - 1), path);
    KA_TRY(ka_folder_make(folder, error));
    if (ka_path_is_among(path, "c "))
        ka_strings_add(command, path);
    return ka_file_write(path, file->bytes, file->size, error);
}

/* The linker drops what only the judge calls, and with it the need for kassay's other files. The
 * older kind of run path also serves the kernel's libraries. */
static ka_code build(guest *g, const ka_text *main, ka_error *error)
{
    char built[PATH_MAX];
    KA_TRY(ka_path_join(built, g->entry.scratch.folder, "worker", error));
    ka_strings command = {0};
    add_words(&command, &g->compiler);
    ka_code code = ka_strings_add_words(
        &command,
        "-std=gnu17 -D_GNU_SOURCE -O1 -w -pipe -pthread -ffunction-sections -fdata-sections "
        "-fvisibility=hidden -Wl,--gc-sections,--disable-new-dtags",
        error);
    if (g->libraries[0])
        ka_strings_printf(&command, "-Wl,-rpath,%s", g->libraries);
    ka_strings_printf(&command, "-iquote%s", g->entry.scratch.folder);
    ka_strings_printf(&command, "-o%s", built);
    ka_embedded own = {"main.c", main->data, main->length};
    /* A driver for C++ would take them for its own language. */
    for (const ka_embedded *file = ka_guest_files; code == KA_OK; file++) {
        if (!file->name || ka_path_is_among(file->name, "c "))
            ka_strings_add(&command, "-xc");
        code = unpack(g, file->name ? file : &own, &command, error);
        if (!file->name)
            break;
    }
    ka_strings_add(&command, "-ldl");
    ka_strings_add(&command, "-lm");
    if (code == KA_OK)
        code = run_compiler(g, &command, NULL, error);
    ka_strings_free(&command);
    KA_TRY(code);
    return ka_cache_store(&g->entry, built, &(ka_strings){0}, &(ka_strings){0}, error);
}

static ka_code find_or_build(guest *g, const ka_text *main, ka_error *error)
{
    char key[KA_DIGEST_SIZE];
    ka_digest digest;
    ka_digest_start(&digest);
    ka_digest_add_string(&digest, main->data);
    ka_digest_add_string(&digest, g->libraries);
    for (const ka_embedded *file = ka_guest_files; file->name; file++)
        ka_digest_add_string(&digest, file->bytes);
    for (int i = 0; i < g->compiler.count; i++)
        ka_digest_add_string(&digest, g->compiler.items[i]);
    ka_cache_digest_program(&digest, g->compiler.items[0]);
    ka_digest_finish(&digest, key);
    KA_TRY(ka_cache_find(&g->entry, key, error));
    if (g->entry.path[0])
        return KA_OK;
    KA_TRY(ka_cache_begin(&g->entry, error));
    ka_code code = build(g, main, error);
    ka_cache_end(&g->entry);
    return code;
}

/* qemu-user looks for the guest's loader under a root: what comes before the library's "lib". */
static void tell_root(const guest *g, ka_target *target)
{
    static const char variable[] = "QEMU_LD_PREFIX";
    const char *last = NULL;
    for (const char *at = g->libraries; (at = strstr(at, "/lib")); at++)
        last = at;
    char root[PATH_MAX];
    ka_format(root, sizeof root, "%.*s/", last ? (int)(last - g->libraries) : 0, g->libraries);
    if (!getenv(variable))
        ka_environment_with(&target->env, variable, root);
}

static ka_code prepare(guest *g, ka_target *target, const char *foreign, ka_error *error)
{
    if (target->env.count)
        return ka_fail(error, KA_INVALID, "-fsanitize=address does not work under a runner");
    KA_TRY(ka_strings_add_words(&g->runner, g->source->runner ? g->source->runner : "", error));
    if (!g->runner.count && !foreign)
        return ka_fail(error, KA_INVALID, "--runner names no program");
    if (!g->runner.count)
        KA_TRY(find_runner(g, foreign, error));
    for (int i = 0; i < g->toolchain.count && g->toolchain.items[i][0] != '-'; i++)
        ka_strings_add(&g->compiler, g->toolchain.items[i]);
    ka_guest_add_system_flags(&g->toolchain, &g->compiler);
    if (g->compiler.failed || g->runner.failed)
        return ka_fail_memory(error);
    KA_TRY(find_libraries(g, error));
    ka_text main = {0};
    write_types(&main);
    ka_code code = main.failed ? ka_fail_memory(error) : find_or_build(g, &main, error);
    ka_text_free(&main);
    KA_TRY(code);

    if (foreign)
        tell_root(g, target);
    add_words(&target->command, &g->runner);
    ka_strings_add(&target->command, g->entry.path);
    add_words(&target->command, &target->arguments);
    for (int i = 0; i < g->runner.count; i++) {
        ka_text_add(&target->runner, i ? " " : "");
        ka_text_add_shell_word(&target->runner, g->runner.items[i]);
    }
    target->emulated = true;
    target->usual_start_s = guest_start_s;
    return target->runner.failed ? ka_fail_memory(error) : KA_OK;
}

/* Code that is compiled for one length is right at no other. */
static ka_code read_vector_bits(const guest *g, ka_target *target, ka_error *error)
{
    static const char flag[] = "-msve-vector-bits=";
    const char *text = g->source->vector_bits;
    for (int i = 0; !g->source->vector_bits && i < g->toolchain.count; i++)
        if (starts_with(g->toolchain.items[i], flag))
            text = g->toolchain.items[i] + strlen(flag);
    if (!text || (!g->source->vector_bits && text[strspn(text, "0123456789")]))
        return KA_OK;
    for (const char *at = text;; at++) {
        char *end;
        long bits = strtol(at, &end, 10);
        if (bits < SHORTEST_VECTOR_BITS || bits > LONGEST_VECTOR_BITS || bits & (bits - 1) ||
            (*end && *end != ','))
            return ka_fail(error, KA_INVALID,
                           "--vector-bits is '%.100s', but must list some of 128, 256, 512, 1024 "
                           "and 2048, with commas between",
                           text);
        target->vector_bits |= (int)bits;
        if (!*(at = end))
            return KA_OK;
    }
}

/* `*foreign` is NULL for this machine's own. */
static ka_code identify(const char *library, const char **foreign, ka_error *error)
{
    ka_elf elf;
    bool read = ka_elf_open(&elf, library);
    int machine = elf.header.e_machine;
    ka_elf_close(&elf);
    *foreign = NULL;
    for (int i = 0; i < KA_COUNT(processors); i++)
        if (machine == processors[i].machine && machine != OWN_MACHINE)
            *foreign = processors[i].name;
    if (*foreign || (read && (machine == OWN_MACHINE || OWN_MACHINE == EM_NONE)))
        return KA_OK;
    return ka_fail(
        error, KA_UNSUPPORTED,
        "the kernel is built for a processor that kassay cannot run; it knows x86-64 and "
        "little-endian AArch64");
}

ka_code ka_guest_prepare(const ka_source *source, ka_target *target, ka_error *error)
{
    const char *foreign = NULL;
    guest g = {source};
    ka_code code = target->library ? identify(target->library, &foreign, error) : KA_OK;
    if (code == KA_OK)
        code = ka_strings_add_words(&g.toolchain, ka_text_string(&target->toolchain), error);
    if (code == KA_OK)
        code = read_vector_bits(&g, target, error);
    if (code == KA_OK && (foreign || source->runner))
        code = g.toolchain.count ? prepare(&g, target, foreign, error) : ka_fail_memory(error);
    target->foreign = foreign;
    ka_strings_free(&g.toolchain);
    ka_strings_free(&g.compiler);
    ka_strings_free(&g.runner);
    return code;
}
