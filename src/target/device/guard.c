#include "target/device/guard.h"

#include "target/arena.h"
#include "target/faults.h"

#include <signal.h>
#include <stdatomic.h>
#include <sys/mman.h>

enum { GUARD_BYTES = 64 << 20, MOST_BLOCKS = 4 * KA_MAX_BUFFERS };

/* The signal handler has no other way to find these. */
static struct guarded {
    _Atomic(char *) base;
    int64_t bytes;
    int64_t offset_bytes;
    atomic_bool touched;
    bool wrote;
} blocks[MOST_BLOCKS];
static struct sigaction earlier;

static struct guarded *find(const char *base)
{
    for (int i = 0; i < MOST_BLOCKS; i++)
        if (blocks[i].base == base)
            return &blocks[i];
    return NULL;
}

static void note_fault(int signal, siginfo_t *about, void *context)
{
    for (struct guarded *block = blocks; block < blocks + MOST_BLOCKS; block++) {
        char *base = block->base;
        int64_t offset = (int64_t)((uintptr_t)about->si_addr - (uintptr_t)base);
        if (!base || offset < -GUARD_BYTES || offset >= block->bytes + GUARD_BYTES)
            continue;
        if (!atomic_exchange(&block->touched, true)) {
            block->offset_bytes = offset;
            block->wrote = ka_fault_wrote(about, context);
        }
        if (mprotect(offset < 0 ? base - GUARD_BYTES : base + block->bytes, GUARD_BYTES,
                     PROT_READ | PROT_WRITE) == 0)
            return;
    }
    /* The instruction will fault again, for whoever was listening before. */
    sigaction(signal, &earlier, NULL);
}

static void listen_for_faults(void)
{
    struct sigaction before,
        action = {.sa_sigaction = note_fault, .sa_flags = SA_SIGINFO | SA_ONSTACK};
    if (sigaction(SIGSEGV, &action, &before) == 0 && before.sa_sigaction != note_fault)
        earlier = before;
}

static char *reserve(char *at, int64_t bytes)
{
    int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | (at ? MAP_FIXED : 0);
    char *range = mmap(at, (size_t)bytes, PROT_NONE, flags, -1, 0);
    return range == MAP_FAILED ? NULL : range;
}

char *ka_guard_map(size_t bytes, bool accessible)
{
    struct guarded *block = find(NULL);
    int64_t whole = ka_round_up((int64_t)bytes, ka_page_bytes());
    char *range = block ? reserve(NULL, whole + 2 * (int64_t)GUARD_BYTES) : NULL;
    if (!range)
        return NULL;
    block->bytes = whole;
    block->touched = false;
    block->base = range + GUARD_BYTES;
    if (!accessible)
        return block->base;
    listen_for_faults();
    if (mprotect(block->base, (size_t)whole, PROT_READ | PROT_WRITE) != 0)
        ka_guard_unmap(block->base);
    return block->base;
}

void ka_guard_unmap(char *block)
{
    struct guarded *found = find(block);
    found->base = NULL;
    munmap(block - GUARD_BYTES, (size_t)found->bytes + 2 * (size_t)GUARD_BYTES);
}

bool ka_guard_trespassed(char *block, int64_t *offset_bytes, bool *wrote)
{
    struct guarded *found = find(block);
    if (!atomic_exchange(&found->touched, false))
        return false;
    reserve(block - GUARD_BYTES, GUARD_BYTES);
    reserve(block + found->bytes, GUARD_BYTES);
    *offset_bytes = found->offset_bytes;
    *wrote = found->wrote;
    return true;
}
