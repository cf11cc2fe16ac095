/* What the workload computes. */
#include "vliw/workload.h"

#include <inttypes.h>
#include <string.h>

const ka_vliw_hash_stage ka_vliw_hash_stages[KA_VLIW_HASH_STAGES] = {
    {KA_VLIW_ADD, 0x7ED55D16, KA_VLIW_ADD, KA_VLIW_SHL, 12},
    {KA_VLIW_XOR, 0xC761C23C, KA_VLIW_XOR, KA_VLIW_SHR, 19},
    {KA_VLIW_ADD, 0x165667B1, KA_VLIW_ADD, KA_VLIW_SHL, 5},
    {KA_VLIW_ADD, 0xD3A2646C, KA_VLIW_XOR, KA_VLIW_SHL, 9},
    {KA_VLIW_ADD, 0xFD7046C5, KA_VLIW_ADD, KA_VLIW_SHL, 3},
    {KA_VLIW_XOR, 0xB55A4F09, KA_VLIW_XOR, KA_VLIW_SHR, 16},
};

typedef struct ka_vliw_walker {
    int64_t rounds_done;
    uint32_t facts[KA_VLIW_FACTS]; /* of the latest */
} ka_vliw_walker;

static void walk(const uint32_t *nodes, uint32_t node_count, uint32_t index, uint32_t value,
                 uint32_t facts[KA_VLIW_FACTS])
{
    facts[KA_VLIW_FACT_INDEX] = index;
    facts[KA_VLIW_FACT_VALUE] = value;
    facts[KA_VLIW_FACT_NODE] = nodes[index];
    value ^= nodes[index];
#pragma GCC unroll 6
    for (int i = 0; i < KA_VLIW_HASH_STAGES; i++) {
        const ka_vliw_hash_stage *stage = &ka_vliw_hash_stages[i];
        value = ka_vliw_compute(stage->join, ka_vliw_compute(stage->mix, value, stage->constant),
                                ka_vliw_compute(stage->shift, value, stage->distance));
        facts[KA_VLIW_FACT_HASH_STAGE + i] = value;
    }
    facts[KA_VLIW_FACT_HASHED] = value;
    facts[KA_VLIW_FACT_NEXT_INDEX] = index = 2 * index + 1 + (value & 1);
    facts[KA_VLIW_FACT_WRAPPED_INDEX] = index < node_count ? index : 0;
}

ka_code ka_vliw_reference_start(ka_vliw_reference *reference, const uint32_t *image, int64_t words,
                                ka_error *error)
{
    *reference = (ka_vliw_reference){.image = image};
    ka_vliw_header *header = &reference->header;
    if ((size_t)words * sizeof *image < sizeof *header)
        return ka_fail(error, KA_INVALID, "%" PRId64 " words are too few for an image", words);
    memcpy(header, image, sizeof *header);
    if ((int64_t)header->nodes_at + header->nodes > words ||
        ka_max(header->indices_at, header->values_at) + header->batch > words)
        return ka_fail(error, KA_INVALID, "the image's header points past its %" PRId64 " words",
                       words);
    for (uint32_t i = 0; i < header->batch; i++)
        if (image[header->indices_at + i] >= header->nodes)
            return ka_fail(error, KA_INVALID, "walker %u starts at node %u, but the tree has %u", i,
                           image[header->indices_at + i], header->nodes);
    reference->walkers = calloc((size_t)header->batch + 1, sizeof *reference->walkers);
    return reference->walkers ? KA_OK : ka_fail_memory(error);
}

void ka_vliw_reference_free(ka_vliw_reference *reference)
{
    free(reference->walkers);
    reference->walkers = NULL;
}

const uint32_t *ka_vliw_reference_facts(ka_vliw_reference *reference, int64_t round, int64_t walker)
{
    const ka_vliw_header *header = &reference->header;
    ka_vliw_walker *state = &reference->walkers[walker];
    uint32_t *facts = state->facts;
    if (!state->rounds_done || state->rounds_done > round + 1) {
        state->rounds_done = 0;
        facts[KA_VLIW_FACT_WRAPPED_INDEX] = reference->image[header->indices_at + walker];
        facts[KA_VLIW_FACT_HASHED] = reference->image[header->values_at + walker];
    }
    for (; state->rounds_done <= round; state->rounds_done++)
        walk(reference->image + header->nodes_at, header->nodes, facts[KA_VLIW_FACT_WRAPPED_INDEX],
             facts[KA_VLIW_FACT_HASHED], facts);
    return facts;
}

int64_t ka_vliw_reference_oracle(void *context, int64_t bundle, const ka_vliw_slot *slot, int lane)
{
    (void)bundle;
    ka_vliw_reference *reference = context;
    const ka_vliw_key *key = &reference->program->keys.items[slot->operands[1] + lane];
    if (key->fact == KA_VLIW_FACTS || (uint32_t)key->round >= reference->header.rounds ||
        (uint32_t)key->walker >= reference->header.batch)
        return KA_VLIW_NO_SUCH_KEY;
    return ka_vliw_reference_facts(reference, key->round, key->walker)[key->fact];
}
