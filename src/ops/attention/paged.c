/* One decoding step over a paged cache. A sequence's queries are the heads of one group. */
#include "ops/attention/attention.h"

#include "base/coprime.h"
#include "ops/positions.h"

#include <math.h>
#include <stdlib.h>

enum { TABLE = V + 1, LENGTH, OUT, LSE };
enum { DIM_B, DIM_H, DIM_D, DIM_P, DIM_S, DIM_G, DIM_T };
enum { WINDOW = SCALE + 1, SOFTCAP };
enum { UNUSED_ENTRY = -1 };

static double usual_scale(const int64_t *dims)
{
    return ka_attention_usual_scale(dims[DIM_D]);
}

static double some_window(const int64_t *dims, ka_random *random)
{
    return ka_attention_some_window(dims[DIM_T] * dims[DIM_S], dims[DIM_S], random);
}

static const ka_attr attrs[] = {
    KA_ATTENTION_SCALE(usual_scale),
    {"window", KA_ATTR_INTEGER, .pick = some_window},
    KA_ATTENTION_SOFTCAP,
    {0},
};

/* Enough for every sequence to be full, and to share nothing. */
static int64_t ample_pages(const int64_t *dims)
{
    return (int64_t)fmin((double)dims[DIM_B] * (double)dims[DIM_T], INT32_MAX);
}

static bool derive(ka_task *task)
{
    const int64_t *dims = task->dims;
    return ka_attention_groups_fit(dims[DIM_H], dims[DIM_G]) && dims[DIM_D] > 0 &&
           dims[DIM_P] > 0 && dims[DIM_S] > 0 && dims[DIM_T] > 0;
}

static int64_t length_of(const ka_task *task, int64_t b)
{
    return (int64_t)ka_tensor_get(&task->tensors[LENGTH], b);
}

static int64_t pages_of(const ka_task *task, int64_t b)
{
    return ka_ceil_div(length_of(task, b), task->dims[DIM_S]);
}

static int64_t page_at(const ka_task *task, int64_t b, int64_t entry)
{
    return (int64_t)ka_tensor_get(&task->tensors[TABLE], b * task->dims[DIM_T] + entry);
}

static int64_t count(const ka_task *task)
{
    return task->dims[DIM_B] * task->dims[DIM_G];
}

static bool locate(const ka_task *task, int64_t index, ka_sequence *s)
{
    const int64_t *dims = task->dims;
    int64_t b = index / dims[DIM_G], sharing = dims[DIM_H] / dims[DIM_G];
    *s = (ka_sequence){.queries = sharing,
                       .first_query = index * sharing,
                       .query_step = 1,
                       .keys = length_of(task, b),
                       .first_key = index % dims[DIM_G],
                       .key_step = dims[DIM_G],
                       .group = index % dims[DIM_G],
                       .table = &task->tensors[TABLE],
                       .first_entry = b * dims[DIM_T],
                       .page_slots = dims[DIM_S],
                       .window = (int64_t)task->attrs[WINDOW],
                       .softcap = task->attrs[SOFTCAP]};
    bool valid = s->keys >= 0 && s->keys <= dims[DIM_T] * dims[DIM_S];
    for (int64_t entry = 0, pages = valid ? pages_of(task, b) : 0; entry < pages; entry++)
        valid &= page_at(task, b, entry) >= 0 && page_at(task, b, entry) < dims[DIM_P];
    return valid;
}

/* Hands out each page once: the nth is (start + n*step) mod pages. */
typedef struct allocator {
    int64_t pages, start, step, taken;
} allocator;

/* Mostly scattered; but also rising or falling, where a kernel may take pages in runs. Starting
 * from an end brings up the first page and the last, however many there are. */
static allocator open_allocator(const ka_task *task, ka_random *random)
{
    int64_t pages = task->dims[DIM_P];
    if (task->in_order >> TABLE & 1)
        return (allocator){pages, 0, 1};
    int64_t scattered = ka_coprime_below(ka_random_int(random, 1, pages), pages);
    const int64_t steps[] = {scattered, scattered, scattered, scattered, 1, pages - 1};
    const int64_t starts[] = {0, pages - 1, pages - 1, ka_random_int(random, 0, pages - 1)};
    int64_t step = task->even ? scattered : KA_RANDOM_PICK(random, steps);
    return (allocator){pages, KA_RANDOM_PICK(random, starts), step};
}

/* A sequence shares a prefix by chance, or because the cache has no room for it. If sharing with
 * the longest does not make room either, it is cut short. */
static void fill_table(ka_task *task, ka_random *random)
{
    allocator cache = open_allocator(task, random);
    bool shares = !ka_positions_are_even(task, TABLE) && ka_random_one_in(random, 3);
    int64_t entries = task->dims[DIM_T], longest = 0;
    for (int64_t b = 0; b < task->dims[DIM_B]; b++) {
        int64_t pages = pages_of(task, b), donor = ka_random_int(random, 0, ka_max(b - 1, 0));
        int64_t most = b && shares ? ka_min(pages, pages_of(task, donor)) : 0;
        int64_t shared = ka_telling_number(random, (ka_limits){0, most}, 0);
        if (pages - shared > cache.pages - cache.taken) {
            donor = longest;
            shared = b ? ka_min(pages, pages_of(task, donor)) : 0;
            pages = ka_min(pages, shared + cache.pages - cache.taken);
            ka_tensor_set(&task->tensors[LENGTH], b,
                          (double)ka_min(length_of(task, b), pages * task->dims[DIM_S]));
        }
        for (int64_t entry = 0; entry < entries; entry++) {
            int64_t page = entry < shared ? page_at(task, donor, entry)
                           : entry < pages
                               ? (cache.start + cache.taken++ * cache.step) % cache.pages
                               : UNUSED_ENTRY;
            ka_tensor_set(&task->tensors[TABLE], b * entries + entry, (double)page);
        }
        longest = pages > pages_of(task, longest) ? b : longest;
    }
}

static void poison(ka_tensor *cache, int64_t first, int64_t count)
{
    size_t bytes = (size_t)ka_dtype_bytes(cache->dtype, count);
    char *start = ka_tensor_at(cache, first);
    if (count)
        ka_tensor_set(cache, first, NAN);
    for (size_t done = (size_t)ka_dtype_bytes(cache->dtype, 1); done < bytes; done *= 2)
        memcpy(start + done, start, done < bytes - done ? done : bytes - done);
}

/* Without the memory to count the used slots, nothing is poisoned, which is still a valid task. */
static void poison_unused_slots(ka_task *task)
{
    int64_t slots = task->dims[DIM_S], each = task->dims[DIM_G] * task->dims[DIM_D];
    int64_t *used = calloc((size_t)task->dims[DIM_P], sizeof *used);
    for (int64_t b = 0; used && b < task->dims[DIM_B]; b++)
        for (int64_t entry = 0, left = length_of(task, b); left > 0; entry++, left -= slots) {
            int64_t page = page_at(task, b, entry);
            used[page] = ka_max(used[page], ka_min(left, slots));
        }
    for (int64_t page = 0; used && page < task->dims[DIM_P]; page++)
        for (int tensor = K; tensor <= V; tensor++)
            poison(&task->tensors[tensor], (page * slots + used[page]) * each,
                   (slots - used[page]) * each);
    free(used);
}

static void finish(ka_task *task, ka_random *random)
{
    fill_table(task, random);
    if (task->attrs[WINDOW] > 0)
        ka_attention_amplify_unseen(task, random);
    poison_unused_slots(task);
}

static double flops(const ka_task *task)
{
    const int64_t *dims = task->dims;
    double keys = (double)dims[DIM_T] * (double)dims[DIM_S];
    return (double)ka_tensor_rows(&task->tensors[Q]) * keys * (4 * (double)dims[DIM_D] + 5);
}

const ka_op ka_op_paged_attention = {
    .name = "paged_attention",
    .summary = "one query for each head; key j < length[b] is slot j % S of page table[b, j / S]",
    .signature = "q[B,H,D] k_cache[P,S,G,D] v_cache[P,S,G,D] table:i32[B,T] length:i32[B] -> "
                 "out[B,H,D] lse?:f32[B,H]",
    .attrs = attrs,
    .dim_rules = (const ka_dim_rule[]){{"B", .typical = 6},
                                       {"H", .typical = 6},
                                       {"D", .typical = 64, .most = 512},
                                       {"P", .typical = 8, .ample = ample_pages},
                                       {"S", .typical = 32, .most = 1024},
                                       {"G", .typical = 4, .divides = "H"},
                                       {"T", .most = KA_ATTENTION_MOST_KEYS},
                                       {0}},
    .inputs = {[K] = {.finished = true},
               [V] = {.finished = true},
               [TABLE] = {KA_INPUT_INDEX, "P", .finished = true, .least = UNUSED_ENTRY},
               [LENGTH] = {KA_INPUT_LENGTH, "T", .finished = true, .tile = "S", .least = 1}},
    .by_name = 1U << LSE,
    .long_dim = "B",
    .state = &(const ka_attention_form){0, OUT, LSE, SOFTCAP, true, count, locate},
    .traits = KA_OP_PRODUCTS | KA_OP_FORWARD_ONLY,
    KA_ATTENTION_FORWARD,
    .derive = derive,
    .finish = finish,
    .flops = flops,
    .laws = ka_paged_attention_laws,
};
