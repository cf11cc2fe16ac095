/* Seeds are expanded, cheapest first: for their dispatch, and once no path is left to declare, for
 * their loops. The cheapest probe with a block that no path has becomes a path, and is varied; and
 * all that may bring more seeds and blocks. */
#include "steer/explorer.h"

#include <math.h>
#include <stdlib.h>

enum { SMALL_SIZE = 5, MIDDLE_SIZE = 37, ROUND_SIZE = 64, MOST_CRASHES = 8 };

/* Below this, cases cost alike. */
static const double trifling_cost = 4096;
/* Of all the work: what is kept back from solving, so that the paths found get their tails; and
 * what may go on following large cases past their first loops. */
static const double varying_share = 0.25, deepening_share = 0.3;

static void *extend(ka_explorer *e, void *items, int *count, int *room, size_t item_bytes)
{
    void *slot = ka_array_extend(items, count, room, item_bytes);
    e->prober->failed |= !slot;
    return slot;
}

void ka_explorer_add_shape(ka_explorer *e, const ka_probe *probe, ka_role role, int rank)
{
    if (!probe)
        return;
    uint64_t key = ka_shape_key(&probe->c);
    int number = ka_table_get(&e->listed_shapes, key);
    ka_steered_shape *shape =
        number ? &e->shapes[number - 1]
               : extend(e, &e->shapes, &e->shape_count, &e->shape_room, sizeof *shape);
    if (!shape || (number && (shape->role < role || (shape->role == role && shape->rank <= rank))))
        return;
    *shape = (ka_steered_shape){probe, role, rank};
    ka_table_set(&e->listed_shapes, key, (int)(shape - e->shapes) + 1);
}

void ka_explorer_add_seed(ka_explorer *e, ka_probe *probe)
{
    ka_probe **slot = probe && !probe->expanded
                          ? extend(e, &e->seeds, &e->seed_count, &e->seed_room, sizeof(ka_probe *))
                          : NULL;
    if (slot)
        *slot = probe;
}

/* A dimension of 1 or 2 hides mistakes, and so counts against a probe as if it were dearer. */
static double price_of(const ka_explorer *e, const ka_probe *probe)
{
    double price = fmax(probe->cost, trifling_cost);
    for (const ka_knob *knob = e->knobs.items; knob < e->knobs.items + e->knobs.count; knob++)
        if (knob->dim >= 0)
            price *= pow(
                fmax((knob->minor ? 2 : SMALL_SIZE) / fmax((double)probe->c.dims[knob->dim], 0.5),
                     1),
                2);
    return price;
}

static bool is_better(const ka_explorer *e, const ka_probe *probe, const ka_probe *other)
{
    double own = price_of(e, probe), others = price_of(e, other);
    return own != others ? own < others : probe->block_count > other->block_count;
}

static bool is_users(const ka_explorer *e, uint32_t block)
{
    return !e->prober->listing.count || ka_listing_find(&e->prober->listing, block);
}

/* Past the largest size worth trying, a kernel may simply refuse. */
static bool is_refusal(const ka_explorer *e, const ka_probe *probe)
{
    return e->path_count && ka_knobs_overreach(&e->knobs, &probe->c) &&
           (probe->crashed || (!probe->cut && 4 * probe->steps < 3 * e->paths->probe->steps));
}

static void absorb(ka_explorer *e)
{
    while (e->absorbed < e->prober->count) {
        const ka_probe *probe = e->prober->probes[e->absorbed++];
        if (is_refusal(e, probe))
            continue;
        if (probe->crashed && e->crashes++ < MOST_CRASHES)
            ka_explorer_add_shape(e, probe, KA_ROLE_EDGE, 0);
        for (int i = 0; i < probe->block_count; i++) {
            uint32_t block = probe->blocks[i], *slot;
            int number = ka_table_get(&e->cheapest, block);
            if (number ? ka_table_get(&e->claimed, block) ||
                             !is_better(e, probe, e->prober->probes[number - 1])
                       : !is_users(e, block))
                continue;
            ka_table_set(&e->cheapest, block, e->absorbed);
            if (!number &&
                (slot = extend(e, &e->blocks, &e->block_count, &e->block_room, sizeof *slot)))
                *slot = block;
        }
    }
}

bool ka_explorer_has_unseen(ka_explorer *e)
{
    const ka_listing *listing = &e->prober->listing;
    absorb(e);
    for (int i = 0; i < listing->count; i++)
        if (!ka_table_get(&e->cheapest, listing->lines[i].block))
            return true;
    return !listing->count;
}

static ka_probe *take_seed(ka_explorer *e)
{
    int best = -1, kept = 0;
    for (int i = 0; i < e->seed_count; i++) {
        if (e->seeds[i]->expanded == KA_EXPANSIONS)
            continue;
        e->seeds[kept] = e->seeds[i];
        int behind = best < 0 ? 1 : e->seeds[best]->expanded - e->seeds[kept]->expanded;
        if (behind > 0 || (!behind && price_of(e, e->seeds[kept]) < price_of(e, e->seeds[best])))
            best = kept;
        kept++;
    }
    e->seed_count = kept;
    return best < 0 ? NULL : e->seeds[best];
}

static ka_probe *find_unclaimed(ka_explorer *e)
{
    ka_probe *best = NULL;
    absorb(e);
    for (int i = 0; i < e->block_count && !e->cheapest.failed && !e->claimed.failed; i++) {
        ka_probe *probe = e->prober->probes[ka_table_get(&e->cheapest, e->blocks[i]) - 1];
        if (!ka_table_get(&e->claimed, e->blocks[i]) && probe != best &&
            (!best || is_better(e, probe, best)))
            best = probe;
    }
    return best;
}

static bool has_all(const ka_path *path, const ka_probe *probe)
{
    for (int i = 0; i < path->own_count; i++)
        if (!ka_probe_entered(probe, path->own[i]))
            return false;
    return true;
}

static bool adopt(ka_explorer *e, ka_path *path, int knob, double value)
{
    ka_case c = path->probe->c;
    ka_knob_set(&e->knobs, &c, knob, value, 1);
    if (value < SMALL_SIZE || ka_shape_cost(e->knobs.problem, &c) >= path->probe->cost)
        return false;
    ka_probe *probe = ka_probe_at(e->prober, c, path->probe->step_limit);
    if (probe && has_all(path, probe))
        path->probe = probe;
    return path->probe == probe;
}

/* The probe may be large for the sake of some other comparison. */
static void shrink(ka_explorer *e, ka_path *path)
{
    enum { WORTH_SHRINKING = 100000, MOST_STEPS = 2000000 };
    for (int knob = 0; knob < e->knobs.count && e->knobs.items[knob].dim >= 0; knob++) {
        if (path->probe->cost < WORTH_SHRINKING || path->probe->step_limit > MOST_STEPS ||
            adopt(e, path, knob, ka_knob_get(&e->knobs, &e->paths->probe->c, knob)))
            continue;
        for (int by = 8; by > 1; by /= 4)
            while (adopt(e, path, knob, ceil(ka_knob_get(&e->knobs, &path->probe->c, knob) / by)))
                continue;
    }
}

/* More may be decided after a long loop. */
static ka_probe *deepen(ka_explorer *e, ka_probe *probe, double *allowance)
{
    static const int64_t limits[] = {32 * KA_SHALLOW_STEPS, 1024 * KA_SHALLOW_STEPS};
    for (int i = 0; i < KA_COUNT(limits) && probe->cut && (double)limits[i] < *allowance &&
                    ka_explorer_has_unseen(e);
         i++) {
        double before = e->prober->work_left;
        probe = ka_probe_at(e->prober, probe->c, limits[i]);
        *allowance -= before - e->prober->work_left;
    }
    return probe;
}

static void claim(ka_explorer *e, const ka_probe *probe, const ka_probe *also)
{
    for (int i = 0; i < probe->block_count; i++)
        if (!also || ka_probe_entered(also, probe->blocks[i]))
            ka_table_set(&e->claimed, probe->blocks[i], 1);
}

static void add_path(ka_explorer *e, ka_probe *probe, double *deepening)
{
    ka_path made = {probe, malloc((size_t)probe->block_count * sizeof *made.own)};
    ka_path *slot =
        made.own ? extend(e, &e->paths, &e->path_count, &e->path_room, sizeof *slot) : NULL;
    if (!slot) {
        e->prober->failed = true;
        free(made.own);
        return;
    }
    for (int i = 0; i < probe->block_count; i++)
        if (!ka_table_get(&e->claimed, probe->blocks[i]) && is_users(e, probe->blocks[i]))
            made.own[made.own_count++] = probe->blocks[i];
    /* A clamp has no code of its own, so its variants only have to stay in the code around it. */
    bool clamp = probe == e->clamped;
    for (int i = 0; clamp && !made.own_count && i < probe->block_count; i++)
        if (!ka_probe_entered(e->paths->probe, probe->blocks[i]) || i == probe->block_count - 1)
            made.own[made.own_count++] = probe->blocks[i];
    if (clamp)
        e->clamped = NULL;
    else
        shrink(e, &made);
    *slot = made;
    ka_probe *deep = deepen(e, made.probe, deepening);
    claim(e, made.probe, NULL);
    claim(e, deep, NULL);
    ka_explorer_add_shape(e, deep, KA_ROLE_PATH, 0);
    ka_explorer_add_seed(e, deep);
    ka_explorer_vary_settings(e, e->path_count - 1);
    /* Loops are solved for last, and the work may run out before a new path's have their turn. */
    for (int i = 0; i < deep->comparison_count && !clamp; i++)
        ka_explorer_find_clamp(e, deep, &deep->comparisons[i]);
}

static ka_probe *start_at(ka_explorer *e, int64_t size, bool aligned)
{
    ka_case c;
    if (!ka_knobs_start(&e->knobs, size, aligned, &c))
        return NULL;
    ka_probe *probe = e->prober->count ? ka_probe_at(e->prober, c, KA_SHALLOW_STEPS)
                                       : ka_probe_first(e->prober, c);
    ka_explorer_add_seed(e, probe);
    return probe;
}

/* What two unlike, ordinary cases both run is what the plan's cases run. */
static bool begin(ka_explorer *e)
{
    ka_knobs_find(&e->knobs, e->prober->problem);
    ka_probe *small = start_at(e, SMALL_SIZE, false);
    ka_path *ordinary = small && small->block_count
                            ? extend(e, &e->paths, &e->path_count, &e->path_room, sizeof *ordinary)
                            : NULL;
    if (!ordinary)
        return false;
    *ordinary = (ka_path){small};
    ka_probe *middle = start_at(e, MIDDLE_SIZE, false);
    start_at(e, ROUND_SIZE, true);
    if (middle && middle->cut && !small->cut)
        middle = ka_probe_at(e->prober, middle->c, 32 * KA_SHALLOW_STEPS);
    claim(e, small, middle);
    /* The first probe also holds what the kernel does once. */
    claim(e, e->prober->probes[0], e->prober->probes[0] == small ? middle : NULL);
    ka_explorer_vary_settings(e, 0);
    return true;
}

void ka_explore(ka_explorer *e)
{
    ka_prober *prober = e->prober;
    double kept_back = varying_share * prober->work_left,
           deepening = deepening_share * prober->work_left;
    if (!begin(e))
        return;
    for (int varied = 0, guesses = 0; !prober->failed;) {
        bool solving = prober->work_left > kept_back;
        ka_probe *seed = take_seed(e);
        bool dispatching = seed && solving && !seed->expanded;
        ka_probe *path = dispatching ? NULL : e->clamped ? e->clamped : find_unclaimed(e);
        e->exhausted |= (seed && !solving) || prober->work_left <= 0;
        if (path) {
            add_path(e, path, &deepening);
        } else if (seed && solving) {
            prober->work_left -= kept_back;
            ka_explorer_expand(e, seed);
            prober->work_left += kept_back;
        } else if (varied < e->path_count) {
            ka_explorer_vary_sizes(e, varied++);
        } else if (!solving || !ka_explorer_has_unseen(e) || !ka_explorer_guess(e, guesses++)) {
            break;
        }
    }
    prober->failed |= e->cheapest.failed || e->claimed.failed || e->attempts.failed ||
                      e->listed_shapes.failed || e->marked.failed;
}

void ka_explorer_free(ka_explorer *e)
{
    for (int i = 0; i < e->path_count; i++)
        free(e->paths[i].own);
    free(e->paths);
    free(e->shapes);
    free(e->landmarks);
    free(e->seeds);
    free(e->blocks);
    ka_table *tables[] = {&e->cheapest, &e->claimed, &e->attempts, &e->listed_shapes, &e->marked};
    for (int i = 0; i < KA_COUNT(tables); i++)
        ka_table_free(tables[i]);
}
