/* Which values bring on a failure that ordinary values do not. */
#include "diagnose/suspects.h"

#include "cases/values.h"

#include <math.h>

enum { SEEDS = 4, CONFIRMING_SEEDS = 12, MOST_NAMED = 3, SURVEY_LENGTH = 4099, ENOUGH_WRONG = 16 };

/* Ordinary values lie between these magnitudes, so a limit between them would explain nothing. */
static const double ordinary_least = 0.05, ordinary_most = 2;

/* The inputs at which an elementwise kernel was wrong. */
typedef struct extent {
    int64_t count, negative;
    double least, most; /* magnitudes */
} extent;

static void survey(ka_reproducer *repro, const ka_case *c, extent *wrong)
{
    const ka_task *task = &repro->trial->task;
    ka_capture capture;
    if (!ka_reproducer_fails(repro, c) || !ka_reproducer_capture(repro, &capture))
        return;
    for (int64_t i = 0; i < task->tensors[capture.tensor].count; i++) {
        if (capture.cells[i] == KA_CELL_RIGHT)
            continue;
        double x = ka_tensor_get(&task->tensors[0], i);
        wrong->count++;
        wrong->negative += x < 0;
        wrong->least = fmin(wrong->least, fabs(x));
        wrong->most = fmax(wrong->most, fabs(x));
    }
    ka_capture_free(&capture);
}

static bool state_limit(ka_diagnosis *d)
{
    const ka_problem *problem = d->problem;
    const ka_failure *failure = d->failure;
    int generator = failure->c.generator;
    const ka_pattern *patterns[] = {failure->c.values,
                                    ka_pattern_with(problem, generator, KA_PATTERN_WIDE),
                                    ka_pattern_with(problem, generator, KA_PATTERN_LARGE),
                                    ka_pattern_with(problem, generator, KA_PATTERN_SWEEP)};
    extent wrong = {.least = INFINITY};
    survey(d->repro, &failure->c, &wrong);
    ka_case c = failure->c;
    c.dims[0] = ka_sizes_snap(&problem->dims[0].sizes, SURVEY_LENGTH);
    for (int i = 0; i < SEEDS * KA_COUNT(patterns) && ka_reproducer_is_open(d->repro);
         i++, c.seed++) {
        c.values = patterns[i / SEEDS];
        if (c.values)
            survey(d->repro, &c, &wrong);
    }
    const char *name = problem->signature.tensors[0].name;
    if (wrong.count < ENOUGH_WRONG || !ka_reproducer_is_open(d->repro))
        return false;
    if (wrong.most < ordinary_least)
        KA_SAY(d, KA_CONDITION, "wrong only where |%s| is below about %.3g", name, wrong.most);
    else if (wrong.least < ordinary_most)
        return false;
    else if (wrong.negative == wrong.count)
        KA_SAY(d, KA_CONDITION, "wrong only where %s is below about %.3g", name, -wrong.least);
    else if (wrong.negative)
        KA_SAY(d, KA_CONDITION, "wrong only where |%s| is above about %.3g", name, wrong.least);
    else
        KA_SAY(d, KA_CONDITION, "wrong only where %s is above about %.3g", name, wrong.least);
    return true;
}

static bool fails_on(ka_reproducer *repro, ka_case c, const ka_pattern *values, int seeds)
{
    c.values = values;
    c.origin = 0;
    return ka_reproducer_can_fail(repro, c, seeds, NULL);
}

/* Patterns that only some operators get are listed last and say the most, so they are named first.
 */
static void list_others(ka_diagnosis *d, char *others, size_t size)
{
    const ka_pattern *patterns[KA_MAX_PATTERNS], *found = d->failure->c.values;
    int count = 1;
    for (int i = ka_patterns_in(d->problem, d->failure->c.generator, patterns) - 1;
         i > 0 && count < MOST_NAMED; i--)
        if (patterns[i] != found && !(patterns[i]->traits & (KA_PATTERN_SOFT | KA_PATTERN_MIXED)) &&
            fails_on(d->repro, d->failure->c, patterns[i], SEEDS))
            ka_append(others, size, "%s%s", count++ == 1 ? ", nor do " : ", or ",
                      patterns[i]->looks);
}

/* Whether the run itself had such values fail from another seed, and ordinary ones never. */
static bool is_borne_out(const ka_diagnosis *d, const ka_pattern *ordinary)
{
    const ka_case *c = &d->failure->c, *w;
    bool again = false;
    for (int at = 0; (w = ka_reproducer_witness(d->repro, &at));) {
        if (w->values == ordinary)
            return false;
        again |= w->values == c->values && w->seed != c->seed;
    }
    return again;
}

/* A rare value, such as one index, may have come up with this pattern by chance. The pattern is to
 * blame only if it fails again from other seeds, and ordinary values never do. */
static bool needs_pattern(ka_diagnosis *d)
{
    const ka_pattern *ordinary = ka_case_plainest(d->problem).values;
    ka_case c = d->failure->c, next = c, shown = d->showcase;
    next.seed++;
    shown.seed++;
    bool again =
        d->has_second || is_borne_out(d, ordinary) ||
        ka_reproducer_can_fail(d->repro, next, CONFIRMING_SEEDS, NULL) ||
        (d->known & KA_CHEAP && ka_reproducer_can_fail(d->repro, shown, CONFIRMING_SEEDS, NULL));
    int seeds = d->known & KA_CHEAP ? CONFIRMING_SEEDS : 1;
    return (again || c.values->traits & KA_PATTERN_SWEEP) &&
           !fails_on(d->repro, c, ordinary, seeds) &&
           !fails_on(d->repro, d->showcase, ordinary, seeds) && ka_reproducer_is_open(d->repro);
}

/* Which values the failure needs, if ordinary ones will not do. */
bool ka_suspect_values(ka_diagnosis *d)
{
    const ka_case *c = &d->failure->c;
    if (c->values == ka_case_plainest(d->problem).values || c->law || !needs_pattern(d))
        return false;
    char others[256] = "";
    /* NaN and infinity lie beyond no limit. */
    if (d->known & KA_WRONG_OUTPUT && !d->failure->history_count &&
        !(c->values->traits & KA_PATTERN_SOFT)) {
        if (d->problem->op->traits & KA_OP_ELEMENTWISE && state_limit(d))
            return true;
        list_others(d, others, sizeof others);
    }
    KA_SAY(d, KA_CONDITION, "ordinary values pass at this size, but %s%s do not%s",
           c->values->looks, strstr(c->values->looks, ", where ") ? "," : "", others);
    return true;
}
