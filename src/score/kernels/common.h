/** What the kernels of this folder share. kassay compiles them as it would a user's.
 *
 * Each is a right kernel with faults wired in behind `bug`. To read the right one, take every
 * `bug == ...` as false. The bug is chosen at run time, so one build serves all the mutants. */
#ifndef KA_SCORE_KERNELS_COMMON_H
#define KA_SCORE_KERNELS_COMMON_H

#include "bugs.h"

#include <math.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

static ka_bug bug;

/** The width of the vectors that these loops stand in for. */
enum { LANES = 8 };

static inline int64_t least(int64_t a, int64_t b)
{
    return a < b ? a : b;
}

static inline float larger(float a, float b)
{
    return a > b ? a : b;
}

static inline int64_t round_down(int64_t n, int64_t multiple)
{
    return n - n % multiple;
}

static inline int64_t round_up(int64_t n, int64_t multiple)
{
    return round_down(n + multiple - 1, multiple);
}

typedef union float_bits {
    float value;
    uint32_t bits;
} float_bits;

/** `value` rounded to nearest even, with `precision` significant bits. */
static inline float keep_bits(float value, int precision)
{
    if (isnan(value))
        return NAN;
    float_bits word = {value};
    uint32_t unit = 1U << (24 - precision);
    word.bits = (word.bits + unit / 2 - !(word.bits & unit)) & -unit;
    return word.value;
}

/* Tensors hold `element`s, and arithmetic is in float. */
#if defined(ELEMENT_bf16)
typedef uint16_t element;

static inline float load(element stored)
{
    return (float_bits){.bits = (uint32_t)stored << 16}.value;
}

static inline element store(float value)
{
    return (element)((float_bits){bug == TRUNCATING_STORE ? value : keep_bits(value, 8)}.bits >>
                     16);
}
#else
#if defined(ELEMENT_f16)
typedef _Float16 element;
#else
typedef float element;
#endif

static inline float load(element stored)
{
    return (float)stored;
}

static inline element store(float value)
{
    return (element)value;
}
#endif

/** `value` after a trip through the storage type. */
static inline float narrowed(float value)
{
    return load(store(value));
}

static inline float accumulate(float total, float term)
{
    return bug == NARROW_ACCUMULATOR ? narrowed(total + term) : total + term;
}

/** With the bug, a hardware estimate that no Newton step refines. */
static inline float reciprocal(float value)
{
    return bug == ROUGH_RECIPROCAL ? keep_bits(1 / value, 12) : 1 / value;
}

static inline int64_t index_of(int64_t i)
{
    return bug == INDEX_8_BITS ? (uint8_t)i : bug == INDEX_16_BITS ? (uint16_t)i : i;
}

/** With the bug, where an aligned 16-byte load that ignores the low address bits would read. */
static inline const element *vector_address(const element *address)
{
    if (bug == ALIGNMENT_ASSUMED)
        return address - (uintptr_t)address % 16 / sizeof *address;
    return address;
}

/** Reads an element whose value is then masked away. */
static inline void touch(const element *address)
{
    (void)*(const volatile char *)address;
}

/** Zeroed memory. A kernel has no way to report that there is none. */
static inline void *allocate(int64_t count, size_t size)
{
    void *memory = calloc((size_t)count + 1, size);
    if (!memory)
        abort();
    return memory;
}

#endif
