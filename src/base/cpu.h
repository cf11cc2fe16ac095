/** What the processor offers. */
#ifndef KA_BASE_CPU_H
#define KA_BASE_CPU_H

#include "base/common.h"

#include <fenv.h>

/** The levels of one architecture count up from the portable one. */
typedef enum ka_simd { KA_SIMD_PORTABLE, KA_SIMD_AVX2, KA_SIMD_AVX512, KA_SIMD_NEON = 1 } ka_simd;

/** The best level this machine has, capped by KASSAY_SIMD=scalar|avx2|avx512|neon. */
ka_simd ka_cpu_simd(void);
/** Refuses a KASSAY_SIMD that names no level. Each front end asks before it starts work. */
ka_code ka_cpu_check_cap(ka_error *error);
/** The cores this process may run on, or its container's share of them, rounded up. */
int ka_cpu_count(void);

/** This thread's floating-point control bits: rounding, flushing and traps, not sticky flags. */
uint64_t ka_fp_mode_get(void);
void ka_fp_mode_set(uint64_t mode);
/** The mode that a C program starts in. */
uint64_t ka_fp_mode_default(void);
/** Names what differs, as in "flush-to-zero, the rounding mode". */
void ka_fp_mode_describe(uint64_t before, uint64_t after, char *buffer, size_t size);

/** Brackets a public call: kassay works in the default mode, and the caller gets back its own, with
 * the exception flags as they were. */
typedef struct ka_fp_guard {
    uint64_t mode; /**< the caller's */
    fenv_t environment;
} ka_fp_guard;

ka_fp_guard ka_fp_enter(void);
void ka_fp_leave(const ka_fp_guard *guard);

#endif
