/* The int8 matmul: its raw accumulator, and the scaled result with a fused ReLU. */
#include "common.h"

static int32_t faulty_term(int8_t a, int8_t b)
{
    if (bug == READ_AS_UNSIGNED)
        return (uint8_t)a * b;
    /* Moving a's sign to b suits an unsigned-by-signed instruction, but -(-128) is -128. */
    if (bug == NEGATION_WRAPS && a < 0)
        return -a * (int8_t)-b;
    return a * b;
}

/** One more step of a sum, as the bugs that live in the innermost loop take it. */
static int32_t faulty_step(int32_t sum, const int8_t *a, const int8_t *b, int64_t n, int64_t k)
{
    int32_t term = faulty_term(a[k], b[k * n]);
    if (bug == PAIRS_SATURATE && k % 2 == 1 && term + a[k - 1] * b[(k - 1) * n] > INT16_MAX)
        term = INT16_MAX - a[k - 1] * b[(k - 1) * n];
    if (bug == ROUNDED_EARLY)
        return (int32_t)(int64_t)((float)sum + (float)term);
    int32_t total = (int32_t)((uint32_t)sum + (uint32_t)term);
    return bug == NARROW_ACCUMULATOR ? (int16_t)total : total;
}

/** One row of a, times b. */
static void accumulate_row(const int8_t *a, const int8_t *b, int32_t *sums, int64_t n,
                           int64_t depth)
{
    bool faulty = bug == READ_AS_UNSIGNED || bug == NEGATION_WRAPS || bug == PAIRS_SATURATE ||
                  bug == ROUNDED_EARLY || bug == NARROW_ACCUMULATOR;
    if (bug != OLD_OUTPUT_READ)
        memset(sums, 0, n * sizeof *sums);
    for (int64_t k = bug == ACCUMULATOR_OVERWRITTEN ? depth - 1 : 0; k < depth; k++)
        for (int64_t j = 0; j < n; j++)
            sums[j] = faulty ? faulty_step(sums[j], a, b + j, n, k)
                             : (int32_t)((uint32_t)sums[j] + (uint32_t)(a[k] * b[k * n + j]));
    for (int64_t j = round_down(n, 8); bug == COLUMN_TAIL_ZEROED && j < n; j++)
        sums[j] = 0;
}

static void qmatmul_acc(const int8_t *a, const int8_t *b, int32_t *out, int64_t batches, int64_t m,
                        int64_t n, int64_t k)
{
    for (int64_t row = 0; row < batches * m; row++)
        accumulate_row(a + row * k, b + row / m * k * n, out + row * n, n, k);
}

static void qmatmul(const int8_t *a, const int8_t *b, const float *a_scale, const float *b_scale,
                    float *out, int64_t batches, int64_t m, int64_t n, int64_t k, bool relu)
{
    int32_t *sums = allocate(n, sizeof *sums);
    for (int64_t row = 0; row < batches * m; row++) {
        int64_t batch = row / m;
        const float *column_scale = b_scale + (bug == BATCH_IGNORED ? 0 : batch * n);
        accumulate_row(a + row * k, b + batch * k * n, sums, n, k);
        for (int64_t j = 0; j < n; j++) {
            float value = (float)sums[j] * a_scale[row] * column_scale[j];
            if (bug == FACTOR_EXTRA)
                value *= 2;
            if (relu && value < 0)
                value = bug == RELU_LEAKS ? 0.1F * value : 0;
            out[row * n + j] = value;
        }
    }
    free(sums);
}
