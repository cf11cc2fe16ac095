#include "check/threads.h"

#include "base/random.h"

#include <math.h>

/* Even and uneven splits, more threads than small cases have work for, and a path of its own for
 * one. Each effort takes the first so many, and that many cases from each band of cost. */
static const int counts[] = {3, KA_MANY_THREADS, 1, 2, 4, 7, 16, 5, 6, 8, 12, 24, 32, 48};
static const struct {
    int counts, from_each_band;
} efforts[] = {
    [KA_EFFORT_QUICK] = {3, 1},
    [KA_EFFORT_NORMAL] = {7, 2},
    [KA_EFFORT_DEEP] = {KA_COUNT(counts), 8},
};

/* The upper ends of the bands. The last is for kernels that start threads only when there is much
 * to do, and is dear, so it gives one case to each of the first counts. */
static const double bands[] = {0x1p8, 0x1p12, 0x1p16, 0x1p19, 0x1p23};
enum { LAST_BAND = KA_COUNT(bands) - 1, FIRST_COUNTS = 2 };
/* Tensors of several pages, so that a call can be stalled in the middle. */
enum { CALLERS_BAND = 2, CALLERS_CASES = 4 };

/* Threads that spin at a barrier take seconds once they outnumber the cores. */
static const double most_call_s = 0.25;

typedef struct chooser {
    const ka_problem *problem;
    const ka_case_list *passed;
    ka_case_list *chosen;
    uint64_t key;
    bool dear; /* each case costs a compile, or seconds */
} chooser;

static bool is_plain(const ka_problem *problem, const ka_case *c)
{
    return !c->law && c->kind == KA_CASE_PLAIN && !ka_case_has_views(problem, c) &&
           c->values->traits & (KA_PATTERN_ORDINARY | KA_PATTERN_EXACT);
}

/* How many bands away the case is. Those above count for more, since they cost more. */
static int distance_from(const ka_problem *problem, const ka_case *c, int band)
{
    double cost = ka_case_cost(problem, c);
    int own = 0;
    while (own < KA_COUNT(bands) && cost > bands[own])
        own++;
    return own > band ? KA_COUNT(bands) + own : band - own;
}

/* Cases that a kernel can split several ways say the most. */
static int count_splits(const ka_problem *problem, const ka_case *c)
{
    int splits = 0;
    for (int dim = 0; dim < problem->signature.dim_count; dim++)
        splits += c->dims[dim] > 1;
    return splits;
}

/* The best of a few that are drawn from the band, or from the nearest one that has any. */
static void choose(chooser *ch, int band, int threads, bool two_callers)
{
    enum { DRAWS = 3 };
    const ka_case *best = NULL;
    int64_t best_rank = INT64_MAX, count = ch->passed->count;
    uint64_t first = ka_key(ch->key, (uint64_t)ch->chosen->count) % (uint64_t)count;
    for (int64_t i = 0, drawn = 0; i < count && drawn < DRAWS; i++) {
        const ka_case *c = &ch->passed->cases[((int64_t)first + i) % count];
        if (!is_plain(ch->problem, c))
            continue;
        int distance = distance_from(ch->problem, c, band);
        int64_t rank = (int64_t)distance * (KA_MAX_DIMS + 1) - count_splits(ch->problem, c);
        drawn += distance == 0;
        best = rank < best_rank ? c : best;
        best_rank = ka_min(rank, best_rank);
    }
    if (!best)
        return;
    ka_case c = *best;
    c.threads = threads;
    c.two_callers = two_callers;
    c.repeats = threads > 1 && band == CALLERS_BAND;
    for (int i = 0; i < ch->chosen->count; i++)
        if (ka_case_equal(&ch->chosen->cases[i], &c)) {
            ch->key++;
            return;
        }
    ka_case_list_add(ch->chosen, &c);
}

static void choose_counts(chooser *ch, int pinned, ka_effort effort)
{
    bool dear = ch->dear;
    int count = pinned ? pinned > 1 : dear ? FIRST_COUNTS : efforts[effort].counts;
    for (int i = 0; i < count; i++) {
        int threads = pinned ? pinned : counts[i];
        for (int band = dear ? CALLERS_BAND : 0; band < (dear ? CALLERS_BAND + 1 : LAST_BAND);
             band++)
            for (int k = 0; k < (dear ? 1 : efforts[effort].from_each_band); k++)
                choose(ch, band, threads, false);
        if (i < FIRST_COUNTS && effort > KA_EFFORT_QUICK && !dear)
            choose(ch, LAST_BAND, threads, false);
    }
}

static ka_code next(ka_case_source *source, ka_trial *trial, const ka_case **c, ka_error *error)
{
    (void)error;
    ka_thread_source *self = (ka_thread_source *)source;
    if (source->done && trial->call_s > most_call_s)
        self->dearest_threads = self->cases.cases[source->done - 1].threads;
    for (*c = NULL; !*c && source->done < source->total; source->done++) {
        const ka_case *one = &self->cases.cases[source->done];
        if (!one->threads || one->threads != self->dearest_threads)
            *c = one;
        else if (!source->unpaid++)
            self->first_passed_over = *one;
    }
    return KA_OK;
}

ka_code ka_thread_source_open(ka_thread_source *self, ka_trial *trial, const ka_case_list *passed,
                              ka_effort effort, uint64_t seed, ka_strings *warnings,
                              ka_error *error)
{
    *self = (ka_thread_source){{next, .priority = KA_PRIORITY_WANTED}};
    const ka_problem *problem = trial->problem;
    ka_outcome about = {0};
    if (passed->count && !trial->runner->target->copies)
        KA_TRY(ka_runner_ask_threads(trial->runner, &about, error));
    trial->threaded = about.threaded;
    bool vast = passed->count && ka_case_cost(problem, passed->cases) > KA_VAST_COST;
    /* torch.compile builds the count into its code, as it does the shape. */
    chooser ch = {problem, passed, &self->cases, seed, vast || problem->compiles_per_shape};
    if (about.threaded)
        choose_counts(&ch, trial->pinned_threads, effort);

    /* A setup often makes something for the whole process, compilers expect one caller, and a
     * second caller needs tensors of its own. */
    bool unusual = trial->runner->has_setup || ch.dear;
    if (about.has_twin && (trial->concurrent || !unusual))
        for (int i = 0; i < CALLERS_CASES; i++)
            choose(&ch, CALLERS_BAND, 0, true);
    else if (trial->concurrent)
        ka_strings_add(warnings, "--concurrent was not tried: a second caller needs a worker, and "
                                 "a kernel on the processor that is a function of its arguments");
    self->source.total = self->cases.count;
    return self->cases.failed ? ka_fail_memory(error) : KA_OK;
}
