/** Element types, and one element at a time. Whole rows are in rows.h. */
#ifndef KA_TENSOR_DTYPE_H
#define KA_TENSOR_DTYPE_H

#include "base/common.h"

#include <string.h>

enum { KA_DTYPE_COUNT = KA_C128 + 1, KA_MAX_RANK = 8 };

typedef enum ka_dtype_kind { KA_REAL, KA_SIGNED, KA_UNSIGNED, KA_COMPLEX } ka_dtype_kind;

typedef struct ka_dtype_info {
    const char *name;
    int size;
    ka_dtype_kind kind;
    int precision_bits;     /**< of the significand, the leading bit included; 0 for integers */
    double smallest_normal; /**< 0 for integers */
    double lowest, largest; /**< finite */
    const char *c_type;     /**< as a call line sees it; NULL if kernels cannot take the type */
} ka_dtype_info;

extern const ka_dtype_info ka_dtypes[KA_DTYPE_COUNT];

/** Takes kassay's names (f32) and NumPy's (float32). */
ka_code ka_dtype_parse(const char *name, ka_dtype *dtype, ka_error *error);

static inline bool ka_dtype_is_real(ka_dtype dtype)
{
    return ka_dtypes[dtype].kind == KA_REAL;
}

/** Half the gap above 1: the largest relative error of one rounding. 0 for integers. */
double ka_dtype_roundoff(ka_dtype dtype);

/** Element `index` of `data`, which need not be aligned. Not for complex types. */
double ka_element_load(ka_dtype dtype, const void *data, int64_t index);
/** For types with a c_type. Rounds to nearest; 16-bit reals round through f32, as kernels do, and
 * integers saturate. */
void ka_element_store(ka_dtype dtype, void *data, int64_t index, double value);
/** `value` as it reads back after a store. */
double ka_element_round(ka_dtype dtype, double value);

static inline uint32_t ka_f32_bits(float value)
{
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

static inline float ka_f32_from_bits(uint32_t bits)
{
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

static inline float ka_bf16_to_f32(uint16_t bits)
{
    return ka_f32_from_bits((uint32_t)bits << 16);
}

static inline uint16_t ka_bf16_from_f32(float value)
{
    uint32_t bits = ka_f32_bits(value);
    uint32_t rounded = bits + 0x7fff + (bits >> 16 & 1);
    return (uint16_t)(((bits & 0x7fffffff) > 0x7f800000 ? bits | 0x400000 : rounded) >> 16);
}

float ka_f16_to_f32(uint16_t bits);
uint16_t ka_f16_from_f32(float value);

#endif
