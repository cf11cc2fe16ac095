/** kassay: is an optimised kernel right, and is it really faster? */
#ifndef KASSAY_H
#define KASSAY_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define KA_VERSION "0.1.0"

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
    KA_C64, /**< a pair of f32 */
    KA_C128 /**< a pair of f64 */
} ka_dtype;

/** The version of the library in use, which may be later than KA_VERSION. */
KA_API const char *ka_version(void);

#ifdef __cplusplus
}
#endif
#endif
