/** Every operator's laws. Each list has at least one absolute anchor, because relations alone
 * cannot see a constant factor, and an output of zeros satisfies most of them. */
#ifndef KA_OPS_LAWS_LAWS_H
#define KA_OPS_LAWS_LAWS_H

#include "ops/law.h"

extern const ka_law ka_matmul_laws[], ka_qmatmul_laws[], ka_qmatmul_acc_laws[];
extern const ka_law ka_narrow_dot_laws[], ka_narrow_matmul_laws[], ka_scaled_matmul_laws[];
extern const ka_law ka_curve_laws[], ka_symmetric_curve_laws[], ka_function_laws[];
extern const ka_law ka_softmax_laws[], ka_softmax_backward_laws[];
extern const ka_law ka_cross_entropy_laws[], ka_cross_entropy_backward_laws[];
extern const ka_law ka_l2norm_laws[], ka_weighted_norm_laws[], ka_norm_backward_laws[];
extern const ka_law ka_sum_laws[], ka_dot_laws[], ka_cumsum_laws[];
extern const ka_law ka_max_laws[], ka_argmax_laws[], ka_transpose_laws[];
extern const ka_law ka_rope_laws[], ka_conv2d_laws[], ka_fft_laws[];

#endif
