/* Each core gets a lane: a worker, and a thread that feeds and judges it. They take turns. A lane
 * only counts; the chunk with the worst fault is then shrunk and diagnosed as any case is. */
#include "check/exhaustive.h"

#include "base/pool.h"
#include "cases/contract.h"
#include "ops/elementwise/functions.h"

#include <math.h>
#include <pthread.h>
#include <stdlib.h>

/* Long enough to hide the handing over, and short enough to stay in a core's own cache. */
enum { CHUNK_ELEMENTS = 1 << 15, MOST_RUNS = 8 };

/* The bits from `first` up to `end`, which are of one sign and class. */
typedef struct run {
    int64_t first, end;
    const char *odd; /* if a fault among them only warns: what they are */
} run;

typedef struct sighting {
    bool seen;
    ka_case c;
    double badness;
    ka_finding finding;
} sighting;

typedef struct sweep {
    const ka_check_request *request;
    run runs[MOST_RUNS];
    int run_count;
    int64_t length, chunks; /* of one chunk; and how many there are */
    double deadline_s;
    double known_ratio; /* the plan's worst, below which nothing is news */

    pthread_mutex_t lock;
    int64_t next, inputs, wrong_inputs, calls, declined;
    bool stopped, differs;
    double worst_ratio;
    ka_worst_ulps worst;
    sighting failure, warnings[MOST_RUNS];
    ka_code code;
    ka_error *error;
} sweep;

typedef struct lane {
    sweep *sweep;
    pthread_t thread;
    bool leads; /* it runs on the caller's thread, with the caller's workers */
    ka_arena arenas[2];
    ka_runner runners[2];
    ka_trial trial;
} lane;

ka_code ka_exhaustive_admit(const ka_problem *problem, ka_error *error)
{
    const ka_dtype_info *type = &ka_dtypes[problem->tensors[0].dtype];
    if (!ka_problem_is_elementwise(problem) || problem->signature.input_count != 1 ||
        problem->makes_inputs || problem->kept)
        return ka_fail(error, KA_INVALID,
                       "--exhaustive is for a function of one argument: x[N] -> out[N]");
    if (type->kind != KA_REAL || type->narrow || type->block_bytes > 4)
        return ka_fail(error, KA_INVALID,
                       "--exhaustive is for an argument in f32, f16 or bf16, not in %s",
                       type->name);
    return KA_OK;
}

static double value_of(ka_dtype dtype, int64_t bits)
{
    return ka_element_load(dtype, &(uint32_t){(uint32_t)bits}, 0);
}

/* The first bits of the run whose size is not below `size`; or, if `beyond`, is above it. */
static int64_t search(ka_dtype dtype, run r, double size, bool beyond)
{
    while (r.first < r.end) {
        int64_t middle = r.first + (r.end - r.first) / 2;
        double own = fabs(value_of(dtype, middle));
        if (beyond ? own <= size : own < size)
            r.first = middle + 1;
        else
            r.end = middle;
    }
    return r.first;
}

static run narrowed(const ka_problem *problem, run r, bool negative)
{
    ka_dtype dtype = problem->tensors[0].dtype;
    const ka_range *range = &problem->tensors[0].range;
    if (!range->set)
        return r;
    double least = negative ? -range->limits[1] : range->limits[0];
    double most = negative ? -range->limits[0] : range->limits[1];
    /* An end that was left out is not a value. */
    most = range->open[!negative] ? ka_dtypes[dtype].largest : most;
    return (run){search(dtype, r, least, false), search(dtype, r, most, true), r.odd};
}

static void add_run(sweep *s, run r, bool negative)
{
    const ka_problem *problem = s->request->subject.problem;
    if (negative && ka_op_needs_positive(problem->op))
        r.odd = "zeros and negative arguments";
    r = narrowed(problem, r, negative);
    if (r.first >= r.end)
        return;
    s->runs[s->run_count++] = r;
    s->chunks += ka_ceil_div(r.end - r.first, s->length);
}

static void plan_runs(sweep *s)
{
    const ka_problem *problem = s->request->subject.problem;
    ka_dtype dtype = problem->tensors[0].dtype;
    s->length = ka_sizes_snap(&problem->dims[0].sizes, CHUNK_ELEMENTS);
    for (int negative = 0; negative < 2; negative++) {
        int64_t zero = (int64_t)negative << (8 * ka_dtypes[dtype].block_bytes - 1);
        int64_t normal = ka_bits_class_end(dtype, zero), special = ka_bits_class_end(dtype, normal);
        const char *pole = ka_op_needs_nonzero(problem->op) ? "zeros and negative arguments" : NULL;
        add_run(s, (run){zero, zero + 1, pole}, negative);
        add_run(s, (run){zero + 1, normal, "subnormal inputs"}, negative);
        add_run(s, (run){normal, special}, negative);
        add_run(s, (run){special, ka_bits_class_end(dtype, special), "NaN and infinite inputs"},
                negative);
    }
}

/* The chunk of that number, as a run of its own. Returns the index of the run that it is from. */
static int find_chunk(const sweep *s, int64_t number, run *chunk)
{
    int i = 0;
    for (int64_t count;
         number >= (count = ka_ceil_div(s->runs[i].end - s->runs[i].first, s->length)); i++)
        number -= count;
    *chunk = s->runs[i];
    chunk->first += number * s->length;
    chunk->end = ka_min(chunk->end, chunk->first + s->length);
    return i;
}

/* As the pattern would, but faster, and with signalling NaNs as they are. */
static void write_bits(const ka_tensor *x, run chunk)
{
    uint32_t first = (uint32_t)chunk.first, last = (uint32_t)(chunk.end - chunk.first - 1);
    uint32_t *singles = x->data, count = (uint32_t)x->count;
    uint16_t *halves = x->data;
    if (ka_dtypes[x->dtype].block_bytes == 2) {
        for (uint32_t i = 0; i < count; i++)
            halves[i] = (uint16_t)(first + (i < last ? i : last));
        return;
    }
#pragma omp simd
    for (uint32_t i = 0; i < count; i++)
        singles[i] = first + (i < last ? i : last);
}

static ka_code run_chunk(lane *l, run chunk, ka_case *c, ka_finding *finding, ka_error *error)
{
    ka_trial *trial = &l->trial;
    *c = ka_case_plainest(trial->problem);
    c->values = &ka_consecutive_patterns[chunk.odd != NULL];
    c->origin = chunk.first;
    /* A short chunk repeats its last value, if the kernel takes no such length. */
    c->dims[0] = ka_sizes_snap(&trial->problem->dims[0].sizes, chunk.end - chunk.first);
    c->repeats = 0;
    if (!ka_case_shape(trial->problem, c, &trial->task))
        return ka_fail(error, KA_INVALID, "--exhaustive: --where rules out a length of %lld",
                       (long long)c->dims[0]);
    KA_TRY(ka_task_allocate(&trial->task, error));
    write_bits(&trial->task.tensors[0], chunk);
    trial->given = true;
    return ka_trial_run(trial, c, NULL, finding, error);
}

/* Of equally bad ones, the first: the order in which lanes finish must not show. */
static void sight(sighting *kept, const ka_case *c, const ka_finding *finding)
{
    const ka_tally *tally = &finding->tally;
    double badness = !ka_fault_is_numeric(finding->fault) ? INFINITY
                     : tally->wrong                       ? fmin(tally->worst.ratio, DBL_MAX)
                                                          : 0;
    if (kept->seen &&
        (badness < kept->badness || (badness == kept->badness && c->origin > kept->c.origin)))
        return;
    *kept = (sighting){true, *c, badness, *finding};
}

static void count(lane *l, int index, run chunk, const ka_case *c, const ka_finding *finding)
{
    sweep *s = l->sweep;
    const ka_tally *tally = &finding->tally;
    bool fails = finding->fault && !finding->mild;
    if (finding->declined || finding->unjudged) {
        s->declined++;
        return;
    }
    s->inputs += chunk.end - chunk.first;
    s->differs |= tally->differs;
    if (finding->fault)
        sight(fails ? &s->failure : &s->warnings[index], c, finding);
    if (fails)
        s->wrong_inputs += ka_min(tally->wrong, chunk.end - chunk.first);
    /* Only errors in values have a worst one to look for. */
    s->stopped |= fails && (!ka_fault_is_numeric(finding->fault) || l->trial.problem->ulps == 0);
    if (tally->wrong && !fails)
        return;
    ka_worst_ulps_note(&s->worst, l->trial.problem, &l->trial.task, tally);
    s->worst_ratio = fmax(s->worst_ratio, fails ? 0 : tally->worst.ratio);
    l->trial.judge.known_ratio = fmax(l->trial.judge.known_ratio, fmin(tally->worst.ratio, 1));
}

static bool carries_on(const lane *l, const ka_case *c, const ka_finding *finding, int64_t number)
{
    const ka_check_request *request = l->sweep->request;
    double share = (double)number / (double)l->sweep->chunks;
    ka_judged_case judged = {c, &l->trial.task, finding, (int)(1000 * share), 1000};
    return !l->leads || !request->observe || request->observe(request->context, &judged);
}

static void work(lane *l)
{
    sweep *s = l->sweep;
    pthread_mutex_lock(&s->lock);
    while (!s->stopped && s->next < s->chunks &&
           !(s->deadline_s > 0 && ka_now_s() > s->deadline_s)) {
        int64_t number = s->next++;
        pthread_mutex_unlock(&s->lock);
        run chunk;
        ka_case c;
        ka_finding finding;
        ka_error error;
        int index = find_chunk(s, number, &chunk);
        ka_code code = run_chunk(l, chunk, &c, &finding, &error);
        if (code == KA_OK && !carries_on(l, &c, &finding, number))
            code = ka_fail(&error, KA_CANCELLED, "interrupted");
        pthread_mutex_lock(&s->lock);
        if (code == KA_OK)
            count(l, index, chunk, &c, &finding);
        else if (s->code == KA_OK)
            s->code = ka_fail(s->error, code, "%s", error.message);
        s->stopped |= code != KA_OK;
    }
    s->calls += l->trial.calls;
    pthread_mutex_unlock(&s->lock);
}

static void *run_lane(void *context)
{
    lane *l = context;
    ka_subject subject = l->sweep->request->subject;
    ka_runner **sides[] = {&subject.candidate, &subject.reference};
    int opened = 0;
    bool ready = true;
    for (; !l->leads && ready && opened < KA_COUNT(sides) && *sides[opened]; opened++) {
        const ka_runner *model = *sides[opened];
        ready = ka_arena_open(&l->arenas[opened], true, NULL) == KA_OK;
        l->runners[opened] = (ka_runner){model->target, &l->arenas[opened], model->program};
        *sides[opened] = &l->runners[opened];
    }
    subject.pool = NULL;
    subject.threads = subject.threads ? subject.threads : 1;
    uint64_t mode = ka_fp_mode_get();
    ka_fp_mode_set(ka_fp_mode_default());
    ka_trial_open(&l->trial, &subject);
    l->trial.judge.known_ratio = l->sweep->known_ratio;
    if (ready)
        work(l);
    ka_trial_close(&l->trial);
    ka_fp_mode_set(mode);
    while (opened--) {
        ka_runner_stop(&l->runners[opened]);
        ka_arena_close(&l->arenas[opened]);
    }
    return NULL;
}

static bool can_be_doubled(const ka_runner *runner)
{
    return !runner || (ka_runner_is_isolated(runner) && !runner->target->has_store);
}

/* A lane that cannot be started only leaves more to the others. */
static ka_code run_lanes(sweep *s)
{
    const ka_subject *subject = &s->request->subject;
    bool many =
        subject->pool && can_be_doubled(subject->candidate) && can_be_doubled(subject->reference);
    int wanted = many ? (int)ka_max(ka_min(ka_cpu_count(), s->chunks / MOST_RUNS), 1) : 1,
        started = 1;
    lane *lanes = calloc((size_t)wanted, sizeof *lanes);
    if (!lanes)
        return ka_fail_memory(s->error);
    for (int i = 0; i < wanted; i++)
        lanes[i].sweep = s;
    lanes->leads = true;
    while (started < wanted &&
           ka_thread_start_deaf(&lanes[started].thread, run_lane, &lanes[started]))
        started++;
    run_lane(lanes);
    while (--started)
        pthread_join(lanes[started].thread, NULL);
    free(lanes);
    return s->code;
}

static void warn(const sweep *s, ka_strings *warnings)
{
    ka_strings said = {0};
    for (int i = 0; i < s->run_count; i++) {
        const sighting *one = &s->warnings[i];
        const char *words = s->runs[i].odd ? s->runs[i].odd : one->finding.mild;
        if (!one->seen || ka_strings_contain(&said, words))
            continue;
        ka_strings_add(&said, words);
        bool known = false;
        for (int k = 0; k < warnings->count; k++)
            known |= strncmp(warnings->items[k] + strlen("on "), words, strlen(words)) == 0;
        if (!known)
            ka_strings_printf(warnings, "on %s: %s", words, one->finding.message);
    }
    ka_strings_free(&said);
}

static ka_code report_failure(const sweep *s, ka_check_result *result, ka_error *error)
{
    ka_check_request request = *s->request;
    request.budget_s = 0;
    ka_case c = s->failure.c;
    /* The shrinker follows the first wrong element, so the case starts at the worst. */
    if (ka_fault_is_numeric(s->failure.finding.fault))
        c.origin += s->failure.finding.tally.worst.index;
    ka_list_source list = ka_list_source_of((const ka_case[]){c, s->failure.c}, 2);
    ka_check_result more;
    ka_code code = ka_check_run(&request, &list.source, &more, error);
    if (code != KA_OK) {
        ka_check_result_free(&more);
        return code;
    }
    ka_strings_free(&result->warnings);
    KA_TRY(ka_result_merge(result, &more, KA_PASS_MAIN, error));
    if (result->failure_count)
        return KA_OK;
    /* It took the chunks before it, another thread or a signalling NaN. */
    ka_failure failure = {s->failure.finding.fault, s->failure.c, .finding = s->failure.finding,
                          .case_count = 1};
    return ka_result_add_failure(result, &failure, error);
}

static ka_code add_pass(const sweep *s, double began_s, ka_check_result *result, ka_error *error)
{
    ka_pass *pass = malloc(sizeof *pass);
    if (!pass)
        return ka_fail_memory(error);
    ka_status status = s->failure.seen ? KA_STATUS_DRIFT
                       : s->differs    ? KA_STATUS_TOLERATED_DRIFT
                                       : KA_STATUS_IDENTICAL;
    *pass = (ka_pass){KA_PASS_EXHAUSTIVE,
                      s->request->subject.problem,
                      status,
                      .worst_ratio = s->worst_ratio,
                      .inputs = s->inputs,
                      .wrong_inputs = s->wrong_inputs,
                      .omitted.declined = (int)ka_min(s->declined, INT32_MAX)};
    if (!s->failure.seen && (s->next < s->chunks || s->declined))
        ka_format(pass->omitted.shortfall, sizeof pass->omitted.shortfall,
                  "the rest of the inputs, %s",
                  s->declined ? "which could not be judged" : "because the --budget ran out");
    ka_check_result more = {pass->problem,
                            status,
                            .passes = pass,
                            .pass_count = 1,
                            .calls = s->calls,
                            .elapsed_s = ka_now_s() - began_s,
                            .worst_ratio = s->worst_ratio,
                            .worst_ulps = s->worst};
    return ka_result_merge(result, &more, KA_PASS_EXHAUSTIVE, error);
}

ka_code ka_exhaustive_check(const ka_check_request *request, ka_check_result *result,
                            ka_error *error)
{
    for (int i = 0; i < result->failure_count; i++)
        if (!ka_fault_is_numeric(result->failures[i].fault) || request->subject.problem->ulps == 0)
            return KA_OK;
    double began_s = ka_now_s();
    sweep *s = malloc(sizeof *s);
    if (!s)
        return ka_fail_memory(error);
    *s = (sweep){request, .lock = PTHREAD_MUTEX_INITIALIZER, .error = error};
    s->deadline_s = request->budget_s > 0 ? began_s + request->budget_s - result->elapsed_s : 0;
    s->known_ratio = s->worst_ratio = result->worst_ratio;
    plan_runs(s);
    ka_code code = run_lanes(s);
    if (code == KA_OK)
        code = add_pass(s, began_s, result, error);
    if (code == KA_OK && !result->failure_count && s->failure.seen)
        code = report_failure(s, result, error);
    else if (code == KA_OK && !result->failure_count)
        warn(s, &result->warnings);
    free(s);
    return code;
}
