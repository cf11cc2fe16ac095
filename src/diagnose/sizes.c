/* Tries a failing case at many sizes of one dimension, and looks for the rule. */
#include "cases/where.h"
#include "diagnose/suspects.h"

#include <inttypes.h>
#include <stdlib.h>

enum { WINDOW = 36, MOST_SAMPLES = WINDOW + 16, LEAST_BAND = 16, LARGEST_BAND = 1 << 16 };
enum { FEWEST_SAMPLES = 4 };

typedef struct sample {
    int64_t size;
    bool fails;
    int64_t first_wrong; /* the least wrong position along the dimension, or -1 if unknown */
} sample;

int ka_output_axis(const ka_problem *problem, int tensor, int dim)
{
    if (tensor < problem->signature.input_count || tensor >= problem->signature.tensor_count)
        return -1;
    const ka_tensor_spec *spec = &problem->signature.tensors[tensor];
    for (int axis = spec->rank - 1; axis >= 0; axis--)
        if (ka_expr_name(&spec->axes[axis]) == dim)
            return axis;
    return -1;
}

static int64_t least_wrong_position(ka_reproducer *repro, int dim)
{
    ka_trial *trial = repro->trial;
    int tensor = repro->latest.spot.buffer,
        axis = ka_output_axis(repro->trial->problem, tensor, dim);
    ka_capture capture;
    if (axis < 0 || trial->task.tensors[tensor].count > 1 << 16 ||
        !ka_reproducer_capture(repro, &capture))
        return -1;
    const ka_tensor *output = &trial->task.tensors[tensor];
    int64_t below = 1, least = -1;
    for (int i = axis + 1; i < output->rank; i++)
        below *= output->shape[i];
    for (int64_t i = 0; i < output->count; i++) {
        int64_t position = i / below % output->shape[axis];
        if (capture.cells[i] != KA_CELL_RIGHT && (least < 0 || position < least))
            least = position;
    }
    ka_capture_free(&capture);
    return least;
}

static bool fails_at(ka_reproducer *repro, ka_case c, int dim, int64_t size, int seeds)
{
    c.dims[dim] = size;
    return ka_reproducer_can_fail(repro, c, seeds, NULL);
}

/* A path for one band of sizes ends at a power of two: a size just short of that fails, and sizes
 * beyond it pass, though all have the same tail. 0 if there is no such end. */
static int64_t find_band_end(ka_reproducer *repro, const ka_case *c, int dim)
{
    int64_t size = c->dims[dim], power = LEAST_BAND;
    const ka_sizes *sizes = &repro->trial->problem->dims[dim].sizes;
    while (2 * power < size)
        power *= 2;
    int64_t tile = ka_min(power, 128), tail = (size - 1) % tile + 1;
    for (int64_t end = 2 * power; size > power && end <= ka_min(8 * power, LARGEST_BAND);
         end *= 2) {
        if (!ka_sizes_admit(sizes, end + tail) || !ka_sizes_admit(sizes, 2 * end + tail) ||
            !fails_at(repro, *c, dim, end - tile + tail, 1))
            return 0;
        if (!fails_at(repro, *c, dim, end + tail, 4) && !repro->latest.unjudged)
            return fails_at(repro, *c, dim, 2 * end + tail, 4) ? 0 : end;
    }
    return 0;
}

/* False if the kernel has no such case. An odd size has a tail under any vector, so one that passes
 * may owe that to its values, and gets others. */
static bool take_sample(ka_reproducer *repro, ka_case c, int dim, int64_t size, sample *taken)
{
    c.dims[dim] = size;
    ka_variation variation = {.brief = ka_faults[repro->fault].in_output};
    bool fails = ka_reproducer_can_fail(repro, c, size % 2 ? 3 : 1, &variation);
    *taken = (sample){size, fails || (repro->latest.fault && !repro->latest.mild),
                      fails ? least_wrong_position(repro, dim) : -1};
    return !repro->latest.unjudged && !repro->latest.declined;
}

/* The longest period that is looked for. An interpreter takes milliseconds for each row. */
static int64_t longest_period(const ka_problem *problem, int dim)
{
    return problem->compiles_per_shape && !ka_problem_is_inner(problem, dim) ? 64 : 256;
}

static int by_size(const void *left, const void *right)
{
    int64_t a = *(const int64_t *)left, b = *(const int64_t *)right;
    return (a > b) - (a < b);
}

/* Most dimensions have no part in a failure. That shows in a few sizes, since every period divides
 * one of them. Returns 0 unless all of them fail. */
static int fail_throughout(ka_reproducer *repro, const ka_case *c, int dim, int64_t telling,
                           sample *samples)
{
    const ka_problem *problem = repro->trial->problem;
    const ka_sizes *sizes = &problem->dims[dim].sizes;
    int64_t least = c->dims[dim];
    int64_t wanted[] = {least + 1,
                        least + 2,
                        least + 3,
                        ka_round_up(least + 1, 8),
                        ka_round_up(least + 1, 48),
                        ka_round_up(least + 1, longest_period(problem, dim)),
                        telling};
    qsort(wanted, KA_COUNT(wanted), sizeof *wanted, by_size);
    int count = 1;
    samples[0] = (sample){least, true, -1};
    for (int i = 0; i < KA_COUNT(wanted); i++) {
        if (wanted[i] <= samples[count - 1].size)
            continue;
        if (!ka_sizes_admit(sizes, wanted[i]) ||
            !take_sample(repro, *c, dim, wanted[i], &samples[count]) || !samples[count++].fails)
            return 0;
    }
    return count;
}

/* A run of sizes from the smallest failing one, then round sizes and their neighbours. */
static int take_samples(ka_reproducer *repro, const ka_case *c, int dim, sample *samples)
{
    static const int64_t further[] = {47,  48,  49,  63,  64,  65,  96,  127,
                                      128, 129, 192, 256, 257, 384, 512, 513};
    const ka_sizes *sizes = &repro->trial->problem->dims[dim].sizes;
    int count = 0;
    int64_t size = c->dims[dim] - 1, base = c->dims[dim] / 128 * 128;
    int64_t furthest = 2 * longest_period(repro->trial->problem, dim) + 1;
    for (int i = 0; i < MOST_SAMPLES && ka_reproducer_is_open(repro); i++) {
        if (i >= WINDOW && further[i - WINDOW] > furthest)
            break;
        int64_t next = ka_sizes_snap(sizes, i < WINDOW ? size + 1 : base + further[i - WINDOW]);
        if (next > size)
            count += take_sample(repro, *c, dim, size = next, &samples[count]);
    }
    return count;
}

bool ka_size_rule_exposes(const ka_size_rule *rule, int64_t size)
{
    if (rule->off_powers)
        return (size & (size - 1)) != 0;
    return (size % rule->modulus < ka_max(rule->lanes, 1)) == rule->on_multiples;
}

int64_t ka_size_rule_safe(const ka_size_rule *rule, int64_t least)
{
    return ka_round_up(least, rule->modulus) + (rule->lanes ? rule->lanes - 1 : rule->on_multiples);
}

/* Sizes on the safe side must all pass. On the other, one in eight may pass by the luck of its
 * values; but not the last two, which would be the end of a band and no period. */
static bool fits(const sample *samples, int count, ka_size_rule rule)
{
    int safe = 0, unsafe = 0, lucky = 0, run = 0;
    for (int i = 0; i < count; i++) {
        bool exposed = ka_size_rule_exposes(&rule, samples[i].size);
        if (!exposed && samples[i].fails)
            return false;
        safe += !exposed;
        unsafe += exposed;
        lucky += exposed && !samples[i].fails;
        run = samples[i].fails ? 0 : run + exposed;
    }
    return safe >= 2 && unsafe >= 3 && run < 2 &&
           (rule.off_powers ? !lucky && safe >= 4 : 8 * lucky <= unsafe);
}

static bool is_in_tail(const sample *samples, int count, int64_t modulus)
{
    int seen = 0;
    for (int i = 0; i < count; i++) {
        int64_t body = samples[i].size / modulus * modulus;
        if (samples[i].first_wrong >= 0 && samples[i].first_wrong != body)
            return false;
        seen += samples[i].first_wrong > 0;
    }
    return seen >= 3;
}

/* Enough columns for two vectors and a tail, and odd, unequal sizes for the rest. Just past a limit
 * only one element is wrong, which fits too many explanations. */
static int64_t telling_size(const ka_problem *problem, const ka_case *c, int dim)
{
    int output = problem->signature.input_count;
    bool columns =
        ka_output_axis(problem, output, dim) == problem->signature.tensors[output].rank - 1;
    int64_t size = columns ? 21 : 5 + 2 * dim;
    return c->dims[dim] > ka_max(size, 16) ? c->dims[dim] + 10 : size;
}

static void find_period(const sample *samples, int count, ka_size_rule *rule)
{
    static const int64_t moduli[] = {2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64, 128, 256};
    rule->off_powers = fits(samples, count, (ka_size_rule){.off_powers = true});
    for (int i = 0; i < 2 * KA_COUNT(moduli) && !rule->modulus && !rule->off_powers; i++) {
        ka_size_rule guess = {.modulus = moduli[i / 2], .on_multiples = i % 2};
        rule->on_multiples = guess.on_multiples;
        rule->modulus = fits(samples, count, guess) ? guess.modulus : 0;
    }
    rule->in_tail =
        rule->modulus && !rule->on_multiples && is_in_tail(samples, count, rule->modulus);
    /* An unrolled loop and a scalar tail, without the loop over single vectors between them. */
    for (int64_t modulus = 8; modulus <= 128 && !rule->modulus && !rule->off_powers; modulus *= 2) {
        for (int64_t lanes = modulus / 2; lanes > 1 && !rule->modulus; lanes /= 2) {
            ka_size_rule guess = {.modulus = modulus, .lanes = lanes};
            if (fits(samples, count, guess)) {
                rule->modulus = modulus;
                rule->lanes = lanes;
                rule->on_multiples = false;
            }
        }
    }
}

/* That the kernel claims, beside the case's other sizes. */
static int64_t smallest_size(const ka_problem *problem, ka_case c, int dim)
{
    c.dims[dim] = ka_sizes_snap(&problem->dims[dim].sizes, 1);
    ka_where_meet(problem, &c, ~(1U << dim), 1);
    return c.dims[dim];
}

static ka_size_rule scan(ka_reproducer *repro, const ka_case *c, int dim)
{
    sample samples[MOST_SAMPLES];
    ka_size_rule rule = {.telling = telling_size(repro->trial->problem, c, dim),
                         .showcase = c->dims[dim]};
    int count = fail_throughout(repro, c, dim, rule.telling, samples), failing = 0;
    count = count ? count : take_samples(repro, c, dim, samples);
    bool ordinary = c->values == ka_case_plainest(repro->trial->problem).values;
    int64_t band_end = ordinary ? find_band_end(repro, c, dim) : 0;
    while (band_end && count && samples[count - 1].size > band_end)
        count--;
    for (int i = 0; i < count; i++) {
        failing += samples[i].fails;
        if (samples[i].fails &&
            llabs(samples[i].size - rule.telling) < llabs(rule.showcase - rule.telling))
            rule.showcase = samples[i].size;
    }
    if (!ka_reproducer_is_open(repro))
        return rule;

    find_period(samples, count, &rule);
    rule.only_one = count >= 8 && failing == 1 && c->dims[dim] == 1;
    int64_t smallest = smallest_size(repro->trial->problem, *c, dim);
    bool explained = rule.modulus && rule.on_multiples && c->dims[dim] == rule.modulus;
    if (c->dims[dim] > smallest && !explained &&
        (rule.modulus || (count >= FEWEST_SAMPLES && failing == count)))
        rule.above = c->dims[dim] - 1;
    rule.most = rule.above ? band_end : 0;
    return rule;
}

/* Drops what held only for the shrunk case's other sizes, or for its very values. */
static void confirm(ka_reproducer *repro, const ka_case *showcase, int dim, ka_size_rule *rule)
{
    int seeds = rule->above > 4096 ? 2 : 12;
    /* The sizes just below the limit may all be multiples of a tile. */
    for (int64_t size = rule->above; size > 0 && size > rule->above - 2; size--)
        if (fails_at(repro, *showcase, dim, size, seeds))
            rule->above = rule->most = size = 0;
    for (int64_t size = 2; size <= 3 && rule->only_one; size++)
        rule->only_one = !fails_at(repro, *showcase, dim, size, seeds);
    for (int i = 0; i < 3 && rule->modulus && !rule->in_tail; i++) {
        int64_t safe = ka_size_rule_safe(rule, rule->showcase + i * rule->modulus);
        if (fails_at(repro, *showcase, dim, safe, seeds))
            rule->modulus = 0;
    }
    /* Once the allowance is spent nothing fails, so nothing above could have refuted the rule. */
    if (!ka_reproducer_is_open(repro))
        *rule = (ka_size_rule){.modulus = rule->in_tail ? rule->modulus : 0,
                               .off_powers = rule->off_powers,
                               .in_tail = rule->in_tail};
}

/* A failure that needs a tail in several dimensions is in the corner where they meet. */
static bool state_tails(ka_diagnosis *d)
{
    const ka_problem *problem = d->problem;
    int tensor = d->failure->finding.spot.buffer, count = 0;
    char tails[256] = "";
    for (int dim = 0; dim < problem->signature.dim_count; dim++) {
        if (!d->rules[dim].in_tail)
            continue;
        int rank = problem->signature.tensors[tensor].rank;
        int from_end = rank - ka_output_axis(problem, tensor, dim);
        ka_append(tails, sizeof tails, "%sthe last %s mod %" PRId64 " %s", count++ ? " of " : "",
                  problem->signature.dims[dim], d->rules[dim].modulus,
                  rank == 1       ? "elements"
                  : from_end == 1 ? "columns"
                  : from_end == 2 ? "rows"
                                  : "slices");
    }
    if (count)
        KA_SAY(d, KA_CAUSE, "%s are %s", tails,
               d->failure->fault == KA_FAULT_UNWRITTEN ? "never written" : "wrong");
    return count;
}

static void grow(ka_diagnosis *d, int dim, int64_t size)
{
    ka_case larger = d->showcase;
    larger.dims[dim] = ka_sizes_snap(&d->problem->dims[dim].sizes, size);
    if (size > d->showcase.dims[dim] && ka_reproducer_fails(d->repro, &larger))
        d->showcase = larger;
}

/* Finds each dimension's rule, and the showcase. It holds if the wrong outputs are a tail. */
bool ka_suspect_sizes(ka_diagnosis *d)
{
    int count = d->problem->signature.dim_count;
    for (int dim = 0; dim < count; dim++) {
        if (ka_problem_varies(d->problem, dim))
            d->rules[dim] = scan(d->repro, &d->failure->c, dim);
        grow(d, dim, d->rules[dim].showcase);
    }
    /* One size may have had to wait for another to grow. */
    for (int dim = 0; dim < count; dim++)
        grow(d, dim, d->rules[dim].telling);
    for (int dim = 0; dim < count; dim++)
        confirm(d->repro, &d->showcase, dim, &d->rules[dim]);
    return state_tails(d);
}
