/* Builds the shim, in the first way that lets its lines see their functions. */
#include "target/builder.h"
#include "target/callees.h"
#include "target/convention.h"
#include "target/guest.h"
#include "target/shim.h"
#include "target/tracing_flags.h"

/* Each way is tried only if those before it do not build.
 * Two sources in one shim could clash over their static names, and would share one set of flags;
 * but only there can the line use a static function, or a type that no header has. */
typedef struct approach {
    enum { NO_SOURCE, THE_LEAD, ALL_CALLED } includes;
    bool declares; /* prototypes are copied from the definitions in the other sources */
} approach;

static const approach approaches[] = {
    {NO_SOURCE}, {NO_SOURCE, true}, {THE_LEAD}, {THE_LEAD, true}, {ALL_CALLED, true}};

/* `files` is a source of kassay's own, then its headers. The user's flags, which may define N or
 * size, are not for that. */
static ka_code compile_glue(ka_builder *b, const ka_embedded *files, ka_language language,
                            const char *flags, ka_error *error)
{
    char path[PATH_MAX];
    for (const ka_embedded *file = files; file->name; file++) {
        KA_TRY(ka_path_join(path, b->entry.scratch.folder, file->name, error));
        KA_TRY(ka_file_write(path, file->bytes, file->size, error));
    }
    KA_TRY(ka_path_join(path, b->entry.scratch.folder, files->name, error));
    ka_strings users = b->cflags;
    b->cflags = (ka_strings){0};
    ka_guest_add_system_flags(&users, &b->cflags);
    ka_code code = ka_strings_add_words(&b->cflags, flags, error);
    if (code == KA_OK)
        code = ka_builder_compile(b, path, language, NULL, error);
    ka_strings_free(&b->cflags);
    b->cflags = users;
    return code;
}

static ka_code watch_functions(ka_builder *b, ka_strings *wraps, ka_error *error)
{
    ka_text glue = {0};
    ka_convention_plan(b->source, &b->objects, &glue, wraps);
    const ka_embedded files[] = {
        {"watched.S", glue.data, glue.length}, ka_convention_files[0], ka_convention_files[1], {0}};
    ka_code code = glue.failed   ? ka_fail_memory(error)
                   : glue.length ? compile_glue(b, files, KA_GAS, "", error)
                                 : KA_OK;
    ka_text_free(&glue);
    return code;
}

/* What an approach comes to, for these files. */
typedef struct layout {
    ka_strings flags, parts, wraps;
    ka_text prototypes;
} layout;

static void declare(const ka_whole *whole, const char *path, const ka_strings *called, layout *l)
{
    ka_text found = {0};
    ka_file_defines_any(path, called, &found);
    bool wraps = whole->language != KA_C && ka_file_is_in(path, KA_C);
    static const char linkage[] = "extern \"C\"";
    for (char *at = whole->language == KA_C ? found.data : NULL; at && (at = strstr(at, linkage));)
        memset(at, ' ', strlen(linkage));
    if (found.length)
        ka_text_printf(&l->prototypes, "%s%s%s",
                       wraps ? "#define restrict __restrict\nextern \"C\" {\n" : "", found.data,
                       wraps ? "}\n" : "");
    ka_text_free(&found);
}

static void lay_out(const ka_whole *whole, approach how, layout *l)
{
    const ka_builder *b = &whole->b;
    ka_strings called = {0};
    ka_shim_callees(b->source, &called);
    bool any_source = false;
    for (int i = 0; i < b->files.count; i++) {
        const char *path = b->files.items[i];
        bool fits = whole->language != KA_C || ka_file_is_in(path, KA_C);
        bool included = i == whole->lead ? how.includes != NO_SOURCE
                                         : how.includes == ALL_CALLED && fits &&
                                               ka_file_defines_any(path, &called, NULL);
        any_source |= included;
        if (included || ka_file_kind_of(path)->header) {
            ka_strings_add(&l->flags, "-include");
            ka_words_add_path(&l->flags, path);
        } else if (*whole->parts.items[i]) {
            ka_strings_add(&l->parts, whole->parts.items[i]);
            if (how.declares)
                declare(whole, path, &called, l);
        }
    }
    for (int i = 0; i < b->includes.count; i++) {
        const char *name = b->includes.items[i] + strspn(b->includes.items[i], "<");
        ka_strings_add(&l->flags, "-include");
        ka_strings_printf(&l->flags, "%.*s", (int)strcspn(name, ">"), name);
    }
    /* A library's own sqrtf or memcpy must be called, not replaced by the compiler's. */
    bool has_code = b->files.count || b->libs.count;
    for (int i = 0; !b->cuda && !any_source && has_code && i < called.count; i++)
        ka_strings_printf(&l->flags, "-fno-builtin-%s", called.items[i]);
    ka_strings_free(&called);
}

static ka_code save_prototypes(const ka_builder *b, layout *l, ka_error *error)
{
    char path[PATH_MAX];
    KA_TRY(ka_path_join(path, b->entry.scratch.folder, "kassay-prototypes.h", error));
    ka_words_add(&l->flags, (const char *const[]){"-include", path}, 2);
    ka_text text = {0};
    ka_text_printf(&text,
                   "#include <stdbool.h>\n#include <stddef.h>\n#include <stdint.h>\n"
                   "#line 1 \"(prototypes)\"\n%s",
                   l->prototypes.data);
    return ka_text_save(&text, path, error);
}

/* Sets `hopeless` if no other approach could mend the failure. */
static ka_code try_layout(ka_whole *whole, layout *l, const char *built, bool *hopeless,
                          ka_error *error)
{
    ka_builder *b = &whole->b;
    char shim[PATH_MAX];
    ka_strings_free(&b->objects);
    ka_strings_free(&b->inputs);
    KA_TRY(ka_path_join(shim, b->entry.scratch.folder, "kassay-shim.c", error));
    KA_TRY(ka_file_write(shim, whole->shim.data, whole->shim.length, error));
    if (l->prototypes.length)
        KA_TRY(save_prototypes(b, l, error));
    KA_TRY(ka_builder_compile(b, shim, whole->language, &l->flags, error));
    /* A copied prototype may have the wrong linkage, and a header may declare a static function. */
    *hopeless = !l->prototypes.length && (whole->lead < 0 || !b->database);
    if (b->source->tracing)
        KA_TRY(compile_glue(b, ka_coverage_hook_files, KA_C, KA_COVERAGE_HOOK_FLAGS, error));
    if (b->cuda)
        KA_TRY(compile_glue(b, b->cuda->glue, KA_CXX, "", error));
    ka_words_add_list(&b->objects, &l->parts);
    if (!b->cuda && !b->source->tracing)
        KA_TRY(watch_functions(b, &l->wraps, error));
    return ka_builder_link(b, whole->driver.count ? &whole->driver : &b->compiler, &l->wraps, built,
                           error);
}

/* One in a file is then a later approach's own doing, and says less than the error before it. */
static bool is_in_a_line_or_link(const ka_error *error)
{
    const char *first = strstr(error->message, "error:");
    while (first && first > error->message && first[-1] != '\n')
        first--;
    return first ? strncmp(first, "--", 2) == 0 : strstr(error->message, "undefined") != NULL;
}

ka_code ka_build_whole(ka_whole *whole, ka_error *error)
{
    ka_builder *b = &whole->b;
    char built[PATH_MAX], digest[KA_DIGEST_SIZE];
    KA_TRY(ka_path_join(built, b->entry.scratch.folder, "kernel.so", error));
    if (b->source->tracing)
        KA_TRY(ka_builder_suit_tracing(b, error));
    ka_strings tried = {0};
    ka_code code = KA_BUILD;
    bool hopeless = false;
    for (int i = 0; i < KA_COUNT(approaches) && code == KA_BUILD && !hopeless; i++) {
        if (approaches[i].includes == NO_SOURCE && !b->database)
            continue;
        layout l = {0};
        ka_error own = {0};
        ka_digest sum;
        lay_out(whole, approaches[i], &l);
        ka_digest_start(&sum);
        ka_cache_digest_list(&sum, &l.flags);
        ka_digest_add_string(&sum, ka_text_string(&l.prototypes));
        ka_digest_finish(&sum, digest);
        if (!ka_strings_contain(&tried, digest)) {
            code = try_layout(whole, &l, built, &hopeless, &own);
            if (code != KA_OK && error &&
                (!tried.count || own.code != KA_BUILD || is_in_a_line_or_link(&own)))
                *error = own;
            ka_strings_add(&tried, digest);
        }
        ka_strings_free(&l.flags);
        ka_strings_free(&l.parts);
        ka_strings_free(&l.wraps);
        ka_text_free(&l.prototypes);
    }
    ka_strings_free(&tried);
    return code == KA_OK ? ka_builder_store(b, built, error) : code;
}
