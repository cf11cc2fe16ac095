/* A build is the shim, with the sources that it includes, and a part for each other source. A part
 * has a cache entry of its own, so the kernels of one file share its compilation. */
#include "target/compile.h"

#include "base/process.h"
#include "target/builder.h"
#include "target/callees.h"
#include "target/convention.h"
#include "target/history.h"
#include "target/shim.h"
#include "target/tracing_flags.h"

#include <stdlib.h>

/* The first source that mentions the function, since a macro may make it. With a database, where
 * each source has flags of its own, one that is seen to define it comes first. */
static int find_lead(const ka_builder *b)
{
    ka_strings called = {0};
    int lead = -1;
    if (b->files.count > 1)
        ka_callees_of_line(b->source->line, &called);
    for (int name = b->database ? 0 : called.count; name < 2 * called.count && lead < 0; name++) {
        ka_strings one = {&called.items[name % called.count], 1};
        for (int i = 0; i < b->files.count && lead < 0; i++)
            if (name < called.count ? ka_file_defines_any(b->files.items[i], &one, NULL)
                                    : ka_file_is_includable(b->files.items[i]) &&
                                          ka_file_has_word(b->files.items[i], *one.items))
                lead = i;
    }
    for (int i = 0; i < b->files.count && lead < 0; i++)
        lead = ka_file_is_includable(b->files.items[i]) ? i : -1;
    ka_strings_free(&called);
    return lead;
}

static ka_code sort_files(ka_whole *whole, ka_error *error)
{
    ka_builder *b = &whole->b;
    bool cxx = false;
    for (int i = 0; i < b->files.count; i++) {
        const ka_file_kind *kind = ka_file_kind_of(b->files.items[i]);
        if (!kind)
            return ka_fail(error, KA_INVALID,
                           "%s: cannot tell what kind of file this is; expected .c, .cpp, .h, .S, "
                           ".asm, .o, .a, .so, .cl, .cu or .py",
                           b->source->files.items[i]);
        b->any_cxx |= kind->language == KA_CXX;
        cxx |= kind->language == KA_CXX && kind->header;
    }
    for (int i = 0; i < b->includes.count; i++)
        cxx |= ka_file_is_in(b->includes.items[i], KA_CXX);
    whole->lead = find_lead(b);
    cxx |= whole->lead >= 0 ? ka_file_is_in(b->files.items[whole->lead], KA_CXX)
                            : b->source->cc && strstr(b->source->cc, "++");
    b->any_cxx |= cxx;
    whole->language = b->cuda ? KA_CUDA : cxx ? KA_CXX : KA_C;
    return KA_OK;
}

static void free_own(ka_builder *b)
{
    ka_strings *lists[] = {&b->compiler, &b->cflags, &b->objects, &b->inputs};
    for (int i = 0; i < KA_COUNT(lists); i++)
        ka_strings_free(lists[i]);
}

static ka_code make_part(ka_builder *part, const char *path, ka_language language, ka_error *error)
{
    if (part->source->tracing && language != KA_NASM)
        KA_TRY(ka_builder_suit_tracing(part, error));
    KA_TRY(ka_builder_compile(part, path, language, NULL, error));
    return part->objects.failed ? ka_fail_memory(error)
                                : ka_builder_store(part, part->objects.items[0], error);
}

static ka_code find_or_make_part(ka_whole *whole, ka_builder *part, const char *path,
                                 ka_error *error)
{
    ka_language language = ka_file_kind_of(path)->language;
    const char *lender;
    KA_TRY(ka_builder_choose_flags(part, path, language, &lender, error));
    /* Builds that run NASM as a custom command list none of its files. */
    if (lender && strcmp(lender, path) != 0 && language != KA_NASM)
        ka_text_printf(&whole->note,
                       "--compile-commands has no entry for %s, so it gets the flags of %s\n",
                       ka_path_name(path), ka_path_name(lender));
    if (language == KA_CXX && !whole->driver.count)
        ka_words_add_list(&whole->driver, &part->compiler);
    if (ka_strings_contain(&part->cflags, "-fopenmp") &&
        !ka_strings_contain(&whole->b.cflags, "-fopenmp"))
        ka_strings_add(&whole->b.libs, "-fopenmp");

    char key[KA_DIGEST_SIZE];
    ka_digest digest;
    ka_builder_start_key(part, &digest);
    ka_digest_add_string(&digest, path);
    ka_digest_finish(&digest, key);
    KA_TRY(ka_cache_find(&part->entry, key, error));
    if (part->entry.path[0])
        return KA_OK;
    KA_TRY(ka_cache_begin(&part->entry, error));
    ka_code code = make_part(part, path, language, error);
    ka_cache_end(&part->entry);
    return code;
}

/* With the project's flags, the lead is a part too if it can be: then its code is what the project
 * ships, and is not inlined into the line. */
static ka_code gather_parts(ka_whole *whole, ka_target *target, ka_error *error)
{
    const ka_builder *b = &whole->b;
    for (int i = 0; i < b->files.count; i++) {
        const ka_file_kind *kind = ka_file_kind_of(b->files.items[i]);
        ka_builder part = *b;
        part.compiler = part.cflags = part.objects = part.inputs = part.libs = (ka_strings){0};
        part.entry = (ka_cache_entry){.is_object = true, .inputs = &target->inputs};
        bool wanted = kind->language && !kind->header && (i != whole->lead || b->database);
        ka_code code = wanted ? find_or_make_part(whole, &part, b->files.items[i], error) : KA_OK;
        ka_strings_add(&whole->parts, part.entry.path);
        free_own(&part);
        KA_TRY(code);
    }
    return whole->parts.failed ? ka_fail_memory(error) : KA_OK;
}

static void write_shim(ka_whole *whole)
{
    static const char *const types[KA_DTYPE_COUNT] = {
        [KA_F16] = "__half", [KA_BF16] = "__nv_bfloat16"};
    const ka_builder *b = &whole->b;
    for (int i = 0; b->cuda && i < b->problem->signature.tensor_count; i++) {
        ka_dtype dtype = b->problem->tensors[i].dtype;
        if (types[dtype])
            ka_text_printf(&whole->shim, "#include <cuda_%s.h>\n",
                           dtype == KA_F16 ? "fp16" : "bf16");
    }
    ka_shim_write(b->source, b->problem, b->cuda ? types : NULL, ka_text_string(&whole->note),
                  &whole->shim);
}

static void make_key(const ka_whole *whole, char key[KA_DIGEST_SIZE])
{
    const ka_builder *b = &whole->b;
    const ka_strings *lists[] = {&b->libs, &b->files, &b->includes, &whole->parts, &whole->driver};
    ka_digest digest;
    ka_builder_start_key(b, &digest);
    ka_digest_add_string(&digest, whole->shim.data);
    ka_digest_add(&digest, &b->trimmed, sizeof b->trimmed);
    for (const ka_embedded *file = b->cuda ? b->cuda->glue : NULL; file && file->name; file++)
        ka_digest_add_string(&digest, file->bytes);
    if (b->source->tracing)
        ka_digest_add_string(&digest, ka_coverage_hook_files->bytes);
    ka_digest_add_string(&digest, ka_convention_files->bytes);
    for (int i = 0; i < KA_COUNT(lists); i++)
        ka_cache_digest_list(&digest, lists[i]);
    ka_digest_finish(&digest, key);
}

/* AddressSanitizer's runtime must be in a process before anything that uses it is loaded. */
static ka_code preload_sanitizer(const ka_builder *b, ka_target *target, ka_error *error)
{
    ka_strings command = {0};
    ka_text path = {0};
    ka_words_add_list(&command, &b->compiler);
    ka_strings_add(&command, "-print-file-name=libasan.so");
    ka_code code = ka_builder_run(b, &command, &path, error);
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
        found |= !ka_file_is_in(source->files.items[i], KA_LINKED);
    for (int i = 0; i < source->includes.count; i++)
        found |= source->includes.items[i][0] != '<';
    return found;
}

static void add_spelt(const ka_builder *b, ka_strings *to, const ka_strings *paths)
{
    for (int i = 0; i < paths->count; i++) {
        char path[PATH_MAX];
        if (b->trimmed)
            ka_revision_move(NULL, paths->items[i], true, path);
        ka_strings_add(to, b->trimmed ? path : paths->items[i]);
    }
}

/* The file whose neighbours in the database suit the shim best. */
static void choose_model(const ka_whole *whole, char path[PATH_MAX])
{
    const ka_builder *b = &whole->b;
    const char *model = b->includes.count ? b->includes.items[0] : "kassay-shim.c";
    for (int i = b->files.count - 1; i >= 0; i--)
        model = ka_file_is_in(b->files.items[i], KA_LINKED) ? model : b->files.items[i];
    ka_revision_move(ka_source_revision(b->source),
                     whole->lead >= 0 ? b->files.items[whole->lead] : model, false, path);
}

static ka_code read_source(ka_whole *whole, ka_error *error)
{
    ka_builder *b = &whole->b;
    const ka_source *source = b->source;
    if (source->compile_commands && !b->cuda) {
        KA_TRY(ka_database_open(&whole->database, source->compile_commands,
                                ka_source_revision(source), error));
        b->database = &whole->database;
    }
    b->trimmed = !b->cuda && (b->database || source->rev || source->compared);
    add_spelt(b, &b->files, &source->files);
    add_spelt(b, &b->includes, &source->includes);
    KA_TRY(ka_strings_add_words(&b->libs, source->libs ? source->libs : "", error));
    if (source->tracing)
        ka_tracing_change_libs(source->tracing, b->cuda, &b->libs);
    /* Messages are read as well as shown. */
    ka_environment_with(&b->env, "LC_ALL", "C");
    if (b->files.failed || b->includes.failed || b->env.failed)
        return ka_fail_memory(error);
    KA_TRY(sort_files(whole, error));
    char model[PATH_MAX];
    choose_model(whole, model);
    return ka_builder_choose_flags(b, model, whole->language, &(const char *){0}, error);
}

static ka_code find_or_build(ka_whole *whole, ka_target *target, ka_error *error)
{
    ka_builder *b = &whole->b;
    char key[KA_DIGEST_SIZE];
    KA_TRY(read_source(whole, error));
    KA_TRY(gather_parts(whole, target, error));
    write_shim(whole);
    if (whole->shim.failed)
        return ka_fail_memory(error);
    make_key(whole, key);
    b->entry.inputs = &target->inputs;
    KA_TRY(ka_cache_find(&b->entry, key, error));
    target->cached = b->entry.path[0] != '\0';
    if (!target->cached) {
        KA_TRY(ka_cache_begin(&b->entry, error));
        ka_code code = ka_build_whole(whole, error);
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
            /* Where a revision's files lie in the cache means nothing to the user. */
            const char *word = lists[list]->items[i];
            if (b->source->past && (strstr(word, b->source->past->revision.tree) ||
                                    strncmp(word, "-idirafter/", 11) == 0))
                continue;
            ka_text_add(&target->toolchain, list || i ? " " : "");
            ka_text_add_shell_word(&target->toolchain, word);
        }
    }
    return ka_builder_sanitizes(b, "address") ? preload_sanitizer(b, target, error) : KA_OK;
}

ka_code ka_compile(const ka_source *source, const ka_problem *problem, const ka_cuda_build *cuda,
                   ka_target *target, ka_error *error)
{
    ka_whole whole = {{source, problem, cuda, target->cell}};
    ka_builder *b = &whole.b;
    ka_code code = find_or_build(&whole, target, error);
    ka_strings *lists[] = {&b->files, &b->includes, &b->libs, &b->env, &whole.parts, &whole.driver};
    for (int i = 0; i < KA_COUNT(lists); i++)
        ka_strings_free(lists[i]);
    free_own(b);
    ka_database_close(&whole.database);
    ka_text_free(&whole.shim);
    ka_text_free(&whole.note);
    return code;
}
