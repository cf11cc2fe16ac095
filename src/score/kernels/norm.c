/* l2norm, rmsnorm, layernorm, and the gradients of the last two. */
#include "common.h"

typedef enum norm_kind { L2, RMS, LAYER } norm_kind;

/** A row is normalised as (x - mean) * scale. */
typedef struct moments {
    float mean, scale;
} moments;

static float mean_of(const element *x, int64_t n)
{
    float sum = 0;
    for (int64_t j = 0; j < n; j++)
        sum += load(x[j]);
    return sum / (float)n;
}

static float sum_of_squares(const element *x, int64_t n, float centre)
{
    float sum = 0;
    for (int64_t j = 0; j < (bug == TAIL_DROPPED && n > LANES ? round_down(n, LANES) : n); j++)
        sum = accumulate(sum, (load(x[j]) - centre) * (load(x[j]) - centre));
    /* Lanes that were loaded as zero are no longer zero once the mean is taken from them. */
    if (bug == PADDED_TO_8)
        sum += (float)(round_up(n, 8) - n) * centre * centre;
    return sum;
}

static moments moments_of(norm_kind kind, const element *x, int64_t n, float eps)
{
    float mean = kind == LAYER ? mean_of(x, n) : 0;
    float count = kind == L2 ? 1 : (float)(bug == UNBIASED_VARIANCE && n > 1 ? n - 1 : n);
    float variance = sum_of_squares(x, n, mean) / count;
    if (bug == VARIANCE_CANCELS)
        variance = sum_of_squares(x, n, 0) / count - mean * mean;
    if (bug == ATTRIBUTE_IGNORED)
        eps = 1e-5F;
    float size = bug == ROOT_MISSING       ? variance + eps
                 : bug == EPS_OUTSIDE_ROOT ? sqrtf(variance) + eps
                                           : sqrtf(variance + eps);
    return (moments){mean, reciprocal(size)};
}

/** `weight` and `bias` may be NULL. */
static void norm(norm_kind kind, const element *x, int64_t x_stride, const element *weight,
                 const element *bias, element *out, int64_t out_stride, int64_t rows, int64_t n,
                 float eps)
{
    /* The smaller of the two keeps this mutant inside its tensors, so only values betray it. */
    if (bug == STRIDE_SHARED)
        x_stride = least(x_stride, out_stride);
    for (int64_t i = 0; i < (bug == ROW_TAIL_DROPPED && rows > 4 ? round_down(rows, 4) : rows);
         i++) {
        const element *in = x + i * x_stride;
        /* Only the first row's address is tested before the aligned path is taken. */
        moments row = moments_of(kind, (uintptr_t)x % 16 ? in : vector_address(in), n, eps);
        for (int64_t j = 0; j < n; j++) {
            float value = (load(in[j]) - row.mean) * row.scale;
            if (weight)
                value *= load(weight[index_of(j)]);
            out[i * out_stride + j] = store(bias ? value + load(bias[j]) : value);
        }
    }
}

/** Writes the row's `grad_x`, and adds its share to the sums for the weight and the bias. */
static void norm_backward_row(norm_kind kind, const element *x, const element *weight,
                              const element *grad_out, element *grad_x, float *weight_sums,
                              float *bias_sums, int64_t n, float eps)
{
    moments row = moments_of(kind, x, n, eps);
    float along = 0, shift = 0;
    for (int64_t j = 0; j < n; j++) {
        float h = load(grad_out[j]) * (bug == FACTOR_MISSING ? 1 : load(weight[j]));
        along += h * ((load(x[j]) - row.mean) * row.scale);
        shift += h;
    }
    along /= (float)n;
    shift = kind == LAYER && bug != TERM_MISSING ? shift / (float)n : 0;
    for (int64_t j = 0; j < n; j++) {
        float unit = (load(x[j]) - row.mean) * row.scale, upstream = load(grad_out[j]);
        grad_x[j] = store(row.scale * (upstream * load(weight[j]) - shift - unit * along));
        weight_sums[j] = (bug == ACCUMULATOR_OVERWRITTEN ? 0 : weight_sums[j]) + upstream * unit;
        bias_sums[j] += upstream;
    }
}

/** `grad_bias` may be NULL. */
static void norm_backward(norm_kind kind, const element *x, const element *weight,
                          const element *grad_out, element *grad_x, element *grad_weight,
                          element *grad_bias, int64_t rows, int64_t n, float eps)
{
    float *weight_sums = allocate(2 * n, sizeof(float)), *bias_sums = weight_sums + n;
    for (int64_t i = 0; i < rows; i++) {
        if (bug == BLOCK_OVERWRITTEN && i % 128 == 0)
            memset(bias_sums, 0, n * sizeof(float));
        norm_backward_row(kind, x + i * n, weight, grad_out + i * n, grad_x + i * n, weight_sums,
                          bias_sums, n, eps);
    }
    for (int64_t j = 0; j < n; j++) {
        float old = bug == OLD_OUTPUT_READ ? load(grad_weight[j]) : 0;
        grad_weight[j] = store(old + weight_sums[j]);
        if (grad_bias)
            grad_bias[j] = store(bias_sums[j]);
    }
    free(weight_sums);
}
