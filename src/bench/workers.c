#include "bench/workers.h"

#include "judge/wording.h"
#include "target/device_stage.h"

/* A busy host may miss a gate now and then. A kernel that waits for the device misses every one. */
enum { MOST_MISSED_GATES = 3, GATE_TRIALS = 8 };

static void open_pass(ka_workers *workers, ka_timed_pass *pass, ka_mode mode)
{
    for (int party = 0; party < workers->parties; party++) {
        int side = ka_party_side(party);
        const ka_side *kernel = &workers->job->jobs[pass->index][side].candidate;
        bool whole =
            mode == KA_FULL && workers->job->jobs[KA_BACKWARD][side].candidate.runner.runs_forward;
        ka_session *session = &pass->sessions[party];
        pass->runs[party] = !whole || pass->index == KA_BACKWARD;
        session->runner = (ka_runner){.target = kernel->runner.target,
                                      .arena = &pass->ring.arena,
                                      .program = kernel->runner.program,
                                      .timed = true};
        session->timeout_s = ka_pace_timeout_s(
            &(ka_pace){pass->ring.trial.pace.timeout_s, kernel->problem.compiles_per_shape},
            &pass->ring.shape);
        pass->staged[party] =
            kernel->target.copies || kernel->usage.copies || kernel->usage.carries_shapes;
        pass->prepares[party] = kernel->source.prepare != NULL;
        pass->prepared[party] = ka_line_tensors(kernel->source.prepare, &kernel->problem);
        session->batching = (ka_batching){.cold = workers->cold, .whole = whole};
        ka_ring_try_device(&pass->ring, party, pass->runs[party] ? &session->runner : NULL);
        memcpy(session->batching.pitch_bytes, pass->ring.pitch_bytes,
               sizeof pass->ring.pitch_bytes);
        workers->isolated &= ka_runner_is_isolated(&session->runner);
        workers->alike &= !pass->staged[party] && pass->runs[party];
    }
}

ka_code ka_workers_open(ka_workers *workers, ka_mode mode, const ka_case cases[2], ka_error *error)
{
    workers->isolated = workers->alike = true;
    workers->core = -1;
    for (int index = mode == KA_BACKWARD; index <= (mode != KA_FORWARD); index++) {
        ka_timed_pass *pass = &workers->passes[workers->pass_count++];
        pass->index = index;
        KA_TRY(ka_ring_open(&pass->ring, workers->job->jobs[index], workers->parties, &cases[index],
                            error));
        open_pass(workers, pass, mode);
    }
    workers->alike &= workers->isolated;
    if (sched_getaffinity(0, sizeof workers->home, &workers->home) != 0)
        CPU_ZERO(&workers->home);
    return KA_OK;
}

void ka_workers_close(ka_workers *workers)
{
    ka_workers_dismiss(workers, false);
    for (int i = 0; i < workers->pass_count; i++) {
        if (workers->passes[i].ring.trial.user_reference.runner)
            ka_runner_thaw(workers->passes[i].ring.trial.user_reference.runner);
        ka_ring_close(&workers->passes[i].ring);
    }
}

const ka_session *ka_workers_session(const ka_workers *workers, int party)
{
    return &workers->passes[workers->pass_count - 1].sessions[party];
}

static ka_code stop_at_fault(ka_workers *workers, const ka_timed_pass *pass, int party, int entry,
                             ka_error *error)
{
    workers->faulty_party = party;
    workers->fault.pass = pass->index;
    workers->fault.side = ka_party_side(party);
    workers->fault.c = ka_ring_case(&pass->ring, entry);
    return ka_fail(error, KA_CANCELLED, "%s", workers->fault.finding.message);
}

static ka_code check_outcome(ka_workers *workers, const ka_timed_pass *pass, int party,
                             const ka_outcome *outcome, ka_error *error)
{
    ka_finding *finding = &(ka_finding){0};
    if (outcome->ending == KA_RETURNED)
        return KA_OK;
    ka_word_outcome(&pass->ring.stages[party], outcome, pass->sessions[party].timeout_s, finding);
    if (finding->killed)
        return ka_fail(error, KA_CANCELLED,
                       "the %s's worker was killed from outside (%s) while it was being timed",
                       ka_party_names[ka_party_side(party)], strsignal(outcome->code));
    if (finding->declined)
        return ka_fail(error, KA_UNSUPPORTED, "the %s declined a timed call%s%s",
                       ka_party_names[ka_party_side(party)], finding->message[0] ? ": " : "",
                       finding->message);
    workers->fault.finding = *finding;
    return stop_at_fault(workers, pass, party, pass->ring.count, error);
}

/* New workers inherit the calling thread's cores: this one, and the next few. A kernel in this
 * process would pass any narrowing on to its threads for good, so it gets none. */
static void choose_cores(ka_workers *workers)
{
    int core = sched_getcpu();
    if (!workers->isolated || core < 0 || core >= CPU_SETSIZE || !CPU_ISSET(core, &workers->home))
        return;
    bool kept = ka_workers_session(workers, KA_CANDIDATE)->runner.child.process.pid &&
                CPU_COUNT(&workers->cores);
    if (!kept) {
        CPU_ZERO(&workers->cores);
        for (int step = 0; step < CPU_SETSIZE && CPU_COUNT(&workers->cores) < workers->threads;
             step++)
            if (CPU_ISSET((core + step) % CPU_SETSIZE, &workers->home))
                CPU_SET((core + step) % CPU_SETSIZE, &workers->cores);
    }
    if (sched_setaffinity(0, sizeof workers->cores, &workers->cores) == 0)
        workers->core = sched_getcpu();
}

static ka_code start_pass(ka_workers *workers, ka_timed_pass *pass, int count, ka_error *error)
{
    ka_ring *ring = &pass->ring;
    ka_ring_resize(ring, count);
    for (int party = 0; party < workers->parties; party++)
        if (pass->runs[party])
            KA_TRY(ka_runner_launch(&pass->sessions[party].runner, error));
    for (int party = 0; party < workers->parties; party++) {
        ka_session *session = &pass->sessions[party];
        ka_outcome outcome = {KA_RETURNED};
        session->call = ring->stages[party].call;
        session->batching.capacity = count;
        if (pass->runs[party])
            KA_TRY(ka_session_start(session, &outcome, error));
        KA_TRY(check_outcome(workers, pass, party, &outcome, error));
        bool wanted = pass->runs[party] && ring->stages[party].problem->has_workspace;
        pass->workspace_bytes[party] = wanted ? ka_max(outcome.workspace_bytes, 0) : -1;
    }
    KA_TRY(ka_ring_place(ring, workers->parties, pass->workspace_bytes, error));
    for (int party = 0; party < workers->parties; party++)
        pass->sessions[party].batching.staged = pass->staged[party] && !ring->runners[party];
    return KA_OK;
}

ka_code ka_workers_start(ka_workers *workers, int count, ka_error *error)
{
    choose_cores(workers);
    for (int i = 0; i < workers->pass_count; i++) {
        KA_TRY(start_pass(workers, &workers->passes[i], count, error));
        if (workers->passes[i].ring.trial.user_reference.runner)
            ka_runner_freeze(workers->passes[i].ring.trial.user_reference.runner);
    }
    if (workers->core >= 0) {
        cpu_set_t one;
        CPU_ZERO(&one);
        workers->core = sched_getcpu();
        CPU_SET(workers->core, &one);
        sched_setaffinity(0, sizeof one, &one);
    }
    return KA_OK;
}

ka_code ka_workers_set_up(ka_workers *workers, int party, ka_error *error)
{
    for (ka_timed_pass *pass = workers->passes; pass < workers->passes + workers->pass_count;
         pass++) {
        if (!pass->runs[party])
            continue;
        ka_outcome outcome;
        pass->sessions[party].call = pass->ring.stages[party].call;
        ka_ring_put(&pass->ring, party, false, false, false);
        KA_TRY(ka_session_open(&pass->sessions[party], &outcome, error));
        KA_TRY(check_outcome(workers, pass, party, &outcome, error));
    }
    return KA_OK;
}

void ka_workers_dismiss(ka_workers *workers, bool keep)
{
    for (int i = 0; i < workers->pass_count; i++) {
        for (int party = 0; party < KA_PARTIES; party++) {
            ka_session_close(&workers->passes[i].sessions[party]);
            ka_device_stage_release(&workers->passes[i].ring.stages[party]);
            if (!keep)
                ka_runner_stop(&workers->passes[i].sessions[party].runner);
        }
    }
    if (workers->core >= 0)
        sched_setaffinity(0, sizeof workers->home, &workers->home);
    workers->core = -1;
}

ka_code ka_workers_renew(ka_workers *workers, ka_error *error)
{
    for (ka_timed_pass *pass = workers->passes; pass < workers->passes + workers->pass_count;
         pass++)
        KA_TRY(ka_ring_renew(&pass->ring, workers->parties, pass->workspace_bytes, error));
    return KA_OK;
}

ka_code ka_workers_draw(ka_workers *workers, ka_error *error)
{
    for (int i = 0; i < workers->pass_count; i++)
        KA_TRY(ka_ring_draw(&workers->passes[i].ring, workers->seed, error));
    return KA_OK;
}

typedef struct turn {
    ka_workers *workers;
    ka_ring *ring;
    int party;
    bool timed;
    int faulty_entry;
    const unsigned *prepared; /* NULL without a --prepare line */
} turn;

static void put_prepared(void *context)
{
    turn *t = context;
    ka_ring_put_prepared(t->ring, t->party, *t->prepared, t->timed);
}

static void put(void *context)
{
    turn *t = context;
    if (t->prepared)
        ka_ring_put_rest(t->ring, t->party, *t->prepared, t->timed, t->workers->cold);
    else
        ka_ring_put(t->ring, t->party, t->timed, t->workers->cold,
                    t->workers->gating[ka_party_side(t->party)] == KA_GATED);
}

static void take(void *context)
{
    turn *t = context;
    t->faulty_entry = ka_ring_take(t->ring, t->party, &t->workers->fault.finding);
}

static void note_gate(ka_workers *workers, int side, bool gave_way)
{
    workers->gave_way[side] = gave_way ? workers->gave_way[side] + 1 : 0;
    if (workers->gave_way[side] >= MOST_MISSED_GATES)
        workers->gating[side] = KA_SYNCHRONISES;
}

static ka_code audit_pass(ka_workers *workers, ka_timed_pass *pass, int party, bool timed,
                          ka_sample *sample, ka_error *error)
{
    ka_stage *stage = &pass->ring.stages[party];
    ka_runner *reference = pass->ring.trial.user_reference.runner;
    int64_t moved_bytes = stage->receipt.moved_bytes;
    ka_device_stage_receive(stage);
    if (stage->receipt.gated)
        note_gate(workers, ka_party_side(party), stage->receipt.gave_way);
    sample->on_device = true;
    sample->processor_s = stage->receipt.host_s;
    if (!timed)
        return KA_OK;
    int entry = 0;
    ka_finding finding;
    if (reference)
        ka_runner_thaw(reference);
    KA_TRY(ka_ring_audit(&pass->ring, party, sample->worker_s, workers->audit_due, &finding, &entry,
                         error));
    if (reference)
        ka_runner_freeze(reference);
    workers->moved_bytes += stage->receipt.moved_bytes - moved_bytes;
    KA_TRY(check_outcome(workers, pass, party, &stage->lost, error));
    workers->fault.finding = finding;
    return finding.fault ? stop_at_fault(workers, pass, party, entry, error) : KA_OK;
}

static ka_code prepare(ka_timed_pass *pass, turn *t, ka_error *error)
{
    ka_workers *workers = t->workers;
    ka_batch batch = {1, put_prepared, NULL, t, workers->core, true};
    ka_sample sample = {0};
    ka_outcome outcome;
    int side = ka_party_side(t->party);
    t->prepared = &pass->prepared[t->party];
    KA_TRY(ka_session_time(&pass->sessions[t->party], &batch, &sample, &outcome, error));
    if (t->timed)
        workers->prepare_s[side][workers->preparations[side]++ % KA_KEPT_PREPARATIONS] =
            sample.worker_s;
    return check_outcome(workers, pass, t->party, &outcome, error);
}

static ka_code run_pass(ka_workers *workers, ka_timed_pass *pass, int party, bool timed,
                        ka_sample *sample, ka_error *error)
{
    bool stored = pass->ring.runners[party];
    turn t = {workers, &pass->ring, party, timed, -1};
    ka_batch batch = {pass->ring.count, put, timed && !stored ? take : NULL, &t, workers->core};
    ka_session *session = &pass->sessions[party];
    ka_finding *finding = &workers->fault.finding;
    ka_outcome outcome;
    if (pass->prepares[party])
        KA_TRY(prepare(pass, &t, error));
    KA_TRY(ka_session_time(session, &batch, sample, &outcome, error));
    KA_TRY(check_outcome(workers, pass, party, &outcome, error));
    if (t.faulty_entry >= 0)
        return stop_at_fault(workers, pass, party, t.faulty_entry, error);
    if (!session->false_clock && !session->late)
        return stored ? audit_pass(workers, pass, party, timed, sample, error) : KA_OK;
    finding->fault = session->late ? KA_FAULT_LATE : KA_FAULT_CLOCK;
    ka_format(finding->message, sizeof finding->message, "%s",
              session->late
                  ? "it returns while another thread is still writing its output"
                  : "its process's clock gives times that cannot be true by kassay's own");
    return stop_at_fault(workers, pass, party, 0, error);
}

ka_code ka_workers_run(ka_workers *workers, int party, bool timed, ka_sample *sample,
                       ka_error *error)
{
    *sample = (ka_sample){0};
    for (ka_timed_pass *pass = workers->passes; pass < workers->passes + workers->pass_count;
         pass++) {
        ka_sample part = {0};
        if (pass->runs[party])
            KA_TRY(run_pass(workers, pass, party, timed, &part, error));
        sample->on_device |= part.on_device;
        sample->worker_s += part.worker_s;
        sample->judge_s += part.judge_s;
        sample->processor_s += part.processor_s;
    }
    return KA_OK;
}

static ka_code judge_pass(ka_workers *workers, ka_timed_pass *pass, ka_error *error)
{
    for (int party = workers->parties - 1; party >= 0; party--) {
        int entry = 0;
        if (pass->runs[party] && !pass->ring.runners[party])
            KA_TRY(ka_ring_judge(&pass->ring, party, &workers->fault.finding, &entry, error));
        if (workers->fault.finding.fault)
            return stop_at_fault(workers, pass, party, entry, error);
    }
    return KA_OK;
}

ka_code ka_workers_judge(ka_workers *workers, ka_error *error)
{
    for (ka_timed_pass *pass = workers->passes; pass < workers->passes + workers->pass_count;
         pass++) {
        ka_runner *reference = pass->ring.trial.user_reference.runner;
        if (reference)
            ka_runner_thaw(reference);
        KA_TRY(judge_pass(workers, pass, error));
        if (reference)
            ka_runner_freeze(reference);
    }
    return KA_OK;
}

/* Runs one more batch of the faulty party. */
static ka_code retry(ka_workers *workers, ka_gating gating, bool *wrong, ka_error *error)
{
    int party = workers->faulty_party;
    workers->gating[ka_party_side(party)] = gating;
    workers->fault.finding.fault = KA_FAULT_NONE;
    workers->audit_due = true;
    KA_TRY(ka_workers_draw(workers, error));
    ka_code code = ka_workers_run(workers, party, true, &(ka_sample){0}, error);
    *wrong = workers->fault.finding.fault;
    return *wrong && ka_workers_session(workers, party)->open ? KA_OK : code;
}

ka_code ka_workers_doubt_gate(ka_workers *workers, ka_error *error)
{
    ka_timed_fault first = workers->fault;
    ka_fault fault = first.finding.fault;
    const ka_timed_pass *pass = &workers->passes[workers->passes->index != first.pass];
    if (!(ka_faults[fault].in_output || fault == KA_FAULT_LATE) ||
        !pass->ring.runners[workers->faulty_party] || workers->gating[first.side] != KA_GATED)
        return KA_CANCELLED;
    bool wrong_ungated = false, wrong_gated = false;
    for (int i = 0; i < GATE_TRIALS && !wrong_gated; i++)
        KA_TRY(retry(workers, KA_GATED, &wrong_gated, error));
    for (int i = 0; i < GATE_TRIALS && wrong_gated && !wrong_ungated; i++)
        KA_TRY(retry(workers, KA_OTHER_STREAM, &wrong_ungated, error));
    if (wrong_gated && !wrong_ungated)
        return KA_OK;
    /* Behind the gate, another stream meets other inputs, which hides what else is wrong. */
    if (!wrong_ungated)
        workers->fault = first;
    return KA_CANCELLED;
}
