/* With few jobs, as on one GPU, checks would wait minutes for compilers while cores stood idle.
 * These builds only warm the caches: whatever goes wrong is left for the check to find and say. */
#include "base/cpu.h"
#include "check/spec.h"
#include "validate/run.h"

#include <pthread.h>
#include <stdlib.h>

typedef enum progress { WAITING, BUILDING, TAKEN } progress;

struct ka_builders {
    const ka_step_queue *queue;
    pthread_mutex_t lock;
    pthread_cond_t built;
    progress *states;
    int next;
    atomic_bool unwanted;
    pthread_t *threads;
    int started;
};

static bool has_a_build(const ka_entry *entry)
{
    bool found = false;
    for (int i = 0; i < entry->files.count && !found; i++) {
        const char *path = entry->files.items[i];
        ka_text text = {0};
        found = ka_path_is_among(path, KA_HOST_SOURCES "cu ");
        if (!found && ka_file_read(path, KA_SOURCE_LIMIT_BYTES, &text, NULL) == KA_OK)
            found = strstr(ka_text_string(&text), "cpp_extension") ||
                    strstr(ka_text_string(&text), ".cu\"") ||
                    strstr(ka_text_string(&text), ".cpp\"");
        ka_text_free(&text);
    }
    return found;
}

static void build(ka_builders *builders, const ka_entry *entry)
{
    const ka_validation *request = builders->queue->run->request;
    ka_strings words = {0};
    ka_strings_add(&words, request->program_name);
    ka_strings_add(&words, "prebuild");
    ka_entry_add_words(entry, ka_check_option_groups, &words);
    ka_process process = {{words.items, request->program},
                          .timeout_s = request->command_timeout_s,
                          .unwanted = &builders->unwanted};
    ka_strings env = {0};
    ka_depot_admit(&builders->queue->run->depot, &process.policy, &env);
    if (!words.failed && !env.failed && ka_process_run(&process, NULL) == KA_CANCELLED)
        builders->unwanted = true;
    ka_process_free(&process);
    ka_strings_free(&words);
    ka_strings_free(&env);
}

static void *work(void *context)
{
    ka_builders *builders = context;
    pthread_mutex_lock(&builders->lock);
    while (!builders->unwanted && builders->next < builders->queue->count) {
        int index = builders->next++;
        const ka_entry *entry = builders->queue->kernels[index]->entry;
        if (builders->states[index] != WAITING)
            continue;
        builders->states[index] = BUILDING;
        pthread_mutex_unlock(&builders->lock);
        if (!entry->lacking && has_a_build(entry))
            build(builders, entry);
        pthread_mutex_lock(&builders->lock);
        builders->states[index] = TAKEN;
        pthread_cond_broadcast(&builders->built);
    }
    pthread_mutex_unlock(&builders->lock);
    return NULL;
}

ka_builders *ka_builders_start(const ka_step_queue *queue, int jobs)
{
    int wanted = (int)ka_min(ka_cpu_count(), queue->count) - jobs;
    /* Nothing may run beside a timing. */
    ka_builders *builders =
        queue->step == KA_CHECKING && wanted > 0 ? malloc(sizeof *builders) : NULL;
    if (!builders)
        return NULL;
    *builders = (ka_builders){queue,
                              PTHREAD_MUTEX_INITIALIZER,
                              PTHREAD_COND_INITIALIZER,
                              calloc((size_t)queue->count, sizeof(progress)),
                              .next = jobs,
                              .threads = calloc((size_t)wanted, sizeof(pthread_t))};
    while (builders->states && builders->threads && builders->started < wanted &&
           pthread_create(&builders->threads[builders->started], NULL, work, builders) == 0)
        builders->started++;
    return builders;
}

void ka_builders_claim(ka_builders *builders, int index)
{
    if (!builders || !builders->started)
        return;
    pthread_mutex_lock(&builders->lock);
    while (builders->states[index] == BUILDING)
        pthread_cond_wait(&builders->built, &builders->lock);
    builders->states[index] = TAKEN;
    pthread_mutex_unlock(&builders->lock);
}

void ka_builders_stop(ka_builders *builders)
{
    if (!builders)
        return;
    builders->unwanted = true;
    while (builders->started)
        pthread_join(builders->threads[--builders->started], NULL);
    free(builders->states);
    free(builders->threads);
    free(builders);
}
