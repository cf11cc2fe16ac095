#include "bench/contest.h"

#include "bench/figures.h"
#include "bench/ledger.h"
#include "bench/meters.h"

#include <math.h>
#include <stdlib.h>

enum { MOST_CALLS = 512, MOST_WARMUPS = 200, ROUNDS_IN_BUDGET = 32, COLD_RING_BYTES = 8 << 20 };
enum { CONTROL_PERIOD = 8 }; /* after the first few rounds, the control joins one in this many */
enum { POOLS = 3 };          /* of threads, that an honest worker may keep */

/* A batch should last this long for the quickest party, and no longer for the slowest. */
static const double least_batch_s = 200e-6, most_batch_s = 5e-3;
/* A batch shorter than this would show how long its code has been out of the cache. */
static const double primed_below_s = 150e-6, staged_primed_below_s = 1e-3;
/* On a device a batch is longer, since the timer's own microseconds are shared among its calls. */
static const double least_device_batch_s = 1e-3;
static const int64_t most_device_ring_bytes = 1 << 30;
static const double pilot_s = 0.01, longest_round_s = 0.25;

typedef struct match {
    ka_contest *contest;
    ka_point *point;
    ka_workers workers;
    ka_ledger ledger;
    ka_round round;
    double call_s[2]; /* by side, from the pilot */
    int warmups[2];   /* batches that the pilot needed to reach its pace */
    int64_t samples[2];
    bool extended;
    double loading_s; /* that kept workers took to start, which is not charged to --max-time */
} match;

static ka_code observe(const match *m, ka_error *error)
{
    const ka_bench_job *job = m->contest->job;
    char activity[256];
    ka_format(activity, sizeof activity, "timing %s, round %d", m->point->label,
              m->ledger.rounds + 1);
    return !job->observe || job->observe(job->context, activity)
               ? KA_OK
               : ka_fail(error, KA_CANCELLED, "interrupted");
}

typedef struct warmup {
    int least, patience;
    double least_s, most_s; /* of the kernel's own time; the first batch does not count */
    double times[MOST_WARMUPS];
    int count;
} warmup;

static ka_code warm_up(match *m, int party, warmup *w, ka_error *error)
{
    for (double spent_s = 0; w->count < MOST_WARMUPS;) {
        ka_sample sample;
        KA_TRY(observe(m, error));
        KA_TRY(ka_workers_run(&m->workers, party, false, &sample, error));
        spent_s += w->count ? sample.judge_s : 0;
        w->times[w->count++] = sample.worker_s;
        bool stable = spent_s >= w->least_s && ka_times_are_stable(w->times, w->count, w->patience);
        if (w->count >= w->least && (stable || spent_s + sample.judge_s > w->most_s))
            break;
    }
    return KA_OK;
}

/* Learns a side's pace and memory, from single calls. Returns its cost of starting in `start_s`. */
static ka_code try_side(match *m, int side, double *start_s, ka_error *error)
{
    int64_t marks[2];
    warmup w = {2, 8, pilot_s, m->contest->max_time_s / 16};
    ka_figures_mark(&m->workers, side, marks);
    double began_s = ka_now_s();
    KA_TRY(ka_workers_set_up(&m->workers, side, error));
    *start_s = ka_now_s() - began_s;
    KA_TRY(warm_up(m, side, &w, error));
    ka_figures_weigh(&m->workers, side, marks, &m->point->timings[side]);

    m->warmups[side] = ka_times_settle_after(w.times, w.count, &m->call_s[side]);
    *start_s += w.times[0] - m->call_s[side];
    for (int i = 0; i < m->workers.pass_count; i++) {
        const ka_runner *runner = &m->workers.passes[i].sessions[side].runner;
        /* Another fork of a warm interpreter would lie at the same addresses, and be no fresher. */
        *start_s += ka_launched_is_forked(&runner->child.process) ? INFINITY : runner->start_s;
    }
    return KA_OK;
}

/* The receipt of a side whose tensors stay on a device, or NULL. */
static const ka_receipt *receipt_of(const match *m, int side)
{
    const ka_ring *ring = &m->workers.passes[m->workers.pass_count - 1].ring;
    return ring->runners[side] ? &ring->stages[side].receipt : NULL;
}

static bool uses_device(const match *m)
{
    return receipt_of(m, 0) || receipt_of(m, m->point->sides - 1);
}

/* Warm tensors stay within half a cache. Those that no device's cache holds can be many. */
static int64_t ring_room(const match *m, int side, int64_t entry_bytes)
{
    const ka_receipt *device = receipt_of(m, side);
    if (!device || device->is_processor)
        return m->workers.cold ? COLD_RING_BYTES : m->contest->result->machine.core_cache_bytes / 2;
    return m->workers.cold || entry_bytes > device->cache_bytes ? most_device_ring_bytes
                                                                : device->cache_bytes / 2;
}

static int batch_size(const match *m)
{
    int last = m->point->sides - 1;
    bool on_device = uses_device(m);
    /* What a --prepare line makes of one input replaces what it made of the last. */
    if (m->workers.passes->prepares[0] || m->workers.passes->prepares[last])
        return 1;
    double count = fmin(ceil((on_device ? least_device_batch_s : least_batch_s) /
                             fmin(m->call_s[0], m->call_s[last])),
                        most_batch_s / fmax(m->call_s[0], m->call_s[last]));
    for (int i = 0; i < m->workers.pass_count; i++) {
        int64_t entry_bytes = ka_ring_entry_bytes(&m->workers.passes[i].ring);
        for (int side = 0; side <= last; side++)
            count = fmin(count, (double)ring_room(m, side, entry_bytes) / (double)entry_bytes);
    }
    return (int)fmax(fmin(count, on_device ? KA_MOST_ENTRIES : MOST_CALLS), 1);
}

/* A driver queues only some thousand launches, and then makes the host wait, as a kernel that
 * synchronises would. So a batch is halved until it fits behind the gate, if one call did. */
static ka_code fit_behind_gate(match *m, int side, ka_error *error)
{
    ka_workers *workers = &m->workers;
    const ka_receipt *receipt = receipt_of(m, side);
    if (!receipt || receipt->is_processor || workers->gating[side] != KA_GATED ||
        workers->gave_way[side])
        return KA_OK;
    for (int *count = &m->point->calls_per_sample; *count > 1; *count /= 2) {
        ka_workers_dismiss(workers, true);
        KA_TRY(ka_workers_start(workers, *count, error));
        KA_TRY(ka_workers_set_up(workers, side, error));
        /* The first batch has no gate, and one gate may give way by chance. */
        for (int i = 0; i < 2 || (i == 2 && workers->gave_way[side]); i++) {
            KA_TRY(ka_workers_draw(workers, error));
            ka_code code = ka_workers_run(workers, side, i > 0, &(ka_sample){0}, error);
            if (code != KA_OK)
                return workers->fault.finding.fault ? ka_workers_doubt_gate(workers, error) : code;
        }
        if (!workers->gave_way[side])
            break;
        workers->gave_way[side] = 0;
    }
    return KA_OK;
}

static ka_code pilot(match *m, ka_error *error)
{
    ka_point *point = m->point;
    double renewal_s = 0;
    m->loading_s = -ka_now_s();
    KA_TRY(ka_workers_start(&m->workers, 1, error));
    m->loading_s += ka_now_s();
    for (int side = 0; side < point->sides; side++) {
        double start_s = 0;
        KA_TRY(try_side(m, side, &start_s, error));
        renewal_s += start_s;
    }
    /* An interpreter may need seconds to start, and more to compile; a device, a new context. */
    bool on_device = uses_device(m);
    m->loading_s *= on_device;
    point->isolated = m->workers.isolated;
    point->workers_renewed =
        point->isolated && !on_device && renewal_s <= fmax(m->contest->max_time_s / 2, 0.2);
    point->calls_per_sample = batch_size(m);
    for (int side = 0; side < point->sides; side++)
        KA_TRY(fit_behind_gate(m, side, error));
    ka_workers_dismiss(&m->workers, !point->workers_renewed);
    return KA_OK;
}

static ka_code begin_round(match *m, const int *order, double round_s, ka_error *error)
{
    ka_point *point = m->point;
    bool anew = point->workers_renewed || !m->ledger.rounds;
    if (anew)
        KA_TRY(ka_workers_start(&m->workers, point->calls_per_sample, error));
    else
        KA_TRY(ka_workers_renew(&m->workers, error));

    m->round = (ka_round){.parties = m->workers.parties, .alike = m->workers.alike};
    for (int i = 0; i < m->workers.parties; i++) {
        int party = order[i];
        int slow_batches =
            (int)ka_ceil_div(m->warmups[ka_party_side(party)], point->calls_per_sample);
        warmup w = {anew ? (int)ka_max(slow_batches, 1) : 1, 2, 0, round_s / 24};
        const ka_receipt *device = receipt_of(m, ka_party_side(party));
        if (device && device->is_processor && !anew)
            continue; /* nothing of it has changed */
        if (anew)
            KA_TRY(ka_workers_set_up(&m->workers, party, error));
        KA_TRY(warm_up(m, party, &w, error));
        int calls = w.count * point->calls_per_sample;
        if (anew && (!point->warmup_calls || calls < point->warmup_calls))
            point->warmup_calls = calls;
        for (int pass = 0; pass < m->workers.pass_count; pass++) {
            pid_t pid = m->workers.passes[pass].sessions[party].runner.child.process.pid;
            /* Idle threads by the hundred must not buy a longer handover. */
            int most = POOLS * m->contest->result->threads;
            m->round.threads[party] += pid ? (int)ka_min(ka_thread_count(pid), most) : 0;
        }
    }
    return KA_OK;
}

static void shuffle(match *m, int *order)
{
    for (int i = 0; i < m->workers.parties; i++) {
        int other = (int)ka_random_int(&m->contest->random, 0, i);
        order[i] = i;
        order[i] = order[other];
        order[other] = i;
    }
}

static bool needs_priming(const match *m, int party)
{
    double quickest_s = fmin(m->call_s[0], m->call_s[m->point->sides - 1]);
    double limit_s = m->workers.alike ? primed_below_s : staged_primed_below_s;
    return !receipt_of(m, ka_party_side(party)) &&
           quickest_s * m->point->calls_per_sample < limit_s &&
           m->call_s[ka_party_side(party)] < most_batch_s;
}

/* One batch of each party, all on the same new inputs. */
static ka_code take_samples(match *m, const int *order, bool reversed, ka_error *error)
{
    int parties = m->workers.parties;
    KA_TRY(observe(m, error));
    KA_TRY(ka_workers_draw(&m->workers, error));
    for (int i = 0; i < parties; i++) {
        int party = order[reversed ? parties - 1 - i : i];
        ka_sample *sample = &m->round.samples[party][m->round.count];
        if (needs_priming(m, party))
            KA_TRY(ka_workers_run(&m->workers, party, false, sample, error));
        KA_TRY(ka_workers_run(&m->workers, party, true, sample, error));
        m->point->timed_s += sample->worker_s;
        m->point->timed_calls += m->point->calls_per_sample;
    }
    m->round.count++;
    return ka_workers_judge(&m->workers, error);
}

static void keep_round(match *m)
{
    ka_point *point = m->point;
    ka_reading reading;
    ka_round_read(&m->round, &reading);
    for (int side = 0; side < point->sides; side++) {
        ka_timing *timing = &point->timings[side];
        timing->round_s[point->rounds] = reading.median_s[side] / point->calls_per_sample;
        timing->round_processor_s[point->rounds] =
            reading.processor_s[side] / point->calls_per_sample;
        for (int i = 0; i < m->round.count; i++)
            if (!isnan(reading.seconds[side][i]))
                timing->samples_s[m->samples[side]++] =
                    reading.seconds[side][i] / point->calls_per_sample;
    }
    ka_ledger_add(&m->ledger, &reading);
    point->round_samples[point->rounds++] = m->round.count;
}

static ka_code run_round(match *m, ka_error *error)
{
    double budget_s = m->contest->max_time_s;
    double round_s = fmin(budget_s / ROUNDS_IN_BUDGET, longest_round_s);
    int order[KA_PARTIES] = {0};
    bool controlled = m->ledger.rounds < KA_LEAST_ROUNDS || m->ledger.rounds % CONTROL_PERIOD == 0;
    m->workers.parties = controlled ? m->contest->parties : m->point->sides;
    shuffle(m, order);
    KA_TRY(begin_round(m, order, round_s, error));
    int64_t audited = ka_random_int(&m->contest->random, 0, 1);
    /* Each random order is followed by its reverse, so that no party gains from its place; but
     * calls that outlast the whole budget between them are made only once in a round. */
    for (double began_s = ka_now_s(), spent_s = 0; m->round.count < KA_MOST_SAMPLES;) {
        bool reversed = m->round.count % 2;
        if (reversed ? spent_s > budget_s : spent_s > (m->round.count < 4 ? 3 : 0.7) * round_s)
            break;
        if (!reversed)
            shuffle(m, order);
        m->workers.audit_due = m->round.count == audited;
        ka_code code = take_samples(m, order, reversed, error);
        if (code != KA_OK && m->workers.fault.finding.fault) {
            KA_TRY(ka_workers_doubt_gate(&m->workers, error));
            m->round.count = 0;
            began_s = ka_now_s();
        } else {
            KA_TRY(code);
        }
        spent_s = ka_now_s() - began_s;
    }
    keep_round(m);
    return KA_OK;
}

static void summarise(match *m)
{
    ka_point *point = m->point;
    for (int side = 0; side < point->sides; side++) {
        ka_timing *timing = &point->timings[side];
        double shares[KA_MOST_ROUNDS];
        for (int i = 0; i < point->rounds; i++)
            shares[i] = timing->round_processor_s[i] / timing->round_s[i];
        timing->cores_used = receipt_of(m, side) ? NAN : ka_summarise(shares, point->rounds).median;
        timing->on_device = receipt_of(m, side);
        timing->gating = m->workers.gating[side];
        memcpy(shares, timing->round_processor_s, sizeof shares);
        bool separate = timing->on_device && timing->gating != KA_SYNCHRONISES;
        timing->host_s = separate ? ka_summarise(shares, point->rounds).median : NAN;
        timing->prepare_s =
            ka_summarise(m->workers.prepare_s[side],
                         ka_min(m->workers.preparations[side], KA_KEPT_PREPARATIONS))
                .median;
        timing->seconds = ka_summarise(timing->samples_s, m->samples[side]);
    }
}

/* Only one look may be the last. If that leaves the answer open, all later ones are early again. */
static bool goes_on(match *m, double next_end_s)
{
    ka_ledger *ledger = &m->ledger;
    double extension = m->contest->extension;
    bool has_time = next_end_s < m->contest->max_time_s * (m->extended ? extension : 1) &&
                    ledger->rounds < KA_MOST_ROUNDS;
    if (ledger->rounds < KA_LEAST_ROUNDS)
        return true;
    if (has_time || m->extended)
        return has_time && !ka_ledger_is_settled(ledger);
    ledger->look = KA_LOOK_LAST;
    m->extended =
        extension > 1 && ledger->rounds < KA_MOST_ROUNDS && ka_ledger_is_close(ledger, extension);
    ledger->look = m->extended ? KA_LOOK_EARLY : KA_LOOK_LAST;
    return m->extended;
}

/* A GPU's time owes nothing to where its worker's code and stack lie. */
static bool has_worker_bias(const match *m)
{
    bool biased = false;
    for (int side = 0; side < m->point->sides; side++)
        biased |= !receipt_of(m, side) || receipt_of(m, side)->is_processor;
    return biased && m->point->isolated && !m->point->workers_renewed;
}

static ka_code run_match(match *m, const ka_case cases[2], ka_error *error)
{
    ka_point *point = m->point;
    const ka_bench_result *result = m->contest->result;
    double began_s = ka_now_s(), longest_s = 0;
    KA_TRY(ka_workers_open(&m->workers, point->mode, cases, error));
    KA_TRY(pilot(m, error));
    m->ledger = (ka_ledger){m->workers.parties, result->noise, result->required_speedup,
                            .same_workers = has_worker_bias(m)};
    for (bool more = true; more;) {
        double round_began_s = ka_now_s();
        KA_TRY(run_round(m, error));
        longest_s = fmax(longest_s, ka_now_s() - round_began_s);
        point->elapsed_s = ka_now_s() - began_s;
        more = goes_on(m, point->elapsed_s - m->loading_s + 1.5 * longest_s);
        if (more && point->workers_renewed)
            ka_workers_dismiss(&m->workers, false);
    }
    KA_TRY(ka_figures_witness(&m->workers, point, error));
    for (int side = 0; side < point->sides; side++)
        KA_TRY(ka_figures_meter(&m->workers, side, &point->timings[side], error));
    ka_figures_measure_devices(&m->workers, point);
    ka_workers_dismiss(&m->workers, false);
    summarise(m);
    ka_ledger_conclude(&m->ledger, point, &m->contest->result->warnings);
    ka_figures_derive(&m->workers, point);
    return KA_OK;
}

ka_code ka_contest_run(ka_contest *contest, const ka_case cases[2], ka_point *point,
                       ka_error *error)
{
    for (int side = 0; side < point->sides; side++) {
        point->timings[side].samples_s = malloc(sizeof(double[KA_MOST_ROUNDS][KA_MOST_SAMPLES]));
        if (!point->timings[side].samples_s)
            return ka_fail_memory(error);
    }
    match *m = calloc(1, sizeof *m);
    if (!m)
        return ka_fail_memory(error);
    m->contest = contest;
    m->point = point;
    m->workers = (ka_workers){contest->job, contest->parties, contest->result->threads,
                              contest->result->cold, &contest->seed};
    ka_code code = run_match(m, cases, error);
    contest->fault = m->workers.fault;
    ka_workers_close(&m->workers);
    free(m);
    return contest->fault.finding.fault ? KA_OK : code;
}
