/* The inputs worth trying. Most real faults need two conditions at once, so every proposal gets
 * its own sizes, values and attributes, and later its own layouts, rather than one thing varying
 * at a time. No call has two arguments that draw, since compilers differ in their order. */
#include "cases/draw.h"

#include "ops/law.h"

#include <math.h>

static double between(ka_planner *p, double low, double high)
{
    return low + (high - low) * ka_random_real(&p->random);
}

/* Many small dimensions multiply into a large cost, which a case that is about one does not need.
 */
static double cap_around(const ka_planner *p, const ka_case *c, int kept)
{
    if (p->varying_count <= 3 || kept < 0)
        return p->usual_cap;
    ka_case alone = ka_case_plainest(p->problem);
    alone.dims[kept] = c->dims[kept];
    double least = ka_case_cost(p->problem, &alone);
    return least < 0 ? p->usual_cap : fmin(p->usual_cap, fmax(p->usual_cap / 12, 16 * least));
}

static void propose(ka_planner *p, ka_case c, int kept, double rank)
{
    double cap = cap_around(p, &c, kept);
    ka_planner_keep(p, &c, KA_TREAT_LAYOUTS, rank, ka_planner_settle(p, &c, kept, cap, true));
}

/* Each pattern once, at a ragged size. Where every case is dear, those of the core have to do. */
static void propose_opening(ka_planner *p)
{
    int inner = ka_planner_inner_dim(p);
    propose(p, ka_draw_around(p, inner, 37, p->patterns[0]), -1, 0);
    propose(p, ka_draw_around(p, inner, 67, ka_planner_probe(p)), -1, 1e-6);
    for (int i = 0; i < p->pattern_count; i++) {
        bool favoured = p->patterns[i]->traits & KA_PATTERN_FAVOURED;
        if (p->patterns[i]->traits & KA_PATTERN_APART)
            continue;
        double rank = between(p, 0.001, favoured ? 0.005 : 0.02);
        propose(p, ka_draw_around(p, inner, 33 + 7 * i, p->patterns[i]), -1, rank);
    }
}

/* Every small length: the tails of unrolled loops. */
static void propose_lengths(ka_planner *p, int dim)
{
    const ka_sizes *sizes = &p->problem->dims[dim].sizes;
    const ka_pattern *mixed = ka_planner_pattern(p, KA_PATTERN_MIXED);
    bool inner = dim == ka_planner_inner_dim(p);
    int lengths = ka_planner_is_minor(p, dim) ? 18 : p->varying_count <= 2 && inner ? 136 : 72;
    int each = p->varying_count == 1 ? 8 : inner && p->varying_count == 2 ? 4 : 2;
    int64_t size = -1;
    for (int n = 0; n < lengths && size < sizes->most; n++) {
        size = ka_sizes_snap(sizes, size + 1);
        for (int k = 0; k < (n < 20 ? 2 * each : each); k++) {
            ka_case c = ka_draw_around(p, dim, size,
                                       k ? ka_planner_next_pattern(p, 0) : ka_planner_probe(p));
            /* With a row for each pattern, one case crosses this length with them all. */
            if (k == 1 && mixed && inner && p->varying_count == 2) {
                c.values = mixed;
                c.dims[p->varying[p->varying[0] == dim]] = ka_random_int(&p->random, 17, 23);
            }
            double rank = n < 18 && k < 2 ? between(p, 0.01, 0.1) : between(p, 0.1, 0.4 + 0.05 * k);
            propose(p, c, dim, rank);
        }
    }
}

/* A dear operator, as fft is, may need more than the usual cap for one row of the wanted size. */
static void propose_at_length(ka_planner *p, ka_case c, int dim, double rank)
{
    int before = p->count;
    propose(p, c, dim, rank);
    if (p->count == before)
        ka_planner_keep(p, &c, KA_TREAT_ONCE, rank,
                        ka_planner_settle(p, &c, dim, 3 * p->usual_cap, true));
}

/* Odd, even and round sizes in each power-of-two band, where special paths and narrow indices
 * live. */
static void propose_bands(ka_planner *p, int dim)
{
    int64_t most = p->problem->dims[dim].sizes.most;
    int last_power = p->effort == KA_EFFORT_DEEP ? 20 : 16;
    for (int power = 5; power <= last_power && (int64_t)1 << power <= most; power++) {
        int64_t low = (int64_t)1 << power, reach = power == 16 ? low / 4 : low - 2;
        int64_t some = low + ka_random_int(&p->random, 2, reach);
        int64_t other = low + ka_random_int(&p->random, 2, reach);
        const int64_t sizes[] = {some | 1, low,           low + 1,      other & ~1,
                                 low - 1,  low + low / 2, other / 8 * 8};
        bool narrow_index = power == 8 || power == 16;
        int count = ka_planner_is_minor(p, dim) ? 2 : power > 13 ? 4 : KA_COUNT(sizes);
        for (int k = 0; k < count; k++) {
            double rank = k ? between(p, 0.1, 0.5) : between(p, 0.02, narrow_index ? 0.05 : 0.12);
            ka_case c = ka_draw_around(p, dim, sizes[k], ka_planner_probe(p));
            (k ? propose : propose_at_length)(p, c, dim, rank);
            if (power <= 13 && !ka_planner_is_minor(p, dim))
                propose(p, ka_draw_around(p, dim, sizes[k], ka_planner_next_pattern(p, 0)), dim,
                        rank + 0.2);
        }
    }
}

/* Each pattern in rows of middling and great length. */
static void propose_long_patterns(ka_planner *p, int dim)
{
    static const int powers[] = {7, 8, 10, 12, 13, 16};
    bool inner = dim == ka_planner_inner_dim(p);
    for (int i = 0; i < p->pattern_count; i++) {
        const ka_pattern *values = p->patterns[i];
        bool favoured = values->traits & KA_PATTERN_FAVOURED;
        int count = inner ? KA_COUNT(powers) - !favoured : favoured ? 4 : 2;
        for (int k = 0; k < count && !(values->traits & KA_PATTERN_APART); k++) {
            int64_t size = powers[k] == 16 ? 65536 + ka_draw_size(p, 3, 12)
                                           : ka_draw_size(p, powers[k], powers[k] + 1);
            double rank = favoured && inner ? between(p, 0.04, 0.15) : between(p, 0.1, 0.6);
            propose(p, ka_draw_around(p, dim, size, values), dim, rank);
        }
    }
}

static void propose_joint(ka_planner *p)
{
    int count = p->varying_count == 1 ? 40 : 150;
    for (int k = 0; k < count; k++) {
        bool large = k % 5 == 0;
        ka_case c = ka_draw_joint(p,
                                  large   ? 10
                                  : k % 2 ? 6
                                          : 7,
                                  k % 3 ? ka_planner_next_pattern(p, 0) : ka_planner_probe(p));
        double cap = large ? p->usual_cap : fmax(p->usual_cap / 8, 4 * p->least_cost);
        double cost = ka_planner_settle(p, &c, -1, cap, true);
        ka_planner_keep(p, &c, KA_TREAT_LAYOUTS, between(p, 0.02, 0.6), cost);
    }
}

/* One dimension of 1, or nearly, while another is long: the paths for a vector, or for one token.
 * The rest stay above 1, so that whatever such a path gets wrong about them shows. */
static void propose_thin(ka_planner *p)
{
    for (int k = 0; p->varying_count > 1 && k < ka_min(24 * p->varying_count, 144); k++) {
        int thin = p->varying[k % p->varying_count], other = thin;
        for (int tries = 0; tries < 8 && (other == thin || ka_planner_is_minor(p, other)); tries++)
            other = p->varying[ka_random_int(&p->random, 1, p->varying_count) - 1];
        const ka_pattern *values = k % 5 < 2 ? ka_planner_probe(p) : ka_planner_next_pattern(p, 0);
        bool crowded = ka_random_one_in(&p->random, 3);
        ka_case c = crowded ? ka_draw_joint(p, 9, values) : ka_draw_small(p, 7, values);
        c.dims[other] = ka_draw_size(p, 6, p->varying_count == 2 ? 17 : crowded ? 11 : 13);
        c.dims[thin] = ka_random_one_in(&p->random, 4) ? ka_random_int(&p->random, 2, 4) : 1;
        double cap = fmax(p->usual_cap / 6, 4 * p->least_cost);
        double cost = ka_planner_settle(p, &c, other, cap, true);
        ka_planner_keep(p, &c, KA_TREAT_LAYOUTS, between(p, 0.05, 0.5), cost);
    }
}

/* Special paths start at thresholds, often in two or three dimensions at once, and one case that is
 * large in those dimensions passes every threshold below it. */
static void propose_corners(ka_planner *p)
{
    static const int counts[] = {0, 120, 140, 160, 240};
    const ka_pattern *varied[] = {ka_planner_pattern(p, KA_PATTERN_MIXED),
                                  ka_planner_pattern(p, KA_PATTERN_PATCHY)};
    for (int k = 0; k < counts[ka_min(p->varying_count, 4)]; k++) {
        const ka_pattern *values = k % 6 < 2 && varied[k % 6] ? varied[k % 6]
                                   : k % 6 == 2               ? ka_planner_probe(p)
                                                              : ka_planner_next_pattern(p, 0);
        double octaves = p->varying_count > 2 ? between(p, 0, 5) : between(p, 0, 7);
        double cap = fmax(p->usual_cap * exp2(-octaves), 4 * p->least_cost);
        ka_case c = ka_draw_corner(p, cap, values);
        double cost = ka_planner_settle(p, &c, -1, 1.5 * cap, true);
        ka_planner_keep(p, &c, p->varying_count > 2 ? KA_TREAT_ONCE : KA_TREAT_LAYOUTS,
                        between(p, 0.08, 0.45), cost);
    }
}

/* Chance may pass a pair or a triple by, so each also gets a few corners of its own. */
static void propose_each_corner(ka_planner *p)
{
    for (unsigned members = 1; p->varying_count > 2 && members < 1U << p->varying_count;
         members++) {
        int count = __builtin_popcount(members);
        for (int k = 0; (count == 2 || count == 3) && k < 4; k++) {
            double cap = fmax(p->usual_cap * (k ? 1 : 2) * (count - 1), 4 * p->least_cost);
            ka_case c = {.values = k % 2 ? ka_planner_probe(p) : p->patterns[0]};
            if (ka_draw_corner_of(p, members, cap, &c))
                ka_planner_keep(p, &c, KA_TREAT_ONCE, 0.11 + 0.05 * k,
                                ka_planner_settle(p, &c, -1, 1.5 * cap, true));
        }
    }
}

/* Shortcuts hang on coincidences of sizes and attributes, which are common among tiny sizes. */
static void propose_coincidences(ka_planner *p)
{
    int freedoms = p->varying_count;
    for (int i = 0; i < p->problem->attr_count; i++)
        freedoms += p->problem->attrs[i].varies;
    for (int k = 0; p->least_cost < 4096 && k < 200 * (freedoms - 3); k++) {
        ka_case c = ka_draw_tiny(p, p->patterns[0]);
        double cost = ka_planner_settle(p, &c, -1, 4096, true);
        ka_planner_keep(p, &c, KA_TREAT_ONCE, between(p, 0.1, 0.9), cost);
    }
}

/* Past the thresholds at which kernels block for the cache or start threads. */
static void propose_giants(ka_planner *p)
{
    ka_case c = ka_draw_balanced(p, 1 << 21, ka_planner_probe(p));
    ka_planner_keep(p, &c, KA_TREAT_ONCE, 0.09, ka_planner_settle(p, &c, -1, p->giant_cap, true));
    c = ka_draw_balanced(p, 1 << 21, p->patterns[0]);
    for (int i = 0; i < p->varying_count; i++)
        c.dims[p->varying[i]] = c.dims[p->varying[i]] > 64 ? 1 << 21 : c.dims[p->varying[i]];
    ka_planner_keep(p, &c, KA_TREAT_ONCE, 0.3,
                    ka_planner_settle(p, &c, -1, p->giant_cap / 2, true));

    for (int i = 0; p->varying_count > 1 && i < p->varying_count; i++) {
        int dim = p->varying[i];
        if (ka_planner_is_minor(p, dim))
            continue;
        c = ka_draw_balanced(p, 1 << 10, ka_planner_probe(p));
        c.dims[dim] =
            (p->varying_count > 2 ? ka_draw_size(p, 10, 11) : ka_draw_size(p, 13, 14)) | 1;
        ka_planner_keep(p, &c, KA_TREAT_ONCE, 0.25,
                        ka_planner_settle(p, &c, dim, p->giant_cap / 4, true));
    }
}

/* A race needs enough work to keep two threads busy, and several chances. */
static void propose_repeats(ka_planner *p)
{
    for (int k = 0; k < 4; k++) {
        ka_case c = ka_draw_balanced(p, 1 << 16, p->patterns[0]);
        double cap = fmax(p->usual_cap / (k % 2 ? 4 : 32), p->least_cost);
        c.repeats = k % 2 ? 4 : 12;
        ka_planner_keep(p, &c, KA_TREAT_AS_IS, 0.08 + 0.1 * k,
                        ka_planner_settle(p, &c, -1, cap, true));
    }
}

static void propose_history(ka_planner *p)
{
    const ka_pattern *large = ka_planner_pattern(p, KA_PATTERN_LARGE);
    p->loudest = ka_draw_balanced(p, 1 << 13, large ? large : p->patterns[0]);
    double loud_cost =
        ka_planner_settle(p, &p->loudest, -1, fmax(p->usual_cap / 8, p->least_cost), false);
    for (int k = 0; k < 6 && loud_cost >= 0; k++) {
        ka_case c = ka_draw_around(p, ka_planner_inner_dim(p), 3 + 10 * k, p->patterns[0]);
        c.kind = KA_CASE_ECHO;
        double cost = ka_planner_settle(p, &c, -1, p->usual_cap, true);
        ka_planner_keep(p, &c, KA_TREAT_HISTORY, 0.05 + 0.08 * k,
                        cost < 0 ? cost : cost + loud_cost / 2);
    }
}

/* A kernel may keep what it made of an input, such as packed weights, for as long as the address
 * and the sizes stay the same. */
static void propose_refills(ka_planner *p)
{
    static const int64_t sizes[] = {5, 16, 70, 256};
    for (int k = 0; k < KA_COUNT(sizes); k++) {
        ka_case c = ka_draw_balanced(p, sizes[k], p->patterns[0]);
        for (int i = 0; k == 0 && i < p->varying_count; i++)
            if (ka_planner_is_minor(p, p->varying[i]))
                c.dims[p->varying[i]] = 1;
        ka_planner_keep(p, &c, KA_TREAT_REFILLED, 0.04 + 0.07 * k,
                        ka_planner_settle(p, &c, -1, fmax(p->usual_cap / 8, p->least_cost), k > 0));
    }
}

/* Every value of a 16-bit type, or every exponent of a wider one: in a vector loop's body, then
 * seven at a time, and three, which is all tail. */
static void propose_sweeps(ka_planner *p)
{
    const ka_pattern *sweep = ka_planner_pattern(p, KA_PATTERN_SWEEP);
    if (!sweep || !(p->problem->op->traits & KA_OP_ELEMENTWISE))
        return;
    const ka_dtype_info *type = &ka_dtypes[p->problem->tensors[0].dtype];
    const int64_t lengths[] = {65536, 7, 3};
    const int64_t totals[] = {65536, type->block_bytes == 2 ? 65536 : type->block_bytes * 512,
                              type->block_bytes == 8 ? 4096 : 1024};
    int64_t before = 0;
    for (int k = 0; k < KA_COUNT(lengths); k++) {
        ka_case c = ka_draw_small(p, 3, sweep);
        c.dims[0] = lengths[k];
        double cost = ka_planner_settle(p, &c, 0, p->usual_cap, false);
        for (; cost >= 0 && c.dims[0] != before && c.origin < totals[k]; c.origin += c.dims[0])
            ka_planner_keep(p, &c, KA_TREAT_AS_IS,
                            k ? between(p, 0.1, 0.999) : between(p, 0.01, 0.05), cost);
        before = c.dims[0];
    }
}

static void propose_apart(ka_planner *p)
{
    static const int64_t lengths[] = {37, 3, 64, 133};
    for (int i = 0; i < p->pattern_count; i++) {
        unsigned traits = p->patterns[i]->traits;
        /* Which places are ignored depends on the indices and lengths, so those get more draws. */
        bool pointing = false;
        for (int input = 0; input < p->problem->signature.input_count; input++)
            pointing |= !ka_dtype_is_real(p->problem->tensors[input].dtype);
        int count = KA_COUNT(lengths) * (traits & KA_PATTERN_IGNORED && pointing ? 4 : 1);
        for (int k = 0; k < count && traits & KA_PATTERN_APART; k++) {
            ka_case c = ka_draw_around(p, ka_planner_inner_dim(p), lengths[k % KA_COUNT(lengths)],
                                       p->patterns[i]);
            /* Many indices leave no place unused, and a large case affords few calls to find one.
             */
            if (k >= KA_COUNT(lengths) && k % 4)
                c = ka_draw_small(p, 2, p->patterns[i]);
            ka_planner_keep(
                p, &c, KA_TREAT_AS_IS, 0.06 + 0.4 * k / count,
                ka_planner_settle(p, &c, -1, p->usual_cap, traits & KA_PATTERN_IGNORED));
        }
    }
}

static void propose_rounding(ka_planner *p)
{
    for (int k = 0; k < 2 && p->problem->arithmetic.u_storage > 0; k++) {
        ka_case c = ka_draw_balanced(p, 32, p->patterns[0]);
        if (ka_planner_inner_dim(p) >= 0)
            c.dims[ka_planner_inner_dim(p)] = k ? 7 : 64;
        c.kind = KA_CASE_ROUNDING;
        double cost = ka_planner_settle(p, &c, -1, p->usual_cap, false);
        ka_planner_keep(p, &c, KA_TREAT_AS_IS, 0.04 + 0.2 * k, cost);
    }
}

static void propose_laws(ka_planner *p)
{
    for (const ka_law *law = p->problem->op->laws; law && law->name; law++) {
        const ka_pattern *values = ka_planner_pattern(p, law->values);
        for (int k = 0; values && k < 24; k++) {
            int dim = p->varying_count ? p->varying[k % p->varying_count] : -1;
            bool small = dim >= 0 && ka_planner_is_minor(p, dim);
            ka_case c = k % 6 == 5
                            ? ka_draw_joint(p, 7, values)
                            : ka_draw_around(p, dim, ka_draw_size(p, 0, small ? 3 : 7), values);
            if (k >= 20)
                c = ka_draw_around(p, ka_planner_inner_dim(p),
                                   ka_draw_size(p, k - 12 + k / 23, k - 11 + k / 23), values);
            c.law = law;
            double cap = fmax(p->usual_cap / 32, 4 * p->least_cost);
            double cost =
                ka_planner_settle(p, &c, k >= 20 ? ka_planner_inner_dim(p) : -1, cap, true);
            ka_planner_keep(p, &c, KA_TREAT_AS_IS,
                            k < 2 ? between(p, 0.03, 0.1) : between(p, 0.1, 0.7), cost);
        }
    }
}

/* Laws are slow for each element, so the other sizes are tiny here. Every law goes past 2^8, and
 * the anchors share the longer bands. */
static void propose_long_laws(ka_planner *p, int dim)
{
    static const int powers[] = {8, 11, 14, 16};
    const ka_law *laws = p->problem->op->laws;
    for (int i = 0; laws && laws[i].name; i++) {
        const ka_pattern *values = ka_planner_pattern(p, laws[i].values);
        for (int k = 0; values && k < (i < KA_LEADING_LAWS ? KA_COUNT(powers) : 1); k++) {
            int64_t low = (int64_t)1 << powers[k];
            ka_case c = k ? ka_case_plainest(p->problem) : ka_draw_small(p, 4, values);
            c.values = values;
            c.dims[dim] = (low + ka_random_int(&p->random, 16, ka_min(low / 2, 2048))) | 1;
            c.law = &laws[i];
            double cost = ka_planner_settle(p, &c, dim, p->usual_cap / 4, true);
            ka_planner_keep(p, &c, KA_TREAT_AS_IS, between(p, 0.15, 0.6), cost);
        }
    }
}

/* A row stride past 2^16 with hardly any data. */
static void propose_wide_strides(ka_planner *p)
{
    for (int i = 0; i < p->problem->signature.tensor_count; i++) {
        if (!p->problem->tensors[i].strided || !p->problem->tensors[i].present)
            continue;
        ka_case c = ka_draw_small(p, 3, p->patterns[0]);
        c.layouts[i].pad = 65536;
        ka_planner_keep(p, &c, KA_TREAT_AS_IS, 0.2, ka_planner_settle(p, &c, -1, 200, true));
    }
}

static void propose_stretch(ka_planner *p)
{
    const ka_problem *problem = p->problem;
    int dim =
        problem->op->long_dim ? ka_signature_dim(&problem->signature, problem->op->long_dim) : -1;
    if (p->effort != KA_EFFORT_DEEP || !problem->stretchable || dim < 0 ||
        problem->dims[dim].sizes.most < KA_LARGEST_SIZE / 2)
        return;
    /* The kernel will do 2^31 elements' work, so the other sizes keep that work light. */
    ka_case c = ka_case_plainest(problem);
    for (int i = 0; i < p->varying_count; i++)
        if (!ka_planner_is_minor(p, p->varying[i]))
            c.dims[p->varying[i]] = p->varying_count > 2 ? 4 : 32;
    c.dims[dim] = KA_STRETCH_TAIL + (p->varying_count == 1 ? 1 << 20 : 1 << 17);
    c.kind = KA_CASE_STRETCHED;
    double cost = ka_planner_settle(p, &c, dim, 4 * p->giant_cap, false);
    if (c.dims[dim] % KA_STRETCH_TAIL == 0)
        ka_planner_keep(p, &c, KA_TREAT_AS_IS, 0.2, cost);
}

/* With nothing to vary but values, attributes and layout, those get the whole effort. */
static void propose_reruns(ka_planner *p)
{
    for (int k = 0; k < 500; k++) {
        double rank = between(p, 0.1, 1);
        propose(p, ka_draw_joint(p, 7, ka_planner_next_pattern(p, 0)), -1, rank);
    }
}

void ka_planner_propose(ka_planner *p)
{
    p->part = KA_PART_USUAL;
    if (p->least_cost <= KA_CHEAP_COST)
        propose_opening(p);
    for (int round = 0; round < (p->effort == KA_EFFORT_DEEP ? 8 : 1); round++) {
        int before = p->count;
        for (int i = 0; i < p->varying_count; i++) {
            propose_lengths(p, p->varying[i]);
            propose_bands(p, p->varying[i]);
            if (!ka_planner_is_minor(p, p->varying[i]))
                propose_long_patterns(p, p->varying[i]);
        }
        propose_joint(p);
        propose_thin(p);
        propose_corners(p);
        propose_each_corner(p);
        propose_coincidences(p);
        if (p->count - before < 500)
            propose_reruns(p);
        propose_giants(p);
        propose_repeats(p);
        propose_laws(p);
        for (int i = 0; i < p->varying_count; i++)
            if (!ka_planner_is_minor(p, p->varying[i]))
                propose_long_laws(p, p->varying[i]);
        for (int i = before; round && i < p->count; i++)
            p->proposals[i].rank = 0.5 + p->proposals[i].rank / 2;
    }
    propose_history(p);
    propose_refills(p);
    propose_sweeps(p);
    propose_apart(p);
    propose_rounding(p);
    propose_wide_strides(p);
    propose_stretch(p);
}
