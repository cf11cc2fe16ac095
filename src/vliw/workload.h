/** The workload: walkers that hash their way down a binary tree. */
#ifndef KA_VLIW_WORKLOAD_H
#define KA_VLIW_WORKLOAD_H

#include "vliw/machine.h"

/** A walk is one walker's step in one round. */
enum { KA_VLIW_MAX_HEIGHT = 24, KA_VLIW_MAX_BATCH = 1 << 20, KA_VLIW_MAX_WALKS = 1 << 26 };

typedef struct ka_vliw_workload {
    int64_t height, rounds, batch, seed;
    bool extra_room;
} ka_vliw_workload;

/** The sizes of a submission, with the seed that a test uses unless told. */
extern const ka_vliw_workload ka_vliw_standard_workload;

enum { KA_VLIW_HASH_STAGES = 6 };

/** a = (a `mix` constant) `join` (a `shift` distance) */
typedef struct ka_vliw_hash_stage {
    ka_vliw_op mix;
    uint32_t constant;
    ka_vliw_op join, shift;
    uint32_t distance;
} ka_vliw_hash_stage;

extern const ka_vliw_hash_stage ka_vliw_hash_stages[KA_VLIW_HASH_STAGES];

/** The first words of a memory image. */
typedef struct ka_vliw_header {
    uint32_t rounds, nodes, batch, height, nodes_at, indices_at, values_at;
} ka_vliw_header;

/** Unpredictable, and of 53 bits, so that any reader of JSON keeps it exact. */
int64_t ka_vliw_fresh_seed(void);
/** Refuses sizes past the limits. */
ka_code ka_vliw_workload_check(const ka_vliw_workload *workload, ka_error *error);
/** Replaces the contents of `image`. A seed draws what it draws in Python's `random`. */
ka_code ka_vliw_image_make(const ka_vliw_workload *workload, ka_vliw_words *image, ka_error *error);

/** If `memory` starts as an image does, sets the workload's sizes from it. */
void ka_vliw_image_sizes(const ka_vliw_words *memory, ka_vliw_workload *workload);

/** The reference, asked about an image that stays as it is. */
typedef struct ka_vliw_reference {
    const ka_vliw_program *program; /**< whose keys the oracle is asked about */
    const uint32_t *image;
    ka_vliw_header header;
    struct ka_vliw_walker *walkers; /* private: how far each has been followed */
} ka_vliw_reference;

/** Refuses an image whose header or indices point outside it. Freeing after a failure is optional.
 */
ka_code ka_vliw_reference_start(ka_vliw_reference *reference, const uint32_t *image, int64_t words,
                                ka_error *error);
void ka_vliw_reference_free(ka_vliw_reference *reference);
/** The walker's facts in that round, by ka_vliw_fact; good until the next call. Cheap when each
 * walker's rounds are asked for in order. Round -1 has the starting point, as its hashed value and
 * wrapped index. */
const uint32_t *ka_vliw_reference_facts(ka_vliw_reference *reference, int64_t round,
                                        int64_t walker);
/** Its context is a reference. */
ka_vliw_oracle ka_vliw_reference_oracle;

/** Adds the starter's two members, "instrs" and "scratch_map", as JSON without the braces. */
ka_code ka_vliw_starter_write(ka_text *json, const ka_vliw_workload *workload, ka_error *error);
/** What the starter takes, or would take if the scratch could hold its constants. */
int64_t ka_vliw_starter_cycles(int64_t rounds, int64_t batch);

#endif
