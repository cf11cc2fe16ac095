/* Cancelling pairs. Each k has a slot, (multiplier*k + shift) mod K. The first few slots are free
 * and hold values from {-2, -1, 1, 2}. The rest go in twos, whose products are +1 and -1. */
#include "base/coprime.h"
#include "ops/product/product.h"

enum { A, B, SHUFFLE = 1000 };

typedef struct shuffle {
    int64_t depth, multiplier, shift, free_count;
} shuffle;

static shuffle shuffle_of(int64_t depth, uint64_t key)
{
    ka_random random = {ka_key(key, SHUFFLE)};
    /* Seven or eight free terms keep the outputs within +-32, and the reference cheap. */
    shuffle s = {.depth = depth, .free_count = ka_min(depth, 8 - depth % 2)};
    s.shift = ka_random_int(&random, 0, depth - 1);
    s.multiplier = ka_coprime_below(ka_random_int(&random, 1, ka_min(depth, 1 << 20)), depth);
    return s;
}

/* Every row of a task asks for the same one, and finding it costs more than a short row. */
static shuffle latest_shuffle(int64_t depth, uint64_t key)
{
    static _Thread_local shuffle latest;
    static _Thread_local uint64_t latest_key;
    if (latest.depth != depth || latest_key != key) {
        latest = shuffle_of(depth, key);
        latest_key = key;
    }
    return latest;
}

static int64_t slot_of(const shuffle *s, int64_t k)
{
    return (s->multiplier * k + s->shift) % s->depth;
}

static int64_t next_slot(const shuffle *s, int64_t slot)
{
    slot += s->multiplier;
    return slot >= s->depth ? slot - s->depth : slot;
}

void ka_product_find_free(ka_product *product, uint64_t key)
{
    product->free_count = 0;
    if (product->depth == 0)
        return;
    /* The inverse of the multiplier, by Euclid, leads from a slot back to its k. */
    shuffle s = latest_shuffle(product->depth, key);
    int64_t inverse = 0, next_inverse = 1;
    for (int64_t rest = s.depth, next = s.multiplier % s.depth; next;) {
        int64_t times = rest / next, held = next, held_inverse = next_inverse;
        next = rest - times * next;
        next_inverse = inverse - times * next_inverse;
        rest = held;
        inverse = held_inverse;
    }
    for (int64_t slot = 0; slot < s.free_count; slot++) {
        __int128 k = (__int128)(slot - s.shift) * inverse % s.depth;
        product->free[product->free_count++] = (int64_t)(k < 0 ? k + s.depth : k);
    }
}

/* The slots of a pair share their random bits. */
static inline uint64_t group_of(const shuffle *s, int64_t slot)
{
    return (uint64_t)(slot < s->free_count ? slot : (slot + s->free_count) >> 1);
}

/* `counter` is key + (2^32*line + group)*KA_GOLDEN. */
static inline double value_at(const shuffle *s, uint64_t counter, int64_t slot, bool is_b)
{
    static const double choices[] = {1, -1, 2, -2};
    uint64_t bits = (counter ^ counter >> 32) * 0xbf58476d1ce4e5b9ULL;
    if (__builtin_expect(slot < s->free_count, false))
        return choices[bits >> 62];
    return choices[(bits >> 63) ^ ((slot - s->free_count) & is_b)];
}

void ka_product_fill_pairs(const ka_product *product, const ka_span *span, double *values)
{
    bool is_b = span->tensor == B;
    shuffle s = latest_shuffle(product->depth, span->task->key);
    uint64_t key = ka_key(span->task->key, SHUFFLE + 1 + is_b);
    int64_t row = span->row - span->task->origin;
    const uint64_t next_line = KA_GOLDEN << 32;
    int64_t count = span->count;
    if (is_b ? product->transpose_b : !product->transpose_a) {
        uint64_t start = key + (uint64_t)row * next_line;
        int64_t slot = slot_of(&s, span->first);
        for (int64_t j = 0; j < count; j++, slot = next_slot(&s, slot))
            values[j] = value_at(&s, start + group_of(&s, slot) * KA_GOLDEN, slot, is_b);
        return;
    }
    int64_t slot = slot_of(&s, row % s.depth), line = row / s.depth * span->length + span->first;
    uint64_t counter = key + (uint64_t)line * next_line + group_of(&s, slot) * KA_GOLDEN;
    for (int64_t j = 0; j < count; j++, counter += next_line)
        values[j] = value_at(&s, counter, slot, is_b);
}
