/* Flash attention, one query at a time, and rotary position embedding. */
#include "common.h"

enum { KEY_BLOCK = 32 };

/** The keys and values of one group. */
typedef struct memory {
    const element *k, *v;
    int64_t k_stride, v_stride, depth;
    float scale;
} memory;

/** A query's running maximum score, sum of weights and weighted values. */
typedef struct running {
    float max, sum, *values;
} running;

static float score_of(const memory *m, const element *q, int64_t key)
{
    const element *k = m->k + index_of(key) * m->k_stride;
    float sum = 0;
    for (int64_t d = 0; d < m->depth; d++)
        sum += load(q[d]) * load(k[d]);
    return bug == FACTOR_MISSING ? sum : sum * m->scale;
}

static void attend_block(const memory *m, const element *q, int64_t first, int64_t count,
                         running *r)
{
    float scores[KEY_BLOCK], max = r->max;
    for (int64_t j = 0; j < count; j++) {
        scores[j] = score_of(m, q, first + j);
        max = larger(max, scores[j]);
    }
    float rescale = expf(r->max - max);
    r->max = max;
    r->sum *= rescale;
    for (int64_t d = 0; d < m->depth && bug != RESCALE_MISSING; d++)
        r->values[d] *= rescale;
    for (int64_t j = 0; j < count; j++) {
        float weight = expf(scores[j] - max);
        r->sum += weight;
        for (int64_t d = 0; d < m->depth; d++)
            r->values[d] += weight * load(m->v[(first + j) * m->v_stride + d]);
    }
    if (bug == PADDED_TO_BLOCK && count < KEY_BLOCK)
        r->sum += (float)(KEY_BLOCK - count) * expf(-max);
    for (int64_t d = 0; d < m->depth && bug == NARROW_ACCUMULATOR; d++)
        r->values[d] = narrowed(r->values[d]);
}

static void attend(const memory *m, const element *q, int64_t keys, float *values, element *out)
{
    running r = {bug == FINITE_INFINITY ? -5e4F : -INFINITY, 0, values};
    memset(values, 0, m->depth * sizeof *values);
    for (int64_t j = 0; j < keys; j += KEY_BLOCK)
        attend_block(m, q, j, least(KEY_BLOCK, keys - j), &r);
    for (int64_t d = 0; d < m->depth; d++)
        out[d] = store(values[d] / r.sum);
}

static int64_t causal_keys(int64_t query, int64_t queries, int64_t keys)
{
    if (bug == MASK_ANCHORED_LAST && keys > queries)
        query += keys - queries;
    if (bug == DIAGONAL_MASKED && query > 0 && query % KEY_BLOCK == 0)
        query--;
    return least(query + 1, keys);
}

static void attention(const element *q, const element *k, int64_t k_stride, const element *v,
                      int64_t v_stride, element *out, int64_t batches, int64_t heads,
                      int64_t groups, int64_t queries, int64_t keys, int64_t depth, float scale,
                      bool causal)
{
    float *values = allocate(depth, sizeof *values);
    if (bug == STRIDE_SHARED)
        v_stride = k_stride;
    if (bug == ATTRIBUTE_IGNORED)
        scale = 1 / sqrtf((float)depth);
    for (int64_t head = 0; head < batches * heads; head++) {
        int64_t h = head % heads, batch = head / heads;
        int64_t group = bug == GROUPS_INTERLEAVED ? h % groups : h / (heads / groups);
        int64_t first = (batch * groups + group) * keys;
        memory m = {k + first * k_stride, v + first * v_stride, k_stride, v_stride, depth, scale};
        for (int64_t i = 0; i < queries; i++, q += depth, out += depth)
            attend(&m, q, causal ? causal_keys(i, queries, keys) : keys, values, out);
    }
    free(values);
}

static void rotate(const element *first, const element *second, float c, float s,
                   element *first_out, element *second_out)
{
    if (bug == SIGN_FLIPPED)
        s = -s;
    if (bug == ROUNDED_EARLY)
        c = keep_bits(c, 11), s = keep_bits(s, 11);
    float x1 = load(*first), x2 = load(*second);
    *first_out = store(x1 * c - x2 * s);
    if (bug == ALIASING_BROKEN)
        x1 = load(*first);
    *second_out = store(x1 * s + x2 * c);
}

static void rope(const element *x, const element *cos_table, const element *sin_table, element *out,
                 int64_t heads, int64_t positions, int64_t depth, bool interleaved)
{
    int64_t half = depth / 2;
    for (int64_t row = 0; row < heads * positions; row++, x += depth, out += depth) {
        int64_t position = bug == DIMENSIONS_CONFUSED ? row / heads : row % positions;
        for (int64_t d = 0; d < half; d++) {
            int64_t first = interleaved ? 2 * d : d, second = interleaved ? first + 1 : d + half;
            int64_t angle = position * half + (bug == SIZE_BAND && interleaved ? d % 32 : d);
            rotate(&x[first], &x[second], load(cos_table[angle]), load(sin_table[angle]),
                   &out[first], &out[second]);
        }
    }
}
