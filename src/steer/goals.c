/* Which of a probe's comparisons to solve for, and what to keep of the solutions. */
#include "steer/explorer.h"

#include <math.h>

enum {
    /* A comparison in shared code may have other operands on each path that leads to it. */
    MOST_ATTEMPTS = 4,
    MOST_FAILURES = 2, /* with the same operand */
    FIELDS_BACK = 8,   /* how far before a field of a table's entry its other fields are sought */
    FIRST_ROUNDS = 3,  /* of a loop, which the recorder keeps */
    PLANNED_SIZE = 67, /* up to which the plan has every tail of every loop */
};

/* No one goal may use up more than this much of the work that is left. */
static const double solving_share = 1. / 3;

static bool may_be_table(const ka_compared *comparison)
{
    return !comparison->traits && comparison->step != UINT32_MAX;
}

/* One field of a table is a goal of its own in each entry whose earlier fields match. */
static uint64_t goal_key(const ka_probe *seed, const ka_compared *goal)
{
    uint64_t key = ka_key(goal->site, goal->turn);
    for (const ka_compared *one = goal;
         may_be_table(goal) && one-- > seed->comparisons && goal - one <= FIELDS_BACK;) {
        if (one->site == goal->site)
            break;
        if (may_be_table(one) && one->left == one->right)
            key = ka_key(key, ka_key(one->site, one->turn));
    }
    return key;
}

static uint64_t operand_key(uint64_t goal, int side, double value)
{
    return ka_key(ka_key(goal, (uint64_t)side), ka_f32_bits((float)value));
}

static const ka_compared *at_turn(const ka_probe *seed, const ka_compared *goal, int turn)
{
    ka_compared like = *goal;
    like.turn = (uint16_t)turn;
    return ka_probe_find(seed, &like);
}

/* It has been seen in an earlier turn; or it is the test of a loop over single elements, which has
 * no turning point but at the least sizes. */
static bool is_dull(const ka_probe *seed, const ka_compared *goal)
{
    const ka_compared *first = at_turn(seed, goal, 0), *second = at_turn(seed, goal, 1);
    if (goal->turn >= FIRST_ROUNDS || !first || !second)
        return false;
    for (const ka_compared *earlier = first; earlier != goal;
         earlier = earlier == first ? second : goal)
        if (earlier->left == goal->left && earlier->right == goal->right)
            return true;
    return fabs(second->left - first->left) + fabs(second->right - first->right) == 1 &&
           goal->traits & KA_COMPARES_COUNTER && fabs(first->left - first->right) > FIRST_ROUNDS;
}

/* Counts the attempt, if there is to be one. Reals after the first turn are the data's. */
static bool is_open(ka_explorer *e, const ka_probe *seed, const ka_compared *goal, uint64_t key)
{
    uint64_t left = operand_key(key, 0, goal->left), right = operand_key(key, 1, goal->right);
    if ((goal->turn && goal->traits & KA_COMPARES_REALS) || is_dull(seed, goal) ||
        ka_table_get(&e->attempts, left) >= MOST_FAILURES ||
        ka_table_get(&e->attempts, right) >= MOST_FAILURES ||
        ka_table_get(&e->attempts, key) >= MOST_ATTEMPTS)
        return false;
    ka_table_add(&e->attempts, key, 1);
    return true;
}

static unsigned knobs_turned(const ka_knobs *knobs, const ka_case *from, const ka_case *to)
{
    unsigned turned = 0;
    for (int knob = 0; knob < knobs->count; knob++) {
        int attr = knobs->items[knob].attr;
        bool usual = attr >= 0 && isnan(from->attrs[attr]) && isnan(to->attrs[attr]);
        turned |=
            (unsigned)(!usual && ka_knob_get(knobs, from, knob) != ka_knob_get(knobs, to, knob))
            << knob;
    }
    return turned;
}

void ka_landmark_apply(const ka_knobs *knobs, const ka_landmark *landmark, ka_case *c)
{
    for (int knob = 0; knob < knobs->count; knob++)
        if (landmark->knobs >> knob & 1)
            ka_knob_set(knobs, c, knob, ka_knob_get(knobs, &landmark->probe->c, knob), 1);
}

/* The largest of those knobs. */
static double reach_of(const ka_knobs *knobs, const ka_case *c, unsigned which)
{
    double most = 0;
    for (int knob = 0; knob < knobs->count; knob++)
        if (which >> knob & 1)
            most = fmax(most, ka_knob_get(knobs, c, knob));
    return most;
}

static void add_landmark(ka_explorer *e, ka_landmark landmark)
{
    uint64_t key = landmark.loop;
    for (int knob = 0; knob < e->knobs.count; knob++)
        if (landmark.knobs >> knob & 1)
            key = operand_key(key, knob, ka_knob_get(&e->knobs, &landmark.probe->c, knob));
    if (ka_table_add(&e->marked, key, 1))
        return;
    ka_landmark *slot =
        ka_array_extend(&e->landmarks, &e->landmark_count, &e->landmark_room, sizeof *slot);
    e->prober->failed |= !slot;
    if (slot)
        *slot = landmark;
}

/* A loop's test shows itself only once the loop has gone round. */
static bool is_loop(const ka_explorer *e, const ka_compared *goal)
{
    for (int i = 0; i < e->prober->count; i++) {
        const ka_compared *seen = at_turn(e->prober->probes[i], goal, 0);
        if (seen && seen->traits & KA_COMPARES_COUNTER)
            return true;
    }
    return false;
}

static void keep_solution(ka_explorer *e, const ka_probe *seed, const ka_compared *goal, int sign,
                          ka_probe *found)
{
    unsigned turned = knobs_turned(&e->knobs, &seed->c, &found->c);
    bool loop = is_loop(e, goal) || (goal->turn && !ka_probe_find(found, goal));
    double reach = reach_of(&e->knobs, &found->c, turned);
    ka_explorer_add_seed(e, found);
    if (turned && reach > (loop ? FIRST_ROUNDS + 1 : 0))
        add_landmark(e, (ka_landmark){found, turned, loop, sign == 0, goal->turn});
    bool planned = reach_of(&e->knobs, &found->c, ~0U) <= PLANNED_SIZE && (loop || reach <= 1);
    if (turned && !planned && (!loop || reach > FIRST_ROUNDS + 1) &&
        !ka_knobs_overreach(&e->knobs, &found->c))
        ka_explorer_add_shape(
            e, found, sign == 0 && !loop && may_be_table(goal) ? KA_ROLE_ENTRY : KA_ROLE_EDGE, 0);
}

/* False if no other side was found. */
static bool attempt(ka_explorer *e, ka_probe *seed, const ka_compared *goal, uint64_t key)
{
    static const int signs[] = {0, 1, -1};
    bool solved = false, same[2] = {true, true};
    for (int i = 0; i < KA_COUNT(signs); i++) {
        double withheld = fmax(e->prober->work_left * (1 - solving_share), 0);
        e->prober->work_left -= withheld;
        ka_probe *found = ka_solve(e->prober, &e->knobs, seed, goal, signs[i]);
        e->prober->work_left += withheld;
        const ka_compared *made = ka_probe_find(found, goal);
        if (found)
            keep_solution(e, seed, goal, signs[i], found);
        solved |= found && found != seed && signs[i] != ka_compared_sign(goal);
        same[0] &= !made || made->left == goal->left;
        same[1] &= !made || made->right == goal->right;
    }
    e->comparisons += solved && !ka_table_add(&e->attempts, goal->site, 1);
    /* The operand that stayed put is the bound, and needs no second visit. */
    for (int side = 0; side < 2; side++)
        if (same[side])
            ka_table_add(&e->attempts, operand_key(key, side, side ? goal->right : goal->left),
                         solved ? MOST_FAILURES : 1);
    return solved;
}

/* It is made once, or always with the same operands, or along a table. */
static bool looks_like_dispatch(const ka_probe *seed, const ka_compared *goal)
{
    const ka_compared *first = at_turn(seed, goal, 0), *second = at_turn(seed, goal, 1);
    if (!first || !second || (first->left == second->left && first->right == second->right))
        return !(goal->traits & KA_COMPARES_REALS && second);
    return may_be_table(goal) && at_turn(seed, goal, 2) && first->left != 0;
}

void ka_explorer_expand(ka_explorer *e, ka_probe *seed)
{
    int stage = seed->expanded++;
    bool looped = false;
    for (int i = 0; i < seed->comparison_count && !ka_prober_is_spent(e->prober); i++) {
        const ka_compared *goal = &seed->comparisons[i];
        uint64_t key = goal_key(seed, goal);
        looped |= goal->turn && !looks_like_dispatch(seed, goal);
        int own_stage = !looks_like_dispatch(seed, goal) ? 2 : looped;
        if (own_stage != stage || !is_open(e, seed, goal, key))
            continue;
        if (!attempt(e, seed, goal, key))
            ka_explorer_find_clamp(e, seed, goal);
    }
}
