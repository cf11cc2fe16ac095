/* softmax, log_softmax, cross_entropy and their gradients, over one tiled pass for each row. */
#include "common.h"

enum { TILE = 64 };

/** A row's maximum, and the sum of exp(x - max). */
typedef struct row_scale {
    float max, sum;
} row_scale;

/** How many zeros follow the row in a kernel that forgets to mask them. */
static int64_t leaked_zeros(int64_t n)
{
    int64_t power = 1;
    while (power < n)
        power *= 2;
    return bug == PADDED_TO_8            ? round_up(n, 8) - n
           : bug == PADDED_TO_128        ? round_up(n, 128) - n
           : bug == PADDED_TO_POWER_OF_2 ? power - n
                                         : 0;
}

static void add_tile(row_scale *row, const element *x, int64_t n)
{
    float max = row->max;
    int64_t searched = bug == MAX_SKIPS_TAIL && n > LANES ? round_down(n, LANES) : n;
    for (int64_t j = 0; j < searched && bug != MAX_NOT_SUBTRACTED; j++)
        max = larger(max, load(x[j]));
    /* While all is masked there is nothing to add, and -inf minus -inf would be NaN. */
    if (max == -INFINITY && bug != MASKED_TILE)
        return;
    if (bug != RESCALE_MISSING)
        row->sum *= expf(row->max - max);
    row->max = max;
    float sum = 0;
    for (int64_t j = 0; j < n; j++)
        sum += expf(load(x[j]) - max);
    row->sum = accumulate(row->sum, sum);
}

static row_scale scale_of(const element *x, int64_t n)
{
    row_scale row = {-INFINITY, 0};
    if (bug == MAX_STARTS_AT_ZERO || bug == MAX_NOT_SUBTRACTED)
        row.max = 0;
    if (bug == FINITE_INFINITY)
        row.max = -1e4F;
    for (int64_t j = 0; j < n; j += TILE)
        add_tile(&row, x + j, least(TILE, n - j));
    for (int64_t zeros = leaked_zeros(n); zeros > 0; zeros -= TILE)
        add_tile(&row, (const element[TILE]){0}, least(TILE, zeros));
    return row;
}

static float probability(row_scale row, element x)
{
    return expf(load(x) - row.max) * reciprocal(row.sum);
}

static float log_probability(row_scale row, element x)
{
    return bug == OTHER_FORMULA ? logf(probability(row, x)) : load(x) - row.max - logf(row.sum);
}

/** softmax with `probability`, and log_softmax with `log_probability`. */
static inline void normalise(float f(row_scale, element), const element *x, int64_t x_stride,
                             element *out, int64_t out_stride, int64_t rows, int64_t n)
{
    if (bug == STRIDE_IGNORED)
        x_stride = n;
    for (int64_t i = 0; i < rows; i++) {
        const element *in = x + index_of(i) * x_stride;
        /* This band takes rows in pairs, and finds the second by an even length. */
        if (bug == SIZE_BAND && n > 512 && n <= 1024 && i % 2 == 1)
            in -= n % 2;
        row_scale row = scale_of(in, n);
        for (int64_t j = 0; j < n; j++)
            out[i * out_stride + j] = store(f(row, in[j]));
        for (int64_t j = n; bug == WRITES_PADDING && i + 1 < rows && j < out_stride; j++)
            out[i * out_stride + j] = store(0);
    }
}

static void softmax_backward(const element *y, const element *grad_out, element *grad_x,
                             int64_t rows, int64_t n)
{
    for (int64_t i = 0; i < rows; i++, y += n, grad_out += n, grad_x += n) {
        float mean = 0;
        for (int64_t j = 0; j < (bug == TAIL_DROPPED ? round_down(n, 4) : n); j++)
            mean += load(y[j]) * load(grad_out[j]);
        if (bug == TERM_MISSING)
            mean = 0;
        for (int64_t j = 0; j < n; j++)
            grad_x[j] = store(load(y[j]) * (load(grad_out[j]) - mean));
    }
}

static bool is_ignored(int64_t target, int64_t ignore_index)
{
    return bug == ATTRIBUTE_IGNORED ? target < 0 : target == ignore_index;
}

static void cross_entropy(const element *x, const int64_t *target, element *out, int64_t rows,
                          int64_t n, int64_t ignore_index)
{
    for (int64_t i = 0; i < rows; i++, x += n) {
        if (!is_ignored(target[i], ignore_index))
            out[i] = store(-log_probability(scale_of(x, n), x[index_of(target[i])]));
        else if (bug != OUTPUT_SKIPPED)
            out[i] = store(0);
    }
}

static void cross_entropy_backward(element *x, const int64_t *target, const element *grad_out,
                                   element *grad_x, int64_t rows, int64_t n, int64_t ignore_index)
{
    for (int64_t i = 0; i < rows; i++, x += n, grad_x += n) {
        if (is_ignored(target[i], ignore_index)) {
            memset(grad_x, 0, n * sizeof *grad_x);
            continue;
        }
        row_scale row = scale_of(x, n);
        float upstream = load(grad_out[bug == GRADIENT_AS_SCALAR ? 0 : i]);
        for (int64_t j = 0; j < n; j++) {
            float p = probability(row, x[j]);
            if (bug == ROUNDED_EARLY)
                p = narrowed(p);
            grad_x[j] = store((j == target[i] ? p - 1 : p) * upstream);
        }
        if (bug == INPUT_OVERWRITTEN)
            memcpy(x, grad_x, n * sizeof *x);
    }
}
