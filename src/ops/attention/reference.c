/* The forward reference. A unit is some blocks of one sequence's queries. Keys and values are held
 * transposed, so that every loop runs along the keys.
 *
 * With s a final score, p its share, V a column of values and o the output:
 *
 *     a      = 4 + |s| + |max s| + R(scale*q*k)          how far a share can move, relative to it
 *     g(o)   = sum(p*a*|V - o|) + R(p*V) + |o|*(4 + R(p) + up/2)
 *     g(lse) = sum(p*a) + R(p) + up/2 + 4 + |lse|
 *
 * A softcap multiplies R(scale*q*k) by its slope, and adds its own gauge. A sink is one more key,
 * whose V is 0. m pays for rounding each score and each share to storage. */
#include "ops/attention/attention.h"
#include "ops/attention/softcap.h"

#include "ops/gauge.h"

#include <math.h>

enum { BLOCK_QUERIES = 32, FEWEST_JUDGED_BLOCKS = 3 };

/* Past this many multiplications, only some of each sequence's queries are judged. */
static const double most_multiplications = 0x1p28;

static int64_t judged_blocks(const ka_task *task, int64_t queries)
{
    int64_t blocks = ka_ceil_div(queries, BLOCK_QUERIES);
    if (task->whole || blocks <= FEWEST_JUDGED_BLOCKS)
        return blocks;
    double share = fmin(most_multiplications / (ka_task_flops(task) / 4 + 1), 1);
    return ka_max((int64_t)(share * (double)blocks), FEWEST_JUDGED_BLOCKS);
}

static int64_t mean_queries(const ka_task *task)
{
    int64_t sequences = ka_attention_form_of(task)->count(task);
    return ka_ceil_div(ka_tensor_rows(&task->tensors[Q]), ka_max(sequences, 1));
}

bool ka_attention_sampled(const ka_task *task)
{
    int64_t queries = mean_queries(task);
    return judged_blocks(task, queries) < ka_ceil_div(queries, BLOCK_QUERIES);
}

/* A sequence that is longer than the mean gives each of its units several blocks. */
static int64_t units_in_a_sequence(const ka_task *task)
{
    return ka_max(judged_blocks(task, mean_queries(task)), 1);
}

int64_t ka_attention_units(const ka_task *task)
{
    return ka_attention_form_of(task)->count(task) * units_in_a_sequence(task);
}

/* The first block, the last, and one from each of equal bands between. */
static int64_t block_of(uint64_t key, int64_t index, int64_t judged, int64_t blocks)
{
    if (index == 0 || index == judged - 1)
        return index ? blocks - 1 : 0;
    ka_random random = {key};
    return ka_random_int(&random, index * blocks / judged, (index + 1) * blocks / judged - 1);
}

/* One query against the keys that it sees. */
typedef struct query {
    ka_eval *eval;
    int64_t depth, keys, pitch;
    double softcap, sink; /**< 0 and -inf for none */
    const double *k, *v;  /**< [depth][pitch] */
    const double *q;
    double *score, *norm; /**< of each key's terms scale*q*k: their sum, and their 2-norm */
    double *slope;        /**< of the softcap */
    double *p, top, total;
    double *pull, sink_pull; /**< how far each share can move, in units of u */
    double sum_gauge;        /**< of the shares' total; negative until refined */
    double *rounded, *lost, *spare, sink_rounded;
    ka_draft out;
} query;

/* `pull` arrives holding each score's sum gauge. A score's error moves its share in proportion,
 * until the error nears 1; from there the share itself may be far larger than it should be. */
static void finish_pulls(query *at)
{
    const ka_arithmetic *arithmetic = &at->eval->arithmetic;
    for (int64_t j = 0; at->softcap > 0 && j < at->keys; j++)
        at->pull[j] = at->pull[j] * at->slope[j] + ka_softcap_gauge(at->softcap);
    for (int64_t j = 0; j < at->keys; j++)
        at->pull[j] += 4 + fabs(at->score[j]) + fabs(at->top);
    double slack =
        (8 * arithmetic->u + 2 * arithmetic->declared) * at->eval->rows->max(at->pull, at->keys);
    const double *share = at->p;
    if (slack > 0.125) {
        for (int64_t j = 0; j < at->keys; j++) {
            double power = at->score[j] - at->top + slack - log(at->total);
            at->spare[j] = power < 0 ? power : 0;
        }
        at->eval->maths->exp(at->spare, at->spare, at->keys);
        share = at->spare;
    }
    at->eval->rows->multiply(at->pull, share, at->pull, at->keys);
    if (at->sink > -INFINITY)
        at->sink_pull = (4 + fabs(at->sink) + fabs(at->top)) *
                        fmin(exp(at->sink - at->top + (slack > 0.125 ? slack : 0)) / at->total, 1);
}

static void refine_pulls(query *at)
{
    if (at->sum_gauge >= 0)
        return;
    for (int64_t j = 0; j < at->keys; j++) {
        for (int64_t i = 0; i < at->depth; i++)
            at->spare[i] = at->q[i] * at->k[i * at->pitch + j];
        at->pull[j] = ka_gauge_sum(at->eval, at->spare, at->depth);
    }
    finish_pulls(at);
    /* A kernel may start its total from the sink, and every later addition rounds at that size. */
    bool sunk = at->sink > -INFINITY;
    at->spare[0] = exp(at->sink - at->top) / at->total;
    memcpy(at->spare + sunk, at->p, (size_t)at->keys * sizeof *at->p);
    at->sum_gauge = ka_gauge_sum(at->eval, at->spare, at->keys + sunk) +
                    (double)ka_gauge_rises(at->score, at->keys) / 2;
}

/* With s a score, p its share, V a column of values, o the output, and `up` the number of rises of
 * a running maximum:
 *
 *     a = 4 + |s| + |max s| + R(scale*q*k)                            a score's pull
 *     g = sum(p*a*|V - o|) + R(p*V) + |o|*(4 + R(p) + up/2)
 *     m = |o| + 2*norm(p*V), plus the effect of rounding each score
 *
 * A sink counts as a key whose value is 0. */
static double whole_gauge(void *context, int64_t d)
{
    query *at = context;
    const ka_rows *rows = at->eval->rows;
    refine_pulls(at);
    const double *v = at->v + d * at->pitch;
    double o = at->out.value[d];
    rows->multiply(at->p, v, at->spare, at->keys);
    /* A weight that underflows may be flushed to zero, and its whole term goes with it. */
    const ka_arithmetic *arithmetic = &at->eval->arithmetic;
    double flushed = 0;
    for (int64_t j = 0; j < at->keys; j++)
        flushed += at->p[j] < arithmetic->floor ? fabs(at->spare[j]) : 0;
    return rows->spread(at->pull, v, o, at->keys).reach +
           ka_gauge_sum(at->eval, at->spare, at->keys) +
           fabs(o) * (4 + at->sum_gauge + at->sink_pull) + flushed / (4 * arithmetic->u);
}

/* `score` and `norm` arrive holding the sums of the terms and of their squares. Leaves in `pull`
 * the cheap gauge of each sum, and in `rounded` what storing it costs the final score. */
static void finish_scores(query *at)
{
    const ka_arithmetic *arithmetic = &at->eval->arithmetic;
    double root = sqrt((double)at->depth);
#pragma omp simd
    for (int64_t j = 0; j < at->keys; j++) {
        at->rounded[j] = fabs(at->score[j]) + sqrt(at->norm[j]);
        at->pull[j] = root * at->rounded[j];
    }
    if (!(at->softcap > 0))
        return;
    ka_softcap_apply(at->eval, at->softcap, at->score, at->slope, at->keys);
    double coarseness = 4 * (root * arithmetic->u + arithmetic->declared + arithmetic->u_storage);
    for (int64_t j = 0; j < at->keys; j++) {
        at->slope[j] = ka_softcap_slope(at->softcap, at->slope[j], coarseness * at->rounded[j]);
        at->rounded[j] = at->rounded[j] * at->slope[j] + fabs(at->score[j]);
    }
}

/* As in finish_pulls(): once storing can move a score by about 1, its share may grow many times. */
static double share_once_rounded(const query *at, int64_t j)
{
    double moved = 2 * at->eval->arithmetic.u_storage * at->rounded[j];
    return moved > 0.125 ? fmin(exp(at->score[j] - at->top + moved) / at->total, 1) : at->p[j];
}

static void weigh_keys(query *at)
{
    const ka_eval *eval = at->eval;
    int64_t n = at->keys;
    finish_scores(at);
    at->top = fmax(eval->rows->max(at->score, n), at->sink);
    eval->rows->affine(at->score, 1, -at->top, at->p, n);
    eval->maths->exp(at->p, at->p, n);
    double sunk = at->sink == -INFINITY ? 0 : exp(at->sink - at->top);
    at->total = eval->rows->sum(at->p, n) + sunk;
    eval->rows->affine(at->p, 1 / at->total, 0, at->p, n);
    at->sink_rounded = sunk > 0 ? sunk / at->total * (fabs(at->sink) + fabs(at->top)) : 0;
    for (int64_t j = 0; eval->arithmetic.u_storage > 0 && j < n; j++)
        at->rounded[j] *= share_once_rounded(at, j);
    int64_t losable = eval->arithmetic.underflow > 0 ? n : 0;
#pragma omp simd
    for (int64_t j = 0; j < losable; j++) {
        double scaled = 0x1p25 * at->p[j];
        at->lost[j] = scaled < 1 ? scaled : 1;
    }
    finish_pulls(at);
    at->sum_gauge = -1;
}

static void draft_outputs(query *at)
{
    const ka_eval *eval = at->eval;
    const ka_rows *rows = eval->rows;
    int64_t n = at->keys;
    double root = sqrt((double)n);
    for (int64_t d = 0; d < at->depth; d++) {
        const double *v = at->v + d * at->pitch;
        double o = rows->dot(at->p, v, n), norm = sqrt(rows->spread(at->p, v, 0, n).squares);
        at->out.value[d] = o;
        at->out.g[d] = rows->spread(at->pull, v, o, n).reach + root * (2 * fabs(o) + norm) +
                       (4 + at->sink_pull) * fabs(o);
        if (eval->arithmetic.u_storage > 0)
            at->out.m[d] = fabs(o) * (1 + at->sink_rounded) +
                           2 * (norm + sqrt(rows->spread(at->rounded, v, o, n).squares));
        if (eval->arithmetic.underflow > 0)
            at->out.f[d] = rows->spread(at->lost, v, 0, n).reach;
    }
}

static void excuse_wide_scores(const query *at, ka_expected *expected)
{
    const ka_eval *eval = at->eval;
    double widest = 0;
    for (int64_t j = 0; eval->arithmetic.u_storage > 0 && j < at->keys; j++)
        widest = fabs(at->score[j]) > widest ? fabs(at->score[j]) : widest;
    if (widest > 32) {
        double unscaled = widest / fmin(fabs(eval->task->attrs[SCALE]), 1);
        expected->excuse = "scores beyond 32, which are coarse once rounded to 16 bits";
        expected->excuses_non_finite = ka_arithmetic_overflows(&eval->arithmetic, unscaled);
    }
}

/* g = sum(p*a) + R(p) + up/2 + 4 + |lse|; m = 1, plus the effect of rounding each score. */
static double lse_gauge(void *context, int64_t unused)
{
    (void)unused;
    query *at = context;
    refine_pulls(at);
    return at->eval->rows->sum(at->pull, at->keys) + at->sink_pull + at->sum_gauge + 4 +
           fabs(at->top + log(at->total));
}

/* `excused` has the output's excuse, which covers this too. */
static void emit_lse(query *at, int64_t row, const ka_expected *excused)
{
    const ka_rows *rows = at->eval->rows;
    double value = at->top + log(at->total);
    double g = rows->sum(at->pull, at->keys) + 4 + fabs(value);
    double m = 1 + rows->sum(at->rounded, at->keys) + at->sink_rounded;
    double f = at->eval->arithmetic.underflow > 0 ? rows->sum(at->lost, at->keys) : 0;
    ka_eval_emit(at->eval, ka_attention_form_of(at->eval->task)->lse, row, 1,
                 &(ka_expected){&value, &g, &m, &f, .refine = lse_gauge, .context = at,
                                .excuse = excused->excuse,
                                .excuses_non_finite = excused->excuses_non_finite});
}

/* With no key, the output is zeros, and the total is the sink's alone. */
static void emit_blind_query(query *at, int64_t row)
{
    const ka_task *task = at->eval->task;
    const ka_attention_form *form = ka_attention_form_of(task);
    memset(at->out.value, 0, (size_t)at->depth * sizeof *at->out.value);
    ka_eval_emit(at->eval, form->out, row * at->depth, at->depth, &(ka_expected){at->out.value});
    if (!ka_attention_has_lse(task))
        return;
    ka_expected lse = {&at->sink, &(double){4 + fabs(at->sink)}, &(double){1 + fabs(at->sink)}};
    if (at->sink == -INFINITY && ka_tensor_get(&task->tensors[form->lse], row) == INFINITY) {
        lse.excuse = "queries that see no key, whose lse is +inf, not -inf";
        lse.excuses_non_finite = true;
    }
    ka_eval_emit(at->eval, form->lse, row, 1, &lse);
}

static void emit_query(query *at, int64_t row)
{
    const ka_task *task = at->eval->task;
    weigh_keys(at);
    draft_outputs(at);
    ka_expected expected = ka_draft_expected(at->out);
    expected.refine = whole_gauge;
    expected.context = at;
    excuse_wide_scores(at, &expected);
    ka_eval_emit(at->eval, ka_attention_form_of(task)->out, row * at->depth, at->depth, &expected);
    if (ka_attention_has_lse(task))
        emit_lse(at, row, &expected);
}

/* Those keys of a sequence that a unit's queries see, and room to work on them. */
typedef struct window {
    ka_keys keys;
    const double *k, *v;
    int64_t rows; /**< of `sums`, and as many again of their squares */
    double *q, *sums;
} window;

/* A decoding step has one query and may have very many keys, so it needs no room for a panel. */
static void score_alone(const window *w, int64_t depth, int64_t pitch)
{
    for (int64_t d = 0; d < depth; d++) {
#pragma omp simd
        for (int64_t j = 0; j < pitch; j++) {
            double term = w->q[d] * w->k[d * pitch + j];
            w->sums[j] += term;
            w->sums[pitch + j] += term * term;
        }
    }
}

/* As many queries from `first` as a panel has rows, or those that are left. */
static void emit_panel(query *at, const window *w, const ka_sequence *s, int64_t first)
{
    const ka_eval *eval = at->eval;
    int64_t count = ka_min(KA_PANEL_ROWS, s->queries - first), depth = at->depth;
    int64_t cells = w->rows * at->pitch;
    for (int64_t i = 0; i < count; i++)
        ka_eval_read(eval, &eval->task->tensors[Q], ka_sequence_query_row(s, first + i) * depth,
                     depth, w->q + i * depth);
    eval->rows->affine(w->q, eval->task->attrs[SCALE], 0, w->q, count * depth);
    memset(w->sums, 0, 2 * (size_t)cells * sizeof *w->sums);
    if (w->rows == 1)
        score_alone(w, depth, at->pitch);
    else
        eval->rows->panel(&(ka_panel){w->q, w->k, depth, 1, KA_PANEL_ROWS, at->pitch, depth,
                                      w->sums, w->sums + cells});
    for (int64_t i = 0; i < count; i++) {
        ka_keys seen = ka_sequence_seen(s, first + i);
        int64_t skipped = seen.first - w->keys.first;
        at->keys = seen.end - seen.first;
        at->q = w->q + i * depth;
        at->k = w->k + skipped;
        at->v = w->v + skipped;
        at->score = w->sums + i * at->pitch + skipped;
        at->norm = at->score + cells;
        (at->keys ? emit_query : emit_blind_query)(at, ka_sequence_query_row(s, first + i));
    }
}

static window open_window(query *at, const ka_sequence *s, ka_keys keys)
{
    ka_eval *eval = at->eval;
    at->pitch = ka_round_up(keys.end - keys.first, KA_PANEL_COLUMNS);
    double **rooms[] = {&at->p, &at->pull, &at->rounded, &at->lost, &at->spare, &at->slope};
    for (int i = 0; i < KA_COUNT(rooms); i++)
        *rooms[i] = ka_eval_room(eval, ka_max(at->pitch + 1, at->depth));
    at->out = ka_eval_draft(eval, at->depth);
    int64_t rows = s->queries == 1 ? 1 : KA_PANEL_ROWS;
    return (window){keys,
                    ka_sequence_load_keys(eval, s, K, keys, at->pitch),
                    ka_sequence_load_keys(eval, s, V, keys, at->pitch),
                    rows,
                    ka_eval_filled(eval, KA_PANEL_ROWS * at->depth, 0),
                    ka_eval_room(eval, 2 * rows * at->pitch)};
}

void ka_attention_reference(ka_eval *eval, int64_t unit)
{
    const ka_task *task = eval->task;
    int64_t parts = units_in_a_sequence(task), part = unit % parts;
    ka_sequence s;
    if (!ka_attention_depth(task) || !ka_attention_form_of(task)->locate(task, unit / parts, &s))
        return;
    int64_t blocks = ka_ceil_div(s.queries, BLOCK_QUERIES), judged = judged_blocks(task, s.queries);
    int64_t begin = part * judged / parts, end = (part + 1) * judged / parts;
    if (begin == end)
        return;
    uint64_t key = ka_key(task->key, unit);
    int64_t first = block_of(key, begin, judged, blocks) * BLOCK_QUERIES;
    int64_t last = ka_min((block_of(key, end - 1, judged, blocks) + 1) * BLOCK_QUERIES, s.queries);

    const ka_tensor *sink = ka_attention_sink(task);
    query at = {.eval = eval, .depth = ka_attention_depth(task), .softcap = s.softcap};
    at.sink = sink ? ka_tensor_get(sink, s.head) : -INFINITY;
    window w = open_window(
        &at, &s, (ka_keys){ka_sequence_seen(&s, first).first, ka_sequence_seen(&s, last - 1).end});
    for (int64_t index = begin; index < end; index++) {
        first = block_of(key, index, judged, blocks) * BLOCK_QUERIES;
        for (int64_t i = first; i < ka_min(first + BLOCK_QUERIES, s.queries); i += KA_PANEL_ROWS)
            emit_panel(&at, &w, &s, i);
    }
}

/* A kernel may move its output towards each new value, as in out += share*(v - out), which leaves
 * the rounding of values whose final share is nothing. */
double ka_attention_blended_gauge(const ka_task *task)
{
    const ka_attention_form *form = ka_attention_form_of(task);
    int64_t depth = ka_attention_depth(task);
    double largest = 0;
    ka_sequence s;
    for (int64_t index = 0; index < form->count(task) && form->locate(task, index, &s); index++) {
        ka_keys keys = ka_sequence_reach(&s);
        for (int64_t j = keys.first; j < keys.end; j++)
            for (int64_t d = 0, start = ka_sequence_key_row(&s, j) * depth; d < depth; d++)
                largest = fmax(largest, fabs(ka_tensor_get(&task->tensors[V], start + d)));
    }
    return 2 * largest;
}
