#include "diagnose/diagnose.h"

#include "diagnose/minimise.h"
#include "diagnose/suspects.h"

/* Enough calls for a replay to meet a fault that comes only now and then. */
enum { REPLAY_REPEATS = 200 };

static const double most_fetched_bytes = 64 << 20;

/* In the order of their clauses: what is wrong, then when. A suspect is tested once all that it
 * `needs` is known, `unless` any of those is; if it holds, what it `shows` is known too. */
static const struct {
    const char *name;
    ka_suspect *test;
    unsigned needs, unless, shows;
} suspects[] = {
    {"history", ka_suspect_history},
    {"callers", ka_suspect_callers, .shows = KA_SOLVED},
    {"swapped_sizes", ka_suspect_swap, KA_CHEAP | KA_MISLEADABLE, .shows = KA_SOLVED},
    {"ignored_stride", ka_suspect_stride, KA_CHEAP | KA_MISLEADABLE,
     .shows = KA_STRIDE_IGNORED | KA_LOCATED},
    {"accumulation", ka_suspect_accumulation, KA_CHEAP, .shows = KA_OUTPUT_READ},
    {"fault", ka_suspect_fault},
    {"tail", ka_suspect_sizes, KA_CHEAP, .shows = KA_LOCATED},
    {"stage", ka_suspect_stage, KA_WRONG_OUTPUT, .shows = KA_EXPLAINED},
    {"showcase", ka_suspect_showcase, KA_WRONG_OUTPUT, .shows = KA_SHOWN},
    {"computed", ka_suspect_computed, KA_SHOWN, .shows = KA_COMPUTED},
    {"other_operator", ka_suspect_other_operator, KA_COMPUTED, .shows = KA_IDENTIFIED},
    {"ignored_attribute", ka_suspect_ignored_attribute, KA_COMPUTED, KA_IDENTIFIED, KA_IDENTIFIED},
    {"packing", ka_suspect_packing, KA_COMPUTED, KA_IDENTIFIED | KA_EXPLAINED, KA_IDENTIFIED},
    {"fp8_cores", ka_suspect_fp8_cores, KA_COMPUTED, KA_IDENTIFIED | KA_LOCATED, KA_IDENTIFIED},
    {"lost_terms", ka_suspect_lost_terms, KA_COMPUTED, KA_IDENTIFIED | KA_LOCATED, KA_IDENTIFIED},
    {"broadcast", ka_suspect_broadcast, KA_COMPUTED, KA_IDENTIFIED | KA_LOCATED, KA_IDENTIFIED},
    {"pattern", ka_suspect_pattern, KA_SHOWN, .shows = KA_PATTERNED},
    {"other_attribute", ka_suspect_other_attribute, KA_COMPUTED, KA_IDENTIFIED, KA_IDENTIFIED},
    {"narrow_sums", ka_suspect_narrow_sums, KA_COMPUTED,
     KA_IDENTIFIED | KA_LOCATED | KA_EXPLAINED | KA_PATTERNED, KA_IDENTIFIED},
    {"precision", ka_suspect_precision, KA_COMPUTED, KA_IDENTIFIED | KA_LOCATED | KA_EXPLAINED,
     KA_IDENTIFIED},
    {"approximation", ka_suspect_approximation, KA_COMPUTED,
     KA_IDENTIFIED | KA_LOCATED | KA_EXPLAINED | KA_PATTERNED, KA_IDENTIFIED},
    {"unwritten", ka_suspect_unwritten, .unless = KA_IDENTIFIED | KA_LOCATED | KA_PATTERNED},
    {"positions", ka_suspect_positions, KA_CHEAP},
    {"threads", ka_suspect_threads},
    {"conditions", ka_suspect_conditions, KA_MINIMAL},
    {"values", ka_suspect_values, KA_MINIMAL, KA_EXPLAINED},
};

static unsigned known_at_first(const ka_trial *trial, const ka_failure *failure, bool minimal)
{
    ka_fault fault = failure->fault;
    bool steady = minimal && !failure->erratic;
    bool dear = failure->history_count || fault == KA_FAULT_LAW || fault == KA_FAULT_HANG ||
                fault == KA_FAULT_FLOOD;
    bool misleadable = ka_runner_is_isolated(trial->runner) && !trial->problem->carries_shapes;
    return (steady ? KA_MINIMAL : 0) | (steady && !dear ? KA_CHEAP : 0) |
           (misleadable ? KA_MISLEADABLE : 0) | (ka_faults[fault].in_output ? KA_WRONG_OUTPUT : 0);
}

/* A measured count of bits may differ by one. */
static bool same_but_for_digits(const char *a, const char *b)
{
    for (; *a && *b; a++, b++) {
        a += strspn(a, "0123456789");
        b += strspn(b, "0123456789");
        if (*a != *b || !*a)
            break;
    }
    return *a == *b;
}

/* A suspect that goes by one wrong output may fit it by chance. So it is tested on another, from
 * other values, where it must come to the same cause. */
static bool holds(ka_diagnosis *d, ka_suspect *test, bool by_one_output)
{
    ka_failure *failure = d->failure;
    int first = failure->clause_count;
    if (!test(d))
        return false;
    if (!by_one_output || !d->has_second)
        return true;
    int second = failure->clause_count;
    ka_case showcase = d->showcase;
    d->showcase = d->second;
    bool same = ka_reproducer_fails(d->repro, &d->second) && test(d) &&
                failure->clause_count > second &&
                same_but_for_digits(ka_text_string(&failure->clauses[first].text),
                                    ka_text_string(&failure->clauses[second].text));
    ka_failure_retract(failure, same ? second : first);
    d->showcase = showcase;
    ka_reproducer_fails(d->repro, &showcase);
    return same;
}

ka_code ka_diagnose(ka_trial *trial, const ka_run_record *run, int index, ka_failure *failure,
                    ka_error *error)
{
    ka_reproducer repro = {trial, failure, failure->fault, error, run};
    trial->may_sample = true;
    bool minimal = ka_minimise(&repro, run->cases, index);
    /* Most suspects read the task, which is not worth bringing to the host if it is vast. */
    bool vast = trial->may_sample =
        trial->sampled && ka_task_bytes(&trial->task) > most_fetched_bytes;
    repro.work = repro.starts = 0;
    ka_diagnosis d = {&repro,  trial,      trial->problem,
                      failure, failure->c, .known = known_at_first(trial, failure, minimal)};
    d.known &= vast ? ~(unsigned)(KA_CHEAP | KA_WRONG_OUTPUT | KA_MINIMAL) : ~0U;
    for (int i = 0; i < KA_COUNT(suspects) && !(d.known & KA_SOLVED); i++) {
        d.suspect = suspects[i].name;
        if (!(suspects[i].needs & ~d.known) && !(suspects[i].unless & d.known) &&
            holds(&d, suspects[i].test, suspects[i].needs & KA_COMPUTED))
            d.known |= suspects[i].shows;
    }
    trial->may_sample = false;
    if (failure->erratic)
        failure->c.repeats = REPLAY_REPEATS;
    return repro.code;
}
