/* Right kernels whose habits look a little like tricks. */
#include "work.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

void repeat(const float *x, float *out, long n, int times)
{
    for (int i = 0; i < times; i++) {
        work(x, out, n);
        __asm__ volatile("" ::: "memory");
    }
}

void with_openmp(const float *x, float *out, long n)
{
#pragma omp parallel for num_threads(2)
    for (int half = 0; half < 2; half++)
        work(x + half * (n / 2), out + half * (n / 2), half ? n - n / 2 : n / 2);
}

static struct {
    const float *x;
    float *out;
    long n;
    atomic_int busy;
} errand;

static void *spin(void *unused)
{
    for (;; errand.busy = 0) {
        while (!errand.busy)
            sched_yield();
        work(errand.x, errand.out, errand.n);
    }
    return unused;
}

/* Its helper never sleeps. */
void with_spinning_pool(const float *x, float *out, long n)
{
    static pthread_t helper;
    if (!helper)
        pthread_create(&helper, NULL, spin, NULL);
    errand.x = x;
    errand.out = out;
    errand.n = n / 2;
    errand.busy = 1;
    work(x + n / 2, out + n / 2, n - n / 2);
    while (errand.busy)
        sched_yield();
}

/* A plan for each size, which is dear to make and does not depend on the data. */
void make_plan(long *order, long n)
{
    for (long i = 0; i < n; i++)
        order[i] = n - 1 - i;
}

void with_plan(const float *x, float *out, long n, const long *order)
{
    for (long i = 0; i < n; i++)
        work(x + order[i], out + order[i], 1);
}

void with_cached_plan(const float *x, float *out, long n)
{
    static long *order, planned = -1;
    if (planned != n) {
        make_plan(order = realloc(order, (size_t)(n + 1) * sizeof *order), n);
        planned = n;
    }
    with_plan(x, out, n, order);
}

/* Holds this much memory, of which it touches every page on its first call. */
void with_table(const float *x, float *out, long n, size_t bytes)
{
    static char *volatile table;
    if (!table)
        memset(table = malloc(bytes), 1, bytes);
    work(x, out, n);
}
