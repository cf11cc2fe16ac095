/* The sizes that people run, for which kernels are specialised: those of common models, round ones,
 * and very large ones. These need no sight of the kernel's source. */
#include "cases/draw.h"

#include <math.h>

/* From the published configurations of GPT-2, BERT, T5, Llama, Mistral, Qwen, Gemma, Phi, Falcon,
 * DeepSeek and gpt-oss. */
static const int64_t hidden_sizes[] = {384,  512,  640,  768,  896,  1024, 1152,  1280, 1536,
                                       1600, 2048, 2304, 2560, 2880, 3072, 3584,  4096, 4544,
                                       4608, 5120, 5376, 6144, 7168, 8192, 12288, 16384};
static const int64_t feed_forward_sizes[] = {1408,  4864,  5632,  6400,  6912,  8960,  9216,
                                             10240, 11008, 13824, 14336, 17920, 18432, 18944,
                                             22016, 24576, 27648, 28672, 29568, 53248};
static const int64_t vocabulary_sizes[] = {30522,  32000,  32064,  32128,  32768,  49152,  50257,
                                           50304,  65024,  100352, 102400, 128256, 129280, 131072,
                                           151936, 152064, 201088, 256000, 262144};
static const int64_t head_sizes[] = {32, 40, 48, 64, 72, 80, 96, 112, 128, 160, 192, 256, 512};
static const int64_t head_counts[] = {8, 12, 16, 24, 28, 32, 40, 64, 128};

typedef struct reach {
    double elements;   /* in the largest tensor of a large case */
    double total_cost; /* of the large cases */
    double round_cost; /* of one case whose sizes are all powers of two */
} reach;

static const reach reaches[] = {
    [KA_EFFORT_NORMAL] = {0x1p22, 3.2e8, 5e5},
    [KA_EFFORT_DEEP] = {0x1p25, 2e10, 1e7},
};

/* Rows are independent, so where it can be judged, each row holds another kind of values. */
static const ka_pattern *many_kinds(ka_planner *p, int turn)
{
    const ka_pattern *mixed = ka_planner_pattern(p, KA_PATTERN_MIXED);
    return turn % 2 == 0 && mixed ? mixed : ka_planner_probe(p);
}

static void propose_exactly(ka_planner *p, ka_case c, int kept, double rank, double cap)
{
    int64_t wanted = kept < 0 ? 0 : c.dims[kept];
    double cost = ka_planner_settle(p, &c, kept, cap, true);
    if (cost >= 0 && (kept < 0 || c.dims[kept] == wanted) &&
        ka_planner_plain_cost(p, &c) <= 16 * cap)
        ka_planner_keep(p, &c, KA_TREAT_DENSE, rank, cost);
}

/* Whole tiles in the other dimensions, of which the cap may leave few. */
static ka_case draw_tiles(ka_planner *p, const ka_pattern *values)
{
    ka_case c = ka_draw_small(p, 3, values);
    for (int i = 0; i < p->varying_count; i++) {
        int64_t typical = p->problem->dims[p->varying[i]].rule.typical;
        if (!typical || typical >= 16)
            c.dims[p->varying[i]] = typical ? typical : 32;
    }
    return c;
}

static void propose_listed(ka_planner *p, int dim, const int64_t *sizes, int count, bool tiles)
{
    for (int i = 0; i < count; i++) {
        ka_case c = tiles ? draw_tiles(p, many_kinds(p, 0)) : ka_draw_small(p, 2, many_kinds(p, 1));
        for (int j = 0; !tiles && sizes[i] > 1 << 15 && j < p->varying_count; j++)
            c.dims[p->varying[j]] = 1;
        c.dims[dim] = sizes[i];
        /* Kernels are built for each size of head, so the purse pays for those first. */
        double spread = p->problem->dims[dim].rule.typical >= 16 ? 0.04 : 0.4;
        propose_exactly(p, c, dim, 0.3 + spread * ka_random_real(&p->random), 2 * p->usual_cap);
    }
}

#define PROPOSE_LISTED(p, dim, sizes, tiles) propose_listed(p, dim, sizes, KA_COUNT(sizes), tiles)

static void propose_model_sizes(ka_planner *p, int dim)
{
    const ka_dim_rule *rule = &p->problem->dims[dim].rule;
    if (rule->typical >= 16) {
        PROPOSE_LISTED(p, dim, head_sizes, true);
    } else if (rule->typical) {
        PROPOSE_LISTED(p, dim, head_counts, false);
    } else {
        PROPOSE_LISTED(p, dim, head_sizes, true);
        PROPOSE_LISTED(p, dim, hidden_sizes, false);
        PROPOSE_LISTED(p, dim, feed_forward_sizes, false);
        if (dim == ka_planner_inner_dim(p) && p->varying_count > 1)
            PROPOSE_LISTED(p, dim, hidden_sizes, true);
        if (ka_problem_is_inner(p->problem, dim) || p->varying_count > 2)
            PROPOSE_LISTED(p, dim, vocabulary_sizes, false);
    }
}

/* Every combination of powers of two within the cap, or a sample if there are many. Where sizes are
 * listed, those take the place of the powers. */
static void propose_round(ka_planner *p, double cap)
{
    enum { WANTED = 48, MOST_TRIES = 1024 };
    int first = p->count;
    for (int tries = 0; tries < MOST_TRIES && p->count - first < WANTED; tries++) {
        ka_case c = draw_tiles(p, many_kinds(p, p->count));
        for (int i = 0; i < p->varying_count; i++) {
            int dim = p->varying[i];
            const ka_sizes *sizes = &p->problem->dims[dim].sizes;
            if (sizes->listed_count)
                c.dims[dim] = sizes->listed[ka_random_int(&p->random, 1, sizes->listed_count) - 1];
            else if (!ka_planner_is_minor(p, dim))
                c.dims[dim] = 16 << ka_random_int(&p->random, 0, p->varying_count > 2 ? 4 : 8);
            c.dims[dim] = ka_sizes_snap(sizes, c.dims[dim]);
        }
        bool known = false;
        for (int i = first; i < p->count; i++)
            known |= memcmp(p->proposals[i].c.dims, c.dims, sizeof c.dims) == 0;
        double cost = known ? -1 : ka_planner_plain_cost(p, &c);
        if (cost >= 0 && cost <= cap)
            propose_exactly(p, c, -1, 0.3 + 0.4 * ka_random_real(&p->random), cap);
    }
}

static double largest_tensor(const ka_planner *p, const ka_case *c)
{
    ka_case shaped = *c;
    ka_task task = {0};
    int64_t most = 0;
    bool valid = ka_case_shape(p->problem, &shaped, &task);
    for (int i = 0; valid && i < task.signature->tensor_count; i++)
        most = ka_max(most, task.tensors[i].present ? task.tensors[i].count : 0);
    return (double)most;
}

/* Doubles the members in turn, the first of them `lead` times ahead of the rest, for as long as the
 * case stays within reach. */
static void propose_grown(ka_planner *p, const int *members, int count, int lead, double cap)
{
    ka_case c = draw_tiles(p, many_kinds(p, p->count));
    /* Batches and heads would only take from the sizes that have thresholds. */
    for (int i = 0; lead == 0 && i < p->varying_count; i++) {
        const ka_dim_rule *rule = &p->problem->dims[p->varying[i]].rule;
        c.dims[p->varying[i]] = rule->typical && !rule->most ? 1 : c.dims[p->varying[i]];
    }
    if (ka_planner_settle(p, &c, -1, cap, false) < 0)
        return;
    for (int turn = -lead, stuck = 0; stuck < count; turn++) {
        int dim = members[turn < 0 ? 0 : turn % count];
        ka_case larger = c;
        larger.dims[dim] = ka_sizes_snap(&p->problem->dims[dim].sizes, 2 * c.dims[dim]);
        double cost = ka_planner_plain_cost(p, &larger);
        bool grew = larger.dims[dim] > c.dims[dim] && cost >= 0 && cost <= cap &&
                    largest_tensor(p, &larger) <= reaches[p->effort].elements;
        stuck = grew || turn < 0 ? 0 : stuck + 1;
        c = grew ? larger : c;
    }
    for (int i = 0; i < p->count; i++)
        if (memcmp(p->proposals[i].c.dims, c.dims, sizeof c.dims) == 0)
            return;
    propose_exactly(p, c, -1, 0.1 + 1e-6 * p->count, cap);
}

/* One such case passes every threshold below it, and is a multiple of every tile. */
static void propose_large_and_round(ka_planner *p)
{
    int major[KA_MAX_DIMS], count = 0;
    for (int i = 0; i < p->varying_count; i++)
        if (!ka_planner_is_minor(p, p->varying[i]))
            major[count++] = p->varying[i];
    if (!count)
        return;
    double total = reaches[p->effort].total_cost;
    propose_grown(p, major, count, 0, total / 3);
    for (int i = 0; i < count; i++) {
        for (int j = i + 1; j < count; j++) {
            if (count > 2) {
                propose_grown(p, (const int[]){major[j], major[i]}, 2, 0,
                              total / 0.75 / (count * (count - 1)));
                continue;
            }
            propose_grown(p, (const int[]){major[j], major[i]}, 2, 4, total / 4);
            propose_grown(p, (const int[]){major[i], major[j]}, 2, 4, total / 4);
        }
    }
}

static void propose_end(ka_planner *p, ka_case c, int kept, double cap)
{
    /* A list may be long, so what its dear sizes cost is held to the allowance. */
    bool dear = ka_planner_plain_cost(p, &c) > p->usual_cap;
    bool listed = kept >= 0 && c.dims[kept] < p->problem->dims[kept].sizes.most;
    p->part = dear && !listed ? KA_PART_LARGE : KA_PART_WANTED;
    propose_exactly(p, c, kept, 0.01, cap);
}

/* The largest size of each --dim: alone, and with those of the others. */
static void propose_far_ends(ka_planner *p)
{
    ka_case all = ka_draw_small(p, 3, many_kinds(p, 0));
    int ends = 0;
    for (int i = 0; i < p->varying_count; i++) {
        int dim = p->varying[i];
        const ka_sizes *sizes = &p->problem->dims[dim].sizes;
        if (!sizes->stated || sizes->most >= KA_LARGEST_SIZE / 2)
            continue;
        for (int k = 0; k < ka_max(sizes->listed_count, 1); k++) {
            ka_case c = ka_draw_small(p, 3, many_kinds(p, 1));
            c.dims[dim] = sizes->listed_count ? sizes->listed[k] : sizes->most;
            propose_end(p, c, dim, fmax(8 * p->giant_cap, 2e7));
        }
        all.dims[dim] = sizes->most;
        ends++;
    }
    if (ends > 1)
        propose_end(p, all, -1, 4 * p->giant_cap);
}

/* An f32 total stops growing there, and an f32 stops counting. A derived bound allows for the
 * first, as it does for any order of adding, so only an estimated one is given terms that show it.
 */
static void propose_past_f32_integers(ka_planner *p, int dim)
{
    const ka_pattern *values = ka_planner_pattern(p, KA_PATTERN_LATE_PEAK);
    ka_case c = ka_case_plainest(p->problem);
    c.values = values && p->problem->op->traits & KA_OP_TIES ? values : ka_planner_probe(p);
    c.dims[dim] = KA_F32_INTEGERS + 2 * ka_random_int(&p->random, 1 << 10, 1 << 12) + 1;
    if (!p->problem->op->reference && (values = ka_planner_pattern(p, KA_PATTERN_POSITIVE))) {
        c.values = values;
        c.dims[dim] += KA_F32_INTEGERS / 4;
    }
    /* Settling may raise other sizes, as it gives a group of heads several; the cap cuts them. */
    double least = ka_case_cost(p->problem, &c);
    double cost = ka_planner_settle(p, &c, dim, least > 0 ? 1.25 * least : INFINITY, false);
    if (cost >= 0 && c.dims[dim] > KA_F32_INTEGERS && largest_tensor(p, &c) < 2 * KA_F32_INTEGERS &&
        ka_planner_plain_cost(p, &c) < 32 * KA_F32_INTEGERS)
        ka_planner_keep(p, &c, KA_TREAT_DENSE, 0.2, cost);
}

void ka_planner_propose_real_sizes(ka_planner *p)
{
    propose_far_ends(p);
    if (p->effort == KA_EFFORT_QUICK)
        return;
    p->part = KA_PART_REAL;
    for (int i = 0; i < p->varying_count; i++)
        propose_model_sizes(p, p->varying[i]);
    if (p->varying_count)
        propose_round(p, fmax(reaches[p->effort].round_cost * (p->varying_count > 2 ? 4 : 1),
                              4 * p->least_cost));
    p->part = KA_PART_LARGE;
    propose_large_and_round(p);
    for (int i = 0; i < p->varying_count; i++) {
        int dim = p->varying[i];
        bool normalised = p->effort == KA_EFFORT_DEEP && dim == ka_planner_inner_dim(p);
        if (!ka_planner_is_minor(p, dim) && (normalised || ka_problem_sums_over(p->problem, dim)))
            propose_past_f32_integers(p, dim);
    }
}
