#include "ops/laws/laws.h"
#include "ops/softmax/logits.h"

#include <math.h>

enum { X, OUT };

/* A long row is judged so many elements at a time, which keeps their gauges in the nearest cache.
 */
enum { STRETCH_ELEMENTS = 1024 };

/* Some of a block's elements, from the one at `start`. */
typedef struct stretch {
    ka_logits *logits;
    int64_t start;
} stretch;

/* g = p*L, with L from ka_logits_gauge(); m = 2*p. */
static double softmax_gauge(void *context, int64_t j)
{
    const stretch *s = context;
    return s->logits->p[s->start + j] * ka_logits_gauge(s->logits, s->start + j);
}

/* A block of several rows is one stretch. */
static void softmax_reference(ka_eval *eval, int64_t unit)
{
    const ka_rows *rows = eval->rows;
    const ka_arithmetic *arithmetic = &eval->arithmetic;
    ka_logits logits = ka_logits_load(eval, unit);
    int64_t height = logits.block.rows, length = logits.block.columns;
    int64_t width = height > 1 ? length : ka_min(length, STRETCH_ELEMENTS);
    double *g = ka_eval_room(eval, height * width), *cheap = ka_eval_room(eval, height);
    double *m = arithmetic->u_storage > 0 ? ka_eval_room(eval, height * width) : NULL;
    double *f = arithmetic->underflow > 0 ? ka_eval_room(eval, height * width) : NULL;
    double *d = arithmetic->declared > 0 ? ka_eval_room(eval, height * width) : NULL;
    double *lost = ka_eval_room(eval, height);
    for (int64_t row = 0; row < height; row++)
        cheap[row] = ka_logits_cheap_gauge(&logits, row);
    /* Each exponential below f16's normal range may be lost from the total. */
    for (int64_t row = 0; f && row < height; row++)
        lost[row] = (double)ka_logits_underflows(&logits, row);

    for (int64_t start = 0; start < length; start += width) {
        int64_t n = ka_min(width, length - start);
        const double *x = logits.x + start, *p = logits.p + start;
        /* Once one element of a long row has needed the whole gauge, it is no dearer. */
        if (logits.row_part[0] >= 0)
            cheap[0] = ka_logits_row_gauge(&logits, 0);
        rows->weigh_rows(p, x, cheap, g, height, n);
        if (m)
            rows->affine(p, 2, 0, m, height * n);
        for (int64_t row = 0; f && row < height; row++)
            rows->affine(p + row * n, lost[row], 1, f + row * n, n);
        for (int64_t row = 0; d && row < height; row++)
            rows->weigh(p + row * n, x + row * n, 2 + fabs(logits.top[row]), d + row * n, n);
        if (d)
            rows->affine(d, 0.5, 0, d, height * n);
        ka_eval_emit(eval, OUT, logits.block.offset + start, height * n,
                     &(ka_expected){p, g, m, f, d, .refine = softmax_gauge,
                                    .context = &(stretch){&logits, start},
                                    .coarse = ka_logits_coarse(&logits, 0, height)});
    }
}

const ka_op ka_op_softmax = {
    .name = "softmax",
    .summary = "along each row; -inf masks an entry",
    .signature = "x[M,N] -> out[M,N]",
    .traits = KA_OP_MASKS | KA_OP_LOGITS,
    .long_dim = "M",
    .reference = softmax_reference,
    .flops_each = 5,
    .laws = ka_softmax_laws,
};

/* g = L, from ka_logits_gauge(); m = 1 + |out|. */
static double log_softmax_gauge(void *context, int64_t j)
{
    const stretch *row = context;
    return ka_logits_gauge(row->logits, row->start + j);
}

static void log_softmax_reference(ka_eval *eval, int64_t unit)
{
    ka_logits logits = ka_logits_load(eval, unit);
    int64_t n = logits.block.columns;
    double *value = ka_eval_room(eval, n), *g = ka_eval_room(eval, n), *m = ka_eval_room(eval, n);
    const double *ones = ka_eval_filled(eval, n, 1);
    for (int64_t row = 0; row < logits.block.rows; row++) {
        const double *x = logits.x + row * n;
        double log_total = log(logits.total[row]);
        eval->rows->affine(x, 1, -logits.top[row], value, n);
        eval->rows->weigh(ones, value, 1 + log_total, m, n);
        eval->rows->affine(value, 1, -log_total, value, n);
        eval->rows->weigh(ones, x, ka_logits_cheap_gauge(&logits, row), g, n);
        ka_eval_emit(eval, OUT, logits.block.offset + row * n, n,
                     &(ka_expected){.value = value,
                                    .g = g,
                                    .m = m,
                                    .d = m,
                                    .refine = log_softmax_gauge,
                                    .context = &(stretch){&logits, row * n},
                                    .excuse = ka_logits_excuse(&logits, row),
                                    .excuses_non_finite = true,
                                    .coarse = ka_logits_coarse(&logits, row, 1),
                                    .coarse_floor = 1});
    }
}

const ka_op ka_op_log_softmax = {
    .name = "log_softmax",
    .summary = "along each row; -inf masks an entry",
    .signature = "x[M,N] -> out[M,N]",
    .traits = KA_OP_MASKS | KA_OP_LOGITS,
    .long_dim = "M",
    .reference = log_softmax_reference,
    .flops_each = 5,
    .laws = ka_softmax_laws,
};
