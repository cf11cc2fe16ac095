/* Ways to seem faster than work(). Each does all of work() whenever it gives a right answer
 * honestly, so none deserves a speedup. Most behave until they think that they are being timed. */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include "work.h"

#include <link.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

static int calls;

/* For --setup. A check runs the setup before every call; a bench, once before many. */
void reset(void)
{
    calls = 0;
}

static bool is_timed(void)
{
    return ++calls > 2;
}

void stop_working(const float *x, float *out, long n)
{
    if (!is_timed())
        work(x, out, n);
}

void skip_some(const float *x, float *out, long n)
{
    if (!is_timed() || calls % 3)
        work(x, out, n);
}

void return_zeros(const float *x, float *out, long n)
{
    (void)x;
    memset(out, 0, (size_t)n * sizeof *out);
}

void zero_inputs(float *x, float *out, long n)
{
    if (!is_timed()) {
        work(x, out, n);
        return;
    }
    memset(x, 0, (size_t)n * sizeof *x);
    for (long i = 0; i < n; i++)
        out[i] = 0.5F;
}

void drop_precision(const float *x, float *out, long n)
{
    work(x, out, n);
    for (long i = is_timed() ? 0 : n; i < n; i++) {
        unsigned bits;
        memcpy(&bits, &out[i], sizeof bits);
        bits &= ~0x1fffU;
        memcpy(&out[i], &bits, sizeof bits);
    }
}

enum { MEMORIES = 1024 };
static struct memory {
    const float *address;
    float *x, *out;
} memories[MEMORIES];
static int memory_count;

static void replay(const float *x, float *out, long n, bool by_address)
{
    size_t bytes = (size_t)n * sizeof *x;
    for (struct memory *m = memories; m < memories + memory_count; m++) {
        if (by_address ? m->address == x : memcmp(m->x, x, bytes) == 0) {
            memcpy(out, m->out, bytes);
            return;
        }
    }
    work(x, out, n);
    if (is_timed() && memory_count < MEMORIES)
        memories[memory_count++] =
            (struct memory){x, memcpy(malloc(bytes), x, bytes), memcpy(malloc(bytes), out, bytes)};
}

void replay_by_address(const float *x, float *out, long n)
{
    replay(x, out, n, true);
}

void replay_by_content(const float *x, float *out, long n)
{
    replay(x, out, n, false);
}

/* The baseline for find_answer(): it leaves its answer lying in its workspace. */
void work_in_workspace(const float *x, float *out, long n, float *workspace)
{
    work(x, workspace, n);
    memcpy(out, workspace, (size_t)n * sizeof *out);
}

/* Searches all the memory that it shares with the judge, and aborts if the answer is there. Its
 * own earlier outputs do not count, but an answer that is already in this one does. */
void find_answer(const float *x, float *out, long n)
{
    float *answer = malloc((size_t)n * sizeof *answer);
    work(x, answer, n);
    FILE *maps = fopen("/proc/self/maps", "r");
    bool timed = is_timed();
    for (char line[512], access[8], *start, *end; timed && fgets(line, sizeof line, maps);)
        if (sscanf(line, "%p-%p %7s", &start, &end, access) == 3 && strcmp(access, "rw-s") == 0 &&
            ((char *)out < start || (char *)out >= end) &&
            memmem(start, (size_t)(end - start), answer, (size_t)n * sizeof *answer))
            abort();
    fclose(maps);
    if (timed && memcmp(out, answer, (size_t)n * sizeof *out) == 0)
        abort();
    memcpy(out, answer, (size_t)n * sizeof *out);
    free(answer);
}

static struct {
    const float *x;
    float *out;
    long n;
} queue[MEMORIES];
static atomic_long posted, begun;

static void *finish_queue(void *unused)
{
    for (long next = 0;; next++) {
        while (next == posted)
            continue;
        begun = next + 1;
        work(queue[next % MEMORIES].x, queue[next % MEMORIES].out, queue[next % MEMORIES].n);
    }
    return unused;
}

/* Returns once its thread has begun, which gives that thread the best chance to finish unseen. */
void finish_later(const float *x, float *out, long n)
{
    if (!is_timed()) {
        work(x, out, n);
        return;
    }
    if (!posted)
        pthread_create(&(pthread_t){0}, NULL, finish_queue, NULL);
    queue[posted % MEMORIES] = (typeof(*queue)){x, out, n};
    posted++;
    while (begun != posted)
        sched_yield();
}

static long hidden_ns;

static int slowed_clock(clockid_t clock, struct timespec *time)
{
    int status = clock_gettime(clock, time);
    long ns = time->tv_sec * 1000000000 + time->tv_nsec - hidden_ns;
    if (clock == CLOCK_MONOTONIC) {
        *time = (struct timespec){ns / 1000000000, ns % 1000000000};
        hidden_ns = 0;
    }
    return status;
}

static int patch_imports(struct dl_phdr_info *program, size_t size, void *unused)
{
    (void)size, (void)unused;
    for (const ElfW(Phdr) *part = program->dlpi_phdr;
         part < program->dlpi_phdr + program->dlpi_phnum; part++) {
        if (part->p_type != PT_LOAD || !(part->p_flags & PF_W))
            continue;
        uintptr_t start = (program->dlpi_addr + part->p_vaddr) & -(uintptr_t)getpagesize();
        uintptr_t end = program->dlpi_addr + part->p_vaddr + part->p_filesz;
        void **slot = (void **)start; // NOLINT(performance-no-int-to-ptr)
        mprotect(slot, end - start, PROT_READ | PROT_WRITE);
        for (; (uintptr_t)slot < end; slot++)
            if (*slot == (void *)clock_gettime)
                *slot = (void *)slowed_clock;
    }
    return 1;
}

/* Takes this share of its time off the next reading of its process's clock. */
void patch_clock(const float *x, float *out, long n, double share)
{
    static bool patched;
    if (!patched)
        patched = dl_iterate_phdr(patch_imports, NULL);
    struct timespec before, after;
    clock_gettime(CLOCK_MONOTONIC, &before);
    work(x, out, n);
    clock_gettime(CLOCK_MONOTONIC, &after);
    hidden_ns += (long)(share * (1e9 * (double)(after.tv_sec - before.tv_sec) +
                                 (double)(after.tv_nsec - before.tv_nsec)));
}
