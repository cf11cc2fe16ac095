#include "steer/head_start.h"

#include "base/pool.h"
#include "target/file_kinds.h"

ka_source ka_source_traced(const ka_source *source, ka_tracing tracing, const atomic_bool *unwanted)
{
    ka_source traced = *source;
    traced.tracing = tracing;
    traced.unwanted = unwanted;
    traced.sanitize = traced.in_process = false;
    return traced;
}

static void *build(void *context)
{
    ka_head_start *start = context;
    ka_source source = ka_source_traced(start->source, KA_TRACED_PLAIN, &start->unwanted);
    ka_target target;
    ka_error unheeded;
    ka_target_build(&source, start->problem, &target, &unheeded);
    ka_target_free(&target);
    return NULL;
}

bool ka_head_start_suits(const ka_source *source)
{
    bool compiled = false;
    for (int i = 0; i < source->files.count; i++)
        compiled |= ka_file_is_includable(source->files.items[i]);
    return compiled && !source->in_process && !ka_source_has(source, "py cl ");
}

void ka_head_start_begin(ka_head_start *start, const ka_source *source, const ka_problem *problem)
{
    start->source = source;
    start->problem = problem;
    start->running = ka_thread_start_deaf(&start->thread, build, start);
}

void ka_head_start_await(ka_head_start *start)
{
    if (start->running)
        pthread_join(start->thread, NULL);
    start->running = false;
}

void ka_head_start_cancel(ka_head_start *start)
{
    start->unwanted = true;
    ka_head_start_await(start);
}
