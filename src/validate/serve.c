#include "validate/serve.h"

#include "base/cpu.h"
#include "base/keeper.h"
#include "validate/order.h"
#include "validate/run.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <unistd.h>

enum { TICK_MS = 50 };

typedef struct server {
    const ka_service *service;
    ka_pipeline run;
    /* Checks share the machine, and a bench has it to itself. */
    pthread_rwlock_t machine;
    atomic_bool stopped;

    pthread_mutex_t reading;
    ka_text pending; /* input that is not yet a whole line */
    bool ended;
    int64_t lines;

    pthread_mutex_t answering;
} server;

static bool must_stop(server *s)
{
    return s->stopped || ka_interrupts_pending();
}

static void read_more(server *s)
{
    char block[1 << 16];
    if (poll(&(struct pollfd){s->service->input, POLLIN}, 1, TICK_MS) <= 0)
        return;
    ssize_t count = read(s->service->input, block, sizeof block);
    if (count > 0)
        ka_text_add_bytes(&s->pending, block, (size_t)count);
    s->ended = s->pending.failed || !count || (count < 0 && errno != EINTR && errno != EAGAIN);
}

/* Returns the line's number, or 0 at the end. Of a line above the limit, only the start is kept. */
static int64_t take_line(server *s, ka_text *line)
{
    bool whole = false;
    pthread_mutex_lock(&s->reading);
    while (!whole && !must_stop(s) && (s->pending.length || !s->ended)) {
        ka_text *pending = &s->pending;
        if (!pending->length) {
            read_more(s);
            continue;
        }
        const char *end = memchr(pending->data, '\n', pending->length);
        size_t taken = end ? (size_t)(end + 1 - pending->data) : pending->length;
        if (line->length <= KA_REQUEST_LIMIT_BYTES)
            ka_text_add_bytes(line, pending->data, taken);
        memmove(pending->data, pending->data + taken, pending->length -= taken);
        whole = end != NULL;
    }
    int64_t number = line->length && !must_stop(s) ? ++s->lines : 0;
    pthread_mutex_unlock(&s->reading);
    return number;
}

static ka_code write_source(const char *folder, const char *name, const char *code,
                            char path[PATH_MAX], ka_error *error)
{
    KA_TRY(ka_folder_make(folder, error));
    KA_TRY(ka_path_join(path, folder, name, error));
    return ka_file_write(path, code, strlen(code), error);
}

/* A problem is named after its text, so that all its solutions find it at one path. */
static ka_code write_sources(const server *s, ka_grading_order *order, const char *own_folder,
                             ka_error *error)
{
    char folder[PATH_MAX], path[PATH_MAX], hex[KA_DIGEST_SIZE];
    if (order->code) {
        KA_TRY(write_source(own_folder, order->filename, order->code, path, error));
        ka_strings_add(&order->entry.files, path);
    }
    if (order->problem_code) {
        ka_digest digest;
        ka_digest_start(&digest);
        ka_digest_add_string(&digest, order->problem_code);
        ka_digest_finish(&digest, hex);
        KA_TRY(ka_path_join(folder, s->run.scratch, hex, error));
        KA_TRY(write_source(folder, "problem.py", order->problem_code, path, error));
        KA_TRY(ka_entry_set(&order->entry, "problem", path, error));
    }
    return order->entry.files.failed ? ka_fail_memory(error) : KA_OK;
}

static ka_code take_step(server *s, ka_submission *kernel, ka_step step, ka_error *error)
{
    ka_process process;
    if (step == KA_TIMING)
        pthread_rwlock_wrlock(&s->machine);
    else
        pthread_rwlock_rdlock(&s->machine);
    ka_code code = ka_step_run(&s->run, step, kernel->entry, NULL, &process, error);
    pthread_rwlock_unlock(&s->machine);
    if (code == KA_OK)
        kernel->records[step] = json_pack(
            "{s:o}", "result", ka_step_result(&process, s->run.request->command_timeout_s));
    ka_process_free(&process);
    return code;
}

static ka_code judge(server *s, ka_grading_order *order, int64_t number, ka_submission *kernel,
                     ka_error *error)
{
    char folder[PATH_MAX + 32];
    ka_format(folder, sizeof folder, "%s/%lld", s->run.scratch, (long long)number);
    ka_code code = write_sources(s, order, folder, error);
    if (code == KA_OK && !order->diagnose)
        code = ka_entry_skip_diagnosis(&order->entry, error);
    if (code == KA_OK)
        code = take_step(s, kernel, KA_CHECKING, error);
    if (code == KA_OK && order->bench && ka_pipeline_times(&s->run, kernel) &&
        !ka_submission_is_rejected(kernel))
        code = take_step(s, kernel, KA_TIMING, error);
    ka_folder_remove(folder);
    return code;
}

/* A kernel's entry in report.json, less what only a whole run has. */
static json_t *write_answer(const server *s, const ka_submission *kernel, const json_t *id,
                            int64_t number, double elapsed_s)
{
    static const char *const dropped[] = {"attempts", "reused", "sources", "profile", "plots"};
    json_t *entry = ka_submission_json(&s->run, kernel);
    for (int i = 0; i < KA_COUNT(dropped); i++)
        json_object_del(entry, dropped[i]);
    json_t *answer = ka_json_result(ka_json_text(entry, "verdict"));
    json_object_update_new(answer, json_pack("{s:O?, s:I, s:f}", "id", id, "line",
                                             (json_int_t)number, "elapsed_s", elapsed_s));
    json_object_update_new(answer, entry);
    return answer;
}

static void serve_line(server *s, const ka_text *line, int64_t number)
{
    const ka_service *service = s->service;
    double began_s = ka_now_s();
    ka_error error;
    ka_grading_order order = {.bench = !service->run.untimed, .diagnose = service->run.diagnoses};
    ka_submission kernel = {&order.entry};
    ka_code code =
        line->length > KA_REQUEST_LIMIT_BYTES
            ? ka_fail(&error, KA_INVALID, "the request is above the limit of %d MiB",
                      KA_REQUEST_LIMIT_BYTES >> 20)
            : ka_grading_order_read(&order, line->data, line->length, service->defaults, &error);
    if (code == KA_OK)
        code = judge(s, &order, number, &kernel, &error);
    if (code != KA_OK) {
        ka_step step = kernel.records[KA_CHECKING] ? KA_TIMING : KA_CHECKING;
        kernel.records[step] = json_pack("{s:o}", "result", ka_json_error(&error));
    }
    json_t *answer =
        write_answer(s, &kernel, json_object_get(order.json, "id"), number, ka_now_s() - began_s);
    pthread_mutex_lock(&s->answering);
    if (code == KA_CANCELLED || !service->answer(answer))
        s->stopped = true;
    pthread_mutex_unlock(&s->answering);
    json_decref(answer);
    for (ka_step step = 0; step < KA_STEPS; step++)
        json_decref(kernel.records[step]);
    ka_grading_order_free(&order);
}

static void *work(void *context)
{
    server *s = context;
    ka_text line = {0};
    for (int64_t number; (number = take_line(s, &line)); ka_text_free(&line))
        if (strspn(line.data, " \t\r\n") < line.length)
            serve_line(s, &line, number);
    ka_text_free(&line);
    return NULL;
}

static void run_jobs(server *s)
{
    int jobs = s->run.request->jobs ? s->run.request->jobs : ka_cpu_count(), started = 0;
    pthread_t *threads = calloc((size_t)jobs, sizeof *threads);
    while (threads && started < jobs - 1 && pthread_create(&threads[started], NULL, work, s) == 0)
        started++;
    work(s);
    while (started)
        pthread_join(threads[--started], NULL);
    free(threads);
}

ka_code ka_serve(const ka_service *service, ka_error *error)
{
    /* Each request says for itself whether it is timed. */
    ka_validation request = service->run;
    request.untimed = false;
    server s = {service,
                {&request},
                .machine = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP,
                .reading = PTHREAD_MUTEX_INITIALIZER,
                .answering = PTHREAD_MUTEX_INITIALIZER};
    ka_keeper keeper = {0};
    sigset_t mask;
    ka_interrupts_hold(&mask);
    ka_code code = ka_keeper_open(&keeper, error);
    ka_format(s.run.scratch, sizeof s.run.scratch, "%s", keeper.folder);
    if (code == KA_OK)
        code = ka_pipeline_share(&s.run, 1, error);
    if (code == KA_OK)
        run_jobs(&s);
    if (code == KA_OK && must_stop(&s))
        code = ka_fail(error, KA_CANCELLED, "stopped before every request had its answer");
    ka_depot_close(&s.run.depot);
    ka_keeper_close(&keeper);
    ka_text_free(&s.pending);
    ka_interrupts_release(&mask);
    return code;
}
