/* One file's way through the compiler. */
#include "target/builder.h"

#include "base/process.h"
#include "target/build_log.h"
#include "target/cell.h"
#include "target/history.h"
#include "target/path_flags.h"
#include "target/rivals.h"
#include "target/tracing_flags.h"

#include <stdlib.h>
#include <unistd.h>

enum { MOST_FLAG_FILES = 64 };

/* Raise this when the same sources are to be built or watched in another way. */
#define BUILD_RECIPE "4"

static void drop_flags(ka_strings *flags, const char *start)
{
    ka_strings kept = {.failed = flags->failed};
    for (int i = 0; i < flags->count; i++)
        if (strncmp(flags->items[i], start, strlen(start)) != 0)
            ka_strings_add(&kept, flags->items[i]);
    ka_strings_free(flags);
    *flags = kept;
}

/* Of a C compiler's flags, NASM takes those for the preprocessor. */
static void add_nasm_flags(ka_strings *to, const ka_strings *flags)
{
    static const char *const options[] = {"-I", "-D", "-U"};
    for (int i = 0; i < KA_COUNT(options); i++) {
        ka_strings values = {0};
        ka_flags_values(flags, options[i], &values);
        for (int j = 0; j < values.count; j++)
            ka_strings_printf(to, "%s%s", options[i], values.items[j]);
        ka_strings_free(&values);
    }
}

/* `own` says that the flags so far are from an entry for NASM, with its compiler. */
static void suit_nasm(ka_builder *b, const char *path, bool own, const ka_strings *users)
{
    if (!own) {
        ka_strings borrowed = b->cflags;
        ka_strings_free(&b->compiler);
        ka_strings_add(&b->compiler, "nasm");
        b->cflags = (ka_strings){0};
        ka_strings_add(&b->cflags, "-felf64");
        add_nasm_flags(&b->cflags, &borrowed);
        ka_strings_free(&borrowed);
    }
    add_nasm_flags(&b->cflags, users);
    /* Unlike a C compiler, it does not look beside the source. */
    ka_strings_printf(&b->cflags, "-I%.*s.", (int)(ka_path_name(path) - path), path);
}

/* Headers that a build writes among the sources, such as config.h, are in no revision. */
static void add_working_folders(ka_builder *b, const char *path, const char *option)
{
    const ka_revision *revision = ka_source_revision(b->source);
    ka_strings folders = {0};
    ka_flags_values(&b->cflags, "-I", &folders);
    ka_flags_values(&b->cflags, "-iquote", &folders);
    ka_strings_printf(&folders, "%.*s.", (int)(ka_path_name(path) - path), path);
    for (int i = 0; i < folders.count; i++) {
        char origin[PATH_MAX];
        if (ka_revision_origin(revision, folders.items[i], origin))
            ka_strings_printf(&b->cflags, "%s%s", option, origin);
    }
    ka_strings_free(&folders);
}

static void suit_trimming(ka_builder *b, const char *path, ka_language language)
{
    const ka_revision *revision = ka_source_revision(b->source);
    ka_flags_move_paths(&b->cflags, ka_revision_move, revision);
    if (revision)
        add_working_folders(b, path, language == KA_NASM ? "-I" : "-idirafter");
    if (language == KA_NASM)
        return;
    ka_strings_add_words(&b->cflags, "-ffunction-sections -fdata-sections", NULL);
    if (revision)
        ka_strings_printf(&b->cflags, "-fmacro-prefix-map=%s=%s", revision->tree, revision->root);
}

static ka_code choose_compiler(ka_builder *b, ka_error *error)
{
    const char *named = b->source->cc;
    if (b->cuda) {
        ka_words_add_list(&b->compiler, &b->cuda->compiler);
        return KA_OK;
    }
    if (b->compiler.count && !named)
        return KA_OK;
    named = named ? named : getenv(b->any_cxx ? "CXX" : "CC");
    ka_strings_free(&b->compiler);
    KA_TRY(ka_strings_add_words(&b->compiler, named ? named : "", error));
    if (!b->compiler.count)
        ka_strings_add(&b->compiler, b->any_cxx ? "c++" : "cc");
    return KA_OK;
}

ka_code ka_builder_choose_flags(ka_builder *b, const char *path, ka_language language,
                                const char **lender, ka_error *error)
{
    const char *given = b->source->cflags ? b->source->cflags : "";
    int entry = b->database ? ka_database_find(b->database, path, language) : -1;
    *lender = entry < 0 ? NULL : b->database->files.items[entry];
    if (entry >= 0)
        KA_TRY(ka_database_read(b->database, entry, &b->compiler, &b->cflags, error));
    else if (!b->cuda || !strstr(given, "-O")) /* nvcc warns of a flag that is given twice */
        ka_strings_add(&b->cflags, "-O2");
    bool own = *lender && ka_file_is_in(*lender, language);
    if (*lender && !own)
        drop_flags(&b->cflags, "-std=");

    ka_strings users = {0};
    ka_code code = ka_strings_add_words(&users, given, error);
    if (language == KA_NASM) {
        suit_nasm(b, path, own, &users);
    } else if (code == KA_OK) {
        ka_words_add_list(&b->cflags, &users);
        code = choose_compiler(b, error);
    }
    ka_strings_free(&users);
    KA_TRY(code);
    if (b->trimmed)
        suit_trimming(b, path, language);
    if (b->source->tracing && language != KA_NASM)
        ka_tracing_change_cflags(b->source->tracing, &b->cflags);
    return b->compiler.failed || b->cflags.failed ? ka_fail_memory(error) : KA_OK;
}

void ka_builder_start_key(const ka_builder *b, ka_digest *digest)
{
    static const char *const variables[] = {"CPATH",
                                            "C_INCLUDE_PATH",
                                            "CPLUS_INCLUDE_PATH",
                                            "LIBRARY_PATH",
                                            "NVCC_PREPEND_FLAGS",
                                            "NVCC_APPEND_FLAGS",
                                            "NVCC_CCBIN",
                                            "NASMENV"};
    char name[PATH_MAX];
    ka_digest_start(digest);
    ka_digest_add_string(digest, KA_VERSION " " BUILD_RECIPE);
    ka_digest_add_string(digest, getcwd(name, sizeof name) ? name : "");
    ka_cache_digest_program(digest, b->compiler.items[0]);
    for (int i = 0; i < KA_COUNT(variables); i++) {
        const char *value = getenv(variables[i]);
        ka_digest_add_string(digest, value ? value : "");
    }
    ka_cache_digest_list(digest, &b->compiler);
    ka_cache_digest_list(digest, &b->cflags);
    /* -march=native means something else on each machine that shares a home folder. */
    for (int i = 0; i < b->cflags.count; i++)
        if (strstr(b->cflags.items[i], "native") && gethostname(name, sizeof name) == 0)
            ka_digest_add_string(digest, name);
}

void ka_builder_start_command(const ka_builder *b, ka_strings *command, const char *const *dropped)
{
    ka_words_add_list(command, &b->compiler);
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

ka_code ka_builder_run(const ka_builder *b, ka_strings *command, ka_text *log, ka_error *error)
{
    ka_process process = {
        {command->items, .env = b->env.items}, .separate = true, .unwanted = b->source->unwanted};
    ka_code code = command->failed ? ka_fail_memory(error)
                                   : ka_cell_build(b->cell, b->source->program,
                                                   b->entry.scratch.folder, &process, error);
    const char *errors = ka_text_string(&process.errors);
    if (code == KA_SYSTEM)
        ka_error_prefix(error, "%s",
                        strstr(ka_path_name(command->items[0]), "nasm")
                            ? "a source in NASM's syntax needs nasm"
                            : "no compiler (name one with --cc)");
    else if (code == KA_OK && (process.status || ka_build_log_has_real_for_integer(errors)))
        code = ka_build_log_explain(b->source, b->problem, errors, b->entry.scratch.folder, error);
    if (log)
        ka_text_add(log, ka_text_string(&process.output));
    ka_process_free(&process);
    ka_strings_free(command);
    return code;
}

ka_code ka_builder_suit_tracing(ka_builder *b, ka_error *error)
{
    ka_strings command = {0};
    ka_text version = {0};
    ka_words_add_list(&command, &b->compiler);
    ka_strings_add(&command, "--version");
    ka_code code = ka_builder_run(b, &command, &version, error);
    ka_tracing_suit_compiler(ka_text_string(&version), &b->cflags);
    ka_text_free(&version);
    return code;
}

/* An absolute #include, or a flag that is not known to hold a path, could bring the present code
 * into the old kernel. */
static ka_code refuse_present(const ka_builder *b, const char *input, ka_error *error)
{
    const ka_revision *revision = ka_source_revision(b->source);
    char twin[PATH_MAX];
    if (revision && ka_revision_twin(revision, input, twin) && ka_files_differ(input, twin))
        return ka_fail(error, KA_INVALID,
                       "the build of '%.200s' reads the working tree's %s, which has changed "
                       "since. Let its #include find it through -I",
                       b->source->rev, input);
    return KA_OK;
}

static ka_code read_inputs(ka_builder *b, const char *rule, ka_error *error)
{
    ka_text text = {0};
    ka_code code = ka_file_read(rule, KA_SOURCE_LIMIT_BYTES, &text, error);
    ka_strings named = {0};
    ka_build_log_read_rule(ka_text_string(&text), &named);
    /* nvcc also lists whatever a #line directive names, such as "--call". */
    for (int i = 0; code == KA_OK && i < named.count; i++) {
        if (!b->cuda || access(named.items[i], F_OK) == 0)
            ka_strings_add(&b->inputs, named.items[i]);
        code = refuse_present(b, named.items[i], error);
    }
    b->inputs.failed |= named.failed;
    ka_strings_free(&named);
    ka_text_free(&text);
    return code;
}

/* NASM 2.16's -MD leaves out the included files, so the rule takes a run of its own. */
static ka_code assemble(ka_builder *b, const char *path, const char *object, const char *rule,
                        ka_error *error)
{
    const char *const runs[2][5] = {{"-o", object}, {"-M", "-MT", "object", "-MF", rule}};
    for (int run = 0; run < 2; run++) {
        ka_strings command = {0};
        ka_words_add_list(&command, &b->compiler);
        ka_words_add_list(&command, &b->cflags);
        ka_words_add(&command, runs[run], run ? 5 : 2);
        ka_words_add_path(&command, path);
        KA_TRY(ka_builder_run(b, &command, NULL, error));
    }
    ka_strings_add(&b->inputs, path);
    return read_inputs(b, rule, error);
}

ka_code ka_builder_compile(ka_builder *b, const char *path, ka_language language,
                           const ka_strings *more, ka_error *error)
{
    static const char *const languages[] = {
        [KA_C] = "c", [KA_CXX] = "c++", [KA_CUDA] = "cu", [KA_GAS] = "assembler-with-cpp"};
    char object[PATH_MAX], rule[PATH_MAX], name[32];
    ka_format(name, sizeof name, "%d.o", b->objects.count);
    KA_TRY(ka_path_join(object, b->entry.scratch.folder, name, error));
    KA_TRY(ka_path_join(rule, b->entry.scratch.folder, "inputs.d", error));
    ka_strings_add(&b->objects, object);
    if (language == KA_NASM)
        return assemble(b, path, object, rule, error);

    /* -w would also silence the errors that the shim asks for. */
    ka_strings command = {0};
    ka_builder_start_command(b, &command, (const char *const[]){"-w", NULL});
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
    ka_words_add(&command, fixed, KA_COUNT(fixed));
    if (more)
        ka_words_add_list(&command, more);
    ka_words_add(&command, (const char *const[]){"-x", languages[language]}, 2);
    ka_words_add_path(&command, path);
    KA_TRY(ka_builder_run(b, &command, NULL, error));
    return read_inputs(b, rule, error);
}

bool ka_builder_sanitizes(const ka_builder *b, const char *kind)
{
    for (int i = 0; i < b->cflags.count; i++)
        if (strncmp(b->cflags.items[i], "-fsanitize=", 11) == 0 && strstr(b->cflags.items[i], kind))
            return true;
    return false;
}

/* A word such as @flags stands for the words in that file, which may name other such files. */
ka_code ka_builder_store(ka_builder *b, const char *built, ka_error *error)
{
    ka_strings flags = {0}, rivals = {0};
    ka_words_add_list(&flags, &b->cflags);
    ka_words_add_list(&flags, &b->libs);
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
