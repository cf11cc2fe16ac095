#include "target/arena.h"

#include "base/memory.h"
#include "target/order.h"

#include <fcntl.h>
#include <linux/mman.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

/* A worker under an emulator may have larger pages than the judge. */
enum { LARGEST_PAGE_BYTES = 64 << 10 };

enum { LEAST_GUARD_BYTES = 1 << 20, GENEROUS_BYTES = 8 << 20, POPULATE_BYTES = 1 << 20 };

/* Each request for huge pages first interrupts every processor, so it asks for several. */
enum { COLLAPSE_BYTES = 8 * KA_HUGE_PAGE_BYTES };

int64_t ka_page_bytes(void)
{
    return sysconf(_SC_PAGESIZE);
}

static int64_t visible_bytes(const ka_slot *slot)
{
    if (!slot->repeats)
        return slot->bytes;
    return slot->blocks * (slot->repeats * slot->period_bytes + slot->tail_bytes + slot->gap_bytes);
}

/* As wide as the slot, so that a wrong stride or a wrapped index still lands in it. */
static int64_t guard_bytes(const ka_slot *slot)
{
    return slot->bytes ? visible_bytes(slot) + LEAST_GUARD_BYTES : 0;
}

static bool map_part(char **at, int file, int64_t offset, int64_t bytes, int flags)
{
    void *mapped = mmap(*at, (size_t)bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED | flags,
                        file, offset);
    *at += bytes;
    return mapped != MAP_FAILED;
}

static bool map_slot(char *at, int file, const ka_slot *slot)
{
    if (!slot->repeats)
        return map_part(&at, file, slot->file_offset, slot->bytes, 0);
    bool mapped = true;
    for (int64_t block = 0; mapped && block < slot->blocks; block++) {
        int64_t offset = slot->file_offset + block * (slot->period_bytes + slot->tail_bytes);
        for (int64_t i = 0; mapped && i < slot->repeats; i++)
            mapped = map_part(&at, file, offset, slot->period_bytes, MAP_POPULATE);
        if (mapped && slot->tail_bytes)
            mapped = map_part(&at, file, offset + slot->period_bytes, slot->tail_bytes, 0);
        at += slot->gap_bytes;
    }
    return mapped;
}

ka_code ka_mapping_open(ka_mapping *mapping, int file, const ka_slot slots[KA_MAX_BUFFERS],
                        ka_error *error)
{
    ka_mapping_close(mapping);
    size_t total = LEAST_GUARD_BYTES;
    for (int i = 0; i < KA_MAX_BUFFERS; i++)
        total +=
            (size_t)(visible_bytes(&slots[i]) + 2 * guard_bytes(&slots[i]) + KA_HUGE_PAGE_BYTES);
    char *at = mmap(NULL, total, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (at == MAP_FAILED)
        return ka_fail_errno(error, "cannot reserve %zu bytes of addresses for the buffers", total);
    *mapping = (ka_mapping){.base = at, .bytes = total};
    for (int i = 0; i < KA_MAX_BUFFERS; i++) {
        if (!slots[i].bytes)
            continue;
        /* A huge page can be mapped whole only where its address is as aligned as its offset. */
        at += ((uintptr_t)slots[i].file_offset - (uintptr_t)at - guard_bytes(&slots[i])) %
              KA_HUGE_PAGE_BYTES;
        mapping->starts[i] = at + guard_bytes(&slots[i]);
        mapping->sizes[i] = visible_bytes(&slots[i]);
        if (!map_slot(mapping->starts[i], file, &slots[i]))
            return ka_fail_errno(error, "cannot map the buffers");
        at += mapping->sizes[i] + 2 * guard_bytes(&slots[i]);
    }
    return KA_OK;
}

void ka_mapping_close(ka_mapping *mapping)
{
    if (mapping->base)
        munmap(mapping->base, mapping->bytes);
    *mapping = (ka_mapping){0};
}

int ka_mapping_locate(const ka_mapping *mapping, const void *address, int64_t *offset)
{
    for (int i = 0; i < KA_MAX_BUFFERS; i++) {
        int64_t guard = mapping->sizes[i] + LEAST_GUARD_BYTES;
        *offset = (int64_t)((uintptr_t)address - (uintptr_t)mapping->starts[i]);
        if (mapping->starts[i] && *offset >= -guard && *offset < mapping->sizes[i] + guard)
            return i;
    }
    return -1;
}

ka_code ka_arena_open(ka_arena *arena, bool guarded, ka_error *error)
{
    *arena = (ka_arena){
        .file = guarded ? memfd_create("kassay-buffers", MFD_CLOEXEC | MFD_ALLOW_SEALING) : -1};
    /* A worker that shortened the file would crash the judge. */
    if (arena->file >= 0)
        fcntl(arena->file, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_SEAL);
    return guarded && arena->file < 0 ? ka_fail_errno(error, "cannot make shared memory") : KA_OK;
}

static bool lengthen(int file, int64_t bytes, bool emptied)
{
    off_t had = lseek(file, 0, SEEK_END);
    if (emptied && had > 0 &&
        fallocate(file, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 0, had) != 0)
        return false;
    return bytes <= had || ftruncate(file, bytes) == 0;
}

static ka_code grow_on_heap(ka_arena *arena, int slot, ka_error *error)
{
    free(arena->mapping.starts[slot]);
    int64_t bytes = arena->slots[slot].bytes;
    arena->mapping.starts[slot] = ka_block_allocate(&bytes, ka_page_bytes());
    arena->mapping.sizes[slot] = arena->slots[slot].bytes = arena->mapping.starts[slot] ? bytes : 0;
    return arena->mapping.starts[slot] ? KA_OK : ka_fail_memory(error);
}

/* Faulting pages in by the megabyte costs far less than one at a time. Old kernels refuse, and the
 * pages then come when they are touched. */
static void populate(void *start, int64_t begin, int64_t end, int thread)
{
    (void)thread;
#ifdef MADV_POPULATE_WRITE
    madvise((char *)start + begin, (size_t)(end - begin), MADV_POPULATE_WRITE);
#else
    (void)start, (void)begin, (void)end;
#endif
}

/* Huge pages cost a seventh as much to make, to map in the worker and to free. Shared memory gets
 * them only by collapsing a range that holds a page already. Where that is refused, small ones do.
 */
static void populate_huge(void *start, int64_t begin, int64_t end, int thread)
{
#ifdef MADV_COLLAPSE
    for (int64_t at = begin; at < end; at += KA_HUGE_PAGE_BYTES)
        populate(start, at, at + 1, thread);
    madvise((char *)start + begin, (size_t)(end - begin), MADV_COLLAPSE);
#endif
    populate(start, begin, end, thread);
}

static bool takes_huge_pages(const ka_arena *arena, const ka_slot *slot)
{
    return arena->file >= 0 && !arena->small_pages && slot->bytes >= POPULATE_BYTES;
}

ka_code ka_arena_reserve(ka_arena *arena, const int64_t bytes[KA_MAX_BUFFERS], ka_pool *pool,
                         ka_error *error)
{
    bool grown = false;
    int64_t total = sizeof(ka_window);
    for (int i = 0; i < KA_MAX_BUFFERS; i++) {
        ka_slot *slot = &arena->slots[i];
        if (bytes[i] > slot->bytes) {
            int64_t ahead = arena->file < 0 ? 0 : ka_min(3 * bytes[i], GENEROUS_BYTES);
            slot->bytes = ka_round_up(ka_max(bytes[i], ahead),
                                      arena->file < 0 ? ka_page_bytes() : LARGEST_PAGE_BYTES);
            grown = true;
            if (arena->file < 0)
                KA_TRY(grow_on_heap(arena, i, error));
        }
        if (takes_huge_pages(arena, slot)) {
            slot->bytes = ka_round_up(slot->bytes, KA_HUGE_PAGE_BYTES);
            total = ka_round_up(total, KA_HUGE_PAGE_BYTES);
        }
        slot->file_offset = total;
        total += slot->bytes;
    }
    if (!grown || arena->file < 0)
        return KA_OK;
    if (!lengthen(arena->file, total, arena->sparse))
        return ka_fail_errno(error, "cannot make %lld bytes of shared memory", (long long)total);
    KA_TRY(ka_mapping_open(&arena->mapping, arena->file, arena->slots, error));
    for (int i = 0; i < KA_MAX_BUFFERS && !arena->sparse; i++) {
        const ka_slot *slot = &arena->slots[i];
        if (takes_huge_pages(arena, slot))
            ka_pool_for(pool, slot->bytes, COLLAPSE_BYTES, populate_huge, arena->mapping.starts[i]);
        else if (slot->bytes >= POPULATE_BYTES)
            ka_pool_for(pool, slot->bytes, POPULATE_BYTES, populate, arena->mapping.starts[i]);
    }
    return KA_OK;
}

ka_window *ka_window_map(int file)
{
    void *window = mmap(NULL, sizeof(ka_window), PROT_READ | PROT_WRITE,
                        file < 0 ? MAP_PRIVATE | MAP_ANONYMOUS : MAP_SHARED, file, 0);
    return window == MAP_FAILED ? NULL : window;
}

ka_code ka_arena_open_window(ka_arena *arena, ka_error *error)
{
    bool sized = arena->window || arena->file < 0 || arena->mapping.base ||
                 lengthen(arena->file, sizeof(ka_window), false);
    if (sized && !arena->window)
        arena->window = ka_window_map(arena->file);
    return arena->window ? KA_OK : ka_fail_errno(error, "cannot make shared memory");
}

void ka_arena_close(ka_arena *arena)
{
    if (arena->window)
        munmap(arena->window, sizeof *arena->window);
    for (int i = 0; arena->file < 0 && i < KA_MAX_BUFFERS; i++)
        free(arena->mapping.starts[i]);
    ka_mapping_close(&arena->mapping);
    if (arena->file >= 0)
        close(arena->file);
    *arena = (ka_arena){.file = -1};
}
