/** One kernel, as the user described it. */
#ifndef KA_TARGET_SOURCE_H
#define KA_TARGET_SOURCE_H

#include "cases/problem.h"

#include <stdatomic.h>

typedef struct ka_target_kind ka_target_kind;
typedef struct ka_outline ka_outline;
typedef struct ka_past ka_past;

/** A second build reports the kernel's branches. Unoptimised, it compares what the source does;
 * but some sources build only as optimised as the user's own. */
typedef enum ka_tracing { KA_UNTRACED, KA_TRACED_PLAIN, KA_TRACED_OPTIMISED } ka_tracing;

/** Until it is opened it only borrows, so another kernel starts as a copy. A string that was not
 * given is NULL. */
typedef struct ka_source {
    const char *role;      /**< NULL for the kernel under test, or "reference" */
    const char *line_flag; /**< the option that gave `line`, for messages */
    const char *line;
    const char *setup, *teardown, *workspace, *cflags, *libs, *cc;
    const char *runner, *vector_bits;
    const char *prepare, *compile_commands, *build, *rev;
    const char *global, *local, *device;
    const char *framework, *python, *compiles, *problem_file;
    ka_strings files, includes;
    bool gradients, sanitize, in_process;
    bool sandbox;
    const char *sandbox_memory, *build_timeout;
    ka_strings sandbox_reads;

    /* No option gives these. */
    const ka_promises *promises;
    const ka_outline *outline;    /**< of the `problem_file` */
    const ka_problem *definition; /**< see ka_source_define() */
    int64_t variant;              /**< reaches the line as ka_variant, without a rebuild */
    ka_past *past;                /**< once it is open, if it has a `rev`: see target/history.h */
    const char *program;          /**< as in ka_runner */
    const char *exchange;         /**< a folder that it may write in, though sandboxed; or NULL */
    bool has_reference;           /**< which its device may be meant for */
    bool makes_inputs;            /**< its line rewrites the inputs, and has no outputs */
    bool built;                   /**< its `build` has been run */
    bool compared;                /**< with one that has a `rev`, so it is built in the same way */
    ka_tracing tracing;
    const atomic_bool *unwanted; /**< if another thread sets it, a build stops */
    const ka_target_kind *kind;  /**< NULL for the first that claims it */
} ka_source;

/** --call and how to build it; the same for --reference; and --framework, --problem and the like.
 */
extern const ka_option_group ka_source_options, ka_reference_options, ka_framework_options;

/** Takes the line from the option `line_flag`, and each field whose option is given with that
 * prefix, as in "baseline-". An empty value clears the field. */
ka_code ka_source_read(ka_source *source, const ka_settings *settings, const char *line_flag,
                       const char *prefix, ka_error *error);
/** The reverse, for a command: adds the settings that turn `parent` into `source`. */
ka_code ka_source_write(const ka_source *source, const ka_source *parent, const char *line_flag,
                        const char *prefix, ka_settings *settings, ka_error *error);

#endif
