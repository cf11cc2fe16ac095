/** What the files behind ka_compile() share: one shared object, or one of its parts, being built.
 */
#ifndef KA_TARGET_BUILDER_H
#define KA_TARGET_BUILDER_H

#include "target/cache.h"
#include "target/cuda_build.h"
#include "target/database.h"
#include "target/target.h"

typedef struct ka_builder {
    const ka_source *source;
    const ka_problem *problem;
    const ka_cuda_build *cuda;
    struct ka_kernel_cell *cell;
    const ka_database *database; /**< NULL without --compile-commands */
    /** It keeps only what the line can reach, and is stamped with a digest of that. Paths are then
     * spelt in one way, so that __FILE__ is the same at every revision. */
    bool trimmed;
    bool any_cxx;
    ka_strings files, includes, libs, env;

    /* A part has these for itself. */
    ka_strings compiler, cflags;
    ka_cache_entry entry;
    ka_strings objects, inputs;
} ka_builder;

/** The shared object. */
typedef struct ka_whole {
    ka_builder b; /**< of the shim and the link */
    ka_database database;
    int lead; /**< the source of the line's first function, or -1; the shim takes after it */
    ka_language language;
    ka_strings parts;  /**< for each file, its object or "" */
    ka_strings driver; /**< the compiler of a part in C++, which knows what to link it with */
    ka_text shim, note;
} ka_whole;

/* approaches.c */
/** Compiles the shim, links it with the parts, and puts the result in the cache. */
ka_code ka_build_whole(ka_whole *whole, ka_error *error);

/* builder.c */
/** Sets the compiler and the flags for that file. `lender` becomes the file whose entry in the
 * database gave them, or NULL. */
ka_code ka_builder_choose_flags(ka_builder *b, const char *path, ka_language language,
                                const char **lender, ka_error *error);
/** Starts a key with all that any build depends on, other than its inputs' contents. */
void ka_builder_start_key(const ka_builder *b, ka_digest *digest);
/** The compiler, and the cflags but those in `dropped`, which ends at NULL. */
void ka_builder_start_command(const ka_builder *b, ka_strings *command, const char *const *dropped);
/** Runs and frees the command. `log`, which may be NULL, gets its standard output. */
ka_code ka_builder_run(const ka_builder *b, ka_strings *command, ka_text *log, ka_error *error);
/** For a second build: adds the flags that only some compilers take. */
ka_code ka_builder_suit_tracing(ka_builder *b, ka_error *error);
/** Adds an object in the scratch folder to `objects`, and what it was made from to `inputs`. `more`
 * may be NULL, or further flags. */
ka_code ka_builder_compile(ka_builder *b, const char *path, ka_language language,
                           const ka_strings *more, ka_error *error);
/** Puts the finished file in the cache. */
ka_code ka_builder_store(ka_builder *b, const char *built, ka_error *error);
bool ka_builder_sanitizes(const ka_builder *b, const char *kind);

/* link.c */
/** Links the objects and the libraries into `built`. `driver` is the compiler that does so,
 * and `more` are further flags for it. */
ka_code ka_builder_link(ka_builder *b, const ka_strings *driver, const ka_strings *more,
                        const char *built, ka_error *error);

static inline void ka_words_add(ka_strings *to, const char *const *words, int count)
{
    for (int i = 0; i < count; i++)
        ka_strings_add(to, words[i]);
}

static inline void ka_words_add_list(ka_strings *to, const ka_strings *list)
{
    ka_words_add(to, (const char *const *)list->items, list->count);
    to->failed |= list->failed;
}

/** A name that starts with a dash or an at sign must not be taken for an option. */
static inline void ka_words_add_path(ka_strings *to, const char *path)
{
    ka_strings_printf(to, "%s%s", *path == '-' || *path == '@' ? "./" : "", path);
}

#endif
