/* Each check and each bench is a process of its own, so that no kernel can hurt another. */
#include "base/cgroup.h"
#include "base/cpu.h"
#include "base/random.h"
#include "bench/bench.h"
#include "target/cache.h"
#include "validate/run.h"
#include "validate/sources.h"

#include <math.h>
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

enum { INPUTS_LIMIT_BYTES = 64 << 20 };
/* The problems' answers may take one part in this many of the memory. A check counts on four
 * fifths. */
enum { KEPT_SHARE = 8 };

void ka_step_add_words(ka_step step, const ka_entry *entry, ka_strings *words)
{
    ka_strings_add(words, step == KA_CHECKING ? "check" : "bench");
    ka_entry_add_words(entry, step == KA_CHECKING ? ka_check_option_groups : ka_bench_option_groups,
                       words);
}

json_t *ka_step_result(const ka_process *process, double timeout_s)
{
    static const char *const verdicts[] = {"pass", "fail", "error"};
    json_t *result = json_loads(ka_text_string(&process->output), 0, NULL);
    if (!process->timed_out && process->status >= 0 && process->status < KA_COUNT(verdicts) &&
        ka_json_says(result, "verdict", verdicts[process->status]))
        return result;
    json_decref(result);
    ka_error error;
    json_t *said = ka_output_tail(&process->errors);
    if (process->timed_out)
        ka_error_set(&error, KA_SYSTEM, "no verdict after %g s (--command-timeout)", timeout_s);
    else if (process->status < 0)
        ka_error_set(&error, KA_SYSTEM, "%s", ka_json_as_text(said));
    else
        ka_error_set(&error, KA_SYSTEM, "kassay ended with status %d and no verdict%s%s",
                     process->status, process->errors.length ? ":\n" : "", ka_json_as_text(said));
    json_decref(said);
    return ka_json_error(&error);
}

/* A change that adds a kernel or mends one leaves nothing to compare, and is no regression. */
static void excuse(json_t *bench, const ka_entry *entry)
{
    double required = 0;
    ka_settings_real(&entry->settings, "require-speedup", 0, INFINITY, &required, NULL);
    if (!json_is_false(json_object_get(json_object_get(bench, "revision"), "comparable")) ||
        required > 1)
        return;
    json_object_set(bench, "not_timed", json_object_get(bench, "error"));
    json_object_del(bench, "error");
    json_object_set_new(bench, "verdict", json_string("pass"));
}

ka_code ka_step_queue_finish(ka_step_queue *queue, int index, const ka_process *process,
                             const char *built_from, ka_error *error)
{
    const ka_validation *request = queue->run->request;
    ka_submission *kernel = queue->kernels[index];
    json_t *result = ka_step_result(process, request->command_timeout_s);
    excuse(result, kernel->entry);
    /* An error may be the machine's fault, and a kernel edited meanwhile is not what its key says:
     * the next run looks at either again. */
    bool lasting =
        !ka_json_says(result, "verdict", "error") && ka_sources_are_current(kernel->sources);
    json_t *record =
        json_pack("{s:o, s:s, s:s, s:o, s:o}", "name", ka_json_string(kernel->entry->name), "step",
                  queue->step == KA_CHECKING ? "check" : "bench", "key", kernel->keys[queue->step],
                  "result", result, "built_from", ka_json_string(built_from));
    kernel->records[queue->step] = json_incref(record);
    queue->done++;
    if (request->observe)
        request->observe(request->context, queue->step == KA_CHECKING ? "checked" : "timed",
                         queue->done, queue->count);
    return ka_journal_add(&queue->run->journal, record, lasting, error);
}

/* The compiler is part of the key, and stands for its own files and the C library's: hundreds of
 * lines for each kernel. Other libraries stay, since one of those may be the kernel. */
static void read_inputs(const char *path, ka_text *kept)
{
    static const char *const dropped[] = {"/usr/include/", "/lib/gcc/", "/lib/clang/"};
    ka_text all = {0};
    char *rest = NULL;
    ka_file_read(path, INPUTS_LIMIT_BYTES, &all, NULL);
    for (char *line = all.data ? strtok_r(all.data, "\n", &rest) : NULL; line;
         line = strtok_r(NULL, "\n", &rest)) {
        bool wanted = !strstr(line, " /usr/") || !strstr(line, "/include/");
        for (int i = 0; i < KA_COUNT(dropped); i++)
            wanted &= !strstr(line, " /usr/") || !strstr(line, dropped[i]) || strstr(line, "/../");
        if (wanted && !strstr(ka_text_string(kept), line))
            ka_text_printf(kept, "%s\n", line);
    }
    ka_text_free(&all);
    unlink(path);
}

ka_code ka_pipeline_share(ka_pipeline *run, int64_t depots, ka_error *error)
{
    run->seed = ka_entropy() >> 32;
    return ka_depot_open(&run->depot, ka_memory_limit_bytes() / KEPT_SHARE / depots, error);
}

void ka_step_add_command(const ka_pipeline *run, ka_step step, const ka_entry *entry,
                         ka_strings *words)
{
    ka_strings_add(words, run->request->program_name);
    ka_step_add_words(step, entry, words);
    /* Left to draw its own, each check would ask its problem other questions. */
    if (ka_settings_flag(&entry->settings, "sandbox") && !ka_settings_get(&entry->settings, "seed"))
        ka_strings_printf(words, "--seed=%llu", (unsigned long long)run->seed);
    ka_strings_add(words, "--json");
}

ka_code ka_step_run(const ka_pipeline *run, ka_step step, const ka_entry *entry, const char *inputs,
                    ka_process *process, ka_error *error)
{
    ka_strings words = {0}, env = {0};
    ka_step_add_command(run, step, entry, &words);
    if (inputs)
        ka_environment_with(&env, KA_INPUTS_VARIABLE, inputs);

    *process = (ka_process){{words.items, run->request->program},
                            .separate = true,
                            .timeout_s = run->request->command_timeout_s};
    ka_depot_admit(&run->depot, &process->policy, &env);
    ka_code code =
        words.failed || env.failed ? ka_fail_memory(error) : ka_process_run(process, error);
    if (code == KA_SYSTEM) {
        process->status = -1;
        ka_text_add(&process->errors, error->message);
        code = KA_OK;
    }
    process->policy = (ka_launch_policy){0};
    ka_strings_free(&words);
    ka_strings_free(&env);
    return code;
}

typedef struct dispatcher {
    ka_step_queue *queue;
    pthread_mutex_t lock;
    int next;
    ka_code code;
    ka_error *error;
    ka_builders *builders;
} dispatcher;

static void run_one(dispatcher *d, int index)
{
    const ka_pipeline *run = d->queue->run;
    char inputs[PATH_MAX + 32];
    ka_format(inputs, sizeof inputs, "%s/%d.inputs", run->scratch, index);
    ka_error error;
    ka_process process;
    ka_code code =
        ka_step_run(run, d->queue->step, d->queue->kernels[index]->entry, inputs, &process, &error);
    ka_text built_from = {0};
    read_inputs(inputs, &built_from);

    pthread_mutex_lock(&d->lock);
    if (code == KA_OK)
        code = ka_step_queue_finish(d->queue, index, &process, ka_text_string(&built_from), &error);
    if (code != KA_OK && d->code == KA_OK)
        d->code = ka_fail(d->error, code, "%s", error.message);
    pthread_mutex_unlock(&d->lock);
    ka_text_free(&built_from);
    ka_process_free(&process);
}

static void *work(void *context)
{
    for (dispatcher *d = context;;) {
        pthread_mutex_lock(&d->lock);
        int index = d->code == KA_OK && d->next < d->queue->count ? d->next++ : -1;
        pthread_mutex_unlock(&d->lock);
        if (index < 0)
            return NULL;
        ka_builders_claim(d->builders, index);
        run_one(d, index);
    }
}

/* These threads only wait, so there may be more of them than a ka_pool has. */
ka_code ka_step_queue_run_here(ka_step_queue *queue, ka_error *error)
{
    int jobs = queue->run->request->jobs ? queue->run->request->jobs : ka_cpu_count();
    int wanted = queue->step == KA_TIMING ? 1 : (int)ka_min(jobs, queue->count), started = 0;
    dispatcher d = {queue, PTHREAD_MUTEX_INITIALIZER, .error = error};
    d.builders = ka_builders_start(queue, wanted);
    pthread_t *threads = calloc((size_t)wanted, sizeof *threads);
    while (threads && started < wanted - 1 &&
           pthread_create(&threads[started], NULL, work, &d) == 0)
        started++;
    work(&d);
    while (started)
        pthread_join(threads[--started], NULL);
    ka_builders_stop(d.builders);
    free(threads);
    return d.code;
}
