#include "ops/eval.h"
#include "ops/laws/laws.h"

#include <math.h>

enum { X, COS_TABLE, SIN_TABLE, OUT };
enum { DIM_H, DIM_M, DIM_D };
enum { INTERLEAVED };

/* Unrelated angles, so that no entry can stand in for another. The half-angle form needs no libm,
 * which keeps a seed's inputs the same on every machine. */
static void fill_tables(ka_task *task, ka_random *random)
{
    for (int64_t i = 0; i < task->tensors[COS_TABLE].count; i++) {
        double t = 2 * ka_random_real(random) - 1;
        double factor = (ka_random_one_in(random, 2) ? 1 : -1) / (1 + t * t);
        ka_tensor_set(&task->tensors[COS_TABLE], i, (1 - t * t) * factor);
        ka_tensor_set(&task->tensors[SIN_TABLE], i, 2 * t * factor);
    }
}

/* g = m = |x1*cos| + |x2*sin|. */
static void reference(ka_eval *eval, int64_t unit)
{
    const ka_task *task = eval->task;
    ka_block block = ka_eval_block(task, unit);
    int64_t pairs = block.columns / 2;
    int64_t step = task->attrs[INTERLEAVED] != 0 ? 2 : 1, apart = step == 2 ? 1 : pairs;
    const double *x = ka_eval_load(eval, X, block.offset, block.count);
    double *cosines = ka_eval_room(eval, pairs), *sines = ka_eval_room(eval, pairs);
    double *value = ka_eval_room(eval, block.count), *g = ka_eval_room(eval, block.count);
    for (int64_t row = 0; row < block.rows; row++) {
        int64_t position = (block.first_row + row) % task->dims[DIM_M];
        ka_eval_read(eval, &task->tensors[COS_TABLE], position * pairs, pairs, cosines);
        ka_eval_read(eval, &task->tensors[SIN_TABLE], position * pairs, pairs, sines);
        for (int64_t d = 0; d < pairs; d++) {
            int64_t i = row * block.columns + d * step, j = i + apart;
            value[i] = x[i] * cosines[d] - x[j] * sines[d];
            value[j] = x[j] * cosines[d] + x[i] * sines[d];
            g[i] = fabs(x[i] * cosines[d]) + fabs(x[j] * sines[d]);
            g[j] = fabs(x[j] * cosines[d]) + fabs(x[i] * sines[d]);
        }
    }
    const double *f = eval->arithmetic.underflow > 0 ? ka_eval_filled(eval, block.count, 2) : NULL;
    ka_eval_emit(eval, OUT, block.offset, block.count,
                 &(ka_expected){.value = value, .g = g, .m = g, .f = f, .d = g});
}

static bool is_even(ka_task *task)
{
    return task->dims[DIM_D] % 2 == 0;
}

const ka_op ka_op_rope = {
    .name = "rope",
    .summary = "rotates pairs (d, d + D/2), or (2d, 2d + 1) when interleaved; D is even",
    .signature = "x[H,M,D] cos_table[M,D/2] sin_table[M,D/2] -> out[H,M,D]",
    .attrs = (const ka_attr[]){{"interleaved", KA_ATTR_FLAG}, {0}},
    .dim_rules = (const ka_dim_rule[]){{"H", .typical = 4}, {"D", .step = 2}, {0}},
    .inputs = {[COS_TABLE] = {KA_INPUT_OWN}, [SIN_TABLE] = {KA_INPUT_OWN}},
    .long_dim = "H",
    .derive = is_even,
    .finish = fill_tables,
    .reference = reference,
    .flops_each = 3,
    .laws = ka_rope_laws,
};
