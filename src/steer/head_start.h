/** Begins a kernel's traced build beside its own, so that steering finds it in the cache. */
#ifndef KA_STEER_HEAD_START_H
#define KA_STEER_HEAD_START_H

#include "target/target.h"

#include <pthread.h>

/** Start from {0}. Do not copy it. */
typedef struct ka_head_start {
    const ka_source *source;
    const ka_problem *problem;
    pthread_t thread;
    bool running;
    atomic_bool unwanted; /**< any thread may set it, to stop the build */
} ka_head_start;

bool ka_head_start_suits(const ka_source *source);
/** It borrows both until it is awaited or cancelled. */
void ka_head_start_begin(ka_head_start *start, const ka_source *source, const ka_problem *problem);
/** Whatever went wrong will go wrong again in steering's own build, which reports it. */
void ka_head_start_await(ka_head_start *start);
void ka_head_start_cancel(ka_head_start *start);

/** The source as steering builds it. */
ka_source ka_source_traced(const ka_source *source, ka_tracing tracing,
                           const atomic_bool *unwanted);

#endif
