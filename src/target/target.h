/** From what the user typed to something that can run. Nothing outside this folder knows which
 * kind of kernel it has. */
#ifndef KA_TARGET_TARGET_H
#define KA_TARGET_TARGET_H

#include "target/kernel.h"
#include "target/line.h"
#include "target/source.h"

enum { KA_SOURCE_LIMIT_BYTES = 64 << 20 };

/** How a kernel's branches can be followed: see target/branch_log.h. */
typedef enum ka_branches_seen {
    KA_BRANCHES_UNSEEN,
    KA_BRANCHES_NO_SOURCE, /**< they could be, if it had any */
    KA_BRANCHES_REBUILT,   /**< in a build with ka_source's `tracing`, whose file is `library` */
    KA_BRANCHES_LIVE       /**< it records any call that has a log, and runs it to its end */
} ka_branches_seen;

/** A kernel that is ready to run. */
typedef struct ka_target {
    ka_kernel *kernel; /**< if set, it runs in this process */
    bool shares_heap;  /**< with a program, so that after a stray write it is not called again */

    /** Otherwise, what the kind's load() needs; the worker is `kassay worker KIND ARGUMENTS`. */
    const ka_target_kind *kind;
    ka_strings arguments;
    ka_strings command;      /**< replaces that command, for a worker that is not kassay itself */
    ka_strings warm_command; /**< if not empty, starts a program that can fork that worker */
    ka_strings env;          /**< empty for this process's */
    struct ka_kernel_cell
        *cell;           /**< where it is built and run; NULL for a function of this process */
    bool enters_cell;    /**< its command does so itself */
    bool copies;         /**< as in ka_usage */
    bool has_store;      /**< tensors can stay on its device: see target/order.h */
    bool shadows;        /**< as a reference, it can bound itself: see target/shadow_order.h */
    bool follows_guards; /**< the copies get a guard page wherever the original has one */
    bool cached;         /**< nothing had to be compiled */
    ka_text toolchain;   /**< the compiler and its flags, for reports */
    ka_text sanitizer;   /**< the path of compute-sanitizer, if --sanitize applies */
    /** What starting such a worker takes on an idle machine, for choices that load must not sway.
     */
    double usual_start_s;
    ka_strings inputs;   /**< the files that its compiler and its linker read */
    const char *library; /**< the shared object among its arguments, or NULL */

    bool emulated;       /**< it runs under another program, and so is never timed */
    ka_text runner;      /**< that program's command, for reports */
    const char *foreign; /**< its processor, as in "aarch64", if that is not this machine's */
    int vector_bits;     /**< the lengths of SVE vectors that it is meant for, ORed; 0 for any */
    ka_branches_seen branches;
} ka_target;

struct ka_target_kind {
    const char *name;
    bool (*claims)(const ka_source *source);
    ka_code (*survey)(const ka_source *source, ka_usage *usage, ka_error *error);
    ka_code (*build)(const ka_source *source, const ka_problem *problem, ka_target *target,
                     ka_error *error);
    ka_code (*load)(char *const *arguments, ka_kernel **kernel, ka_error *error);
};

extern const ka_target_kind ka_target_native, ka_target_opencl, ka_target_cuda, ka_target_python;

/** For gradients that the catalogue has no backward reference for, makes `reference` stand for a
 * framework's own definition of the problem's operator. */
void ka_source_define(ka_source *reference, const ka_problem *problem);

/** Makes `source` a copy of `spec` with lists of its own, settles its kind, and says what it names.
 * Free the source whatever this returns. */
ka_code ka_source_open(ka_source *source, const ka_source *spec, ka_usage *usage, ka_error *error);
/** These take lists of extensions, as ka_path_is_among() does. Whether any file has one; and
 * whether such a file names a function that the line calls. */
bool ka_source_has(const ka_source *source, const char *extensions);
bool ka_source_names_callee(const ka_source *source, const char *extensions);
/** A guess from its names alone, for a machine that may hold neither its files nor a GPU. */
bool ka_source_suggests_cuda(const ka_source *source);
/** Likewise, whether it runs on a GPU where there is one, and otherwise on the processor. */
bool ka_source_prefers_gpu(const ka_source *source);
/** Whether it includes a header of CUDA's, or of one of its libraries. */
bool ka_source_includes_cuda(const ka_source *source);
#define KA_HOST_SOURCES "c cc cpp cxx c++ C S s asm nasm "
void ka_source_free(ka_source *source);

/** NULL if there is no such kind. */
const ka_target_kind *ka_target_kind_find(const char *name);
/** Free the target whatever this returns. */
ka_code ka_target_build(const ka_source *source, const ka_problem *problem, ka_target *target,
                        ka_error *error);
/** Loads a built target into this process, leaving the floating-point mode as it was. */
ka_code ka_target_load(const ka_target_kind *kind, char *const *arguments, ka_kernel **kernel,
                       ka_error *error);
/** Also closes the kernel. */
void ka_target_free(ka_target *target);

#endif
