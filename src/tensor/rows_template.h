/* The body of a ka_rows table. The including file defines ROWS_TABLE, its name, and LANES, the
 * doubles in a vector; VECTOR_MATHS(name) if it can call libmvec; and NEON if it has that. */
#include "base/random.h"
#include "tensor/rows.h"

#include <math.h>
#ifdef __F16C__
#include <immintrin.h>
#endif

typedef double vector __attribute__((vector_size(8 * LANES)));
typedef int64_t mask __attribute__((vector_size(8 * LANES)));
typedef uint64_t words __attribute__((vector_size(8 * LANES)));
typedef float loose_float __attribute__((aligned(1), may_alias));
typedef uint16_t loose_half __attribute__((aligned(1), may_alias));

static inline vector get(const double *from)
{
    vector v;
    memcpy(&v, from, sizeof v);
    return v;
}

static inline void put(double *to, vector v)
{
    memcpy(to, &v, sizeof v);
}

/* The first `n` lanes, which may be all of them; the rest of a load is `filler`. */
static inline vector get_some(const double *from, int64_t n, double filler)
{
    if (n >= LANES)
        return get(from);
#ifdef __AVX512F__
    return _mm512_mask_loadu_pd(_mm512_set1_pd(filler), (__mmask8)((1U << n) - 1), from);
#else
    vector v = {0};
    for (int lane = 0; lane < LANES; lane++)
        v[lane] = lane < n ? from[lane] : filler;
    return v;
#endif
}

static inline void put_some(double *to, int64_t n, vector v)
{
    if (n >= LANES) {
        put(to, v);
        return;
    }
#ifdef __AVX512F__
    _mm512_mask_storeu_pd(to, (__mmask8)((1U << n) - 1), v);
#else
    for (int lane = 0; lane < n; lane++)
        to[lane] = v[lane];
#endif
}

static inline vector splat(double value)
{
    return value - (vector){0};
}

static inline vector choose(mask which, vector yes, vector no)
{
    return (vector)((which & (mask)yes) | (~which & (mask)no));
}

static inline vector magnitude(vector v)
{
    return (vector)((mask)v & INT64_MAX);
}

/* `kept` wherever `v` is NaN. */
static inline vector larger(vector v, vector kept)
{
#if defined(__AVX512F__)
    return _mm512_max_pd(v, kept);
#elif defined(__AVX2__)
    return _mm256_max_pd(v, kept);
#else
    return choose(v > kept, v, kept);
#endif
}

static inline vector multiply_add(vector a, vector b, vector c)
{
#if defined(__AVX512F__)
    return _mm512_fmadd_pd(a, b, c);
#elif defined(__AVX2__)
    return _mm256_fmadd_pd(a, b, c);
#elif defined(NEON)
    return vfmaq_f64(c, a, b);
#else
    return a * b + c;
#endif
}

static inline double lane_sum(vector v)
{
#ifdef __AVX512F__
    return _mm512_reduce_add_pd(v);
#else
    double total = 0;
    for (int lane = 0; lane < LANES; lane += 2)
        total += v[lane] + v[lane + 1];
    return total;
#endif
}

/* No lane may be NaN. */
static inline double lane_max(vector v)
{
#ifdef __AVX512F__
    return _mm512_reduce_max_pd(v);
#else
    double most = v[0];
    for (int lane = 1; lane < LANES; lane++)
        most = v[lane] > most ? v[lane] : most;
    return most;
#endif
}

/* Up to this many elements, a row is done sooner one element at a time. */
enum { SHORT_ROW = 4 };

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

/* Masks make very negative arguments common, and the C library takes a slow path for each. */
static const double least_exponent = -600;

#ifdef VECTOR_MATHS
vector VECTOR_MATHS(exp)(vector), VECTOR_MATHS(erfc)(vector), VECTOR_MATHS(tanh)(vector);
#endif

#if defined(__AVX512F__)
/* Under half the cost of libmvec's, since its table stays in two registers. With k the nearest
 * sixteenth to x/log(2), and r = x - k*log(2): exp(x) = 2^floor(k) * 2^frac(k) * exp(r). As |r| is
 * under 0.022, Taylor's series to r^7 is within 2^-59, and the whole within 2 ulp. */
static inline vector exponential(vector x)
{
    const vector low = {0x1.0000000000000p+0, 0x1.0b5586cf9890fp+0, 0x1.172b83c7d517bp+0,
                        0x1.2387a6e756238p+0, 0x1.306fe0a31b715p+0, 0x1.3dea64c123422p+0,
                        0x1.4bfdad5362a27p+0, 0x1.5ab07dd485429p+0};
    const vector high = {0x1.6a09e667f3bcdp+0, 0x1.7a11473eb0187p+0, 0x1.8ace5422aa0dbp+0,
                         0x1.9c49182a3f090p+0, 0x1.ae89f995ad3adp+0, 0x1.c199bdd85529cp+0,
                         0x1.d5818dcfba487p+0, 0x1.ea4afa2a490dap+0};
    /* Adding this rounds to sixteenths, and leaves their count in the lowest bits. */
    const vector rounder = splat(0x1.8p48);
    __mmask8 kept = _mm512_cmp_pd_mask(x, splat(least_exponent), _CMP_NLT_UQ);
    x = _mm512_min_pd(splat(710), x);
    vector rounded = multiply_add(x, splat(M_LOG2E), rounder), k = rounded - rounder;
    vector r = multiply_add(k, splat(-0x1.abc9e3b39803fp-56), multiply_add(k, splat(-M_LN2), x));
    vector series = multiply_add(r, splat(1.0 / 5040), splat(1.0 / 720));
    series = multiply_add(r, series, splat(1.0 / 120));
    series = multiply_add(r, series, splat(1.0 / 24));
    series = multiply_add(r, series, splat(1.0 / 6));
    series = multiply_add(r, series, splat(0.5));
    series = multiply_add(r * r, series, r);
    vector power = _mm512_permutex2var_pd(low, (__m512i)rounded, high);
    return _mm512_maskz_scalef_pd(kept, multiply_add(power, series, power), k);
}
#elif defined(NEON)
/* With k the nearest integer to x/log(2), and r = x - k*log(2): exp(x) = 2^k * exp(r). As |r| is
 * under 0.35, Taylor's series to r^13 is within 2^-57, and the whole within 2 ulp. */
static inline vector exponential(vector x)
{
    static const double factorials[] = {6227020800, 479001600, 39916800, 3628800, 362880, 40320,
                                        5040,       720,       120,      24,      6,      2};
    mask vanishes = x < least_exponent;
    x = choose(vanishes, splat(0), choose(x > 710, splat(710), x));
    vector k = vrndnq_f64(x * M_LOG2E);
    vector r = multiply_add(k, splat(-0x1.abc9e3b39803fp-56), multiply_add(k, splat(-M_LN2), x));
    vector series = {0};
#pragma GCC unroll 12
    for (int i = 0; i < KA_COUNT(factorials); i++)
        series = multiply_add(r, series, splat(1 / factorials[i]));
    /* 2^k itself may be past the largest double, where the result is not. */
    vector half_power = (vector)((words)(vcvtq_s64_f64(k) + 1022) << 52);
    return choose(vanishes, splat(0), (2 + 2 * multiply_add(r * r, series, r)) * half_power);
}
#elif defined(VECTOR_MATHS)
static inline vector exponential(vector x)
{
    mask vanishes = x < least_exponent;
    return choose(vanishes, splat(0), VECTOR_MATHS(exp)(choose(vanishes, splat(0), x)));
}
#else
static inline vector exponential(vector x)
{
    for (int lane = 0; lane < LANES; lane++)
        x[lane] = x[lane] < least_exponent ? 0 : exp(x[lane]);
    return x;
}
#endif

static void row_exp(const double *x, double *y, int64_t n)
{
    for (int64_t i = 0; i < n; i += LANES)
        put_some(y + i, n - i, exponential(get_some(x + i, n - i, 0)));
}

#ifdef VECTOR_MATHS
static void row_erfc(const double *x, double *y, int64_t n)
{
    for (int64_t i = 0; i < n; i += LANES)
        put_some(y + i, n - i, VECTOR_MATHS(erfc)(get_some(x + i, n - i, 0)));
}

static void row_tanh(const double *x, double *y, int64_t n)
{
    for (int64_t i = 0; i < n; i += LANES)
        put_some(y + i, n - i, VECTOR_MATHS(tanh)(get_some(x + i, n - i, 0)));
}
#else
static void row_erfc(const double *x, double *y, int64_t n)
{
    ka_maths_precise.erfc(x, y, n);
}

static void row_tanh(const double *x, double *y, int64_t n)
{
    ka_maths_precise.tanh(x, y, n);
}
#endif

static double sum(const double *x, int64_t n)
{
    vector total = {0};
    for (int64_t i = 0; i < n; i += LANES)
        total += get_some(x + i, n - i, 0);
    return lane_sum(total);
}

static double dot(const double *x, const double *y, int64_t n)
{
    vector total = {0};
    for (int64_t i = 0; i < n; i += LANES)
        total += get_some(x + i, n - i, 0) * get_some(y + i, n - i, 0);
    return lane_sum(total);
}

static inline double max(const double *x, int64_t n)
{
    vector most = splat(-INFINITY), other = most;
    int64_t i = 0;
    for (; i + 2 * LANES <= n; i += 2 * LANES) {
        most = larger(get(x + i), most);
        other = larger(get(x + i + LANES), other);
    }
    for (; i < n; i += LANES)
        most = larger(get_some(x + i, n - i, -INFINITY), most);
    return lane_max(larger(other, most));
}

static inline void affine(const double *x, double scale, double shift, double *y, int64_t n)
{
    int64_t i = 0;
    for (; i + LANES <= n; i += LANES)
        put(y + i, scale * get(x + i) + shift);
    if (i < n)
        put_some(y + i, n - i, scale * get_some(x + i, n - i, 0) + shift);
}

static inline vector weighed(vector weight, vector x, double shift)
{
    return choose(weight == 0, splat(0), magnitude(weight) * (magnitude(x) + shift));
}

static inline void weigh(const double *weight, const double *x, double shift, double *y, int64_t n)
{
    int64_t i = 0;
    for (; i + LANES <= n; i += LANES)
        put(y + i, weighed(get(weight + i), get(x + i), shift));
    if (i < n)
        put_some(y + i, n - i,
                 weighed(get_some(weight + i, n - i, 0), get_some(x + i, n - i, 0), shift));
}

static void weigh_rows(const double *weight, const double *x, const double *shifts, double *y,
                       int64_t rows, int64_t n)
{
    for (int64_t row = 0; row < rows; row++)
        weigh(weight + row * n, x + row * n, shifts[row], y + row * n, n);
}

/* p = exp(x - top), along one row; returns their sum. */
static inline double sum_exponentials(const ka_softmax_rows *b, int64_t row)
{
    vector total = {0};
    double top = b->top[row];
    for (int64_t i = row * b->columns, end = i + b->columns; i < end; i += LANES) {
        for (int k = 0; k < KA_COUNT(b->upcoming); k++)
            __builtin_prefetch(
                /* NOLINTNEXTLINE(performance-no-int-to-ptr): the address may lie past the array. */
                (const void *)((uintptr_t)b->upcoming[k].start + i * b->upcoming[k].bytes_each), 0,
                2);
        vector term = exponential(get_some(b->x + i, end - i, -INFINITY) - top);
        put_some(b->p + i, end - i, term);
        total += term;
    }
    return lane_sum(total);
}

static inline void softmax_of_short_rows(ka_softmax_rows b, ka_row_map *exponentials, int n)
{
    for (int64_t row = 0; row < b.rows; row++) {
        double top = -INFINITY;
        for (int j = 0; j < n; j++)
            top = b.x[row * n + j] > top ? b.x[row * n + j] : top;
        for (int j = 0; j < n; j++)
            b.p[row * n + j] = b.x[row * n + j] - top;
        b.top[row] = top;
    }
    exponentials(b.p, b.p, b.rows * n);
    for (int64_t row = 0; row < b.rows; row++) {
        double total = 0;
        for (int j = 0; j < n; j++)
            total += b.p[row * n + j];
        for (int j = 0; j < n; j++)
            b.p[row * n + j] *= 1 / total;
        b.total[row] = total;
    }
}

/* Each step runs over all the rows, so that none waits for a store of the step before. */
static void softmax(const ka_softmax_rows *block, const ka_row_maths *maths)
{
    ka_softmax_rows b = *block;
    int64_t n = b.columns;
#pragma GCC unroll 4
    for (int known = 1; known <= SHORT_ROW; known++) {
        if (n == known) {
            softmax_of_short_rows(b, maths->exp, known);
            return;
        }
    }
    for (int64_t row = 0; row < b.rows; row++)
        b.top[row] = max(b.x + row * n, n);
    for (int64_t row = 0; row < b.rows; row++) {
        double *p = b.p + row * n;
        if (maths->exp == row_exp) {
            b.total[row] = sum_exponentials(&b, row);
        } else {
            affine(b.x + row * n, 1, -b.top[row], p, n);
            maths->exp(p, p, n);
            b.total[row] = sum(p, n);
        }
    }
    for (int64_t row = 0; row < b.rows; row++)
        affine(b.p + row * n, 1 / b.total[row], 0, b.p + row * n, n);
}

static void multiply(const double *x, const double *y, double *z, int64_t n)
{
    for (int64_t i = 0; i < n; i += LANES)
        put_some(z + i, n - i, get_some(x + i, n - i, 0) * get_some(y + i, n - i, 0));
}

/* A prefix is the one LANES places back plus a window of LANES terms, so that the lanes need no
 * shuffles. The first vector and the tail go one term at a time. */
static ka_extent walk(const double *x, int64_t n)
{
    double head[LANES] = {0}, prefix = 0;
    int64_t i = 0;
    for (; i < ka_min(n, LANES); i++)
        head[i] = prefix += x[i];
    vector prefixes = get(head), reach = larger(magnitude(prefixes), splat(0));
    for (; i + LANES <= n; i += LANES) {
        vector window = get(x + i);
        for (int back = 1; back < LANES; back++)
            window += get(x + i - back);
        prefixes += window;
        reach = larger(magnitude(prefixes), reach);
    }
    for (prefix = prefixes[LANES - 1]; i < n; i++)
        reach = larger(magnitude(splat(prefix += x[i])), reach);
    return (ka_extent){lane_max(reach), dot(x, x, n)};
}

static ka_extent spread(const double *weight, const double *x, double centre, int64_t n)
{
    vector reach = {0}, squares = {0};
    for (int64_t i = 0; i < n; i += LANES) {
        vector term = get_some(weight + i, n - i, 0) * (get_some(x + i, n - i, centre) - centre);
        reach += magnitude(term);
        squares += term * term;
    }
    return (ka_extent){lane_sum(reach), lane_sum(squares)};
}

static double smooth_sum(const double *x, double bend, double cap, int64_t n)
{
    vector total = {0};
    for (int64_t i = 2; i < n; i += LANES) {
        vector here = get_some(x + i, n - i, 0), size = magnitude(here);
        vector curve = here - 2 * get_some(x + i - 1, n - i, 0) + get_some(x + i - 2, n - i, 0);
        total += choose(magnitude(curve) <= bend, choose(size < cap, size, splat(cap)), splat(0));
    }
    return lane_sum(total);
}

/* As wide as leaves every accumulator in a register. */
enum { TILE_VECTORS = LANES == 8 ? 2 : 1 };

static inline void tile(const ka_panel *p, int64_t row, int64_t column, bool with_squares)
{
    vector sums[KA_PANEL_ROWS][TILE_VECTORS] = {0}, squares[KA_PANEL_ROWS][TILE_VECTORS] = {0};
    const double *a = p->a + row * p->a_row_step, *b = p->b + column;
    for (int64_t k = 0; k < p->depth; k++, a += p->a_depth_step, b += p->columns) {
#pragma GCC unroll 4
        for (int i = 0; i < KA_PANEL_ROWS; i++) {
            vector left = splat(a[i * p->a_row_step]);
            for (int v = 0; v < TILE_VECTORS; v++) {
                vector right = get(b + v * LANES);
                sums[i][v] = multiply_add(left, right, sums[i][v]);
                if (with_squares)
                    squares[i][v] = multiply_add(left * left, right * right, squares[i][v]);
            }
        }
    }
#pragma GCC unroll 4
    for (int i = 0; i < KA_PANEL_ROWS; i++) {
        for (int v = 0; v < TILE_VECTORS; v++) {
            int64_t at = (row + i) * p->columns + column + v * LANES;
            put(p->sums + at, get(p->sums + at) + sums[i][v]);
            if (with_squares)
                put(p->squares + at, get(p->squares + at) + squares[i][v]);
        }
    }
}

static void panel(const ka_panel *p)
{
    for (int64_t column = 0; column < p->columns; column += TILE_VECTORS * LANES) {
        for (int64_t row = 0; row < p->rows; row += KA_PANEL_ROWS) {
            if (p->squares)
                tile(p, row, column, true);
            else
                tile(p, row, column, false);
        }
    }
}

/* The first `count` gauges are read. */
static inline bool screen_by(ka_screen s, int count, int64_t n, double *largest_error)
{
    vector largest = splat(*largest_error), suspects = {0};
    for (int64_t i = 0; i < n; i += LANES) {
        vector got = get_some(s.got + i, n - i, 0), value = get_some(s.value + i, n - i, 0);
        vector allowed = multiply_add(splat(s.relative), magnitude(value), splat(s.floor));
        for (int k = 0; k < count; k++)
            allowed =
                multiply_add(splat(s.weights[k]), get_some(s.gauges[k] + i, n - i, 0), allowed);
        vector error = magnitude(got - value);
        /* An infinite error never passes: an infinite reference makes `allowed` infinite too. */
        suspects = choose((error - allowed <= 0) | (got == value), suspects, splat(1));
        largest = larger(error, largest);
    }
    *largest_error = lane_max(largest);
    return lane_max(suspects) > 0;
}

static bool screen(const ka_screen *given, int64_t n, double *largest_error)
{
    ka_screen s = *given;
    int count = 0;
    for (int k = 0; k < KA_COUNT(s.gauges); k++) {
        s.gauges[count] = given->gauges[k];
        s.weights[count] = given->weights[k];
        count += given->gauges[k] != NULL;
    }
    return count == 0   ? screen_by(s, 0, n, largest_error)
           : count == 1 ? screen_by(s, 1, n, largest_error)
           : count == 2 ? screen_by(s, 2, n, largest_error)
                        : screen_by(s, 3, n, largest_error);
}

const ka_rows ROWS_TABLE = {
    .load = load,
    .store = store,
    .gather = gather,
    .noise = noise,
    .maths = {.exp = row_exp, .erfc = row_erfc, .tanh = row_tanh},
    .sum = sum,
    .dot = dot,
    .max = max,
    .affine = affine,
    .weigh = weigh,
    .weigh_rows = weigh_rows,
    .softmax = softmax,
    .multiply = multiply,
    .panel = panel,
    .walk = walk,
    .spread = spread,
    .smooth_sum = smooth_sum,
    .screen = screen,
};
