/* Makes the workload's memory image. */
#include "base/random.h"
#include "vliw/workload.h"

#include <inttypes.h>
#include <string.h>

const ka_vliw_workload ka_vliw_standard_workload = {
    .height = 10, .rounds = 16, .batch = 256, .seed = 123};

/* Matsumoto and Nishimura's MT19937, which is what Python's `random` uses. */
enum { DEGREE = 624, MIDDLE = 397 };

typedef struct twister {
    uint32_t state[DEGREE];
    int next;
} twister;

/* Steps round the state while seeding, which keeps word 0 a copy of the last. */
static int advance(uint32_t *state, int i)
{
    if (i + 1 < DEGREE)
        return i + 1;
    state[0] = state[i];
    return 1;
}

static uint32_t fold(uint32_t word)
{
    return word ^ word >> 30;
}

/* Python's key is the seed's magnitude, in as few 32-bit words as hold it. */
static void twister_seed(twister *random, int64_t seed)
{
    uint64_t key = seed < 0 ? 0 - (uint64_t)seed : (uint64_t)seed;
    uint32_t key_words = key >> 32 ? 2 : 1, *state = random->state;
    state[0] = 19650218;
    for (uint32_t i = 1; i < DEGREE; i++)
        state[i] = 1812433253U * fold(state[i - 1]) + i;
    int i = 1;
    for (uint32_t step = 0; step < DEGREE; step++, i = advance(state, i)) {
        uint32_t word = step % key_words;
        state[i] = (state[i] ^ fold(state[i - 1]) * 1664525U) + (uint32_t)(key >> 32 * word) + word;
    }
    for (int step = 1; step < DEGREE; step++, i = advance(state, i))
        state[i] = (state[i] ^ fold(state[i - 1]) * 1566083941U) - (uint32_t)i;
    state[0] = 0x80000000U;
    random->next = 0;
}

static uint32_t twister_bits(twister *random)
{
    uint32_t *state = random->state;
    int i = random->next;
    random->next = (i + 1) % DEGREE;
    uint32_t y = (state[i] & 0x80000000U) | (state[random->next] & 0x7fffffffU);
    y = state[i] = state[(i + MIDDLE) % DEGREE] ^ y >> 1 ^ (y & 1 ? 0x9908b0dfU : 0);
    y ^= y >> 11;
    y ^= y << 7 & 0x9d2c5680U;
    y ^= y << 15 & 0xefc60000U;
    return y ^ y >> 18;
}

/* randint(0, 2**30 - 1) takes 31 bits, the length of 2**30, until they are in range. */
static void draw(twister *random, uint32_t *words, uint32_t count)
{
    for (uint32_t i = 0; i < count; i += words[i] < 1U << 30)
        words[i] = twister_bits(random) >> 1;
}

int64_t ka_vliw_fresh_seed(void)
{
    return (int64_t)(ka_entropy() >> 11);
}

ka_code ka_vliw_workload_check(const ka_vliw_workload *workload, ka_error *error)
{
    const struct {
        const char *name;
        int64_t value, low, high;
    } sizes[] = {{"height", workload->height, 0, KA_VLIW_MAX_HEIGHT},
                 {"rounds", workload->rounds, 1, KA_VLIW_MAX_WALKS},
                 {"batch", workload->batch, 1, KA_VLIW_MAX_BATCH}};
    for (int i = 0; i < KA_COUNT(sizes); i++)
        if (sizes[i].value < sizes[i].low || sizes[i].value > sizes[i].high)
            return ka_fail(error, KA_INVALID,
                           "%s must be from %" PRId64 " to %" PRId64 ", not %" PRId64,
                           sizes[i].name, sizes[i].low, sizes[i].high, sizes[i].value);
    if (workload->rounds * workload->batch > KA_VLIW_MAX_WALKS)
        return ka_fail(error, KA_INVALID,
                       "rounds times batch is %" PRId64 ", above the limit of %d",
                       workload->rounds * workload->batch, KA_VLIW_MAX_WALKS);
    return KA_OK;
}

ka_code ka_vliw_image_make(const ka_vliw_workload *workload, ka_vliw_words *image, ka_error *error)
{
    KA_TRY(ka_vliw_workload_check(workload, error));
    ka_vliw_header header = {
        .rounds = (uint32_t)workload->rounds,
        .nodes = (2U << workload->height) - 1,
        .batch = (uint32_t)workload->batch,
        .height = (uint32_t)workload->height,
        .nodes_at = sizeof header / sizeof(uint32_t) + workload->extra_room,
    };
    header.indices_at = header.nodes_at + header.nodes;
    header.values_at = header.indices_at + header.batch;
    uint32_t room_at = header.values_at + header.batch;
    int64_t words = room_at + (workload->extra_room ? header.nodes + 2 * header.batch + 48 : 0);

    image->count = 0;
    if (!KA_RESERVE(*image, words))
        return ka_fail_memory(error);
    image->count = words;
    memset(image->items, 0, (size_t)words * sizeof *image->items);
    memcpy(image->items, &header, sizeof header);
    if (workload->extra_room)
        image->items[header.nodes_at - 1] = room_at;
    twister random;
    twister_seed(&random, workload->seed);
    draw(&random, image->items + header.nodes_at, header.nodes);
    draw(&random, image->items + header.values_at, header.batch);
    return KA_OK;
}

void ka_vliw_image_sizes(const ka_vliw_words *memory, ka_vliw_workload *workload)
{
    ka_vliw_header header;
    if ((size_t)memory->count * sizeof *memory->items < sizeof header)
        return;
    memcpy(&header, memory->items, sizeof header);
    if (header.height > KA_VLIW_MAX_HEIGHT || header.nodes != (2U << header.height) - 1 ||
        header.indices_at != header.nodes_at + header.nodes)
        return;
    workload->height = header.height;
    workload->rounds = header.rounds;
    workload->batch = header.batch;
}
