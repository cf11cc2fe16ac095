/* Hands a queue to python/kassay/_ray.py, which prints a line of JSON as each kernel ends. */
#include "base/embedded.h"
#include "target/target.h"
#include "validate/run.h"

#include <stdlib.h>

extern const ka_embedded ka_python_files[];

typedef struct relay {
    ka_step_queue *queue;
    ka_code code;
    ka_error *error;
} relay;

ka_code ka_ray_check_config(const ka_config *config, ka_error *error)
{
    static const char *const local[] = {
        "save", "load",         "record",        "benchmark-json", "csv", "compile-commands",
        "rev",  "baseline-rev", "reference-rev", "trace"};
    for (const ka_entry *entry = config->entries; entry < config->entries + config->count; entry++)
        for (int i = 0; i < KA_COUNT(local); i++)
            if (ka_settings_get(&entry->settings, local[i]))
                return ka_fail(error, KA_INVALID,
                               "%s has '%s', which cannot go with --ray: only sources travel to a "
                               "node, and only the result comes back",
                               entry->name, local[i]);
    return KA_OK;
}

static const char *need_of_gpu(const ka_entry *entry)
{
    static const char *const sides[][2] = {
        {"call", ""}, {"reference", "reference-"}, {"baseline", "baseline-"}};
    ka_source sources[KA_COUNT(sides)] = {{.files = entry->files}};
    bool needs = false, prefers = false;
    for (int i = 0; i < KA_COUNT(sides); i++) {
        sources[i] = sources[0];
        ka_source_read(&sources[i], &entry->settings, sides[i][0], sides[i][1], NULL);
        needs |= ka_source_suggests_cuda(&sources[i]);
        prefers |= ka_source_prefers_gpu(&sources[i]);
    }
    return needs ? "needed" : prefers ? "preferred" : "unused";
}

static json_t *task_json(const ka_step_queue *queue, const ka_submission *kernel)
{
    ka_strings words = {0};
    ka_step_add_command(queue->run, queue->step, kernel->entry, &words);
    json_t *task = json_pack("{s:o, s:O, s:s}", "words", ka_json_strings(&words), "sources",
                             kernel->sources, "gpu", need_of_gpu(kernel->entry));
    ka_strings_free(&words);
    return task;
}

static ka_code write_order(const ka_step_queue *queue, const char *path, ka_error *error)
{
    const ka_validation *request = queue->run->request;
    json_t *tasks = json_array();
    for (int i = 0; i < queue->count; i++)
        json_array_append_new(tasks, task_json(queue, queue->kernels[i]));
    bool whole = json_array_size(tasks) == (size_t)queue->count;
    json_t *order =
        json_pack("{s:o, s:o, s:s, s:i, s:b, s:f, s:o}", "address", ka_json_string(request->ray),
                  "program", ka_json_string(request->program), "version", ka_version(), "jobs",
                  request->jobs, "exclusive", queue->step == KA_TIMING, "timeout_s",
                  request->command_timeout_s, "tasks", tasks);
    char *text = whole ? json_dumps(order, JSON_COMPACT) : NULL;
    ka_code code = text ? ka_file_write(path, text, strlen(text), error)
                        : ka_fail(error, KA_INVALID, "--ray needs file names in UTF-8");
    free(text);
    json_decref(order);
    return code;
}

static ka_code accept_line(const relay *r, const char *line, size_t length)
{
    json_t *answer = json_loadb(line, length, JSON_ALLOW_NUL, NULL);
    ka_process ended = {0};
    int index, timed_out;
    const char *output, *errors;
    ka_code code = KA_OK;
    if (json_unpack(answer, "{s:i, s:i, s:b, s:s, s:s}", "index", &index, "status", &ended.status,
                    "timed_out", &timed_out, "output", &output, "errors", &errors) == 0 &&
        index >= 0 && index < r->queue->count &&
        !r->queue->kernels[index]->records[r->queue->step]) {
        ended.timed_out = timed_out;
        ka_text_add(&ended.output, output);
        ka_text_add(&ended.errors, errors);
        code = ka_step_queue_finish(r->queue, index, &ended, "", r->error);
    }
    ka_process_free(&ended);
    json_decref(answer);
    return code;
}

static void take_lines(ka_process *process)
{
    relay *r = process->context;
    ka_text *text = &process->output;
    for (char *end; text->length && (end = memchr(text->data, '\n', text->length));) {
        size_t length = (size_t)(end + 1 - text->data);
        if (r->code == KA_OK)
            r->code = accept_line(r, text->data, length);
        text->length -= length;
        memmove(text->data, end + 1, text->length + 1);
    }
}

ka_code ka_step_queue_run_on_ray(ka_step_queue *queue, ka_error *error)
{
    char script[PATH_MAX], order[PATH_MAX], *python = getenv("KASSAY_PYTHON");
    const ka_embedded *source = ka_embedded_find(ka_python_files, "kassay/_ray.py");
    KA_TRY(ka_path_join(script, queue->run->scratch, "kassay_on_ray.py", error));
    KA_TRY(ka_path_join(order, queue->run->scratch, "order.json", error));
    KA_TRY(ka_file_write(script, source->bytes, source->size, error));
    KA_TRY(write_order(queue, order, error));

    relay r = {queue, KA_OK, error};
    char *words[] = {python && *python ? python : "python3", script, NULL};
    ka_process process = {
        {words, .input = order}, .separate = true, .observe = take_lines, .context = &r};
    ka_code code = ka_process_run(&process, error);
    if (code == KA_OK && r.code == KA_OK && queue->done < queue->count) {
        json_t *said = ka_output_tail(&process.errors);
        code = ka_fail(error, KA_SYSTEM, "--ray %s: %d of %d kernels came back: %s",
                       queue->run->request->ray, queue->done, queue->count, ka_json_as_text(said));
        json_decref(said);
    }
    ka_process_free(&process);
    return code == KA_OK ? r.code : code;
}
