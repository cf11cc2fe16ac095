#include "tensor/dtype.h"

#include "base/text.h"

#include <float.h>
#include <math.h>

const ka_dtype_info ka_dtypes[KA_DTYPE_COUNT] = {
    [KA_F32] = {"f32", 4, KA_REAL, 24, FLT_MIN, -FLT_MAX, FLT_MAX, "float"},
    [KA_F64] = {"f64", 8, KA_REAL, 53, DBL_MIN, -DBL_MAX, DBL_MAX, "double"},
    [KA_F16] = {"f16", 2, KA_REAL, 11, 0x1p-14, -65504, 65504, "_Float16"},
    [KA_BF16] = {"bf16", 2, KA_REAL, 8, FLT_MIN, -0x1.fep127, 0x1.fep127, "uint16_t"},
    [KA_F8_E4M3] = {"f8_e4m3", 1, KA_REAL, 4, 0x1p-6, -448, 448},
    [KA_F8_E5M2] = {"f8_e5m2", 1, KA_REAL, 3, 0x1p-14, -57344, 57344},
    [KA_I8] = {"i8", 1, KA_SIGNED, 0, 0, INT8_MIN, INT8_MAX, "int8_t"},
    [KA_I16] = {"i16", 2, KA_SIGNED, 0, 0, INT16_MIN, INT16_MAX, "int16_t"},
    [KA_I32] = {"i32", 4, KA_SIGNED, 0, 0, INT32_MIN, INT32_MAX, "int32_t"},
    /* The 64-bit limits are the last doubles that convert. */
    [KA_I64] = {"i64", 8, KA_SIGNED, 0, 0, -0x1p63, 0x1p63 - 1024, "int64_t"},
    [KA_U8] = {"u8", 1, KA_UNSIGNED, 0, 0, 0, UINT8_MAX, "uint8_t"},
    [KA_U16] = {"u16", 2, KA_UNSIGNED, 0, 0, 0, UINT16_MAX, "uint16_t"},
    [KA_U32] = {"u32", 4, KA_UNSIGNED, 0, 0, 0, UINT32_MAX, "uint32_t"},
    [KA_U64] = {"u64", 8, KA_UNSIGNED, 0, 0, 0, 0x1p64 - 2048, "uint64_t"},
    [KA_BOOL] = {"bool", 1, KA_UNSIGNED, 0, 0, 0, 1, "uint8_t"},
    [KA_C64] = {"c64", 8, KA_COMPLEX, 24, FLT_MIN, -FLT_MAX, FLT_MAX},
    [KA_C128] = {"c128", 16, KA_COMPLEX, 53, DBL_MIN, -DBL_MAX, DBL_MAX},
};

static const char *const long_names[KA_DTYPE_COUNT] = {
    "float32", "float64", "float16", "bfloat16",  "float8_e4m3fn", "float8_e5m2",
    "int8",    "int16",   "int32",   "int64",     "uint8",         "uint16",
    "uint32",  "uint64",  "bool",    "complex64", "complex128",
};

ka_code ka_dtype_parse(const char *name, ka_dtype *dtype, ka_error *error)
{
    ka_suggestion near = {.typed = name};
    for (int i = 0; i < KA_DTYPE_COUNT; i++) {
        if (strcmp(name, ka_dtypes[i].name) == 0 || strcmp(name, long_names[i]) == 0) {
            *dtype = (ka_dtype)i;
            return KA_OK;
        }
        ka_suggestion_offer(&near, ka_dtypes[i].name);
        ka_suggestion_offer(&near, long_names[i]);
    }
    return ka_fail(error, KA_INVALID, "unknown element type '%s'%s", name,
                   near.best ? ka_suggestion_hint(&near, "")
                             : "; the usual ones are f64, f32, f16, bf16, i8, i32 and i64");
}

double ka_dtype_roundoff(ka_dtype dtype)
{
    int bits = ka_dtypes[dtype].precision_bits;
    return bits ? 1 / (double)(1ULL << bits) : 0;
}

float ka_f16_to_f32(uint16_t bits)
{
    uint32_t sign = (uint32_t)(bits & 0x8000) << 16, rest = bits & 0x7fff;
    if (rest >= 0x7c00)
        return ka_f32_from_bits(sign | 0x7f800000 | rest << 13);
    if (rest >= 0x400)
        return ka_f32_from_bits(sign | ((rest << 13) + (112U << 23)));
    return ka_f32_from_bits(sign | ka_f32_bits((float)rest * 0x1p-24F));
}

uint16_t ka_f16_from_f32(float value)
{
    uint32_t sign = ka_f32_bits(value) >> 16 & 0x8000, rest = ka_f32_bits(value) & 0x7fffffff;
    if (rest > 0x7f800000)
        return (uint16_t)(sign | 0x7e00 | (rest >> 13 & 0x3ff));
    if (fabsf(value) >= 65520)
        return (uint16_t)(sign | 0x7c00);
    if (fabsf(value) < 0x1p-14F)
        return (uint16_t)(sign | (uint32_t)rintf(fabsf(value) * 0x1p24F));
    return (uint16_t)(sign | (rest - (112U << 23) + 0xfff + (rest >> 13 & 1)) >> 13);
}

/* The "fn" variant: no infinities, and NaN only where every bit is set. */
static double f8_e4m3_value(uint8_t bits)
{
    int exponent = bits >> 3 & 15, fraction = bits & 7;
    double size = exponent ? ldexp(8 + fraction, exponent - 10) : ldexp(fraction, -9);
    return (bits & 0x7f) == 0x7f ? NAN : bits & 0x80 ? -size : size;
}

typedef union element {
    double f64;
    float f32;
    int8_t i8;
    int16_t i16;
    int32_t i32;
    int64_t i64;
    uint8_t u8;
    uint16_t u16;
    uint32_t u32;
    uint64_t u64;
} element;

/* With a constant size each copy is one instruction. */
static void copy_element(void *to, const void *from, int size)
{
    if (size == 4)
        memcpy(to, from, 4);
    else if (size == 2)
        memcpy(to, from, 2);
    else if (size == 1)
        memcpy(to, from, 1);
    else
        memcpy(to, from, 8);
}

double ka_element_load(ka_dtype dtype, const void *data, int64_t index)
{
    element e = {0};
    copy_element(&e, (const char *)data + index * ka_dtypes[dtype].size, ka_dtypes[dtype].size);
    switch (dtype) {
    case KA_F64:
        return e.f64;
    case KA_F32:
        return e.f32;
    case KA_F16:
        return ka_f16_to_f32(e.u16);
    case KA_BF16:
        return ka_bf16_to_f32(e.u16);
    case KA_F8_E4M3:
        return f8_e4m3_value(e.u8);
    case KA_F8_E5M2:
        return ka_f16_to_f32((uint16_t)(e.u8 << 8));
    case KA_I8:
        return e.i8;
    case KA_I16:
        return e.i16;
    case KA_I32:
        return e.i32;
    case KA_I64:
        return (double)e.i64;
    case KA_U8:
        return e.u8;
    case KA_U16:
        return e.u16;
    case KA_U32:
        return e.u32;
    case KA_U64:
        return (double)e.u64;
    case KA_BOOL:
        return e.u8 != 0;
    default:
        return NAN;
    }
}

void ka_element_store(ka_dtype dtype, void *data, int64_t index, double value)
{
    const ka_dtype_info *info = &ka_dtypes[dtype];
    element e = {.f64 = value};
    if (dtype == KA_F32) {
        e.f32 = (float)value;
    } else if (dtype == KA_F16) {
        e.u16 = ka_f16_from_f32((float)value);
    } else if (dtype == KA_BF16) {
        e.u16 = ka_bf16_from_f32((float)value);
    } else if (info->kind != KA_REAL) {
        double whole = rint(fmin(fmax(value, info->lowest), info->largest));
        uint64_t bits = whole < 0 ? (uint64_t)(int64_t)whole : (uint64_t)whole;
        if (info->size == 1)
            e.u8 = (uint8_t)bits;
        else if (info->size == 2)
            e.u16 = (uint16_t)bits;
        else if (info->size == 4)
            e.u32 = (uint32_t)bits;
        else
            e.u64 = bits;
    }
    copy_element((char *)data + index * info->size, &e, info->size);
}

double ka_element_round(ka_dtype dtype, double value)
{
    element stored;
    ka_element_store(dtype, &stored, 0, value);
    return ka_element_load(dtype, &stored, 0);
}
