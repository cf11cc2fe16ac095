/* The loops of a ka_rows table that load, store and draw elements. */
#ifndef KA_TENSOR_TRANSFER_TEMPLATE_H
#define KA_TENSOR_TRANSFER_TEMPLATE_H

#include "base/random.h"
#include "tensor/lanes_template.h"

/* One plain loop for each type, which the compiler vectorises. */
#define WIDEN(name, type, convert)                                                                 \
    if (dtype == (name))                                                                           \
        for (type element; i < n; i++) {                                                           \
            memcpy(&element, (const char *)from + i * sizeof element, sizeof element);             \
            to[i] = convert(element);                                                              \
        }

static void load(ka_dtype dtype, const void *from, double *to, int64_t n)
{
    int64_t i = 0;
    if (dtype == KA_F64 && n) {
        memcpy(to, from, (size_t)n * sizeof *to);
        return;
    }
    WIDEN(KA_F32, float, (double))
    WIDEN(KA_BF16, uint16_t, ka_bf16_to_f32)
    WIDEN(KA_I8, int8_t, (double))
    WIDEN(KA_I16, int16_t, (double))
    WIDEN(KA_I32, int32_t, (double))
    WIDEN(KA_I64, int64_t, (double))
    WIDEN(KA_U8, uint8_t, (double))
    WIDEN(KA_U16, uint16_t, (double))
    WIDEN(KA_U32, uint32_t, (double))
    WIDEN(KA_U64, uint64_t, (double))
    WIDEN(KA_BOOL, uint8_t, !!)
#ifdef __F16C__
    for (; dtype == KA_F16 && i + 4 <= n; i += 4)
        _mm256_storeu_pd(to + i,
                         _mm256_cvtps_pd(_mm_cvtph_ps(_mm_loadu_si64((const char *)from + 2 * i))));
#elif defined(NEON)
    for (; dtype == KA_F16 && i + 4 <= n; i += 4) {
        float32x4_t four =
            vcvt_f32_f16(vreinterpret_f16_u8(vld1_u8((const uint8_t *)from + 2 * i)));
        put(to + i, vcvt_f64_f32(vget_low_f32(four)));
        put(to + i + 2, vcvt_high_f64_f32(four));
    }
#endif
    if (i < n)
        ka_dtypes[dtype].decode((const char *)from + ka_dtype_bytes(dtype, i), to + i, n - i);
}

#define GATHER(name, type, convert)                                                                \
    if (dtype == (name))                                                                           \
        for (type element; i < n; i++) {                                                           \
            memcpy(&element, (const char *)from + at[i] * sizeof element, sizeof element);         \
            to[i] = convert(element);                                                              \
        }

/* With no call between them, many loads wait for memory at once. */
static void gather(ka_dtype dtype, const void *from, const int64_t *at, double *to, int64_t n)
{
    int64_t i = 0;
    GATHER(KA_F64, double, (double))
    GATHER(KA_F32, float, (double))
    GATHER(KA_BF16, uint16_t, ka_bf16_to_f32)
    GATHER(KA_I8, int8_t, (double))
    GATHER(KA_U8, uint8_t, (double))
#ifdef __F16C__
    GATHER(KA_F16, uint16_t, _cvtsh_ss)
#endif
    for (; i < n; i++)
        to[i] = ka_element_load(dtype, from, at[i]);
}

/* Adding 1.5*2^52 rounds to an integer with no library call. */
static inline int8_t nearest_byte(double value)
{
    double held = value > 127 ? 127 : value > -128 ? value : -128;
    return (int8_t)(held + 0x1.8p52 - 0x1.8p52);
}

static void store(ka_dtype dtype, const double *from, void *to, int64_t n)
{
    loose_float *singles = to;
    loose_half *halves = to;
    int64_t i = 0;
    if (dtype == KA_F64 && n) {
        memcpy(to, from, (size_t)n * sizeof *from);
        return;
    }
    if (dtype == KA_F32)
        for (; i < n; i++)
            singles[i] = (float)from[i];
    if (dtype == KA_BF16)
        for (; i < n; i++)
            halves[i] = ka_bf16_from_f32((float)from[i]);
    if (dtype == KA_I8)
        for (; i < n; i++)
            ((int8_t *)to)[i] = nearest_byte(from[i]);
#ifdef __F16C__
    for (; dtype == KA_F16 && i + 4 <= n; i += 4) {
        __m128i four = _mm_cvtps_ph(_mm256_cvtpd_ps(_mm256_loadu_pd(from + i)), 0);
        memcpy(halves + i, &four, 8);
    }
#elif defined(NEON)
    for (; dtype == KA_F16 && i + 4 <= n; i += 4) {
        float32x4_t four = vcvt_high_f32_f64(vcvt_f32_f64(get(from + i)), get(from + i + 2));
        vst1_u8((uint8_t *)to + 2 * i, vreinterpret_u8_f16(vcvt_f16_f32(four)));
    }
#endif
    if (i < n)
        ka_dtypes[dtype].encode(from + i, (char *)to + ka_dtype_bytes(dtype, i), n - i);
}

/* Three 21-bit uniforms add up to a bell; the same bits, reused, fill the low end of the
 * significand; a cubic stretches the tails. No libm call, so every machine agrees. */
static inline vector bell(words bits)
{
    bits = (bits ^ bits >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    bits = (bits ^ bits >> 27) * UINT64_C(0x94d049bb133111eb);
    bits ^= bits >> 31;
    const uint64_t third = (1 << 21) - 1;
    words total = (bits & third) + (bits >> 21 & third) + (bits >> 42 & third);
    vector s = (vector)(total << 29 | bits >> 35 | UINT64_C(0x4020000000000000)) - 11;
    return s * (0.868 + 0.05 * s * s);
}

/* An element's counter is key + (2^32*row + column)*KA_GOLDEN, and `first` is that of the first. A
 * vector runs on from one row into the next, so that no lane is idle. */
static void noise_of_short_rows(uint64_t first, int64_t count, int64_t columns, double *to)
{
    const uint64_t next_row = ((UINT64_C(1) << 32) - columns) * KA_GOLDEN;
    words counter = {0};
    mask column = {0};
    uint64_t step = 0;
    int64_t moved = 0;
    for (int lane = 0; lane < LANES; lane++) {
        counter[lane] = first + step;
        column[lane] = moved++;
        step += KA_GOLDEN + (moved == columns ? next_row : 0);
        moved = moved == columns ? 0 : moved;
    }
    for (int64_t i = 0; i < count; i += LANES) {
        put_some(to + i, count - i, bell(counter));
        column += moved;
        mask wraps = column >= columns;
        column -= wraps & columns;
        counter += step + ((words)wraps & next_row);
    }
}

static void noise(uint64_t key, int64_t first_row, int64_t rows, int64_t first_column,
                  int64_t columns, double *to)
{
    uint64_t first = key + (((uint64_t)first_row << 32) + first_column) * KA_GOLDEN;
    if (columns < 2 * LANES) {
        noise_of_short_rows(first, rows * columns, columns, to);
        return;
    }
    words steps = {0};
    for (int lane = 0; lane < LANES; lane++)
        steps[lane] = (uint64_t)lane * KA_GOLDEN;
    for (int64_t row = 0; row < rows; row++, to += columns, first += KA_GOLDEN << 32) {
        words counter = steps + first;
        for (int64_t j = 0; j < columns; j += LANES, counter += (uint64_t)(LANES * KA_GOLDEN))
            put_some(to + j, columns - j, bell(counter));
    }
}

#endif
