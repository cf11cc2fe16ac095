#include "ops/softmax/logits.h"

#include "ops/gauge.h"

#include <math.h>

ka_logits ka_logits_load(ka_eval *eval, int64_t unit)
{
    ka_block block = ka_eval_block(eval->task, unit);
    const double *x = ka_eval_load(eval, 0, block.offset, block.count);
    double *p = ka_eval_room(eval, block.count);
    double *top = ka_eval_room(eval, block.rows), *total = ka_eval_room(eval, block.rows);
    ka_softmax_rows work = {x, block.rows, block.columns, p, top, total};
    /* The next block's logits, and the kernel's outputs for this one. */
    const ka_task *task = eval->task;
    const ka_tensor *upcoming[] = {&task->tensors[0], &task->tensors[task->signature->input_count]};
    for (int k = 0; k < KA_COUNT(upcoming); k++) {
        int64_t first = block.offset + (k ? 0 : block.count);
        bool wanted = upcoming[k]->data && first + block.count <= upcoming[k]->count;
        work.upcoming[k].start = wanted ? ka_tensor_at(upcoming[k], first) : (const char *)x;
        work.upcoming[k].bytes_each = wanted ? ka_dtype_bytes(upcoming[k]->dtype, 1) : 0;
    }
    eval->rows->softmax(&work, eval->maths);
    return (ka_logits){eval, block, x, p, top, total, ka_eval_filled(eval, block.rows, -1)};
}

/* The error of the total: its terms' own, the summing, each rescale, and taking its log. */
static double row_part(const ka_logits *logits, int64_t row)
{
    int64_t n = logits->block.columns;
    const double *x = logits->x + row * n, *p = logits->p + row * n;
    double terms = 4 + fabs(logits->top[row]);
    for (int64_t j = 0; j < n; j++)
        terms += p[j] > 0 ? p[j] * fabs(x[j]) : 0;
    return terms + ka_gauge_sum(logits->eval, p, n) + (double)ka_gauge_rises(x, n) / 2 +
           log(logits->total[row]);
}

double ka_logits_row_gauge(ka_logits *logits, int64_t row)
{
    if (logits->row_part[row] < 0)
        logits->row_part[row] = row_part(logits, row);
    return 4 + fabs(logits->top[row]) + logits->row_part[row];
}

/* With p the softmax, Z its total, and `up` the number of rises of a running maximum:
 *
 *     a = 4 + |x| + |max|                       the error of one exponent
 *     L = a + sum(p*a) + R(p) + up/2 + ln Z */
double ka_logits_gauge(ka_logits *logits, int64_t i)
{
    if (logits->x[i] == -INFINITY)
        return 0;
    return fabs(logits->x[i]) + ka_logits_row_gauge(logits, i / logits->block.columns);
}

int64_t ka_logits_underflows(const ka_logits *logits, int64_t row)
{
    int64_t n = logits->block.columns, lost = 0;
    double least = logits->eval->arithmetic.underflow / logits->total[row];
    for (int64_t j = 0; j < n; j++)
        lost += logits->p[row * n + j] < least;
    return lost;
}

const char *ka_logits_excuse(const ka_logits *logits, int64_t row)
{
    bool overflows = ka_arithmetic_overflows(&logits->eval->arithmetic, logits->total[row]);
    return overflows ? "rows whose sum of exponentials overflows f16" : NULL;
}

/* The gauge pays for a rounding at the size of the maximum, as in x - (max + log(total)). */
const char *ka_logits_coarse(const ka_logits *logits, int64_t row, int64_t rows)
{
    static const double least_rounding = 0x1p-7;
    for (int64_t i = row; i < row + rows; i++)
        if (fabs(logits->top[i]) * logits->eval->arithmetic.u > least_rounding)
            return "rows with a huge maximum, where few bits are left, as when a logarithm is "
                   "added to it";
    return NULL;
}
