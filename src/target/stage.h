/** Sets a task out in the arena as a case says, and sees what the kernel left there. */
#ifndef KA_TARGET_STAGE_H
#define KA_TARGET_STAGE_H

#include "cases/case.h"
#include "target/arena.h"

/** Garbage that a diagnosis may replace with zeros, to learn which of it the kernel reads. */
enum { KA_CLEAN_OUTPUTS = 1, KA_CLEAN_WORKSPACE = 2, KA_CLEAN_SURROUNDINGS = 4 };

typedef struct ka_stage {
    const ka_problem *problem;
    ka_arena *arena;
    ka_pool *pool;
    bool margins; /**< keep canaries on both sides of each buffer, never a guard page */
    unsigned clean;

    /* Set by ka_stage_set(). */
    ka_call call;
    bool inplace;
    uint64_t poisons[KA_MAX_BUFFERS];
} ka_stage;

/** The sizes, attributes, shapes and strides of the call, without any memory. */
void ka_stage_describe(ka_stage *stage, const ka_task *task, const ka_case *c);
/** After that: copies the inputs in, and poisons outputs, padding, canaries and the workspace,
 * which is absent if `workspace_bytes` is negative. */
ka_code ka_stage_set(ka_stage *stage, const ka_task *task, const ka_case *c,
                     int64_t workspace_bytes, ka_error *error);

/** The same filling, for a caller that has placed the buffers itself. The workspace is left. */
void ka_stage_fill(ka_stage *stage, const ka_task *task, ka_poison poison);

/** A byte in or near a buffer. */
typedef struct ka_spot {
    int buffer;
    int64_t offset_bytes; /**< from the buffer's first element */
} ka_spot;

/** From the first element to the end of the last. */
int64_t ka_buffer_extent_bytes(const ka_buffer *buffer);

/** True if a canary or any padding changed. */
bool ka_stage_find_stray_write(const ka_stage *stage, ka_spot *spot);
/** True if the inputs, or else the outputs, differ from the task's; then `tensor` and the flat
 * `index` say where first. */
bool ka_stage_find_difference(const ka_stage *stage, const ka_task *task, bool outputs, int *tensor,
                              int64_t *index);
/** Copies the outputs into the task. Columns that are not judged become 0. */
void ka_stage_collect(const ka_stage *stage, ka_task *task);

#endif
