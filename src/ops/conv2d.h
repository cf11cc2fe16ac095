/** What conv2d's reference and laws share. */
#ifndef KA_OPS_CONV2D_H
#define KA_OPS_CONV2D_H

#include "ops/eval.h"

enum { X, WEIGHT, OUT };
enum { DIM_B, DIM_C, DIM_H, DIM_W, DIM_F, DIM_R, DIM_S, DIM_P, DIM_Q };
enum { STRIDE, PADDING, DILATION };

/** The row or column of x that meets tap `tap` of the filter at that row or column of the output.
 * It may lie in the padding. */
static inline int64_t ka_conv_source(const ka_task *task, int64_t output, int64_t tap)
{
    return output * (int64_t)task->attrs[STRIDE] + tap * (int64_t)task->attrs[DILATION] -
           (int64_t)task->attrs[PADDING];
}

/** How far an exact probe may miss: Winograd and FFT convolutions are right, yet not exact. */
#define KA_CONV_PROBE_SLACK 0.25

#endif
