/** kassay: is an optimised kernel right, and is it really faster?
 *
 * No function here prints, exits, installs a signal handler, keeps global state or, unless asked,
 * starts a thread. Each may be called from several threads at once, and reports a failed allocation
 * as KA_NO_MEMORY. Kernels run on the calling thread, so one that crashes takes the program with
 * it; `kassay check` runs a plug-in's kernels in isolation.
 *
 * A struct that starts with `size` can grow: set that to its sizeof, and leave what you do not need
 * as zero. A struct that kassay lends out can grow too, so reach each through its own pointer. */
#ifndef KASSAY_H
#define KASSAY_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#ifdef __cplusplus
extern "C" {
#endif

#define KA_VERSION "0.2.0"

#if defined(__GNUC__)
#define KA_API __attribute__((visibility("default")))
#else
#define KA_API
#endif

/** Why kassay could not judge. A wrong kernel is a verdict, not one of these. */
typedef enum ka_code {
    KA_OK = 0,
    KA_INVALID,     /**< the caller's arguments or input files */
    KA_NO_MEMORY,   /**< an allocation failed */
    KA_SYSTEM,      /**< a file, process or device operation failed */
    KA_BUILD,       /**< the kernel did not compile or load */
    KA_UNSUPPORTED, /**< this machine cannot do it */
    KA_CANCELLED    /**< the caller asked to stop */
} ka_code;

/** Filled in by a function that does not return KA_OK. Every function accepts NULL for it. */
typedef struct ka_error {
    ka_code code;
    char message[4096];
} ka_error;

typedef enum ka_dtype {
    KA_F32 = 0,
    KA_F64,
    KA_F16,
    KA_BF16,
    KA_F8_E4M3,
    KA_F8_E5M2,
    KA_I8,
    KA_I16,
    KA_I32,
    KA_I64,
    KA_U8,
    KA_U16,
    KA_U32,
    KA_U64,
    KA_BOOL,
    KA_C64,     /**< a pair of f32 */
    KA_C128,    /**< a pair of f64 */
    KA_F8_E8M0, /**< a power of two, as a scale */
    /* The rest are packed along the last axis. Sizes and strides still count elements. */
    KA_F4_E2M1, /**< two to a byte, the first in the low nibble; so are the next two */
    KA_I4,
    KA_U4,
    KA_Q8_0, /**< from here on, blocks with scales of their own, as in GGUF */
    KA_Q4_0,
    KA_MXFP4,
    KA_Q4_K,
    KA_Q6_K,
    KA_Q8_K
} ka_dtype;

/** The version of the library in use, which may be later than KA_VERSION. */
KA_API const char *ka_version(void);

/* ---- Kernels ----------------------------------------------------------------------------------
 */

/** One argument of a call, under the name that `kassay ops` shows: a tensor, a dimension, an
 * attribute, or `T_stride`, the elements between stored rows of tensor T. A list of arguments ends
 * at a NULL name. */
typedef struct ka_arg {
    const char *name;
    void *data;     /**< a tensor's first element; NULL for an optional one that is absent */
    ka_dtype dtype; /**< a tensor's type */
    double value;   /**< anything but a tensor */
} ka_arg;

/* clang-format off */
#define KA_ARG_TENSOR(name, data, dtype) {(name), (void *)(data), (dtype), 0}
#define KA_ARG_VALUE(name, value) {(name), NULL, KA_F32, (double)(value)}
#define KA_ARG_END {NULL, NULL, KA_F32, 0}
/* clang-format on */

/** Never NULL: for a name that is not there, this is the end of the list, which reads as zero. */
static inline const ka_arg *ka_arg_find(const ka_arg *args, const char *name)
{
    while (args->name && (args->name[0] != name[0] || strcmp(args->name, name) != 0))
        args++;
    return args;
}

static inline void *ka_arg_data(const ka_arg *args, const char *name)
{
    return ka_arg_find(args, name)->data;
}

static inline double ka_arg_real(const ka_arg *args, const char *name)
{
    return ka_arg_find(args, name)->value;
}

static inline int64_t ka_arg_int(const ka_arg *args, const char *name)
{
    return (int64_t)ka_arg_find(args, name)->value;
}

/** A kernel. kassay passes it every tensor, dimension, attribute and stride of its operator.
 * It returns KA_OK, or KA_UNSUPPORTED to decline the call without touching its outputs, which is
 * not a wrong answer. Any other code is a kernel error. It must not throw. */
typedef ka_code ka_function(const ka_arg *args, void *user);

/** One backend's kernel for one operator, and what it supports. Lists are separated by spaces. */
typedef struct ka_backend {
    size_t size;
    const char *op;   /**< one of `kassay ops`, or with `signature` a name of your own */
    const char *name; /**< the backend's: up to 63 letters, digits and any of _ - . + */
    ka_function *function;
    void *user;
    int priority; /**< the highest is found first; among equals, the first added */

    int align_bytes;    /**< that it needs of every tensor; 0 for the element's size */
    const char *dtypes; /**< each is judged by itself: "f32 f16 bf16,out=f32". NULL for f32 */
    const char *dims;   /**< where not every size will do: "N=8:4096:8 K=64,128" */
    /** The attributes, strides and optional tensors that it heeds, and the B of a matmul or the G
     * of attention: "transpose_b alpha a_stride". All others keep their defaults. */
    const char *takes;
    /** Further promises, as `kassay check` takes them: "--inplace --range x=0:1". */
    const char *options;
    /** For an operator of your own, which needs a named reference: "pos[N,3] -> force[N,3]". */
    const char *signature;
} ka_backend;

/* ---- The registry -----------------------------------------------------------------------------
 */

typedef struct ka_registry ka_registry;
typedef struct ka_report ka_report;

/** NULL if memory ran out. */
KA_API ka_registry *ka_registry_new(void);
/** Accepts NULL. No other call on the registry may be in progress. */
KA_API void ka_registry_free(ka_registry *registry);

/** Copies `backend` and its strings. It is not found until it has been validated. A second kernel
 * with the same operator, name and types is an error. On an error nothing is added. */
KA_API ka_code ka_registry_add(ka_registry *registry, const ka_backend *backend, ka_error *error);

typedef enum ka_battery {
    KA_BATTERY_BOOT, /**< a few shapes, each attribute, canaries and a repeat: milliseconds */
    KA_BATTERY_FULL  /**< the plan of `kassay check`: about a second for each kernel */
} ka_battery;

typedef enum ka_preset {
    KA_PRESET_NONE,
    KA_PRESET_MATMUL /**< atol and rtol of 1e-3 for matmul; other operators are not affected */
} ka_preset;

typedef struct ka_registry_options {
    size_t size;
    ka_battery battery;
    /** Replaces the boot shapes of the operators that it names, or adds to their full plan:
     * "matmul M=1 K=4096 N=4096; matmul M=7 K=64 N=64 alpha=2; softmax N=32000". */
    const char *shapes;
    /** The backend to trust. It is then no candidate. The built-in reference judges whatever this
     * one does not support, and everything if this is NULL. */
    const char *reference;
    /** If either is above 0, atol + rtol*|reference| replaces the bound derived from the inputs. */
    double atol, rtol;
    ka_preset preset;
    bool require_candidates; /**< finding no candidate is a failure */
    int threads;             /**< for kassay's own work, the caller's included; 0 is 1 */
    uint64_t seed;           /**< the same seed gives the same inputs */
} ka_registry_options;

/** Judges every kernel, and admits those that pass. A wrong kernel is KA_OK, with a report that has
 * not passed. On an error `*report` is NULL and every admission stays as it was. `options` and
 * `report` may be NULL. */
KA_API ka_code ka_registry_validate(ka_registry *registry, const ka_registry_options *options,
                                    ka_report **report, ka_error *error);

/** The best admitted kernel that supports `args`, or the best after `after` if that is not NULL.
 * After the candidates come the named reference, the built-in one ("reference"), then NULL.
 * `args` may be NULL or leave things out; what it leaves out rules out no kernel, except that
 * without any tensor the type is f32. Arguments that make no sense suit only the built-in
 * reference, which refuses them. The result lasts as long as the registry. This takes no lock
 * and allocates nothing. */
KA_API const ka_backend *ka_registry_find(const ka_registry *registry, const char *op,
                                          const ka_arg *args, const ka_backend *after);

/** Gives the arguments that `args` leaves out their defaults (1 for a dimension), and calls each
 * kernel that supports them in turn until one does not decline. Sets `*used`, unless `used` is
 * NULL, to that one, and returns its code. */
KA_API ka_code ka_registry_call(const ka_registry *registry, const char *op, const ka_arg *args,
                                const ka_backend **used, ka_error *error);

/* ---- Reports ----------------------------------------------------------------------------------
 */

typedef enum ka_status {
    KA_STATUS_IDENTICAL,
    KA_STATUS_TOLERATED_DRIFT,
    KA_STATUS_DRIFT,        /**< a wrong or unwritten output, or other bits on a repeat */
    KA_STATUS_KERNEL_ERROR, /**< an error code, a stray write, a changed input, and so on */
    KA_STATUS_REFERENCE_ERROR,
    KA_STATUS_UNSUPPORTED /**< nothing was judged: the kernel declined */
} ka_status;

/** As JSON spells it: "tolerated_drift". */
KA_API const char *ka_status_name(ka_status status);

/** What was found on one shape; or on all of a kernel's, where the worst stands for them. */
typedef struct ka_report_row {
    const char *op, *backend, *dtype;
    const char *shape; /**< "M=4 K=4 N=4 alpha=0.5" */
    ka_status status;
    bool admitted; /**< of the kernel as a whole */

    double max_absolute_error, max_relative_error;
    bool fixed_tolerance; /**< by `atol` and `rtol`; otherwise derived for each element */
    double atol, rtol;
    double tolerance; /**< allowed at the first wrong element, or else at the largest error */

    int64_t cases;                 /**< inputs and layouts that were judged */
    int64_t elements, wrong_count; /**< in the case that failed first; otherwise in all, and 0 */
    int64_t first_index;           /**< of the first wrong element in row-major order, or -1 */
    const char *first_position;    /**< "out[0,3]", or "" */
    const char *message;           /**< what went wrong, or "" */
    const char *warnings;          /**< about the kernel as a whole, each ending in a newline */
    const char *line;              /**< all of this as one readable line, without a newline */
} ka_report_row;

typedef struct ka_report_totals {
    /** No kernel is wrong, no reference failed, and, if required, there was a candidate. A kernel
     * that declines everything is not admitted, but is not wrong, and meets no requirement. */
    bool passed;
    int candidates; /**< one for each operator, backend and type */
    int admitted, failed;
} ka_report_totals;

/* What these return is borrowed until ka_report_free(); an index past the last gives NULL. */
KA_API const ka_report_totals *ka_report_summary(const ka_report *report);
KA_API const ka_report_row *ka_report_candidate(const ka_report *report, int candidate);
KA_API const ka_report_row *ka_report_shape(const ka_report *report, int candidate, int shape);
/** A line for each candidate, and one with the totals. */
KA_API const char *ka_report_text(const ka_report *report);
/** One object, for the caller to free(); NULL if memory ran out. Linked statically, this needs
 * jansson, and the rest of the registry only the C library. */
KA_API char *ka_report_json(const ka_report *report);
/** Accepts NULL. A report may outlive its registry. */
KA_API void ka_report_free(ka_report *report);

/* ---- Plug-ins ---------------------------------------------------------------------------------
 */

typedef ka_code ka_adder(ka_registry *registry, const ka_backend *backend, ka_error *error);

/** Not in libkassay: define this in a shared library, and `kassay check libbackends.so` checks what
 * it adds. It must add the same kernels each time, and only through `add`, so the library need not
 * link libkassay. Your own program passes ka_registry_add. */
KA_API ka_code ka_plugin_register(ka_registry *registry, ka_adder *add, ka_error *error);

/* ---- One line in a unit test ------------------------------------------------------------------
 */

/** Returned by value, so that a test shows the reason when it fails:
 *
 *     assert_string_equal(ka_test_kernel("softmax", my_softmax, NULL, NULL).failure, "");
 */
typedef struct ka_answer {
    bool passed;
    ka_code code;     /**< not KA_OK if kassay could not judge, which is never a pass */
    ka_status status; /**< how right the output is */
    double max_absolute_error;
    double speedup, interval[2]; /**< from ka_test_faster(); the speedup is 0 unless earned */
    char failure[2048];          /**< empty exactly when it passed */
    uint64_t reserved[16];
} ka_answer;

/* Each takes the options of its command, or NULL. Those for a kernel also take --takes LIST, as in
 * ka_backend. An option that needs a compiler, a file or a worker is an error. */

/** `kassay compare` on two dense tensors; `rows` is the product of all axes but the last.
 * Options: --atol, --rtol, --equal-nan. Empty tensors do not pass. */
KA_API ka_answer ka_test_close(const void *expected, const void *actual, ka_dtype dtype,
                               int64_t rows, int64_t columns, const char *options);
/** `kassay check`, with the full plan: "--takes alpha --dim N=8:512:8 --effort quick". */
KA_API ka_answer ka_test_kernel(const char *op, ka_function *function, void *user,
                                const char *options);
/** `kassay bench`: "--set M=256 --set N=1024". Passes if both are right and `candidate` is faster
 * beyond doubt, or meets --require-speedup if that is given. The worst shape of a --sweep stands
 * for all. Both functions get `user`. A wrong baseline is an error. */
KA_API ka_answer ka_test_faster(const char *op, ka_function *candidate, ka_function *baseline,
                                void *user, const char *options);

#ifdef __cplusplus
}
#endif
#endif
