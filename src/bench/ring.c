#include "bench/ring.h"

#include "cases/values.h"
#include "judge/wording.h"
#include "target/device_stage.h"
#include "target/poison.h"

#include <stdlib.h>
#include <sys/mman.h>

enum { LINE_BYTES = 64, OLD_OUTPUT = KA_MAX_TENSORS };

/* Odd, so that the seeds go through all 2^32 values. */
static const uint32_t seed_step = 0x9e3779b1;

static ka_tensor *tensor_at(ka_task *task, int index)
{
    return index == OLD_OUTPUT ? &task->old_output : &task->tensors[index];
}

static bool is_output(const ka_ring *ring, int index)
{
    return index != OLD_OUTPUT && index >= ring->shape.signature->input_count;
}

ka_code ka_ring_open(ka_ring *ring, const ka_job jobs[2], int parties, const ka_case *c,
                     ka_error *error)
{
    ring->parties = parties;
    ring->c = *c;
    ka_trial_open(&ring->trial, &jobs[0].request.subject);
    ring->trial.oracles = KA_ORACLE_ALL;
    ring->trial.judge.known_ratio = 1;
    ka_case_shape(ring->trial.problem, &ring->c, &ring->shape);

    int64_t unit = LINE_BYTES, margin = LINE_BYTES;
    for (int party = 0; party < parties; party++) {
        const ka_side *side = &jobs[ka_party_side(party)].candidate;
        ka_case own = ring->c;
        own.inplace = side->problem.aliasing == KA_ALWAYS_ALIASED;
        ring->stages[party] = (ka_stage){&side->problem, &ring->arena, .batched = true};
        ka_stage_describe(&ring->stages[party], &ring->shape, &own);
        unit = ka_max(unit, side->target.copies ? ka_page_bytes() : side->problem.align_bytes);
        for (int i = 0; i < side->problem.signature.tensor_count; i++)
            unit = ka_max(unit, side->problem.tensors[i].align_bytes);
        margin = ka_max(margin, side->problem.overread_bytes);
    }
    ring->margin_bytes = ka_round_up(margin, unit);
    for (int i = 0; i <= OLD_OUTPUT; i++) {
        const ka_tensor *tensor = tensor_at(&ring->shape, i);
        int64_t *total = is_output(ring, i) ? &ring->output_bytes : &ring->input_bytes;
        int64_t bytes = tensor->present ? (int64_t)ka_tensor_bytes(tensor) : 0;
        ring->offsets[i] = *total;
        *total += ka_round_up(bytes, LINE_BYTES);
        if (tensor->present && i != OLD_OUTPUT)
            ring->pitch_bytes[i] = ka_round_up(bytes, unit) + 2 * ring->margin_bytes;
    }
    ring->audit.trial = &ring->trial;
    return ka_arena_open(&ring->arena, true, error);
}

/* A kernel that works in place needs its input drawn anew for every call. */
void ka_ring_try_device(ka_ring *ring, int party, ka_runner *runner)
{
    const ka_stage *stage = &ring->stages[party];
    bool stored = runner && ka_device_stage_suits(stage, runner, &ring->shape, &(ka_case){0});
    for (int i = 0; stored && i < ring->shape.signature->input_count; i++)
        if ((stage->problem->written | stage->inplace) >> i & 1)
            stored = ka_values_recipe(stage->problem, &ring->shape, i).fill;
    ring->runners[party] = stored ? runner : NULL;
    ring->on_host[party] = runner && !stored;
}

static bool is_on_host(const ka_ring *ring)
{
    return ring->on_host[KA_CANDIDATE] || ring->on_host[KA_BASELINE];
}

static void free_copies(ka_ring *ring)
{
    free(ring->inputs);
    ring->inputs = NULL;
    for (int party = 0; party < ring->parties; party++) {
        free(ring->outputs[party]);
        ring->outputs[party] = NULL;
    }
}

void ka_ring_close(ka_ring *ring)
{
    if (!ring->parties)
        return;
    free_copies(ring);
    for (int party = 0; party < ring->parties; party++)
        free(ring->workspaces[party]);
    ka_audit_close(&ring->audit);
    ring->trial.task = (ka_task){0};
    ka_trial_close(&ring->trial);
    ka_arena_close(&ring->arena);
}

int64_t ka_ring_entry_bytes(const ka_ring *ring)
{
    int64_t bytes = 0;
    for (int i = 0; i < KA_MAX_TENSORS; i++)
        bytes += ring->pitch_bytes[i];
    return bytes;
}

ka_case ka_ring_case(const ka_ring *ring, int entry)
{
    ka_case c = ring->c;
    c.seed = entry == ring->count ? c.seed : ring->first_seed + (uint32_t)entry * seed_step;
    return c;
}

/* An entry's latest inputs, with the outputs taken from a party. It owns no memory. */
static ka_task task_of(const ka_ring *ring, int party, int entry)
{
    ka_task task = ring->shape;
    ka_case c = ka_ring_case(ring, entry);
    task.key = ka_case_key(&c);
    for (int i = 0; i <= OLD_OUTPUT; i++) {
        char *block = is_output(ring, i)
                          ? ring->outputs[party] + entry % ring->count * ring->output_bytes
                          : ring->inputs + entry * ring->input_bytes;
        if (tensor_at(&task, i)->present)
            tensor_at(&task, i)->data = block + ring->offsets[i];
    }
    return task;
}

static ka_code generate(ka_ring *ring, int entry, ka_error *error)
{
    ka_task task = task_of(ring, 0, entry);
    KA_TRY(ka_trial_draw(&ring->trial, &task, error));
    ka_audit_share(&ring->audit, &task);
    return KA_OK;
}

static char *zeroed_lines(int64_t bytes)
{
    char *lines = aligned_alloc(LINE_BYTES, (size_t)bytes + LINE_BYTES);
    return lines ? memset(lines, 0, (size_t)bytes) : NULL;
}

void ka_ring_resize(ka_ring *ring, int count)
{
    if (count != ring->count)
        free_copies(ring);
    ring->count = count;
}

static ka_code make_copies(ka_ring *ring, ka_error *error)
{
    int count = ring->count;
    if (ring->inputs)
        return KA_OK;
    bool enough = (ring->inputs = zeroed_lines((count + 1) * ring->input_bytes)) != NULL;
    for (int party = 0; enough && party < ring->parties; party++)
        enough = (ring->outputs[party] = zeroed_lines(count * ring->output_bytes)) != NULL;
    if (!enough)
        return ka_fail_memory(error);
    return generate(ring, count, error);
}

static void drop_pages(const ka_ring *ring)
{
    const ka_mapping *mapping = &ring->arena.mapping;
    for (int i = 0; i < KA_MAX_TENSORS; i++)
        if (mapping->starts[i])
            madvise(mapping->starts[i], (size_t)mapping->sizes[i], MADV_REMOVE);
}

static void place_buffer(const ka_ring *ring, ka_buffer *buffer, int64_t offset, int64_t pitch)
{
    buffer->data = ring->arena.mapping.starts[buffer->slot] + offset;
    buffer->region = buffer->data - ring->margin_bytes;
    buffer->region_bytes = pitch;
}

static ka_code place_workspace(ka_ring *ring, int party, int64_t offset, int64_t bytes,
                               ka_error *error)
{
    ka_stage *stage = &ring->stages[party];
    ka_buffer *buffer = &stage->call.buffers[KA_WORKSPACE];
    buffer->shape[0] = bytes;
    place_buffer(ring, buffer, offset, ka_round_up(bytes, 8) + 2 * ring->margin_bytes);
    free(ring->workspaces[party]);
    char *copy = ring->workspaces[party] = malloc((size_t)buffer->region_bytes);
    if (!copy)
        return ka_fail_memory(error);
    uint64_t word = stage->poisons[KA_WORKSPACE] =
        ka_poison_word(KA_POISON_NAN, KA_U8, KA_WORKSPACE);
    /* The canary's pattern starts afresh at the workspace's end. */
    int64_t end = ring->margin_bytes + bytes;
    ka_poison_fill(copy, end, word);
    ka_poison_fill(copy + end, buffer->region_bytes - end, word);
    return KA_OK;
}

static void lend_workspace(ka_ring *ring, int party)
{
    if (ring->tenant == party)
        return;
    if (ring->tenant >= 0) {
        const ka_buffer *old = &ring->stages[ring->tenant].call.buffers[KA_WORKSPACE];
        memcpy(ring->workspaces[ring->tenant], old->region, (size_t)old->region_bytes);
        memset(old->region, 0, (size_t)old->region_bytes);
    }
    const ka_buffer *buffer = &ring->stages[party].call.buffers[KA_WORKSPACE];
    ring->tenant = buffer->data ? party : -1;
    if (buffer->data)
        memcpy(buffer->region, ring->workspaces[party], (size_t)buffer->region_bytes);
}

static ka_code place_on_device(ka_ring *ring, int party, int64_t workspace_bytes, ka_error *error)
{
    ka_stage *stage = &ring->stages[party];
    if (!ring->audit.shape.op)
        KA_TRY(ka_audit_open(&ring->audit, &ring->c, error));
    ka_device_stage_release(stage);
    KA_TRY(ka_device_stage_set(stage, ring->runners[party], ka_audit_task(&ring->audit),
                               &(ka_case){0}, true, ring->count, workspace_bytes, error));
    if (stage->refused)
        ka_ring_try_device(ring, party, ring->runners[party]);
    if (stage->refused || !stage->lost.ending)
        return KA_OK;
    ka_finding trouble = {0};
    ka_word_outcome(stage, &stage->lost, KA_ORDER_TIMEOUT_S, &trouble);
    return ka_fail(error, KA_UNSUPPORTED, "the %s's device cannot take the timed tensors: %s",
                   ka_party_names[ka_party_side(party)], trouble.message);
}

/* What a setup has made may hold the buffers' addresses, and lie in the workspace. */
ka_code ka_ring_renew(ka_ring *ring, int parties, const int64_t workspace_bytes[KA_PARTIES],
                      ka_error *error)
{
    drop_pages(ring);
    for (int party = 0; party < parties; party++)
        if (ring->runners[party] && !ring->runners[party]->has_setup &&
            !ring->stages[party].receipt.is_processor)
            KA_TRY(place_on_device(ring, party, workspace_bytes[party], error));
    return KA_OK;
}

ka_code ka_ring_place(ka_ring *ring, int parties, const int64_t workspace_bytes[KA_PARTIES],
                      ka_error *error)
{
    for (int party = 0; party < parties; party++)
        if (ring->runners[party])
            KA_TRY(place_on_device(ring, party, workspace_bytes[party], error));
    if (!is_on_host(ring))
        return KA_OK;
    KA_TRY(make_copies(ring, error));
    int64_t lead = ka_round_up(ring->margin_bytes, ka_page_bytes());
    int64_t needed[KA_MAX_BUFFERS] = {0};
    for (int i = 0; i < KA_MAX_TENSORS; i++)
        needed[i] = ring->pitch_bytes[i] ? ring->count * ring->pitch_bytes[i] + 2 * lead : 0;
    for (int party = 0; party < ring->parties; party++)
        if (ring->on_host[party] && workspace_bytes[party] >= 0)
            needed[KA_WORKSPACE] =
                ka_max(needed[KA_WORKSPACE], ka_round_up(workspace_bytes[party], lead) + 2 * lead);
    ring->tenant = -1;
    ring->arena.small_pages = true;
    KA_TRY(ka_arena_reserve(&ring->arena, needed, NULL, error));
    const ka_mapping *mapping = &ring->arena.mapping;
    if (mapping->starts[KA_WORKSPACE])
        madvise(mapping->starts[KA_WORKSPACE], (size_t)mapping->sizes[KA_WORKSPACE], MADV_REMOVE);
    drop_pages(ring);

    for (int party = 0; party < ring->parties; party++) {
        ka_stage *stage = &ring->stages[party];
        ka_call *call = &stage->call;
        if (!ring->on_host[party])
            continue;
        for (int i = 0; i < call->tensor_count; i++)
            if (ring->pitch_bytes[i])
                place_buffer(ring, &call->buffers[i], lead, ring->pitch_bytes[i]);
        if (stage->inplace)
            call->buffers[call->input_count] = call->buffers[0];
        if (workspace_bytes[party] >= 0)
            KA_TRY(place_workspace(ring, party, lead, workspace_bytes[party], error));
    }
    return KA_OK;
}

ka_code ka_ring_draw(ka_ring *ring, uint32_t *seed, ka_error *error)
{
    ring->first_seed = *seed;
    *seed += (uint32_t)ring->count * seed_step;
    memset(ring->accepted, 0, sizeof ring->accepted);
    /* These copies outlive the rounds, so whatever their pages do to the cache must fall on both.
     */
    if (ring->parties > 1) {
        char *first = ring->outputs[KA_CANDIDATE];
        ring->outputs[KA_CANDIDATE] = ring->outputs[KA_BASELINE];
        ring->outputs[KA_BASELINE] = first;
    }
    for (int entry = 0; ring->inputs && entry < ring->count; entry++)
        KA_TRY(generate(ring, entry, error));
    return KA_OK;
}

static void move_stage(const ka_ring *ring, ka_stage *stage, int entries)
{
    for (int i = 0; i < stage->call.tensor_count; i++) {
        ka_buffer *buffer = &stage->call.buffers[i];
        if (!buffer->data)
            continue;
        buffer->data += entries * ring->pitch_bytes[buffer->slot];
        buffer->region += entries * ring->pitch_bytes[buffer->slot];
    }
}

/* Copying the inputs in has filled the cache with the judge's own copy as much as with these. */
static void settle_cache(const ka_ring *ring, const ka_call *call, bool cold)
{
    for (int i = KA_MAX_BUFFERS - 1; i >= 0; i--) {
        const ka_buffer *buffer = &call->buffers[i];
        int64_t bytes = buffer->region_bytes * (i == KA_WORKSPACE ? 1 : ring->count);
        if (buffer->data && cold)
            ka_cache_evict(buffer->region, bytes);
        for (int64_t at = 0; buffer->data && !cold && at < bytes; at += LINE_BYTES)
            (void)((const volatile char *)buffer->region)[at];
    }
}

static void order_inputs(const ka_ring *ring, const ka_stage *stage, bool timed, bool gated)
{
    uint64_t keys[KA_MOST_ENTRIES];
    for (int entry = 0; entry < ring->count; entry++) {
        ka_case c = ka_ring_case(ring, timed ? entry : ring->count);
        keys[entry] = ka_case_key(&c);
    }
    ka_device_stage_prepare(stage, keys, timed, gated);
}

void ka_ring_put(ka_ring *ring, int party, bool timed, bool cold, bool gated)
{
    ka_stage *stage = &ring->stages[party];
    if (ring->runners[party]) {
        order_inputs(ring, stage, timed, gated);
        return;
    }
    lend_workspace(ring, party);
    for (int entry = 0; entry < ring->count; entry++) {
        ka_task task = task_of(ring, party, timed ? entry : ring->count);
        ka_stage_fill(stage, &task, KA_POISON_NAN);
        move_stage(ring, stage, entry + 1 < ring->count ? 1 : -entry);
    }
    settle_cache(ring, &stage->call, cold);
}

void ka_ring_put_prepared(ka_ring *ring, int party, unsigned prepared, bool timed)
{
    ka_task task = task_of(ring, party, ring->count), fresh = task_of(ring, party, 0);
    for (int i = 0; timed && i < task.signature->input_count; i++)
        if (prepared >> i & 1)
            task.tensors[i] = fresh.tensors[i];
    lend_workspace(ring, party);
    ka_stage_fill(&ring->stages[party], &task, KA_POISON_NAN);
}

void ka_ring_put_rest(ka_ring *ring, int party, unsigned prepared, bool timed, bool cold)
{
    ka_task task = task_of(ring, party, timed ? 0 : ring->count);
    for (int i = 0; i < task.signature->input_count; i++)
        task.tensors[i].present &= !(prepared >> i & 1);
    ka_stage_fill(&ring->stages[party], &task, KA_POISON_NAN);
    settle_cache(ring, &ring->stages[party].call, cold);
}

int ka_ring_take(ka_ring *ring, int party, ka_finding *finding)
{
    /* The last outputs go first: in this process, nothing stops a thread that is still at them. */
    ka_stage stage = ring->stages[party];
    move_stage(ring, &stage, ring->count);
    for (int entry = ring->count - 1; entry >= 0; entry--) {
        ka_task task = task_of(ring, party, entry);
        move_stage(ring, &stage, -1);
        ka_stage_collect(&stage, &task);
        if (ka_word_memory(&stage, &task, finding))
            return entry;
    }
    return -1;
}

/* A baseline may have been admitted with coarser arithmetic than the candidate's. */
static double declared_by(const ka_ring *ring, int party)
{
    return ring->stages[party].problem->arithmetic.declared;
}

static void hold_to_own_standard(ka_ring *ring, int party)
{
    bool coarser = declared_by(ring, party) > declared_by(ring, KA_CANDIDATE);
    ring->trial.judge.problem = ring->stages[coarser ? party : KA_CANDIDATE].problem;
    ring->trial.judge.arithmetic = ring->trial.judge.problem->arithmetic;
}

static bool repeats_accepted(const ka_ring *ring, int party, int entry)
{
    int64_t at = entry * ring->output_bytes;
    for (int other = 0; other < ring->parties; other++)
        if (ring->accepted[other] && declared_by(ring, other) <= declared_by(ring, party) &&
            memcmp(ring->outputs[party] + at, ring->outputs[other] + at,
                   (size_t)ring->output_bytes) == 0)
            return true;
    return false;
}

ka_code ka_ring_judge(ka_ring *ring, int party, ka_finding *finding, int *entry, ka_error *error)
{
    hold_to_own_standard(ring, party);
    for (*entry = 0; *entry < ring->count; ++*entry) {
        if (repeats_accepted(ring, party, *entry))
            continue;
        ka_case c = ka_ring_case(ring, *entry);
        *finding = (ka_finding){.spot.buffer = -1, .index = -1};
        ring->trial.task = task_of(ring, party, *entry);
        KA_TRY(ka_trial_judge(&ring->trial, &c, finding, error));
        if (finding->unjudged)
            return ka_fail(error, KA_UNSUPPORTED, "the reference declined a timed input");
        if (finding->fault && !finding->mild) {
            ka_word_single_call(&ring->trial.task, ring->trial.problem, KA_POISON_NAN, finding);
            return KA_OK;
        }
    }
    finding->fault = KA_FAULT_NONE;
    ring->accepted[party] = true;
    return KA_OK;
}

ka_code ka_ring_audit(ka_ring *ring, int party, double batch_s, bool due, ka_finding *finding,
                      int *entry, ka_error *error)
{
    ka_case cases[KA_MOST_ENTRIES];
    for (int i = 0; i < ring->count; i++)
        cases[i] = ka_ring_case(ring, i);
    hold_to_own_standard(ring, party);
    return ka_audit_batch(&ring->audit, &ring->stages[party], cases, batch_s, due, finding, entry,
                          error);
}

ka_code ka_ring_first(ka_ring *ring, int party, ka_task *task, ka_error *error)
{
    ka_case c = ka_ring_case(ring, 0);
    hold_to_own_standard(ring, ring->parties > 1 ? KA_BASELINE : KA_CANDIDATE);
    int fetched = ring->runners[party] || ring->parties == 1 ? party : !party;
    ka_task own = ring->on_host[party] ? task_of(ring, party, 0) : (ka_task){0};
    if (ring->runners[fetched])
        KA_TRY(ka_audit_fetch_first(&ring->audit, &ring->stages[fetched], &c, error));
    *task = ring->runners[fetched] ? ring->trial.part.task : own;
    for (int i = task->signature->input_count;
         own.op && ring->runners[fetched] && i < task->signature->tensor_count; i++)
        for (int64_t j = 0; task->tensors[i].present && j < task->tensors[i].count; j++)
            memcpy(ka_tensor_at(&task->tensors[i], j),
                   ka_tensor_at(&own.tensors[i], ka_task_whole_index(task, i, j)),
                   (size_t)ka_dtype_bytes(task->tensors[i].dtype, 1));
    return KA_OK;
}
