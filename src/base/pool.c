#include "base/pool.h"

#include "base/cpu.h"

#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>

typedef struct loop {
    ka_pool_task *task;
    void *context;
    int64_t count, grain;
    atomic_int_fast64_t next;
} loop;

struct ka_pool {
    pthread_mutex_t lock;
    pthread_cond_t posted, drained;
    pthread_t helpers[KA_MAX_THREADS];
    int helper_count, numbered;
    loop *open; /* the job that helpers may still join */
    uint64_t generation;
    atomic_int working;
    bool closing;
};

static void work_on(loop *job, int thread)
{
    for (int64_t at; (at = atomic_fetch_add(&job->next, job->grain)) < job->count;)
        job->task(job->context, at, ka_min(at + job->grain, job->count), thread);
}

static void *helper_main(void *argument)
{
    ka_pool *pool = argument;
    ka_fp_mode_set(ka_fp_mode_default());
    pthread_mutex_lock(&pool->lock);
    int thread = ++pool->numbered;
    for (uint64_t seen = 0; !pool->closing;) {
        loop *job = pool->open;
        if (!job || seen == pool->generation) {
            pthread_cond_wait(&pool->posted, &pool->lock);
            continue;
        }
        seen = pool->generation;
        pool->working++;
        pthread_mutex_unlock(&pool->lock);
        work_on(job, thread);
        pthread_mutex_lock(&pool->lock);
        if (--pool->working == 0)
            pthread_cond_signal(&pool->drained);
    }
    pthread_mutex_unlock(&pool->lock);
    return NULL;
}

bool ka_thread_start_deaf(pthread_t *thread, void *(*work)(void *context), void *context)
{
    sigset_t all, before;
    sigfillset(&all);
    sigdelset(&all, SIGBUS);
    sigdelset(&all, SIGSEGV);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    bool started = pthread_create(thread, NULL, work, context) == 0;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return started;
}

ka_pool *ka_pool_new(int threads)
{
    int64_t wanted = ka_min(threads > 0 ? threads : ka_cpu_count(), KA_MAX_THREADS);
    ka_pool *pool = wanted > 1 ? calloc(1, sizeof *pool) : NULL;
    if (!pool)
        return NULL;
    pthread_mutex_init(&pool->lock, NULL);
    pthread_cond_init(&pool->posted, NULL);
    pthread_cond_init(&pool->drained, NULL);

    while (pool->helper_count < wanted - 1 &&
           ka_thread_start_deaf(&pool->helpers[pool->helper_count], helper_main, pool))
        pool->helper_count++;
    return pool;
}

void ka_pool_free(ka_pool *pool)
{
    if (!pool)
        return;
    pthread_mutex_lock(&pool->lock);
    pool->closing = true;
    pthread_cond_broadcast(&pool->posted);
    pthread_mutex_unlock(&pool->lock);
    for (int i = 0; i < pool->helper_count; i++)
        pthread_join(pool->helpers[i], NULL);
    pthread_cond_destroy(&pool->posted);
    pthread_cond_destroy(&pool->drained);
    pthread_mutex_destroy(&pool->lock);
    free(pool);
}

int ka_pool_threads(const ka_pool *pool)
{
    return pool ? pool->helper_count + 1 : 1;
}

void ka_pool_for(ka_pool *pool, int64_t count, int64_t grain, ka_pool_task *task, void *context)
{
    loop job = {.task = task, .context = context, .count = count, .grain = ka_max(grain, 1)};
    if (!pool || count <= job.grain) {
        work_on(&job, 0);
        return;
    }
    pthread_mutex_lock(&pool->lock);
    pool->open = &job;
    pool->generation++;
    pthread_cond_broadcast(&pool->posted);
    pthread_mutex_unlock(&pool->lock);

    work_on(&job, 0);

    /* A helper's last piece usually ends sooner than a sleeping thread could be woken. */
    for (double give_up = ka_now_s() + 50e-6; pool->working && ka_now_s() < give_up;)
        continue;
    pthread_mutex_lock(&pool->lock);
    pool->open = NULL;
    while (pool->working)
        pthread_cond_wait(&pool->drained, &pool->lock);
    pthread_mutex_unlock(&pool->lock);
}
