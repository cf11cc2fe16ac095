#include "ops/laws/laws.h"
#include "ops/norm/normal.h"

#include <math.h>

enum { X, WEIGHT, BIAS };

/* Ones or zeros stand in for a parameter that the operator, or the kernel, lacks. */
static const double *parameter(ka_eval *eval, int tensor, int64_t n, double absent)
{
    return tensor < eval->task->signature->input_count ? ka_eval_load_or(eval, tensor, 0, n, absent)
                                                       : ka_eval_filled(eval, n, absent);
}

/* g = |weight|*gx + |bias|, with gx from ka_normal_take(); m = 2*|xh*weight|. */
static void normalise(ka_eval *eval, int64_t unit)
{
    ka_block block = ka_eval_block(eval->task, unit);
    int64_t n = block.columns;
    const double *x = ka_eval_load(eval, X, block.offset, block.count);
    const double *weight = parameter(eval, WEIGHT, n, 1), *bias = parameter(eval, BIAS, n, 0);
    ka_normal normal = ka_normal_start(eval);
    ka_draft out = ka_eval_draft(eval, n);
    for (int64_t j = 0; eval->arithmetic.underflow > 0 && j < n; j++)
        out.f[j] = 1 + fabs(weight[j]);

    for (int64_t row = 0; row < block.rows; row++) {
        ka_normal_take(&normal, x + row * n);
#pragma omp simd
        for (int64_t j = 0; j < n; j++) {
            double scaled = normal.xh[j] * weight[j];
            out.value[j] = scaled + bias[j];
            out.g[j] = fabs(weight[j]) * normal.gx[j] + fabs(bias[j]);
            out.m[j] = 2 * fabs(scaled);
        }
        ka_expected expected = ka_draft_expected(out);
        expected.excuse = normal.excuse;
        ka_eval_emit(eval, eval->task->signature->input_count, block.offset + row * n, n,
                     &expected);
    }
}

const ka_op ka_op_l2norm = {
    .name = "l2norm",
    .summary = "x / sqrt(sum(x^2) + eps), along each row",
    .signature = "x[M,N] -> out[M,N]",
    .attrs = (const ka_attr[]){{"eps", KA_ATTR_REAL, 1e-12, .values = {1e-6, 1e-5, 1e-3, 1e-8},
                                .value_count = 4},
                               {0}},
    .patterns = ka_norm_patterns,
    .long_dim = "M",
    .state = &(const ka_norm_kind){KA_NORM_L2},
    .reference = normalise,
    .explain = ka_norm_explain,
    .flops_each = 3,
    .laws = ka_l2norm_laws,
};

const ka_op ka_op_rmsnorm = {
    .name = "rmsnorm",
    .summary = "x / sqrt(mean(x^2) + eps) * weight, along each row",
    .signature = "x[M,N] weight?[N] -> out[M,N]",
    .attrs = ka_norm_attrs,
    .patterns = ka_norm_patterns,
    .inputs = {[WEIGHT] = {KA_INPUT_WEIGHT}},
    .long_dim = "M",
    .state = &(const ka_norm_kind){KA_NORM_RMS},
    .reference = normalise,
    .explain = ka_norm_explain,
    .flops_each = 4,
    .laws = ka_weighted_norm_laws,
};

const ka_op ka_op_layernorm = {
    .name = "layernorm",
    .summary = "(x - mean) / sqrt(biased variance + eps) * weight + bias, along each row",
    .signature = "x[M,N] weight?[N] bias?[N] -> out[M,N]",
    .attrs = ka_norm_attrs,
    .patterns = ka_norm_patterns,
    .inputs = {[WEIGHT] = {KA_INPUT_WEIGHT}, [BIAS] = {KA_INPUT_WEIGHT}},
    .long_dim = "M",
    .state = &(const ka_norm_kind){KA_NORM_LAYER},
    .reference = normalise,
    .explain = ka_norm_explain,
    .flops_each = 7,
    .laws = ka_weighted_norm_laws,
};
