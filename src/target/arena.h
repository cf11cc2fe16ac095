/** The memory that a kernel works in: a slot for each buffer, with inaccessible pages on both
 * sides. The judge and its workers each map the same file. */
#ifndef KA_TARGET_ARENA_H
#define KA_TARGET_ARENA_H

#include "base/pool.h"
#include "target/kernel.h"

typedef struct ka_slot {
    int64_t file_offset, bytes;
    /** If `repeats` is not 0, the slot is `blocks` blocks, each a period and a tail, and a worker
     * sees each period that many times over. So a tensor of gigabytes needs only megabytes. It sees
     * nothing for `gap_bytes` after each block. */
    int64_t blocks, period_bytes, tail_bytes, repeats, gap_bytes;
} ka_slot;

/** One process's view of the slots. Start from {0}. */
typedef struct ka_mapping {
    char *base;
    size_t bytes;
    char *starts[KA_MAX_BUFFERS];
    int64_t sizes[KA_MAX_BUFFERS];
} ka_mapping;

/** Replaces the mapping. */
ka_code ka_mapping_open(ka_mapping *mapping, int file, const ka_slot slots[KA_MAX_BUFFERS],
                        ka_error *error);
void ka_mapping_close(ka_mapping *mapping);
/** The slot nearest to `address`, with the offset from its start; -1 if the address is not in the
 * mapping. Safe in a signal handler. */
int ka_mapping_locate(const ka_mapping *mapping, const void *address, int64_t *offset);

typedef struct ka_arena {
    /** Without a file the slots are plain heap memory, for a kernel in this process that must not
     * be made to crash. */
    int file;
    bool small_pages; /**< for timing, where a kernel should meet the pages that malloc gives */
    bool sparse; /**< most of it is never touched, so pages come when they are, and start at 0 */
    ka_slot slots[KA_MAX_BUFFERS];
    ka_mapping mapping;
    ka_window *window; /**< NULL until it is asked for */
} ka_arena;

/** Maps the window, which lies at the start of the file and never moves; for file -1, one that is
 * this process's alone. NULL if it fails. */
ka_window *ka_window_map(int file);

ka_code ka_arena_open(ka_arena *arena, bool guarded, ka_error *error);
/** Grows the slots to at least these sizes. If any grows, all may move and lose their contents. */
ka_code ka_arena_reserve(ka_arena *arena, const int64_t bytes[KA_MAX_BUFFERS], ka_pool *pool,
                         ka_error *error);
ka_code ka_arena_open_window(ka_arena *arena, ka_error *error);
void ka_arena_close(ka_arena *arena);

int64_t ka_page_bytes(void);

#endif
