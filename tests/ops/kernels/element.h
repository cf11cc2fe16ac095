/* One source serves every type: compile with -DELEMENT_f64, _f32, _f16 or _bf16. */
#include <math.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

/* Rounds to `bits` bits of significand. */
static inline float shortened(float value, int bits)
{
    uint32_t word, unit = 1U << (24 - bits);
    memcpy(&word, &value, sizeof word);
    word = (word + unit / 2 - 1 + (word / unit & 1)) & -unit;
    return isnan(value) ? value : (memcpy(&value, &word, sizeof word), value);
}

#if defined(ELEMENT_f64)
typedef double element, real;
#define MATH(name) name
#else
typedef float real;
#define MATH(name) name##f
#if defined(ELEMENT_f16)
typedef _Float16 element;
#elif defined(ELEMENT_bf16)
typedef uint16_t element;
#else
typedef float element;
#endif
#endif

#ifdef ELEMENT_bf16
static inline real widen(element e)
{
    uint32_t word = (uint32_t)e << 16;
    float value;
    memcpy(&value, &word, sizeof value);
    return value;
}

static inline element narrow(real value)
{
    uint32_t word;
    value = shortened(value, 8);
    memcpy(&word, &value, sizeof word);
    return (element)(word >> 16);
}
#else
#define widen(e) ((real)(e))
#define narrow(value) ((element)(value))
#endif

/* Rounded to the storage type. */
static inline real stored(real value)
{
    return widen(narrow(value));
}

/* Rounded to the next type down from the working one. */
static inline real cheapened(real value)
{
    return sizeof(element) == 8   ? (float)value
           : sizeof(element) == 4 ? shortened(value, 11)
                                  : stored(value);
}
