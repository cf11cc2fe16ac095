/* The usual slips in a norm's formula. One is named only if it alone gives every output. */
#include "ops/norm/normal.h"

#include <math.h>

enum { X, WEIGHT, BIAS };

typedef enum slip { NO_SLIP, UNBIASED, EPS_OUTSIDE, EPS_MISSING, ROOT_MISSING, SLIP_COUNT } slip;

static const char *const slip_words[SLIP_COUNT] = {
    [UNBIASED] = "the squares are divided by N - 1, not by N",
    [EPS_OUTSIDE] = "eps is added after the square root, not under it",
    [EPS_MISSING] = "eps is left out, or is much too small",
    [ROOT_MISSING] = "the square root is missing",
};

static double divisor(slip s, double squares, double count, double eps)
{
    double variance = squares / (s == UNBIASED ? count - 1 : count);
    return s == EPS_OUTSIDE    ? sqrt(variance) + eps
           : s == EPS_MISSING  ? sqrt(variance)
           : s == ROOT_MISSING ? variance + eps
                               : sqrt(variance + eps);
}

static double parameter(const ka_task *task, int tensor, int64_t j, double absent)
{
    bool present = tensor < task->signature->input_count && task->tensors[tensor].present;
    return present ? ka_tensor_get(&task->tensors[tensor], j) : absent;
}

/* The row's worst error under that formula, in units of what rounding could explain. */
static double misfit(const ka_task *task, ka_norm_kind kind, slip s, int64_t row)
{
    const ka_tensor *x = &task->tensors[X], *out = &task->tensors[task->signature->input_count];
    int64_t n = ka_tensor_columns(x);
    double mean = 0, squares = 0, worst = 0;
    for (int64_t j = 0; kind == KA_NORM_LAYER && j < n; j++)
        mean += ka_tensor_get(x, row * n + j) / (double)n;
    for (int64_t j = 0; j < n; j++)
        squares += pow(ka_tensor_get(x, row * n + j) - mean, 2);
    double r = 1 / divisor(s, squares, kind == KA_NORM_L2 ? 1 : (double)n, task->attrs[0]);
    double rounding = fmax(4 * ka_dtype_roundoff(out->dtype), 0x1p-20);
    for (int64_t j = 0; j < n; j++) {
        double value = ka_tensor_get(x, row * n + j), bias = parameter(task, BIAS, j, 0);
        double scale = r * parameter(task, WEIGHT, j, 1);
        double error = fabs(ka_tensor_get(out, row * n + j) - (value - mean) * scale - bias);
        double size = (fabs(value) + fabs(mean)) * fabs(scale) + fabs(bias);
        if (!isfinite(error))
            return INFINITY;
        worst = fmax(worst, error / (rounding * size + ka_dtypes[out->dtype].smallest_normal));
    }
    return worst;
}

static double worst_misfit(const ka_task *task, ka_norm_kind kind, slip s)
{
    double worst = 0;
    for (int64_t row = 0; row < ka_tensor_rows(&task->tensors[X]); row++)
        worst = fmax(worst, misfit(task, kind, s, row));
    return worst;
}

bool ka_norm_explain(const ka_task *task, char *buffer, size_t size)
{
    ka_norm_kind kind = ka_norm_kind_of(task);
    /* A slip gives each row one factor, which any small error of so few rows may equal by chance.
     */
    int64_t rows = ka_tensor_rows(&task->tensors[X]);
    double telling = rows > 2 ? 4 : rows > 1 ? 16 : 256;
    if (task->tensors[X].count < 4 || worst_misfit(task, kind, NO_SLIP) < telling)
        return false;
    int fitting = 0;
    /* With one column, N - 1 would fit any output of zeros. */
    bool unbiasable = kind != KA_NORM_L2 && ka_tensor_columns(&task->tensors[X]) > 1;
    for (slip s = unbiasable ? UNBIASED : EPS_OUTSIDE; s < SLIP_COUNT; s++) {
        if (worst_misfit(task, kind, s) <= 1) {
            ka_format(buffer, size, "%s", slip_words[s]);
            fitting++;
        }
    }
    return fitting == 1;
}
