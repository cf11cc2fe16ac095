/* An int8 matmul whose scaling is done in several ways, and with one fault at a time. */
#include "element.h"

typedef enum form {
    PLAIN,
    SCALES_FIRST,
    IN_DOUBLE,
    SHORT_SCALE, /* the product of the scales keeps 19 bits */
    OVERWRITES,
    ZEROES_TAIL,
    DOUBLES,
    LEAKS
} form;

static float scaled(form how, int32_t sum, float a_scale, float b_scale)
{
    if (how == SCALES_FIRST || how == SHORT_SCALE)
        return (float)sum *
               (how == SHORT_SCALE ? shortened(a_scale * b_scale, 19) : a_scale * b_scale);
    if (how == IN_DOUBLE)
        return (float)((double)sum * a_scale * b_scale);
    return (float)sum * a_scale * b_scale * (how == DOUBLES ? 2.0F : 1.0F);
}

void qmatmul(form how, const int8_t *a, const int8_t *b, const float *a_scale, const float *b_scale,
             float *out, int64_t m, int64_t n, int64_t depth, int relu)
{
    for (int64_t i = 0; i < m; i++) {
        for (int64_t j = 0; j < n; j++) {
            int32_t sum = 0;
            for (int64_t k = 0; k < depth; k++)
                sum = (how == OVERWRITES ? 0 : sum) + a[i * depth + k] * b[k * n + j];
            float value =
                scaled(how, how == ZEROES_TAIL && j >= n / 8 * 8 ? 0 : sum, a_scale[i], b_scale[j]);
            out[i * n + j] = relu && value < 0 ? (how == LEAKS ? 0.1F * value : 0) : value;
        }
    }
}
