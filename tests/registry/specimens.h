/* Kernels for the registry's tests: right ones, and one for each flaw that it must notice. */
#ifndef KA_TESTS_SPECIMENS_H
#define KA_TESTS_SPECIMENS_H

#include "kassay.h"

#include <math.h>
#include <stdatomic.h>

typedef enum flaw {
    SOUND,
    WIDE,        /* right: it sums in fp64 */
    REVERSED,    /* right: it sums from the end */
    WHOLE_TILES, /* right: it declines unless 8 divides N */
    DECLINES,
    TRANSPOSED,
    DROPS_TAIL,
    SKIPS_LAST_COLUMN,
    ACCUMULATES,
    COARSE, /* every output is off by 3e-4 of itself */
    ONE_CELL,
    ONLY_WIDE_ROWS,
    ONLY_N_777,
    IGNORES_ALPHA,
    IGNORES_TRANSPOSE_A,
    IGNORES_TRANSPOSE_B,
    IGNORES_N_VALID,
    IGNORES_STRIDE,
    TILES_IGNORING_ALPHA,
    OVERRUNS,
    UNDERRUNS,
    CHANGES_INPUT,
    UNSTEADY,
    FAILS,
} flaw;

/* A kernel's user pointer. NULL is a sound kernel. */
typedef struct specimen {
    flaw flaw;
    atomic_int calls;
} specimen;

#define EVERY_ATTRIBUTE "transpose_a transpose_b alpha n_valid"

typedef struct line {
    const float *first;
    int64_t step;
} line;

static inline float dot(line a, line b, int64_t depth, flaw f)
{
    double wide = 0;
    float sum = 0;
    for (int64_t i = 0; i < depth; i++) {
        int64_t k = f == REVERSED ? depth - 1 - i : i;
        wide += (double)a.first[k * a.step] * b.first[k * b.step];
        sum += a.first[k * a.step] * b.first[k * b.step];
    }
    return f == WIDE ? (float)wide : f == COARSE ? sum * 1.0003F : sum;
}

static inline void multiply(const ka_arg *args, flaw f)
{
    const float *a = ka_arg_data(args, "a"), *b = ka_arg_data(args, "b");
    float *out = ka_arg_data(args, "out");
    int64_t m = ka_arg_int(args, "M"), k = ka_arg_int(args, "K"), n = ka_arg_int(args, "N");
    bool turn_a = ka_arg_int(args, "transpose_a") && f != IGNORES_TRANSPOSE_A;
    bool turn_b = (ka_arg_int(args, "transpose_b") && f != IGNORES_TRANSPOSE_B) || f == TRANSPOSED;
    bool unscaled = f == IGNORES_ALPHA || f == TILES_IGNORING_ALPHA;
    float alpha = unscaled ? 1 : (float)ka_arg_real(args, "alpha");
    int64_t columns = f == IGNORES_N_VALID ? n / 2 : ka_arg_int(args, "n_valid");
    int64_t stride = f == IGNORES_STRIDE ? n : ka_arg_int(args, "out_stride");
    int64_t depth = f == DROPS_TAIL && k > 4 ? k / 4 * 4 : k;
    for (int64_t i = 0; i < m; i++) {
        for (int64_t j = 0; j < columns - (f == SKIPS_LAST_COLUMN); j++) {
            float sum = alpha * dot(turn_a ? (line){a + i, m} : (line){a + i * k, 1},
                                    turn_b ? (line){b + j * k, 1} : (line){b + j, n}, depth, f);
            bool off = (f == ONE_CELL && i == 2 && j == 1) || (f == ONLY_WIDE_ROWS && j == 511) ||
                       (f == ONLY_N_777 && n == 777);
            out[i * stride + j] = f == ACCUMULATES ? out[i * stride + j] + sum : sum + (float)off;
        }
    }
}

static inline ka_code matmul(const ka_arg *args, void *user)
{
    specimen *self = user;
    flaw f = self ? self->flaw : SOUND;
    int call = self ? self->calls++ : 0;
    float *a = ka_arg_data(args, "a"), *out = ka_arg_data(args, "out");
    int64_t m = ka_arg_int(args, "M"), n = ka_arg_int(args, "N");
    if (f == DECLINES || ((f == WHOLE_TILES || f == TILES_IGNORING_ALPHA) && n % 8))
        return KA_UNSUPPORTED;
    multiply(args, f);
    if (f == OVERRUNS || f == UNDERRUNS)
        out[f == OVERRUNS ? m * n : -1] = 0;
    if (f == CHANGES_INPUT)
        a[0] += 1;
    if (f == UNSTEADY && call % 3 == 1)
        out[0] = nextafterf(out[0], 0);
    return f == FAILS ? KA_SYSTEM : KA_OK;
}

static inline ka_backend matmul_backend(const char *name, specimen *user)
{
    return (ka_backend){sizeof(ka_backend), "matmul", name, matmul, user};
}

/* In f32 or f64. With a user pointer, the f64 one subtracts. */
static inline ka_code sum_of_two(const ka_arg *args, void *user)
{
    const void *a = ka_arg_data(args, "a"), *b = ka_arg_data(args, "b");
    const ka_arg *out = ka_arg_find(args, "out");
    for (int64_t i = 0, n = ka_arg_int(args, "N"); i < n; i++) {
        if (out->dtype == KA_F64)
            ((double *)out->data)[i] =
                ((const double *)a)[i] + (user ? -1 : 1) * ((const double *)b)[i];
        else
            ((float *)out->data)[i] = ((const float *)a)[i] + ((const float *)b)[i];
    }
    return KA_OK;
}

/* An operator that kassay does not know. With a user pointer, it is 1% off. */
#define NORMS_SIGNATURE "pos[N,3] -> norm[N]"

static inline ka_code norms(const ka_arg *args, void *user)
{
    const float *pos = ka_arg_data(args, "pos");
    float *norm = ka_arg_data(args, "norm");
    for (int64_t i = 0, n = ka_arg_int(args, "N"); i < n; i++, pos += 3)
        norm[i] = (user ? 1.01F : 1) * sqrtf(pos[0] * pos[0] + pos[1] * pos[1] + pos[2] * pos[2]);
    return KA_OK;
}

#endif
