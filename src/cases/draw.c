#include "cases/draw.h"

#include <math.h>

static const int64_t tile_sizes[] = {4, 8, 12, 16, 17, 24, 31, 32, 33, 40, 48, 64, 65};

int64_t ka_draw_size(ka_planner *p, int low_power, int high_power)
{
    int64_t low = (int64_t)1 << ka_random_int(&p->random, low_power, high_power - 1);
    return ka_random_int(&p->random, low, 2 * low);
}

bool ka_planner_is_minor(const ka_planner *p, int dim)
{
    return p->problem->dims[dim].rule.typical > 0;
}

ka_case ka_draw_small(ka_planner *p, int64_t most, const ka_pattern *values)
{
    ka_case c = ka_case_plainest(p->problem);
    c.values = values;
    for (int i = 0; i < p->varying_count; i++) {
        int dim = p->varying[i];
        int64_t limit = ka_planner_is_minor(p, dim) ? p->problem->dims[dim].rule.typical : most;
        const ka_sizes *sizes = &p->problem->dims[dim].sizes;
        bool repeated = true;
        for (int tries = 0; repeated && tries < 4; tries++) {
            c.dims[dim] = ka_random_int(&p->random, ka_min(2, limit), ka_min(limit, most));
            repeated = false;
            for (int j = 0; j < i; j++)
                repeated |= c.dims[p->varying[j]] == c.dims[dim];
        }
        /* Where the smallest supported size is not small, its first few steps stand in. */
        if (sizes->listed_count)
            c.dims[dim] = sizes->listed[ka_random_int(&p->random, 1, sizes->listed_count) - 1];
        else if (sizes->step > 2 || sizes->least > 2)
            c.dims[dim] =
                sizes->least + sizes->step * ka_random_int(&p->random, 0, most > 3 ? 3 : 1);
    }
    return c;
}

ka_case ka_draw_around(ka_planner *p, int dim, int64_t size, const ka_pattern *values)
{
    ka_case c = ka_draw_small(p, size > 4096 ? 3 : 7, values);
    int64_t style = ka_random_int(&p->random, 0, 7);
    for (int i = 0; i < p->varying_count; i++) {
        int other = p->varying[i];
        if (style <= 1 && size <= 1100 && !ka_planner_is_minor(p, other))
            c.dims[other] = KA_RANDOM_PICK(&p->random, tile_sizes);
        else if (style == 2 && ka_random_one_in(&p->random, 2))
            c.dims[other] = 1;
    }
    if (dim >= 0)
        c.dims[dim] = size;
    return c;
}

ka_case ka_draw_joint(ka_planner *p, int high_power, const ka_pattern *values)
{
    ka_case c = ka_draw_small(p, 7, values);
    int64_t style = ka_random_int(&p->random, 0, 5), square = ka_draw_size(p, 2, high_power);
    for (int i = 0; i < p->varying_count; i++) {
        int dim = p->varying[i];
        int64_t size = ka_draw_size(p, 3, high_power);
        int64_t tile = (int64_t)8 << ka_random_int(&p->random, 0, ka_min(high_power - 4, 4));
        if (ka_planner_is_minor(p, dim) || (style == 5 && ka_random_one_in(&p->random, 3)))
            continue;
        c.dims[dim] = style == 0   ? ka_round_up(size, 64)
                      : style == 1 ? ka_round_up(size, tile)
                      : style == 2 ? ka_round_up(size, tile) + ka_random_int(&p->random, -1, 1)
                      : style == 3 ? square
                                   : size;
    }
    return c;
}

ka_case ka_draw_balanced(ka_planner *p, int64_t size, const ka_pattern *values)
{
    ka_case c = ka_draw_small(p, 3, values);
    for (int i = 0; i < p->varying_count; i++)
        if (!ka_planner_is_minor(p, p->varying[i]))
            c.dims[p->varying[i]] = (size + ka_random_int(&p->random, 0, size / 8)) | 1;
    return c;
}

static void pair_twins(ka_planner *p, ka_case *c)
{
    for (int i = 0; i < p->varying_count; i++) {
        const char *twin = p->problem->dims[p->varying[i]].rule.twin;
        if (twin && !ka_random_one_in(&p->random, 3))
            c->dims[p->varying[i]] = c->dims[ka_signature_dim(&p->problem->signature, twin)];
    }
}

ka_case ka_draw_tiny(ka_planner *p, const ka_pattern *values)
{
    ka_case c = ka_draw_small(p, 3, values);
    for (int i = 0; i < p->varying_count; i++)
        c.dims[p->varying[i]] =
            ka_random_int(&p->random, 1, ka_planner_is_minor(p, p->varying[i]) ? 3 : 5);
    pair_twins(p, &c);
    return c;
}

static bool is_filter_side(const ka_dim_rule *rule)
{
    return rule->most > 0 && rule->most <= 16;
}

/* Gives each dimension that has a share that part of 2^power, and says if the cost is within cap.
 */
static bool grow(ka_planner *p, ka_case *c, const double *shares, double power, double cap)
{
    for (int i = 0; i < p->varying_count; i++) {
        int dim = p->varying[i];
        int64_t most = p->problem->dims[dim].rule.most;
        if (shares[i] > 0)
            c->dims[dim] = ka_min((int64_t)exp2(shares[i] * power), most ? most : KA_LARGEST_SIZE);
    }
    ka_case shaped = *c;
    double product = 1;
    for (int i = 0; i < p->problem->signature.dim_count; i++) {
        product *= (double)shaped.dims[i];
        shaped.dims[i] = ka_sizes_snap(&p->problem->dims[i].sizes, shaped.dims[i]);
        int whole = p->problem->dims[i].divides;
        if (whole >= 0)
            shaped.dims[i] = shaped.dims[whole] = ka_max(shaped.dims[i], shaped.dims[whole]);
    }
    double cost = ka_case_cost(p->problem, &shaped);
    return (cost < 0 ? product : cost) <= cap;
}

static bool is_few(const ka_dim_rule *rule)
{
    return rule->typical > 0 && rule->typical < 16;
}

/* Rounds down to a size that many tiles and thread counts divide, then adds -1 to 2. */
static int64_t near_round(ka_planner *p, int64_t size)
{
    static const int64_t factors[] = {2, 2, 2, 2, 3, 2, 2, 5, 2, 3, 2, 7, 2, 2, 2};
    static const int64_t steps[] = {0, 0, 1, 1, 2, -1};
    bool binary = ka_random_one_in(&p->random, 2);
    int64_t round = 1;
    for (int i = 0; i < KA_COUNT(factors) && round * (binary ? 2 : factors[i]) <= size / 2; i++)
        round *= binary ? 2 : factors[i];
    return size / round * round + KA_RANDOM_PICK(&p->random, steps);
}

/* Grows the dimensions that have a share as far as the cap allows. The largest share is 1. */
static void fill_cap(ka_planner *p, ka_case *c, const double *shares, double cap)
{
    double low = 2, high = log2(cap);
    while (high - low > 0.125) {
        double middle = (low + high) / 2;
        *(grow(p, c, shares, middle, cap) ? &low : &high) = middle;
    }
    grow(p, c, shares, low, cap);
    for (int i = 0; i < p->varying_count; i++) {
        int64_t *size = &c->dims[p->varying[i]];
        if (*size < 32)
            continue;
        *size -= ka_random_int(&p->random, 0, *size / 8);
        if (ka_random_one_in(&p->random, 2))
            *size = near_round(p, *size);
    }
}

/* Picks two or three dimensions. Those that are only a few in practice seldom have thresholds, and
 * low ones; and a filter's sides have none. */
static void share_out(ka_planner *p, double *shares)
{
    int64_t wanted = ka_random_int(&p->random, 2, 3), picked = 0;
    double least = p->varying_count > 2 ? 0.4 : 0.15;
    for (int tries = 0; picked < wanted && tries < 6 * p->varying_count; tries++) {
        int64_t i = ka_random_int(&p->random, 1, p->varying_count) - 1;
        const ka_dim_rule *rule = &p->problem->dims[p->varying[i]].rule;
        if (shares[i] > 0 || is_filter_side(rule) ||
            (is_few(rule) && (!picked || !ka_random_one_in(&p->random, 4))))
            continue;
        shares[i] = !picked++      ? 1
                    : is_few(rule) ? least
                                   : least + (1 - least) * ka_random_real(&p->random);
    }
}

/* What the dimensions that do not grow are: mostly 1, or a few, or a tile. */
static ka_case draw_rest(ka_planner *p, bool lean, const ka_pattern *values)
{
    ka_case c = ka_draw_small(p, lean ? 3 : ka_random_one_in(&p->random, 2) ? 20 : 4, values);
    for (int i = 0; i < p->varying_count; i++) {
        bool rarely = !lean || is_filter_side(&p->problem->dims[p->varying[i]].rule);
        if (ka_random_one_in(&p->random, 4) == rarely)
            c.dims[p->varying[i]] = 1;
    }
    pair_twins(p, &c);
    return c;
}

ka_case ka_draw_corner(ka_planner *p, double cap, const ka_pattern *values)
{
    ka_case c = draw_rest(p, ka_random_one_in(&p->random, 2), values);
    double shares[KA_MAX_DIMS] = {0};
    share_out(p, shares);
    fill_cap(p, &c, shares, cap);
    return c;
}

bool ka_draw_corner_of(ka_planner *p, unsigned members, double cap, ka_case *c)
{
    double shares[KA_MAX_DIMS] = {0};
    for (int i = 0; i < p->varying_count; i++) {
        const ka_dim_rule *rule = &p->problem->dims[p->varying[i]].rule;
        shares[i] = !(members >> i & 1) ? 0 : rule->typical ? 0.85 : 1;
        if (shares[i] > 0 && (is_few(rule) || is_filter_side(rule)))
            return false;
    }
    *c = draw_rest(p, true, c->values);
    fill_cap(p, c, shares, cap);
    return true;
}
