/* Writes the naive starter program: fully unrolled, one slot in each bundle. */
#include "vliw/names.h"
#include "vliw/workload.h"

#include <inttypes.h>

enum { BUNDLES_PER_WALK = 36, HEADER_WORDS = 7, MAX_WALKS = 1 << 17 };

/* The scratch. Each constant follows, once. */
enum {
    TMP1,
    TMP2,
    TMP3,
    HEADER,
    NODE_COUNT = HEADER + 1,
    NODES_AT = HEADER + 4,
    INDICES_AT,
    VALUES_AT,
    INDEX,
    VALUE,
    NODE,
    ADDRESS,
    CONSTANTS
};

static const char *const names[CONSTANTS] = {
    "tmp1",          "tmp2",         "tmp3",          "rounds",
    "n_nodes",       "batch_size",   "forest_height", "forest_values_p",
    "inp_indices_p", "inp_values_p", "tmp_idx",       "tmp_val",
    "tmp_node_val",  "tmp_addr"};

/* The constants are 0 to `counted` - 1, and then the rest of the hash's. */
typedef struct writer {
    ka_text *json;
    uint32_t counted, others[2 * KA_VLIW_HASH_STAGES];
    int other_count, round, walker;
} writer;

static int constant(writer *w, uint32_t value)
{
    if (value < w->counted)
        return CONSTANTS + (int)value;
    int i = 0;
    while (i < w->other_count && w->others[i] != value)
        i++;
    if (i == w->other_count)
        w->others[w->other_count++] = value;
    return CONSTANTS + (int)w->counted + i;
}

/* Returns how many there are. */
static int choose_constants(writer *w, int64_t batch)
{
    w->counted = (uint32_t)ka_max(batch, 3);
    for (int i = 0; i < KA_VLIW_HASH_STAGES; i++) {
        constant(w, ka_vliw_hash_stages[i].constant);
        constant(w, ka_vliw_hash_stages[i].distance);
    }
    return (int)w->counted + w->other_count;
}

static void emit(writer *w, ka_vliw_op op, const int64_t operands[KA_VLIW_MAX_OPERANDS])
{
    const ka_vliw_form *form = &ka_vliw_forms[op];
    ka_text_printf(w->json, "{\"%s\": [[\"%s\"", ka_vliw_engine_names[form->engine], form->name);
    for (int i = 0; form->operands[i]; i++)
        ka_text_printf(w->json, ", %" PRId64, operands[i]);
    ka_text_add(w->json, "]]},\n");
}

#define EMIT(op, ...) emit(w, (op), (const int64_t[KA_VLIW_MAX_OPERANDS]){__VA_ARGS__})

static void compare(writer *w, int address, ka_vliw_fact fact)
{
    ka_text_printf(w->json, "{\"debug\": [[\"compare\", %d, ", address);
    ka_vliw_add_key(w->json, NULL, &(ka_vliw_key){fact, w->round, w->walker});
    ka_text_add(w->json, "]]},\n");
}

static void fetch(writer *w, int destination, int base, int offset, ka_vliw_fact fact)
{
    EMIT(KA_VLIW_ADD, ADDRESS, base, offset);
    EMIT(KA_VLIW_LOAD, destination, ADDRESS);
    compare(w, destination, fact);
}

static void emit_hash(writer *w)
{
    for (int i = 0; i < KA_VLIW_HASH_STAGES; i++) {
        const ka_vliw_hash_stage *stage = &ka_vliw_hash_stages[i];
        EMIT(stage->mix, TMP1, VALUE, constant(w, stage->constant));
        EMIT(stage->shift, TMP2, VALUE, constant(w, stage->distance));
        EMIT(stage->join, VALUE, TMP1, TMP2);
        compare(w, VALUE, KA_VLIW_FACT_HASH_STAGE + i);
    }
    compare(w, VALUE, KA_VLIW_FACT_HASHED);
}

static void emit_walk(writer *w)
{
    int walker = constant(w, (uint32_t)w->walker);
    int zero = constant(w, 0), one = constant(w, 1), two = constant(w, 2);
    fetch(w, INDEX, INDICES_AT, walker, KA_VLIW_FACT_INDEX);
    fetch(w, VALUE, VALUES_AT, walker, KA_VLIW_FACT_VALUE);
    fetch(w, NODE, NODES_AT, INDEX, KA_VLIW_FACT_NODE);
    EMIT(KA_VLIW_XOR, VALUE, VALUE, NODE);
    emit_hash(w);

    EMIT(KA_VLIW_MOD, TMP1, VALUE, two);
    EMIT(KA_VLIW_EQUAL, TMP1, TMP1, zero);
    EMIT(KA_VLIW_SELECT, TMP3, TMP1, one, two);
    EMIT(KA_VLIW_MUL, INDEX, INDEX, two);
    EMIT(KA_VLIW_ADD, INDEX, INDEX, TMP3);
    compare(w, INDEX, KA_VLIW_FACT_NEXT_INDEX);
    EMIT(KA_VLIW_LESS, TMP1, INDEX, NODE_COUNT);
    EMIT(KA_VLIW_SELECT, INDEX, TMP1, INDEX, zero);
    compare(w, INDEX, KA_VLIW_FACT_WRAPPED_INDEX);

    EMIT(KA_VLIW_ADD, ADDRESS, INDICES_AT, walker);
    EMIT(KA_VLIW_STORE, ADDRESS, INDEX);
    EMIT(KA_VLIW_ADD, ADDRESS, VALUES_AT, walker);
    EMIT(KA_VLIW_STORE, ADDRESS, VALUE);
}

int64_t ka_vliw_starter_cycles(int64_t rounds, int64_t batch)
{
    int pauses = 2, constants = choose_constants(&(writer){0}, batch);
    return 2 * HEADER_WORDS + constants + pauses + BUNDLES_PER_WALK * rounds * batch;
}

ka_code ka_vliw_starter_write(ka_text *json, const ka_vliw_workload *workload, ka_error *error)
{
    KA_TRY(ka_vliw_workload_check(workload, error));
    writer *w = &(writer){.json = json};
    int constants = choose_constants(w, workload->batch);
    int room = ka_vliw_standard_limits.scratch_words - CONSTANTS - w->other_count;
    if (workload->batch > room)
        return ka_fail(error, KA_INVALID,
                       "the starter keeps each walker's number in the scratch, so its batch is "
                       "limited to %d, not %" PRId64,
                       room, workload->batch);
    if (workload->rounds * workload->batch > MAX_WALKS)
        return ka_fail(error, KA_INVALID,
                       "the starter is unrolled, so rounds times batch is limited to %d, not "
                       "%" PRId64,
                       MAX_WALKS, workload->rounds * workload->batch);

    ka_text_add(json, "\"instrs\": [\n");
    for (int i = 0; i < HEADER_WORDS; i++) {
        EMIT(KA_VLIW_CONST, TMP1, i);
        EMIT(KA_VLIW_LOAD, HEADER + i, TMP1);
    }
    for (uint32_t i = 0; i < (uint32_t)constants; i++)
        EMIT(KA_VLIW_CONST, CONSTANTS + i, i < w->counted ? i : w->others[i - w->counted]);
    EMIT(KA_VLIW_PAUSE, 0);
    for (w->round = 0; w->round < workload->rounds; w->round++)
        for (w->walker = 0; w->walker < workload->batch; w->walker++)
            emit_walk(w);
    ka_text_add(json, "{\"flow\": [[\"pause\"]]}\n],\n\"scratch_map\": {");
    for (int i = 0; i < CONSTANTS; i++)
        ka_text_printf(json, "%s\"%d\": [\"%s\", 1]", i ? ", " : "", i, names[i]);
    ka_text_add(json, "}");
    return json->failed ? ka_fail_memory(error) : KA_OK;
}
