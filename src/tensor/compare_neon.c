/* The template speaks of x86's instructions, whose maximum gives its second operand beside a NaN.
 */
#include <arm_neon.h>

#define VECTOR_BYTES 16
#define LOOPS ka_tally_neon
#define SIMD(name) NEON_##name
#define LOAD_HALF(address) vreinterpret_u16_u8(vld1_u8(address))

#define NEON_set1_pd vdupq_n_f64
#define NEON_set1_ps vdupq_n_f32
#define NEON_max_pd larger_doubles
#define NEON_min_pd smaller_doubles
#define NEON_max_ps larger_floats
#define NEON_max_epu32(a, b) vmaxq_u32((uint32x4_t)(a), (uint32x4_t)(b))
#define NEON_fnmadd_ps(a, b, c) vfmsq_f32(c, a, b)
#define NEON_cvtph_ps(halves) vcvt_f32_f16(vreinterpret_f16_u16(halves))
#define NEON_cvtepu16_epi32 vmovl_u16

/* A comparison that holds is all ones, which is -1. */
#define HOLDS_CMP_GT_OQ(a, b) ((a) > (b))
#define HOLDS_CMP_NEQ_UQ(a, b) ((a) != (b))
#define COUNT_IF(counts, lanes, a, predicate, b)                                                   \
    ((counts) -= (__typeof__(counts))HOLDS##predicate(a, b))

static inline float64x2_t larger_doubles(float64x2_t a, float64x2_t b)
{
    return vbslq_f64(vcgtq_f64(a, b), a, b);
}

static inline float64x2_t smaller_doubles(float64x2_t a, float64x2_t b)
{
    return vbslq_f64(vcltq_f64(a, b), a, b);
}

static inline float32x4_t larger_floats(float32x4_t a, float32x4_t b)
{
    return vbslq_f32(vcgtq_f32(a, b), a, b);
}

#include "tensor/compare_template.h"
