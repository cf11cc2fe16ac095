#include "score/corpus.h"

#include <string.h>

#define UNARY(formula, attribute) "elementwise.c", "unary(" formula ", x, " attribute ", out, N)"
#define BINARY(formula) "elementwise.c", "binary(" formula ", a, b, out, N)"
#define GRADIENT(formula) "elementwise.c", "binary(" formula ", x, grad_out, grad_x, N)"
#define NORMALISE(formula) "softmax.c", "normalise(" formula ", x, x_stride, out, out_stride, M, N)"
#define NORM(kind, affine)                                                                         \
    "norm.c", "norm(" kind ", x, x_stride, " affine ", out, out_stride, M, N, eps)"
#define NORM_BACKWARD(kind, grad_bias)                                                             \
    "norm.c", "norm_backward(" kind ", x, weight, grad_out, grad_x, grad_weight, " grad_bias       \
              ", M, N, eps)"
#define CROSS_ENTROPY_BACKWARD                                                                     \
    "softmax.c", "cross_entropy_backward(x, target, grad_out, grad_x, M, N, ignore_index)"
#define SUM "reduce.c", "sum(x, x_stride, out, M, N)"
#define CUMSUM "reduce.c", "cumsum(x, out, M, N)"
#define MATMUL                                                                                     \
    "matmul.c", "matmul(a, a_stride, transpose_a, b, b_stride, transpose_b, out, out_stride, "     \
                "B, M, N, K, alpha, beta)"
#define ATTENTION                                                                                  \
    "attention.c", "attention(q, k, k_stride, v, v_stride, out, B, H, G, M, N, D, scale, causal)"
#define EVERY_MASK "(mask){scale, softcap, window, causal, causal_end}"
#define EMBEDDING_BACKWARD "routing.c", "embedding_backward(index, grad_out, grad_weight, M, D, V)"

const ka_control ka_controls[] = {
    {"relu", "relu", UNARY("relu", "0")},
    {"leaky_relu", "leaky_relu", UNARY("leaky_relu", "slope")},
    {"elu", "elu", UNARY("elu", "alpha")},
    {"exp", "exp", UNARY("exponential", "0")},
    {"exp2", "exp2", UNARY("power_of_two", "0")},
    {"log", "log", UNARY("logarithm", "0")},
    {"log2", "log2", UNARY("binary_logarithm", "0")},
    {"sqrt", "sqrt", UNARY("root", "0")},
    {"rsqrt", "rsqrt", UNARY("reciprocal_root", "0")},
    {"sin", "sin", UNARY("sine", "0")},
    {"cos", "cos", UNARY("cosine", "0")},
    {"erf", "erf", UNARY("error_function", "0")},
    {"sigmoid", "sigmoid", UNARY("sigmoid", "0")},
    {"tanh", "tanh", UNARY("hyperbolic_tangent", "0")},
    {"silu", "silu", UNARY("silu", "0"), .inplace = true},
    {"gelu", "gelu", UNARY("gelu", "0")},
    {"gelu_tanh", "gelu_tanh", UNARY("gelu_tanh", "0")},
    {"gelu_tanh_f16", "gelu_tanh", UNARY("gelu_tanh", "0"), "f16"},
    {"add", "add", BINARY("add")},
    {"mul", "mul", BINARY("mul")},
    {"swiglu", "swiglu", BINARY("swiglu")},
    {"softmax", "softmax", NORMALISE("probability")},
    {"softmax_bf16", "softmax", NORMALISE("probability"), "bf16"},
    {"log_softmax", "log_softmax", NORMALISE("log_probability")},
    {"cross_entropy", "cross_entropy", "softmax.c",
     "cross_entropy(x, target, out, M, N, ignore_index)"},
    {"l2norm", "l2norm", NORM("L2", "NULL, NULL")},
    {"rmsnorm", "rmsnorm", NORM("RMS", "weight, NULL")},
    {"rmsnorm_bf16", "rmsnorm", NORM("RMS", "weight, NULL"), "bf16"},
    {"layernorm", "layernorm", NORM("LAYER", "weight, bias")},
    {"sum", "sum", SUM},
    {"sum_f16", "sum", SUM, "f16"},
    {"dot", "dot", "reduce.c", "dot(a, b, out, N, workspace)", .workspace = "4"},
    {"max", "max", "reduce.c", "maximum(x, x_stride, out, M, N)"},
    {"argmax", "argmax", "reduce.c", "argmax(x, out, M, N)"},
    {"topk", "topk", "routing.c", "topk(x, value, index, M, N, K)"},
    {"linear_scan", "linear_scan", "routing.c", "linear_scan(x, decay, out, C, T)"},
    {"cumsum", "cumsum", CUMSUM},
    {"cumsum_bf16", "cumsum", CUMSUM, "bf16"},
    {"transpose", "transpose", "reduce.c", "transpose(x, x_stride, out, out_stride, M, N)"},
    {"matmul", "matmul", MATMUL},
    {"matmul_f16", "matmul", MATMUL, "f16"},
    {"dot_q4_0", "dot", "quantized.c", "dot_q4_0(a, b, out, N)", "q4_0"},
    /* A conventional test of a quantiser allows one step. */
    {"quantize", "quantize", "quantized.c", "quantize_q4_0(x, out, M*N)", "q4_0", .tolerance = 0.6},
    {"quantize_rows", "quantize_rows", "quantized.c", "quantize_rows(x, code, scale, M, N)", "i8",
     .tolerance = 1},
    {"scaled_matmul", "scaled_matmul", "quantized.c",
     "scaled_matmul(a, b, a_scale, b_scale, out, M, N, K, b_group)"},
    {"qmatmul", "qmatmul", "qmatmul.c", "qmatmul(a, b, a_scale, b_scale, out, B, M, N, K, relu)"},
    {"qmatmul_acc", "qmatmul_acc", "qmatmul.c", "qmatmul_acc(a, b, out, B, M, N, K)"},
    {"attention", "attention", ATTENTION},
    {"attention_bf16", "attention", ATTENTION, "bf16"},
    {"attention_masked", "attention", "inference.c",
     "masked_attention(q, k, v, sink, out, H, G, M, N, D, " EVERY_MASK ")"},
    {"varlen_attention", "varlen_attention", "inference.c",
     "varlen_attention(q, k, v, q_offsets, k_offsets, out, B, H, G, D, "
     "(mask){scale, softcap, window, causal, causal})"},
    {"paged_attention", "paged_attention", "inference.c",
     "paged_attention(q, k_cache, v_cache, table, length, out, lse, B, H, G, D, S, T, "
     "(mask){scale, softcap, window})"},
    {"rope", "rope", "attention.c", "rope(x, cos_table, sin_table, out, H, M, D, interleaved)",
     .inplace = true},
    {"conv2d", "conv2d", "conv2d.c",
     "conv2d(x, weight, out, B, F, (geometry){C, H, W, R, S, P, Q, stride, padding, dilation})"},
    {"fft", "fft", "fft.c", "fft(x, out, M, N, inverse)"},
    {"silu_backward", "silu_backward", GRADIENT("silu_gradient")},
    {"gelu_backward", "gelu_backward", GRADIENT("gelu_gradient")},
    {"gelu_tanh_backward", "gelu_tanh_backward", GRADIENT("gelu_tanh_gradient")},
    {"swiglu_backward", "swiglu_backward", "elementwise.c",
     "swiglu_backward(a, b, grad_out, grad_a, grad_b, N)"},
    {"softmax_backward", "softmax_backward", "softmax.c",
     "softmax_backward(y, grad_out, grad_x, M, N)"},
    {"rmsnorm_backward", "rmsnorm_backward", NORM_BACKWARD("RMS", "NULL")},
    {"layernorm_backward", "layernorm_backward", NORM_BACKWARD("LAYER", "grad_bias")},
    {"attention_backward", "attention_backward", "inference.c",
     "attention_backward(q, k, v, grad_out, grad_q, grad_k, grad_v, H, G, M, N, D, " EVERY_MASK
     ")"},
    {"embedding_backward", "embedding_backward", EMBEDDING_BACKWARD},
    {"embedding_backward_bf16", "embedding_backward", EMBEDDING_BACKWARD, "bf16"},
    {"cross_entropy_backward", "cross_entropy_backward", CROSS_ENTROPY_BACKWARD},
    {"cross_entropy_backward_bf16", "cross_entropy_backward", CROSS_ENTROPY_BACKWARD, "bf16"},
    {0},
};

const ka_control *ka_control_find(const char *name)
{
    for (const ka_control *control = ka_controls; control->name; control++)
        if (strcmp(control->name, name) == 0)
            return control;
    return NULL;
}
