/* The plain way to find expf's worst error: a loop over every input on every core, beside exp.
 * usage: expf_loop [LOW HIGH], for the arguments between two positive ones. It prints the error in
 * ULPs, and its argument. */
#include "base/cpu.h"
#include "tensor/dtype.h"

#include <math.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

enum { BLOCK = 1 << 16 };

typedef struct worker {
    pthread_t thread;
    double worst;
    uint32_t bits;
} worker;

static atomic_int_fast64_t next;
static int64_t end = (int64_t)1 << 32;

static void *sweep(void *context)
{
    worker *self = context;
    double worst = 0;
    for (int64_t first; (first = atomic_fetch_add(&next, BLOCK)) < end;) {
        for (int64_t bits = first, stop = ka_min(first + BLOCK, end); bits < stop; bits++) {
            float x = ka_f32_from_bits((uint32_t)bits), got = expf(x);
            double truth = exp((double)x), binade;
            uint64_t exponent;
            memcpy(&exponent, &truth, sizeof exponent);
            exponent &= UINT64_C(0x7ff) << 52;
            memcpy(&binade, &exponent, sizeof binade);
            double error =
                fabs(got - truth) / ((binade > FLT_MIN ? binade : FLT_MIN) * FLT_EPSILON);
            if (error > worst && got < INFINITY) {
                self->worst = worst = error;
                self->bits = (uint32_t)bits;
            }
        }
    }
    return NULL;
}

int main(int count, char **arguments)
{
    if (count == 3) {
        next = ka_f32_bits(strtof(arguments[1], NULL));
        end = ka_f32_bits(strtof(arguments[2], NULL)) + 1;
    }
    int cores = ka_cpu_count(), started = 0;
    worker *workers = calloc((size_t)cores, sizeof *workers), best = {0};
    while (workers && started < cores &&
           pthread_create(&workers[started].thread, NULL, sweep, &workers[started]) == 0)
        started++;
    for (worker *one = workers; one < workers + started; one++) {
        pthread_join(one->thread, NULL);
        if (one->worst > best.worst || (one->worst == best.worst && one->bits < best.bits))
            best = *one;
    }
    free(workers);
    printf("%.17g %a\n", best.worst, ka_f32_from_bits(best.bits));
    return started != cores;
}
