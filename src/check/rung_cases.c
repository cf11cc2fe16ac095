#include "check/rung_cases.h"

#include "cases/values.h"

#include <math.h>

/* With this many cases to a draw of the weights, one can go on ordinary values again. */
enum { ROOMY_DRAW = 4 };

/* The values that show most come first: ordinary ones, then the favoured, and last those that can
 * only warn. */
static int rank_of(const ka_pattern *pattern)
{
    return pattern->traits & KA_PATTERN_ORDINARY                    ? 0
           : pattern->traits & (KA_PATTERN_SOFT | KA_PATTERN_APART) ? 3
           : pattern->traits & KA_PATTERN_FAVOURED                  ? 1
                                                                    : 2;
}

static const ka_pattern *pattern_at(const ka_problem *problem, int turn)
{
    const ka_pattern *patterns[KA_MAX_PATTERNS];
    int count = ka_patterns_in(problem, KA_GENERATOR_VERSION, patterns);
    turn %= count;
    for (int rank = 0;; rank++)
        for (int i = 0; i < count; i++)
            if (rank_of(patterns[i]) == rank && turn-- == 0)
                return patterns[i];
}

/* A draw of the weights means constructing both models again, so its cases are neighbours. */
static ka_case planned_case(const ka_rung_cases *self, const ka_problem *problem, int index)
{
    int draws = (int)ka_min(self->outline->weight_draws, self->planned);
    int draw = index * draws / self->planned;
    bool opens = !index || (index - 1) * draws / self->planned < draw;
    bool roomy = self->planned >= ROOMY_DRAW * draws;

    ka_case c = ka_case_plainest(problem);
    c.values = pattern_at(problem, !roomy ? index : opens ? 0 : index - draw);
    c.seed = (uint32_t)(ka_key(self->seed, (uint64_t)index) % 1000000);
    c.poison = index % 2 ? KA_POISON_LARGE : KA_POISON_NAN;
    c.repeats = !index || (roomy && opens);
    if (draw)
        c.attrs[KA_OUTLINE_WEIGHT_DRAW] = draw;
    if (index && self->outline->redraws)
        c.attrs[KA_OUTLINE_INPUT_DRAW] = index;
    return c;
}

static ka_code next(ka_case_source *source, ka_trial *trial, const ka_case **c, ka_error *error)
{
    (void)error;
    ka_rung_cases *self = (ka_rung_cases *)source;
    *c = NULL;
    if (self->failed || source->done == source->total)
        return KA_OK;
    int index = source->done++;
    self->latest[0] = self->latest[1];
    self->latest[1] = index < self->lead_count
                          ? self->leads[index]
                          : planned_case(self, trial->problem, index - self->lead_count);
    *c = &self->latest[1];
    return KA_OK;
}

static void report(ka_case_source *source, const ka_judged_case *judged)
{
    ka_rung_cases *self = (ka_rung_cases *)source;
    self->failed |= judged->finding->fault && !judged->finding->mild;
    if (source->done == self->lead_count)
        self->lead_worst = judged->finding->tally.worst;
}

ka_rung_cases ka_rung_cases_of(const ka_outline *outline, uint64_t seed, const ka_case *leads,
                               int lead_count, int planned)
{
    ka_case_source source = {next, report, .patient = true, .total = lead_count + planned,
                             .priority = KA_PRIORITY_CORE};
    return (ka_rung_cases){source, outline, seed, planned, leads, lead_count};
}
