/* The gap between a comparison's operands is sampled along a line: one knob, or several that grow
 * together. Then it is taken for a remainder, or for something that rises or falls. A case that no
 * longer reaches the comparison is mended, by solving for the one that turned it away. */
#include "steer/solve.h"

#include "base/coprime.h"

#include <math.h>
#include <stdlib.h>

enum {
    MOST_SAMPLES = 80,
    MOST_NESTING = 2, /* of mending within mending */
    MOST_MENDS = 3,   /* comparisons that one case may have turned */
    MOST_LEAPS = 4,   /* beyond all the samples */
    MOST_PERIOD = 1 << 20,
    SMALL_SIZE = 17,
    MODEST_STEPS = 1500000,
    DEEPEST_STEPS = 50000000,
};

typedef struct search {
    ka_prober *prober;
    const ka_knobs *knobs;
    ka_probe *seed;
    const ka_compared *goal;
    int sign;
    unsigned held; /* knobs that an outer search has set; they may only be rounded */
    int lean;      /* and which way */
    int nesting;
} search;

typedef struct sample {
    double at, gap; /* the leading knob's value; NaN if the comparison was not reached */
    ka_probe *probe;
} sample;

typedef struct line {
    const search *s;
    unsigned knobs;
    int lead;
    double start;
    sample samples[MOST_SAMPLES]; /* those that reached it, by `at` */
    int count;
    ka_probe *hunch; /* aimed at the goal, and cut off on its way there */
} line;

static ka_probe *solve(const search *s);

static int sign_of(double value)
{
    return (value > 0) - (value < 0);
}

static double gap_in(const search *s, const ka_probe *probe)
{
    const ka_compared *found = ka_probe_find(probe, s->goal);
    return found ? found->left - found->right : NAN;
}

static bool succeeds(const search *s, const ka_probe *probe)
{
    double gap = gap_in(s, probe);
    return !isnan(gap) && sign_of(gap) == s->sign;
}

static int64_t usual_steps(const search *s)
{
    int64_t before = s->goal->step == UINT32_MAX ? 0 : s->goal->step;
    return before < KA_SHALLOW_STEPS / 2 ? KA_SHALLOW_STEPS : ka_min(3 * before, DEEPEST_STEPS);
}

/* The last comparison on the seed's way to the goal that came out otherwise in `strayed`. Loops
 * differ harmlessly, so they are blamed last, and never for a call that was cut off. */
static const ka_compared *find_culprit(const search *s, const ka_probe *strayed)
{
    const ka_compared *loop = NULL;
    for (const ka_compared *own = s->goal; own-- > s->seed->comparisons;) {
        const ka_compared *other = ka_probe_find(strayed, own);
        if (!other || ka_compared_sign(other) == ka_compared_sign(own))
            continue;
        if (!((own->traits | other->traits) & KA_COMPARES_COUNTER) && !own->turn)
            return own;
        loop = loop ? loop : own;
    }
    return strayed->cut ? NULL : loop;
}

/* Whether the probe was cut off inside the very loop whose later test is the goal. */
static bool is_on_its_way(const search *s, const ka_probe *probe)
{
    ka_compared first = *s->goal;
    first.turn = 0;
    return probe->cut && ka_probe_find(probe, &first);
}

/* Runs a probe that was cut off for as long as the seed suggests that it needs to reach the goal.
 * A long run is only for one that nothing else explains. */
static ka_probe *run_further(const search *s, ka_probe *probe)
{
    static const double margin = 3;
    double needed = margin * (s->goal->step == UINT32_MAX ? 0. : s->goal->step) *
                    fmax(probe->cost / s->seed->cost, 1);
    bool unexplained = !is_on_its_way(s, probe) && !find_culprit(s, probe);
    if (needed < MODEST_STEPS
            ? !unexplained && needed < (double)probe->step_limit
            : !unexplained || needed > fmin(DEEPEST_STEPS, s->prober->work_left / 4))
        return probe;
    return ka_probe_at(s->prober, probe->c, (int64_t)fmax(needed, unexplained ? MODEST_STEPS : 0));
}

static ka_probe *mend(const search *s, ka_probe *probe, unsigned moved, int lean)
{
    for (int mends = 0; probe && isnan(gap_in(s, probe));) {
        if (probe->cut)
            probe = run_further(s, probe);
        bool lost = isnan(gap_in(s, probe)) && !is_on_its_way(s, probe);
        const ka_compared *culprit = lost ? find_culprit(s, probe) : NULL;
        if (!culprit)
            break;
        if (s->nesting == MOST_NESTING || mends++ == MOST_MENDS)
            return NULL;
        search inner = {s->prober,
                        s->knobs,
                        probe,
                        ka_probe_find(probe, culprit),
                        ka_compared_sign(culprit),
                        s->held | moved,
                        lean,
                        s->nesting + 1};
        probe = solve(&inner);
    }
    return probe;
}

static ka_case case_at(const line *l, double at, int lean)
{
    const search *s = l->s;
    ka_case c = s->seed->c;
    for (int knob = 0; knob < s->knobs->count; knob++)
        if (knob != l->lead && l->knobs >> knob & 1)
            ka_knob_set(s->knobs, &c, knob,
                        rint(ka_knob_get(s->knobs, &s->seed->c, knob) * at / l->start), 1);
    ka_knob_set(s->knobs, &c, l->lead, at, lean);
    /* The small sizes that a seed started with are not worth making the case too dear. */
    for (int size = 2; size && ka_shape_cost(s->knobs->problem, &c) > s->prober->most_cost; size--)
        for (int knob = 0; knob < s->knobs->count && s->knobs->items[knob].dim >= 0; knob++)
            if (!((l->knobs | s->held) >> knob & 1) &&
                ka_knob_get(s->knobs, &c, knob) <= SMALL_SIZE)
                ka_knob_set(s->knobs, &c, knob, size, 1);
    return c;
}

static double cost_at(const line *l, double at)
{
    ka_case c = case_at(l, at, 1);
    return ka_shape_cost(l->s->knobs->problem, &c);
}

/* False if it is not a new sample. */
static bool keep(line *l, ka_probe *probe)
{
    double gap = gap_in(l->s, probe);
    if (isnan(gap) || l->count == MOST_SAMPLES)
        return false;
    sample made = {ka_knob_get(l->s->knobs, &probe->c, l->lead), gap, probe};
    int index = 0;
    while (index < l->count && l->samples[index].at < made.at)
        index++;
    if (index < l->count && l->samples[index].at == made.at)
        return false;
    memmove(&l->samples[index + 1], &l->samples[index], (size_t)(l->count++ - index) * sizeof made);
    l->samples[index] = made;
    return true;
}

static bool try_at(line *l, double at)
{
    const search *s = l->s;
    return keep(l, ka_probe_at(s->prober, case_at(l, at, at < l->start ? -1 : 1), usual_steps(s)));
}

/* As try_at(), for a case that is worth mending. */
static ka_probe *aim_at(line *l, double at, int lean)
{
    const search *s = l->s;
    ka_probe *probe =
        mend(s, ka_probe_at(s->prober, case_at(l, at, lean), usual_steps(s)), l->knobs, lean);
    if (probe && probe->cut && isnan(gap_in(s, probe)))
        l->hunch = probe;
    return probe;
}

static void open_line(line *l, const search *s, unsigned knobs)
{
    *l = (line){s, knobs, -1, -INFINITY};
    for (int knob = 0; knob < s->knobs->count; knob++) {
        double value = ka_knob_get(s->knobs, &s->seed->c, knob);
        if (knobs >> knob & 1 && value > l->start) {
            l->lead = knob;
            l->start = value;
        }
    }
    keep(l, s->seed);
}

/* 1 if the gap grows with the knob, -1 if it falls, 0 if it does neither and NaN if both. */
static double trend_of(const line *l)
{
    bool rises = false, falls = false;
    for (int i = 1; i < l->count; i++) {
        rises |= l->samples[i].gap > l->samples[i - 1].gap;
        falls |= l->samples[i].gap < l->samples[i - 1].gap;
    }
    return rises && falls ? NAN : (double)(rises - falls);
}

static double power_above(double value)
{
    return exp2(floor(log2(fmax(value, 0.5))) + 1);
}

/* Multiples of the start keep whatever divides it. The powers of two are for kernels that ask for
 * one, and to tell a period from its multiples. */
static void survey(line *l)
{
    enum { RUNG = 16 };
    double most_cost = fmax(l->s->prober->sampling_cost, 2.5 * l->s->seed->cost);
    double start = fmax(l->start, 1), last = start;
    try_at(l, l->start + 1);
    bool doubles = cost_at(l, 2 * start) <= most_cost;
    if (doubles)
        try_at(l, 2 * start);
    /* Most comparisons do not depend on most knobs, and one far sample settles that. */
    double far = start;
    while (cost_at(l, RUNG * far) <= most_cost && cost_at(l, RUNG * far) > cost_at(l, far))
        far *= RUNG;
    if (l->count > 2 && trend_of(l) == 0 && (far == start || try_at(l, far)) && trend_of(l) == 0)
        return;
    try_at(l, l->start - 1);
    try_at(l, floor(start / 2));
    if (doubles && l->count == 1)
        keep(l, aim_at(l, 2 * start, 1));
    if (l->count == 1)
        return;
    try_at(l, 1);
    try_at(l, power_above(start));
    while (last < far && (try_at(l, RUNG * last) || RUNG * last == far))
        last *= RUNG;
    if (cost_at(l, 4 * last) <= most_cost)
        try_at(l, power_above(2 * last));
}

/* Takes the gap for a straight line that wraps round: the period divides each sample's distance
 * from the line through two neighbours. */
static void try_period(line *l, int lean)
{
    const sample *first = NULL;
    for (const sample *one = l->samples; one + 1 < l->samples + l->count; one++)
        if (one[1].gap != one->gap && (!first || one[1].at - one->at < first[1].at - first->at))
            first = one;
    if (!first || fabs(first[1].gap - first->gap) > MOST_PERIOD)
        return;
    int64_t step = (int64_t)(first[1].at - first->at), slope = (int64_t)(first[1].gap - first->gap),
            period = 0;
    for (const sample *one = l->samples; one < l->samples + l->count; one++)
        if (fabs(one->gap) <= MOST_PERIOD && (int64_t)(one->at - first->at) % step == 0)
            period = ka_common_divisor(period, (int64_t)first->gap +
                                                   (int64_t)(one->at - first->at) / step * slope -
                                                   (int64_t)one->gap);
    int64_t from = (int64_t)(l->start - first->at) / step;
    for (int64_t k = 0; period > 1 && period <= MOST_PERIOD && k <= period; k++) {
        int64_t steps = from + (lean < 0 ? -k : k);
        double at = first->at + (double)(steps * step);
        if (((int64_t)first->gap + steps * slope) % period == 0 && at >= 1 &&
            (at - l->start) * lean >= 0) {
            keep(l, aim_at(l, at, lean));
            return;
        }
    }
}

static bool is_past(const search *s, const sample *one)
{
    return s->sign ? sign_of(one->gap) == s->sign : sign_of(one->gap) != ka_compared_sign(s->goal);
}

/* The first of the two neighbours, nearest the start, that lie on either side; or NULL. */
static const sample *find_crossing(const line *l)
{
    const sample *best = NULL;
    double least = INFINITY;
    for (const sample *one = l->samples; one + 1 < l->samples + l->count; one++) {
        double distance = fmax(one->at - l->start, l->start - one[1].at);
        if (is_past(l->s, one) != is_past(l->s, one + 1) && distance < least) {
            best = one;
            least = distance;
        }
    }
    return best;
}

static double secant_root(const sample *a, const sample *b)
{
    return a->at - a->gap * (b->at - a->at) / (b->gap - a->gap);
}

/* Goes on from the end of the samples at which the gap is closing, as far as can be afforded. */
static bool leap(line *l)
{
    const sample *low = l->samples, *high = low + l->count - 1;
    int lean = fabs(high->gap) < fabs(low->gap) || (high->gap == 0 && low->gap != 0) ? 1 : -1;
    const sample *end = lean > 0 ? high : low, *other = end;
    while (other->gap == end->gap && other != (lean > 0 ? low : high))
        other -= lean;
    if (other->gap == end->gap || (end->at <= 1 && lean < 0))
        return false;
    /* A quotient or a logarithm moves at least with each doubling. What stays level for longer has
     * been clamped, or is one of the probe's values, which are 0 past the first few. */
    if (lean > 0 && end->at > 2 * other[1].at)
        return false;
    double root = secant_root(other, end),
           at = fmin(lean > 0 ? floor(root) + 1 : ceil(root) - 1, (double)KA_LARGEST_SIZE);
    if (!(at >= 0))
        return false;
    if (end->gap == 0 && lean > 0)
        at = 2 * end->at;
    while (at > end->at + 1 && cost_at(l, at) > l->s->prober->most_cost)
        at = floor(at * 0.9);
    /* A line that cannot curve upwards has no crossing within reach. */
    if (lean > 0 && at < root && !(l->knobs & (l->knobs - 1)))
        return false;
    return (at - end->at) * lean > 0 && keep(l, aim_at(l, at, lean));
}

/* By secants, which are exact for a straight line, and by halves, which are safe on any. */
static void narrow(line *l)
{
    static const double close_enough = 1.02; /* where several knobs move */
    const sample *low;
    for (int round = 0; (low = find_crossing(l)) && low[1].at - low->at > 1; round++) {
        double from = low->at, to = low[1].at, root = secant_root(low, low + 1);
        if (l->knobs & (l->knobs - 1) && to < close_enough * from)
            return;
        double middle = to > 4 * from && from > 0 ? sqrt(from * to) : (from + to) / 2;
        double at = fmin(fmax(rint(round < 2 || round % 3 == 2 ? root : middle), from + 1), to - 1);
        if (try_at(l, at))
            continue;
        /* The way there may need a multiple of something, which then divides both ends. */
        double step = (double)ka_common_divisor((int64_t)from, (int64_t)to);
        int lean = is_past(l->s, low) ? -1 : 1;
        if (step > 1 && to - from > step &&
            try_at(l, fmin(fmax(rint(at / step) * step, from + step), to - step)))
            continue;
        at = l->s->sign == 0 ? rint(root) : lean > 0 ? floor(root) + 1 : ceil(root) - 1;
        if (at <= from || at >= to || !keep(l, aim_at(l, at, lean)))
            return;
    }
}

/* The sample that succeeds by the least margin, and nearest to the start or to a crossing. */
static ka_probe *best_of(const line *l, int lean)
{
    const sample *best = NULL, *crossing = isnan(trend_of(l)) ? NULL : find_crossing(l);
    double centre = crossing ? (crossing->at + crossing[1].at) / 2 : l->start;
    for (const sample *one = l->samples; one < l->samples + l->count; one++) {
        if (sign_of(one->gap) != l->s->sign || (one->at - l->start) * lean < 0)
            continue;
        if (!best || fabs(one->gap) < fabs(best->gap) ||
            (one->gap == best->gap &&
             fabs(log((one->at + 1) / (centre + 1))) < fabs(log((best->at + 1) / (centre + 1)))))
            best = one;
    }
    return best ? best->probe : NULL;
}

/* On a surveyed line. */
static ka_probe *follow(line *l)
{
    const search *s = l->s;
    bool rounding = l->knobs & s->held;
    if (s->sign == 0)
        try_period(l, rounding ? s->lean : 1);
    if (rounding) {
        try_at(l, s->lean < 0 ? power_above(l->start) / 2 : power_above(l->start));
        return isnan(trend_of(l)) ? best_of(l, s->lean) : NULL;
    }
    if (isnan(trend_of(l)) && best_of(l, 0)) /* 1 divides too little to be telling */
        return best_of(l, 1) ? best_of(l, 1) : best_of(l, 0);
    for (int leaps = 0; leaps < MOST_LEAPS && !find_crossing(l) && leap(l);)
        leaps++;
    narrow(l);
    return find_crossing(l) ? best_of(l, 0) : l->hunch;
}

/* Where an operand is a knob itself, the other says what to make it. */
static ka_probe *substitute(const search *s, int knob)
{
    const ka_compared *goal = s->goal;
    const ka_knob *about = &s->knobs->items[knob];
    line l;
    open_line(&l, s, 1U << knob);
    int side = goal->right == l.start ? -1 : goal->left == l.start ? 1 : 0;
    if (goal->left == goal->right && !(goal->traits & KA_COMPARES_CONSTANT))
        side *= gap_in(s, ka_probe_at(s->prober, case_at(&l, l.start + 1, 1), usual_steps(s))) > 0
                    ? -1
                    : 1;
    double bound = side > 0 ? goal->right : goal->left, at = bound + side * s->sign;
    if (!side || (side > 0 && goal->traits & KA_COMPARES_CONSTANT) || (about->real && s->sign) ||
        at < about->least || at > about->most)
        return NULL;
    ka_probe *found = aim_at(&l, at, s->sign ? side * s->sign : sign_of(at - l.start));
    const ka_compared *made = ka_probe_find(found, goal);
    bool same =
        made && (side > 0 ? made->left : made->right) == ka_knob_get(s->knobs, &found->c, knob);
    return same && succeeds(s, found) ? found : l.hunch;
}

/* A product is reached by all its factors at once, so that none of them is left tiny. */
static ka_probe *follow_together(const search *s, unsigned knobs)
{
    line l;
    if (!(knobs & (knobs - 1)))
        return NULL;
    open_line(&l, s, knobs);
    if (l.start <= 0)
        return NULL;
    survey(&l);
    return trend_of(&l) == 0 ? NULL : follow(&l);
}

static ka_probe *solve(const search *s)
{
    const ka_knobs *knobs = s->knobs;
    ka_probe *found = s->sign == 0 && succeeds(s, s->seed) ? s->seed : NULL;
    for (int knob = 0; knob < knobs->count && !found; knob++)
        if (!(s->held >> knob & 1))
            found = substitute(s, knob);
    unsigned moving = 0, rising = 0, falling = 0;
    line l;
    for (int knob = 0; knob < knobs->count && !found; knob++) {
        const ka_knob *about = &knobs->items[knob];
        if (about->real || about->most - about->least < 2)
            continue;
        open_line(&l, s, 1U << knob);
        survey(&l);
        double trend = trend_of(&l);
        bool joins = !about->minor && !(s->held >> knob & 1);
        moving |= (unsigned)(trend != 0) << knob;
        rising |= (unsigned)(trend > 0 && joins) << knob;
        falling |= (unsigned)(trend < 0 && joins) << knob;
    }
    if (!found && s->sign && !(rising && falling))
        found = follow_together(s, rising | falling);
    /* Free knobs come before held ones, and the last dimension, the innermost, before the first. */
    for (int turn = 2 * knobs->count; turn-- > 0 && !found;) {
        int knob = turn % knobs->count;
        if (!(moving >> knob & 1) || (s->held >> knob & 1) == (turn >= knobs->count))
            continue;
        open_line(&l, s, 1U << knob);
        survey(&l);
        found = follow(&l);
    }
    return found ? found : follow_together(s, moving & ~s->held);
}

ka_probe *ka_solve(ka_prober *prober, const ka_knobs *knobs, ka_probe *seed,
                   const ka_compared *goal, int sign)
{
    return solve(&(search){prober, knobs, seed, goal, sign});
}
