#include "ops/op.h"

/* One row for each operator, in the order of `kassay ops`. */
#define OPERATORS(ROW)                                                                             \
    ROW(matmul)                                                                                    \
    ROW(qmatmul)                                                                                   \
    ROW(qmatmul_acc)                                                                               \
    ROW(scaled_matmul)                                                                             \
    ROW(quantize)                                                                                  \
    ROW(quantize_rows)                                                                             \
    ROW(relu)                                                                                      \
    ROW(leaky_relu)                                                                                \
    ROW(elu)                                                                                       \
    ROW(sigmoid)                                                                                   \
    ROW(tanh)                                                                                      \
    ROW(exp)                                                                                       \
    ROW(exp2)                                                                                      \
    ROW(log)                                                                                       \
    ROW(log2)                                                                                      \
    ROW(sqrt)                                                                                      \
    ROW(rsqrt)                                                                                     \
    ROW(sin)                                                                                       \
    ROW(cos)                                                                                       \
    ROW(erf)                                                                                       \
    ROW(silu)                                                                                      \
    ROW(gelu)                                                                                      \
    ROW(gelu_tanh)                                                                                 \
    ROW(add)                                                                                       \
    ROW(mul)                                                                                       \
    ROW(swiglu)                                                                                    \
    ROW(softmax)                                                                                   \
    ROW(log_softmax)                                                                               \
    ROW(cumsum)                                                                                    \
    ROW(linear_scan)                                                                               \
    ROW(l2norm)                                                                                    \
    ROW(rmsnorm)                                                                                   \
    ROW(layernorm)                                                                                 \
    ROW(sum)                                                                                       \
    ROW(max)                                                                                       \
    ROW(argmax)                                                                                    \
    ROW(topk)                                                                                      \
    ROW(dot)                                                                                       \
    ROW(transpose)                                                                                 \
    ROW(attention)                                                                                 \
    ROW(varlen_attention)                                                                          \
    ROW(paged_attention)                                                                           \
    ROW(rope)                                                                                      \
    ROW(cross_entropy)                                                                             \
    ROW(conv2d)                                                                                    \
    ROW(fft)                                                                                       \
    ROW(silu_backward)                                                                             \
    ROW(gelu_backward)                                                                             \
    ROW(gelu_tanh_backward)                                                                        \
    ROW(swiglu_backward)                                                                           \
    ROW(softmax_backward)                                                                          \
    ROW(rmsnorm_backward)                                                                          \
    ROW(layernorm_backward)                                                                        \
    ROW(attention_backward)                                                                        \
    ROW(embedding_backward)                                                                        \
    ROW(cross_entropy_backward)

#define DECLARE(name) extern const ka_op ka_op_##name;
#define LIST(name) &ka_op_##name,

OPERATORS(DECLARE)

const ka_op *const ka_ops[] = {OPERATORS(LIST) NULL};
