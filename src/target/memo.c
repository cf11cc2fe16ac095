#include "target/memo.h"

#include "base/depot.h"
#include "target/imports.h"
#include "target/python.h"
#include "target/shadow_order.h"

#include <stddef.h>
#include <stdlib.h>

/* What the judge asks of a shadow, and that together with the figures of the answer. */
enum {
    QUESTION_BYTES = offsetof(ka_shadow_query, worst_mean),
    QUERY_HEAD_BYTES = offsetof(ka_shadow_query, positions)
};

typedef struct memo {
    ka_proxy proxy;
    ka_shelf shelf;
    ka_text asked; /* the label of each question so far, less its count */

    /* The replays build on each other, so a query's answer follows from the call that is held and
     * from all the queries since. A worker that is asked a new one must first catch up on those. */
    bool holding, hold_sent;
    ka_call held;
    double hold_timeout_s;
    ka_label chain;
    ka_text unsent; /* QUESTION_BYTES for each */
} memo;

typedef struct question {
    ka_runner *runner;
    ka_request_kind kind;
    const ka_call *call;
    double timeout_s;
    ka_outcome *outcome;
    ka_error *error;
} question;

#define ADD_FIELD(label, field) ka_label_add((label), &(field), sizeof(field))

static ka_code ask_worker(question q)
{
    ka_proxy *proxy = q.runner->proxy;
    q.runner->proxy = NULL;
    ka_code code = ka_runner_ask(q.runner, q.kind, q.call, q.timeout_s, q.outcome, q.error);
    q.runner->proxy = proxy;
    return code;
}

/* A judge asks the same again to see whether the answer stays the same, so each time counts apart.
 */
static void count_asking(memo *self, ka_label *label)
{
    int64_t times = 0;
    for (size_t at = 0; at < self->asked.length; at += sizeof *label)
        times += memcmp(self->asked.data + at, label, sizeof *label) == 0;
    ka_text_add_bytes(&self->asked, label, sizeof *label);
    ADD_FIELD(label, times);
}

static ka_label label_of_memory(const ka_buffer *buffer)
{
    ka_label label = {0};
    if (buffer->data)
        ka_label_add(&label, buffer->region, (size_t)buffer->region_bytes);
    return label;
}

static ka_label label_of_call(const question *q, const ka_label contents[KA_MAX_BUFFERS])
{
    const ka_call *call = q->call;
    const ka_crew *crew = &q->runner->crew;
    const int64_t manner[] = {q->kind,      call->duty,    call->config,  crew->threads,
                              crew->stalls, crew->company, crew->blanking};
    ka_label label = {0};
    ADD_FIELD(&label, manner);
    ADD_FIELD(&label, call->dims);
    ADD_FIELD(&label, call->attrs);
    ADD_FIELD(&label, call->nudge);
    for (int i = 0; i < KA_MAX_BUFFERS; i++) {
        const ka_buffer *buffer = &call->buffers[i];
        if (!buffer->data)
            continue;
        const int64_t place[] = {i, buffer->dtype, buffer->slot, buffer->data - buffer->region};
        ADD_FIELD(&label, place);
        ka_label_add(&label, buffer->shape, (size_t)buffer->rank * sizeof *buffer->shape);
        ka_label_add(&label, buffer->strides, (size_t)buffer->rank * sizeof *buffer->strides);
        ADD_FIELD(&label, contents[i]);
    }
    return label;
}

static ka_code fail_to_recall(ka_error *error)
{
    return ka_fail(error, KA_SYSTEM, "cannot read back an answer of the problem's reference");
}

/* A call's value is its outcome, which buffers it changed, and those with their canaries. */
static ka_code recall_call(const memo *self, const question *q, ka_shelved value)
{
    bool changed[KA_MAX_BUFFERS];
    bool whole = ka_shelf_read(&self->shelf, &value, q->outcome, sizeof *q->outcome) &&
                 ka_shelf_read(&self->shelf, &value, changed, sizeof changed);
    for (int i = 0; whole && i < KA_MAX_BUFFERS; i++)
        whole = !changed[i] || ka_shelf_read(&self->shelf, &value, q->call->buffers[i].region,
                                             (size_t)q->call->buffers[i].region_bytes);
    return whole ? KA_OK : fail_to_recall(q->error);
}

/* Only an ordinary ending is kept: any other may be the machine's doing. */
static ka_code make_call(memo *self, const question *q, const ka_label *label,
                         const ka_label before[KA_MAX_BUFFERS])
{
    bool changed[KA_MAX_BUFFERS] = {0};
    struct iovec parts[2 + KA_MAX_BUFFERS] = {{q->outcome, sizeof *q->outcome},
                                              {changed, sizeof changed}};
    ka_code code = ask_worker(*q);
    int count = code == KA_OK && q->outcome->ending == KA_RETURNED ? 2 : 0;
    for (int i = 0; count && i < KA_MAX_BUFFERS; i++) {
        const ka_buffer *buffer = &q->call->buffers[i];
        ka_label after = label_of_memory(buffer);
        if ((changed[i] = !ka_label_equal(&after, &before[i])))
            parts[count++] = (struct iovec){buffer->region, (size_t)buffer->region_bytes};
    }
    ka_shelf_put(&self->shelf, label, parts, count);
    return code;
}

static ka_code answer_call(memo *self, const question *q)
{
    ka_label contents[KA_MAX_BUFFERS];
    for (int i = 0; i < KA_MAX_BUFFERS; i++)
        contents[i] = label_of_memory(&q->call->buffers[i]);
    ka_label label = label_of_call(q, contents);
    count_asking(self, &label);
    ka_shelved value;
    bool known = ka_shelf_take(&self->shelf, &label, &value);
    KA_TRY(known ? recall_call(self, q, value) : make_call(self, q, &label, contents));
    if (q->call->duty == KA_DUTY_HELD && q->outcome->ending == KA_RETURNED) {
        self->holding = true;
        self->hold_sent = !known;
        self->held = *q->call;
        self->hold_timeout_s = q->timeout_s;
        self->chain = label;
        self->unsent.length = 0;
    }
    return KA_OK;
}

/* Leaves the outcome KA_RETURNED if the worker is now ready for the query in the window. */
static ka_code catch_up(memo *self, const question *q, ka_shadow_query *query)
{
    char latest[QUESTION_BYTES];
    memcpy(latest, query, sizeof latest);
    q->outcome->ending = KA_RETURNED;
    if (!self->hold_sent)
        KA_TRY(ask_worker((question){q->runner, KA_REQUEST_CALL, &self->held, self->hold_timeout_s,
                                     q->outcome, q->error}));
    for (size_t at = 0; at < self->unsent.length && !q->outcome->ending; at += QUESTION_BYTES) {
        memcpy(query, self->unsent.data + at, QUESTION_BYTES);
        KA_TRY(ask_worker(*q));
    }
    memcpy(query, latest, sizeof latest);
    self->hold_sent = true;
    self->unsent.length = 0;
    return KA_OK;
}

/* A query's value has these parts. The last is left out if it is all zeros, as for a real output.
 */
enum { QUERY_PARTS = 5 };

static void list_parts(const question *q, ka_shadow_query *query, struct iovec parts[QUERY_PARTS])
{
    size_t bytes = (size_t)query->count * sizeof *query->values;
    parts[0] = (struct iovec){q->outcome, sizeof *q->outcome};
    parts[1] = (struct iovec){query, QUERY_HEAD_BYTES};
    parts[2] = (struct iovec){query->values, bytes};
    parts[3] = (struct iovec){query->bounds, bytes};
    parts[4] = (struct iovec){query->sets, bytes};
}

static ka_code answer_query(memo *self, const question *q, ka_shadow_query *query)
{
    struct iovec parts[QUERY_PARTS];
    int64_t count = query->count;
    ka_shelved value;
    list_parts(q, query, parts);
    ka_label_add(&self->chain, query, QUESTION_BYTES);
    if (ka_shelf_take(&self->shelf, &self->chain, &value)) {
        ka_text_add_bytes(&self->unsent, query, QUESTION_BYTES);
        memset(query->sets, 0, parts[QUERY_PARTS - 1].iov_len);
        for (int i = 0; i < QUERY_PARTS && value.bytes; i++)
            if (!ka_shelf_read(&self->shelf, &value, parts[i].iov_base, parts[i].iov_len))
                return fail_to_recall(q->error);
        return self->unsent.failed ? ka_fail_memory(q->error) : KA_OK;
    }
    ka_code code = catch_up(self, q, query);
    memset(query->sets, 0, parts[QUERY_PARTS - 1].iov_len);
    if (code == KA_OK && !q->outcome->ending)
        code = ask_worker(*q);
    self->holding = code == KA_OK && !q->outcome->ending;
    bool has_sets = false;
    for (int64_t i = 0; i < count; i++)
        has_sets |= query->sets[i] != 0;
    ka_shelf_put(&self->shelf, &self->chain, parts, self->holding ? QUERY_PARTS - !has_sets : 0);
    return code;
}

/* Tensors that stay on a device are not here to be told apart, so they go to the worker. */
static ka_code ask(ka_runner *runner, ka_request_kind kind, const ka_call *call, double timeout_s,
                   ka_outcome *outcome, ka_error *error)
{
    memo *self = (memo *)runner->proxy;
    question q = {runner, kind, call, timeout_s, outcome, error};
    bool queried = kind == KA_REQUEST_ORDER && call->window->order.kind == KA_ORDER_SHADOW;
    if (queried && self->holding)
        return answer_query(self, &q, (ka_shadow_query *)call->window->data);
    self->holding = false;
    bool plain = (kind == KA_REQUEST_CALL || kind == KA_REQUEST_THREADS) && !call->window;
    return plain && !call->log ? answer_call(self, &q) : ask_worker(q);
}

/* The first judge starts a worker at once, so that a problem that cannot be loaded is known as
 * that.
 */
static ka_code start(ka_runner *runner, ka_error *error)
{
    memo *self = (memo *)runner->proxy;
    const struct iovec parts[] = {{&runner->has_setup, sizeof runner->has_setup},
                                  {&runner->runs_forward, sizeof runner->runs_forward},
                                  {runner->note, sizeof runner->note}};
    const ka_label greeting = {0};
    ka_shelved value;
    if (ka_shelf_take(&self->shelf, &greeting, &value)) {
        for (int i = 0; i < KA_COUNT(parts); i++)
            if (!ka_shelf_read(&self->shelf, &value, parts[i].iov_base, parts[i].iov_len))
                return fail_to_recall(error);
        return KA_OK;
    }
    runner->proxy = NULL;
    ka_code code = ka_runner_start(runner, error);
    runner->proxy = &self->proxy;
    ka_shelf_put(&self->shelf, &greeting, parts, code == KA_OK ? KA_COUNT(parts) : 0);
    return code;
}

/* The shelf of that source's problem, as `spec` describes it. The contents of the problem's files
 * count, and of the source's own unless they are a `solution`'s. */
static bool open_shelf(const ka_source *source, bool solution, const json_t *spec, ka_shelf *shelf)
{
    if (!source->problem_file || !ka_depot_is_joined())
        return false;
    json_t *shared = json_deep_copy(spec), *plan = json_object_get(shared, "plan");
    json_object_del(shared, "files");
    json_object_del(plan, "survey");
    json_object_del(plan, "spelled");
    char *text = json_dumps(shared, JSON_COMPACT | JSON_SORT_KEYS);
    json_decref(shared);

    ka_strings files = {0};
    json_t *parts =
        json_object_get(json_object_get(json_object_get(spec, "plan"), "layout"), "reads");
    for (size_t i = 0; i < json_array_size(parts); i++)
        ka_strings_add(&files, json_string_value(json_array_get(parts, i)));
    if (!parts)
        ka_strings_add(&files, source->problem_file);
    for (int i = 0; !solution && i < source->files.count; i++)
        ka_strings_add(&files, source->files.items[i]);
    ka_digest digest;
    char hex[KA_DIGEST_SIZE];
    ka_digest_start(&digest);
    ka_digest_add_string(&digest, text ? text : "");
    ka_digest_add_string(&digest, source->python ? source->python : "");
    /* A problem runs on a GPU if it finds one, and Ray shows each task its own. */
    const char *gpus = getenv("CUDA_VISIBLE_DEVICES");
    ka_digest_add_string(&digest, gpus ? gpus : "all");
    bool known = text && ka_imports_digest(&files, &digest);
    ka_digest_finish(&digest, hex);
    ka_strings_free(&files);
    free(text);
    ka_label label = {0};
    ADD_FIELD(&label, hex);
    return known && ka_depot_shelf(&label, shelf);
}

ka_code ka_memo_ask_outline(const ka_source *source, const json_t *spec, json_t **answer,
                            ka_error *error)
{
    const ka_label label = {0};
    ka_shelf shelf;
    ka_shelved value;
    if (!open_shelf(source, true, spec, &shelf))
        return ka_python_ask(source, "outline", spec, answer, error);
    json_t *asked = json_deep_copy(spec);
    bool known = ka_shelf_take(&shelf, &label, &value);
    size_t size = known ? (size_t)value.bytes : 0;
    char *text = known ? malloc(size) : NULL;
    if (text && ka_shelf_read(&shelf, &value, text, size))
        json_object_set_new(json_object_get(asked, "plan"), "known",
                            json_loadb(text, size, 0, NULL));
    ka_code code = ka_python_ask(source, "outline", asked, answer, error);
    if (!known) {
        text = code == KA_OK ? json_dumps(*answer, JSON_COMPACT) : NULL;
        ka_shelf_put(&shelf, &label, &(struct iovec){text, text ? strlen(text) : 0}, text != NULL);
    }
    free(text);
    json_decref(asked);
    ka_shelf_close(&shelf);
    return code;
}

void ka_memo_attach(ka_runner *runner, const ka_source *source, const ka_problem *problem,
                    uint64_t seed)
{
    json_t *spec = NULL;
    memo *self = source->problem_file && !runner->target->kernel ? calloc(1, sizeof *self) : NULL;
    /* Another seed asks other questions, which should not take up the room of this one's. */
    bool shelved = self && ka_python_spec(source, problem, &spec, NULL) == KA_OK &&
                   json_object_set_new(spec, "seed", json_integer((json_int_t)seed)) == 0 &&
                   open_shelf(source, false, spec, &self->shelf);
    json_decref(spec);
    if (!shelved) {
        free(self);
        return;
    }
    self->proxy = (ka_proxy){start, ask};
    runner->proxy = &self->proxy;
}

void ka_memo_detach(ka_runner *runner)
{
    memo *self = (memo *)runner->proxy;
    if (!self)
        return;
    ka_shelf_close(&self->shelf);
    ka_text_free(&self->asked);
    ka_text_free(&self->unsent);
    free(self);
    runner->proxy = NULL;
}
