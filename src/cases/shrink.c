#include "cases/shrink.h"

#include "cases/values.h"
#include "cases/where.h"

#include <math.h>

typedef struct search {
    const ka_shrinker *shrinker;
    const ka_problem *problem;
    ka_case *best, plainest;
    int64_t wrong_at;
    int adopted;
    bool stopped;
} search;

/* True if the candidate fails, in which case it is the best so far. */
static bool adopt(search *s, ka_case candidate)
{
    ka_task task = {0};
    if (s->stopped || !ka_case_shape(s->problem, &candidate, &task) ||
        ka_case_equal(&candidate, s->best))
        return false;
    int64_t wrong_at = -1;
    ka_attempt attempt = s->shrinker->attempt(s->shrinker->context, &candidate, &wrong_at);
    s->stopped = attempt == KA_ATTEMPT_STOP;
    if (attempt != KA_ATTEMPT_FAILS)
        return false;
    *s->best = candidate;
    s->wrong_at = wrong_at;
    s->adopted++;
    return true;
}

static void simplify_layout(search *s)
{
    ka_case c = *s->best;
    memset(c.layouts, 0, sizeof c.layouts);
    c.inplace = s->plainest.inplace;
    c.poison = KA_POISON_NAN;
    if (adopt(s, c))
        return;
    c = *s->best;
    c.inplace = s->plainest.inplace;
    adopt(s, c);
    for (int i = 0; i < s->problem->signature.tensor_count; i++) {
        ka_dtype dtype = s->problem->tensors[i].dtype;
        int64_t unit = ka_max(ka_problem_align_bytes(s->problem, i), ka_dtype_bytes(dtype, 1));
        c = *s->best;
        c.layouts[i].transposed = false;
        adopt(s, c);
        c = *s->best;
        c.layouts[i].pad = 0;
        if (!adopt(s, c) && s->best->layouts[i].pad) {
            c.layouts[i].pad = (int32_t)ka_dtype_elements(dtype, unit);
            adopt(s, c);
        }
        /* A tensor at the end of a page is both next to a guard and, often, misaligned. */
        c = *s->best;
        c.layouts[i].offset_bytes = 0;
        if (!adopt(s, c) && s->best->layouts[i].offset_bytes) {
            c.layouts[i].offset_bytes = (int16_t)unit;
            adopt(s, c);
        }
    }
    c = *s->best;
    c.poison = KA_POISON_NAN;
    adopt(s, c);
}

static void simplify_attrs(search *s)
{
    for (int i = 0; i < s->problem->attr_count; i++) {
        ka_case c = *s->best;
        c.attrs[i] = NAN;
        if (isnan(s->best->attrs[i]) || adopt(s, c) ||
            s->problem->op->attrs[i].kind != KA_ATTR_INTEGER || !s->problem->attrs[i].varies)
            continue;
        for (int value = 0; value < fmin(s->best->attrs[i], 18); value++) {
            c.attrs[i] = value;
            adopt(s, c);
        }
    }
}

static void simplify_positions(search *s)
{
    for (int i = 0; i < s->problem->signature.input_count && !s->best->law; i++) {
        ka_case c = *s->best;
        c.in_order |= 1U << i;
        if (ka_problem_draws_positions(s->problem, c.generator, i))
            adopt(s, c);
    }
}

/* Each seed gives these another style, as it gives a pattern another scale. */
static bool needs_disorder(const search *s)
{
    for (int i = 0; i < s->problem->signature.input_count; i++)
        if (ka_problem_draws_positions(s->problem, s->best->generator, i) &&
            !(s->best->in_order >> i & 1))
            return true;
    return false;
}

/* Tries the candidate with a few seeds: a pattern holds several scales and places, and a new
 * shape moves them. */
static bool adopt_any_seed(search *s, ka_case c, int seeds)
{
    for (int i = 0; i < seeds; i++, c.seed++)
        if (adopt(s, c))
            return true;
    return false;
}

static void simplify_values(search *s)
{
    ka_case c = *s->best;
    if (c.values == s->plainest.values || c.law || c.values->traits & KA_PATTERN_SOFT)
        return;
    c.values = s->plainest.values;
    c.origin = 0;
    if (adopt_any_seed(s, c, 3))
        return;
    const ka_pattern *found = s->best->values;
    c.values = ka_pattern_with(s->problem, c.generator, KA_PATTERN_MASKED);
    if (c.values && found->traits & KA_PATTERN_ALSO_MASKED)
        adopt_any_seed(s, c, 8);
    if (!(found->traits & KA_PATTERN_MIXED))
        return;
    const ka_pattern *patterns[KA_MAX_PATTERNS];
    for (int i = 1, count = ka_patterns_in(s->problem, c.generator, patterns); i < count; i++) {
        c.values = patterns[i];
        if (patterns[i] != s->best->values && !(patterns[i]->traits & KA_PATTERN_SOFT) &&
            adopt_any_seed(s, c, 3))
            return;
    }
}

/* When only some row or element is wrong, moving the origin brings it to the front. */
static void bring_forward(search *s)
{
    ka_case c = *s->best;
    if (s->wrong_at <= 0 || !ka_problem_varies(s->problem, 0) || c.law)
        return;
    c.origin += s->wrong_at;
    c.dims[0] = s->plainest.dims[0];
    adopt(s, c);
}

/* A dimension that divides this one, or that this one bounds, comes down with it. */
static bool adopt_size(search *s, int dim, int64_t size, int seeds)
{
    ka_case c = *s->best;
    c.dims[dim] = size;
    ka_task task = {0};
    for (int i = 0; i < s->problem->attr_count && !ka_case_shape(s->problem, &c, &task); i++)
        if (s->problem->op->attrs[i].pick && c.attrs[i] >= (double)size)
            c.attrs[i] = (double)size - 1;
    ka_where_follow(s->problem, &c, dim, -1, true);
    return size < s->best->dims[dim] && adopt_any_seed(s, c, seeds);
}

/* A fault may need both a least size and a tail. The sizes just below the best then pass, while
 * those a whole number of tiles below it fail. */
static void shrink_by_tiles(search *s, int dim)
{
    enum { TILE = 64 };
    const ka_sizes *sizes = &s->problem->dims[dim].sizes;
    const int64_t *best = &s->best->dims[dim];
    if (*best <= 2 * (int64_t)TILE || !ka_sizes_admit(sizes, *best - TILE) ||
        !adopt_size(s, dim, *best - TILE, 1))
        return;
    int64_t passes = *best % TILE;
    while (*best - passes > TILE && !s->stopped) {
        int64_t middle = passes + (*best - passes) / TILE / 2 * TILE;
        if (!ka_sizes_admit(sizes, middle) || !adopt_size(s, dim, middle, 1))
            passes = middle;
    }
    while (++passes < *best && !s->stopped)
        if (ka_sizes_admit(sizes, passes))
            adopt_size(s, dim, passes, 1);
}

static void shrink_dim(search *s, int dim)
{
    const ka_sizes *sizes = &s->problem->dims[dim].sizes;
    bool plain = s->best->values == s->plainest.values && !needs_disorder(s);
    int seeds = plain || s->shrinker->frugal ? 1 : 3;
    int64_t passes = ka_min(s->plainest.dims[dim], s->best->dims[dim]) - 1;

    /* Small sizes one by one, since a fault in a tail comes and goes. */
    for (int tries = 0; tries < 66 && passes < sizes->most; tries++) {
        passes = ka_sizes_snap(sizes, passes + 1);
        if (passes >= s->best->dims[dim] || adopt_size(s, dim, passes, tries < 4 ? seeds : 1))
            return;
    }
    /* Then each power of two, the size after it, and the one with the same tail as the best. */
    for (int64_t power = 64; power < s->best->dims[dim]; power *= 2) {
        const int64_t wanted[] = {power, power + 1, power + s->best->dims[dim] % 64};
        for (int i = 0; i < KA_COUNT(wanted); i++) {
            int64_t size = ka_sizes_snap(sizes, wanted[i]);
            if (size > passes && !adopt_size(s, dim, size, 1) && size < s->best->dims[dim])
                passes = size;
        }
    }
    while (!s->shrinker->frugal && !s->stopped) {
        int64_t middle = ka_sizes_snap(sizes, (passes + s->best->dims[dim]) / 2);
        if (middle <= passes || middle >= s->best->dims[dim]) {
            if (plain)
                shrink_by_tiles(s, dim);
            return;
        }
        if (!adopt_size(s, dim, middle, 1))
            passes = middle;
    }
}

/* One thread can stand for any count. Otherwise the case keeps a count of its own, so that its
 * threads are still interleaved. */
static void shrink_threads(search *s)
{
    ka_case c = *s->best;
    if (s->shrinker->pinned_threads)
        return;
    for (int passes = 0; passes + 1 < s->best->threads && !s->stopped;) {
        c.threads = passes < KA_USUAL_THREADS ? passes + 1 : (passes + s->best->threads) / 2;
        passes = adopt(s, c) ? passes : c.threads;
    }
    c.threads = 0;
    if (s->best->threads == 1)
        adopt(s, c);
}

/* Before anything is tried at a large size: all sizes at once, held to a small odd one that grows.
 */
static void cap_sizes(search *s)
{
    static const double dear_cost = 1 << 14;
    ka_case c = *s->best;
    double found_cost = ka_case_cost(s->problem, &c);
    if (found_cost < dear_cost)
        return;
    for (int64_t cap = 3; cap < KA_LARGEST_SIZE; cap = 2 * cap - 1) {
        bool capped = false;
        for (int dim = 0; dim < s->problem->signature.dim_count; dim++) {
            int64_t size = ka_sizes_snap(&s->problem->dims[dim].sizes, cap);
            bool cut = ka_problem_varies(s->problem, dim) && size < s->best->dims[dim];
            c.dims[dim] = cut ? size : s->best->dims[dim];
            capped |= cut;
        }
        if (!capped || ka_case_cost(s->problem, &c) > found_cost / 4 || adopt(s, c))
            return;
    }
}

void ka_shrink(const ka_shrinker *shrinker, ka_case *c, int64_t wrong_at)
{
    const ka_problem *problem = shrinker->problem;
    search s = {shrinker, problem, c, ka_case_plainest(problem), wrong_at};
    cap_sizes(&s);
    for (int round = 0, before = -1; round < 4 && s.adopted != before && !s.stopped; round++) {
        before = s.adopted;
        simplify_layout(&s);
        simplify_attrs(&s);
        simplify_values(&s);
        simplify_positions(&s);
        if (s.best->values != s.plainest.values)
            bring_forward(&s);
        for (int dim = 0; dim < problem->signature.dim_count; dim++)
            if (ka_problem_varies(problem, dim))
                shrink_dim(&s, dim);
        if (s.best->values == s.plainest.values)
            bring_forward(&s);
        shrink_threads(&s);
    }
}
