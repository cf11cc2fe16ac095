/* A loop whose first step takes it exactly to its end has a step such as min(n, LIMIT / width), and
 * compilers report no comparison for that. Where the limit bites, the step shows as the bound of an
 * inner loop that has grown with the sizes, but is less than the whole. */
#include "steer/explorer.h"

enum { GROWTH = 4, MOST_CLAMPS = 6 };

static bool shows_smaller_step(const ka_probe *seed, double step, const ka_probe *probe,
                               double whole)
{
    for (const ka_compared *own = seed->comparisons;
         own < seed->comparisons + seed->comparison_count; own++) {
        const ka_compared *other =
            own->right == step && !own->turn ? ka_probe_find(probe, own) : NULL;
        if (other && other->right != step && other->right < whole)
            return true;
    }
    return false;
}

/* Grows the knob, and the others with it if `together`, until the loop needs several steps. */
static ka_probe *find_bite(ka_explorer *e, const ka_probe *seed, const ka_compared *first, int knob,
                           bool together)
{
    ka_case c = seed->c;
    for (double whole = first->right;;) {
        for (int i = 0; i < e->knobs.count; i++)
            if (i == knob || (together && !e->knobs.items[i].minor))
                ka_knob_set(&e->knobs, &c, i,
                            (together ? 2 : GROWTH) * ka_knob_get(&e->knobs, &c, i), 1);
        bool affordable = ka_shape_cost(e->knobs.problem, &c) <= 4 * e->prober->sampling_cost;
        ka_probe *probe = affordable ? ka_probe_at(e->prober, c, KA_SHALLOW_STEPS) : NULL;
        const ka_compared *test = ka_probe_find(probe, first);
        if (!test || test->right <= whole)
            return NULL;
        whole = test->right;
        if (shows_smaller_step(seed, first->right, probe, whole / 2))
            return probe;
    }
}

void ka_explorer_find_clamp(ka_explorer *e, const ka_probe *seed, const ka_compared *second)
{
    ka_compared like = *second;
    like.turn = 0;
    const ka_compared *first = ka_probe_find(seed, &like);
    uint64_t key = ka_key(second->site, UINT32_MAX);
    if (e->clamped || ka_table_get(&e->attempts, key) || second->turn != 1 || !first ||
        first->left != 0 || first->right < 2 || second->left != first->right ||
        second->right != first->right || e->clamp_count == MOST_CLAMPS)
        return;
    for (int turn = 0; turn < 2 * e->knobs.count && !e->clamped; turn++)
        if (e->knobs.items[turn / 2].dim >= 0)
            e->clamped = find_bite(e, seed, first, turn / 2, turn % 2);
    if (e->clamped) {
        e->clamp_count++;
        ka_table_set(&e->attempts, key, 1);
    }
}
