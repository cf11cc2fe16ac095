#include "judge/stretch.h"

#include "tensor/ulps.h"

#include <math.h>
#include <stdlib.h>

enum { CHUNK = KA_JUDGE_CHUNK };

/* What one stretch of an output is held to. */
typedef struct rule {
    ka_dtype dtype;
    ka_bound bound;
    bool exact, same_bits, zero_for_subnormal;
    double ulps; /* if not 0, they replace the bound */
} rule;

static bool is_given_bounds(const ka_judge *judge)
{
    return judge->bounds || judge->supplier;
}

/* Below the smallest normal number a type has fewer digits, and at last none. */
static rule fixed_rule(const ka_problem *problem, ka_dtype dtype)
{
    double least = 2 * ka_dtype_roundoff(dtype) * ka_dtypes[dtype].smallest_normal;
    bool relative = problem->rtol > 0 && problem->ulps == 0 && !ka_dtype_is_packed(dtype);
    return (rule){dtype,
                  {.relative = problem->rtol, .floor = fmax(problem->atol, relative ? least : 0)},
                  .ulps = problem->ulps};
}

static rule rule_for(const ka_judge *judge, ka_dtype dtype, const ka_expected *expected)
{
    const ka_problem *problem = judge->problem;
    rule r = {.dtype = dtype, .zero_for_subnormal = ka_dtype_underflow(dtype) > 0};
    bool real = ka_dtype_is_real(dtype);
    if (real && problem->fixed_tolerance && !judge->exact)
        return fixed_rule(problem, dtype);
    /* A relative tolerance is meant for the real outputs: an index near 5,000 is no vaguer. */
    if (!real && problem->atol >= 1 && !judge->exact)
        return (rule){dtype, {.floor = problem->atol}};
    if (!real || judge->exact || !expected->g) {
        r.exact = true;
        r.same_bits = judge->against && (judge->exact || (!real && !expected->accepts));
        r.zero_for_subnormal &= !judge->exact;
        return r;
    }
    if (judge->supplier)
        r.bound = (ka_bound){ka_dtype_roundoff(dtype), ka_supplied_floor(judge, dtype), .g = 1};
    else if (judge->bounds)
        r.bound = (ka_bound){.floor = judge->arithmetic.floor, .g = 1};
    else
        r.bound = ka_bound_of(&judge->arithmetic, dtype, expected, judge->against ? 2 : 1);
    return r;
}

/* One stretch of an output, as a reference emitted it. */
typedef struct stretch {
    const ka_judging *whole;
    ka_judge_share *share;
    const ka_expected *expected;
    rule rule;
    int tensor;
    int64_t offset;
    bool shown; /* its bounds will be read, so they are worked out in full */
} stretch;

static double ratio_limit(const stretch *s)
{
    const ka_judge *judge = s->whole->judge;
    return fmin(fmax(judge->known_ratio, s->share->tally.worst.ratio), 1);
}

static bool has_same_bits(const stretch *s, int64_t index)
{
    return memcmp(ka_tensor_at(&s->whole->task->tensors[s->tensor], index),
                  ka_tensor_at(&s->whole->judge->against->tensors[s->tensor], index),
                  ka_dtype_bytes(s->rule.dtype, 1)) == 0;
}

static bool is_exact(const stretch *s, const ka_miss *miss)
{
    const rule *r = &s->rule;
    if (r->same_bits && r->dtype != KA_BOOL && !ka_dtype_is_packed(r->dtype))
        return has_same_bits(s, miss->index);
    return miss->got == ka_element_round(r->dtype, miss->expected) ||
           (r->zero_for_subnormal && miss->got == 0 &&
            fabs(miss->expected) < ka_dtypes[r->dtype].smallest_normal);
}

/* Past its largest value, a conversion to fp8 may saturate; or give NaN, where e4m3 has no
 * infinity. */
static bool overflows_fp8(ka_dtype dtype, const ka_miss *miss)
{
    double largest = ka_dtypes[dtype].largest;
    return (dtype == KA_F8_E4M3 || dtype == KA_F8_E5M2) &&
           fabs(miss->expected) + miss->bound > largest &&
           (miss->got == copysign(largest, miss->expected) ||
            (isnan(miss->got) && dtype == KA_F8_E4M3));
}

/* A reference in fp64 is itself out by up to this much of an ULP of a narrower type. */
static const double plain_doubt = 0x1p-26;

static const double *low_of(const stretch *s, int64_t i)
{
    return s->expected->low && !s->whole->judge->against ? s->expected->low + i : NULL;
}

static void measure_ulps(const stretch *s, int64_t i, const ka_expected *e, ka_miss *miss)
{
    const rule *r = &s->rule;
    const double *low = low_of(s, i);
    double error, doubt = low ? KA_LOW_DOUBT : s->whole->judge->against ? 0 : plain_doubt;
    ka_ulps_between(r->dtype, &miss->got, &miss->expected, low, 1, &error);
    if (low && e->exact_low && isfinite(error) && error + doubt > ratio_limit(s) * r->ulps) {
        ka_ulps_between(r->dtype, &miss->got, &miss->expected,
                        &(double){e->exact_low(e->context, i)}, 1, &error);
        doubt = 0;
    }
    miss->bound = r->ulps * ka_ulp_at(&ka_dtypes[r->dtype], 2 * ka_dtype_roundoff(r->dtype),
                                      fabs(ka_element_round(r->dtype, miss->expected)));
    miss->ratio = isnan(error)              ? INFINITY
                  : error > r->ulps + doubt ? error / r->ulps
                                            : fmin(error / r->ulps, 1);
}

/* Sets the miss's bound and ratio, for an element whose reference is a number. */
static void measure(const stretch *s, int64_t i, const ka_expected *e, ka_miss *miss)
{
    const rule *r = &s->rule;
    double size = fabs(miss->expected), error = fabs(miss->got - miss->expected);
    if (r->exact || isinf(size)) {
        bool right = is_exact(s, miss) || (!r->same_bits && overflows_fp8(r->dtype, miss));
        miss->ratio = right ? 0 : INFINITY;
        return;
    }
    if (r->ulps > 0) {
        measure_ulps(s, i, e, miss);
        return;
    }
    double base = ka_bound_base(&r->bound, e, i, size),
           slack = ka_bound_slack(&r->bound, e, i, e->g ? e->g + i : NULL);
    if (e->refine && r->bound.g != 0 && (s->shown || !(error - base <= ratio_limit(s) * slack)))
        slack = ka_bound_slack(&r->bound, e, i, &(double){e->refine(e->context, i)});
    miss->bound = base + slack;
    /* A fixed tolerance has no part for arithmetic, so the ratio is to the whole of it. */
    miss->ratio = !isfinite(miss->got) ? INFINITY
                  : r->bound.g == 0    ? (error > 0 ? error / base : 0)
                                       : (error > base ? (error - base) / slack : 0);
    if (miss->ratio > 1 && r->bound.g == 0 && r->bound.relative > 0 &&
        !ka_dtype_is_packed(r->dtype) && miss->got == ka_element_round(r->dtype, miss->expected))
        miss->ratio = 1;

    /* An infinity is right if the bound reaches it; and a result that underflows may be flushed. */
    bool overflows = isinf(miss->got) && signbit(miss->got) == signbit(miss->expected) &&
                     size + miss->bound > ka_dtypes[r->dtype].largest;
    if (overflows || overflows_fp8(r->dtype, miss) ||
        (r->zero_for_subnormal && miss->got == 0 &&
         size - miss->bound < ka_dtypes[r->dtype].smallest_normal))
        miss->ratio = 0;
}

static const char *find_excuse(const stretch *s, int64_t i, const ka_miss *miss)
{
    const ka_expected *e = s->expected;
    double normal = ka_dtypes[s->rule.dtype].smallest_normal;
    if (s->rule.bound.g == 0 && s->rule.bound.relative > 0 && fabs(miss->expected) < normal &&
        (s->rule.ulps > 0 ? miss->got == 0 : fabs(miss->got) <= normal))
        return "results that underflow";
    if (s->rule.ulps > 0)
        return NULL;
    /* A polynomial may be clamped, or overflow, a little early. */
    double brink = ka_dtypes[s->rule.dtype].largest / 4, size = fabs(miss->expected);
    bool early = isinf(miss->got) ? size + miss->bound > 2 * brink
                                  : fabs(miss->got) > brink && fabs(miss->got) < size;
    if (ka_dtype_is_real(s->rule.dtype) && !ka_dtypes[s->rule.dtype].narrow && !s->rule.exact &&
        early && miss->got * miss->expected > 0)
        return "results near or past the type's largest value";
    if (!e->excuse || s->whole->judge->problem->fixed_tolerance || s->whole->judge->exact ||
        (!isfinite(miss->got) && !e->excuses_non_finite))
        return NULL;
    if (e->excused_error) {
        double allowed = fmax(miss->bound, ka_dtype_roundoff(s->rule.dtype) * size);
        double more = e->excused_error(e->context, i) * (s->whole->judge->against ? 2 : 1);
        return more > 0 && ka_miss_error(miss) <= allowed + more ? e->excuse : NULL;
    }
    ka_miss widened = *miss;
    ka_expected looser = *e;
    looser.m = e->excused_m;
    if (e->excused_m)
        measure(s, i, &looser, &widened);
    return !e->excused_m || widened.ratio <= 1 ? e->excuse : NULL;
}

static void add_details(const stretch *s, int64_t i, const ka_miss *miss)
{
    ka_tally *tally = &s->share->tally;
    const ka_expected *e = s->expected;
    double size = fabs(miss->expected), error = fabs(miss->got - miss->expected);
    double rounded = ka_element_round(s->rule.dtype, miss->expected);
    if (!isfinite(error) || !isfinite(rounded))
        return;
    if (rounded != miss->expected && size >= ka_dtypes[s->rule.dtype].smallest_normal) {
        tally->inexact++;
        tally->rounded_outwards +=
            (fabs(miss->got) > fabs(rounded)) - (fabs(miss->got) < fabs(rounded));
    }
    double scale = e->d ? e->d[i] : e->g ? e->g[i] / 4 : 0;
    /* A narrow output's errors are those of its type, and say nothing of the arithmetic. */
    if (scale > 0 && isfinite(scale) && !ka_dtypes[s->rule.dtype].narrow &&
        !is_given_bounds(s->whole->judge)) {
        double noise = fmax(error - fabs(rounded - miss->expected), 0) / scale;
        tally->noise_squares += noise * noise;
        tally->noise_count++;
    }
}

/* A result is ordinary if it is far from overflow, and rounding leaves no doubt of it. */
static bool is_lost(const stretch *s, const ka_miss *miss)
{
    double size = fabs(miss->expected), doubt = fmax(0x1p-7, 32 * ka_dtype_roundoff(s->rule.dtype));
    return !isfinite(miss->got) && size < ka_dtypes[s->rule.dtype].largest / 4 &&
           miss->bound <= doubt * fmax(size, 1);
}

/* Makes a miss of an element that is within its bound, if it has few bits left. */
static bool is_coarse(const stretch *s, int64_t i, ka_miss *miss)
{
    const ka_expected *e = s->expected;
    const ka_judge *judge = s->whole->judge;
    if (!e->coarse || s->rule.bound.g == 0 || judge->against || judge->arithmetic.declared > 0)
        return false;
    double size = fabs(miss->expected);
    double allowed = ka_bound_base(&s->rule.bound, e, i, size) + (size + e->coarse_floor) / 16;
    if (!(ka_miss_error(miss) > allowed) || (miss->got == 0 && size < judge->arithmetic.underflow))
        return false;
    miss->bound = allowed;
    miss->ratio = ka_miss_error(miss) / allowed;
    return true;
}

/* A smaller error may be all that is left of a cancellation against 1, as in tanh through exp. */
static bool is_gross(const ka_miss *miss)
{
    double size = fabs(miss->expected);
    return size > 4 * miss->bound && ka_miss_error(miss) > fmax(size / 2, 0x1p-16);
}

static void count_miss(const stretch *s, const ka_miss *miss, const char *excuse)
{
    ka_judge_share *mine = s->share;
    ka_tally *tally = &mine->tally;
    bool lost = is_lost(s, miss);
    tally->lost |= lost;
    if (s->whole->judge->problem->strict || (lost && s->whole->moderate))
        excuse = NULL;
    if (excuse) {
        if (!tally->excused++ || ka_miss_precedes(miss, &mine->first_excused)) {
            mine->first_excused = *miss;
            tally->excuse = excuse;
        }
        return;
    }
    if (!tally->wrong++ || ka_miss_precedes(miss, &tally->first))
        tally->first = *miss;
    tally->gross += is_gross(miss);
    if (miss->ratio > tally->worst.ratio)
        tally->worst = *miss;
    double beyond = ka_miss_error(miss) - miss->bound;
    mine->overshoot = isnan(beyond) || s->rule.exact ? INFINITY : fmax(mine->overshoot, beyond);
    ka_capture *capture = s->whole->judge->capture;
    if (capture && capture->tensor == s->tensor)
        capture->cells[miss->index] = KA_CELL_WRONG;
}

static void judge_element(const stretch *s, int64_t i, double got, double expected)
{
    const ka_judge *judge = s->whole->judge;
    ka_tally *tally = &s->share->tally;
    ka_miss miss = {s->tensor, s->offset + i, got, expected};
    bool unbounded = is_given_bounds(judge) && !s->rule.exact && !judge->problem->fixed_tolerance &&
                     !isfinite(s->expected->g[i]) &&
                     !(isinf(expected) && ka_task_has_trait(s->whole->task, KA_PATTERN_ENDS));
    if (isnan(expected) ? !s->whole->nan_must_match : unbounded) {
        tally->undefined++;
        return;
    }
    if (isnan(expected))
        miss.ratio = isnan(got) ? 0 : INFINITY;
    else
        measure(s, i, s->expected, &miss);

    if (judge->detailed)
        add_details(s, i, &miss);
    if (judge->capture && judge->capture->tensor == s->tensor) {
        judge->capture->expected[miss.index] = expected;
        judge->capture->bound[miss.index] = miss.bound;
    }
    if (miss.ratio > 1)
        count_miss(s, &miss, find_excuse(s, i, &miss));
    else if (is_coarse(s, i, &miss))
        count_miss(s, &miss, s->expected->coarse);
    else if (miss.ratio > fmax(tally->worst.ratio, judge->known_ratio))
        tally->worst = miss;
}

/* A kernel that rounds correctly is asked this of every element, so it is answered in vectors. */
static bool differs_from_rounded(const stretch *s, int64_t n, const double *got,
                                 const double *value)
{
    const ka_rows *rows = s->whole->judge->evaluator.rows;
    _Alignas(64) double stored[CHUNK], rounded[CHUNK];
    if (!ka_dtype_is_packed(s->rule.dtype)) {
        rows->store(s->rule.dtype, value, stored, n);
        rows->load(s->rule.dtype, stored, rounded, n);
        if (memcmp(got, rounded, (size_t)n * sizeof *got) == 0)
            return false;
    }
    for (int64_t i = 0; i < n; i++)
        if (got[i] != ka_element_round(s->rule.dtype, value[i]) && !isnan(value[i]))
            return true;
    return false;
}

/* Both of these are settled by the first example, which is nearly always the first element. */
static void look_for_examples(const stretch *s, int64_t first, int64_t n, const double *got,
                              const double *value, double largest_error)
{
    ka_tally *tally = &s->share->tally;
    if (!tally->differs && largest_error > 0)
        tally->differs = differs_from_rounded(s, n, got, value);
    for (int64_t i = 0; !tally->telling && i < n; i++) {
        if (value[i] == 0 || isnan(value[i]))
            continue;
        ka_miss zero = {s->tensor, s->offset + first + i, 0, value[i]};
        stretch cheap = *s;
        ka_expected unrefined = *s->expected;
        unrefined.refine = unrefined.exact_low = NULL;
        cheap.rule.same_bits = false;
        measure(&cheap, first + i, &unrefined, &zero);
        tally->telling = zero.ratio > 1;
    }
}

static void find_extremes(const stretch *s, int64_t first, int64_t n, const double *got,
                          const double *value)
{
    ka_tally *tally = &s->share->tally;
    double largest = ka_miss_error(&tally->largest), relative = tally->max_relative_error;
    int64_t at = -1;
    for (int64_t i = 0; i < n; i++) {
        double error = fabs(got[i] - value[i]), size = fabs(value[i]);
        if (error > largest && isfinite(error)) {
            largest = error;
            at = i;
        }
        if (error > relative * size && size > 0 && isfinite(error))
            relative = error / size;
    }
    tally->max_relative_error = relative;
    if (at < 0)
        return;
    stretch shown = *s;
    shown.shown = true;
    tally->largest = (ka_miss){s->tensor, s->offset + first + at, got[at], value[at]};
    measure(&shown, first + at, s->expected, &tally->largest);
}

/* The screen cannot tell where in its binade a value lies, so it would pass too little. */
static void judge_ulps(const stretch *s, int64_t first, int64_t n, const double *got,
                       const double *value)
{
    _Alignas(64) double errors[CHUNK];
    const double *low = low_of(s, first);
    double doubt = low ? KA_LOW_DOUBT : 0, allowed = s->rule.ulps - doubt;
    double known = ratio_limit(s) * s->rule.ulps - doubt, top = 0;
    if (ka_ulps_between(s->rule.dtype, got, value, low, n, errors) <= known)
        return;
    for (int64_t i = 0; i < n; i++)
        top = errors[i] > top && errors[i] <= allowed ? errors[i] : top;
    /* Errors often rise with the argument, and only the last of those is worth recording. */
    for (int64_t i = 0; i < n; i++)
        if (!(errors[i] <= allowed) || (errors[i] > known && errors[i] >= top - 2 * doubt))
            judge_element(s, first + i, got[i], value[i]);
}

static void judge_chunk(const stretch *s, int64_t first, int64_t n)
{
    const ka_judge *judge = s->whole->judge;
    const ka_rows *rows = judge->evaluator.rows;
    const ka_expected *e = s->expected;
    const rule *r = &s->rule;
    _Alignas(64) double got[CHUNK], theirs[CHUNK];
    int64_t at = s->offset + first;
    ka_tensor_read(&s->whole->task->tensors[s->tensor], rows, at, n, got);
    const double *value = theirs;
    if (judge->against && !(judge->supplier && e->value))
        ka_tensor_read(&judge->against->tensors[s->tensor], rows, at, n, theirs);
    else
        value = e->value + first;
    /* Another right answer takes the reference's place, so it counts as no error at all. */
    if (e->accepts && !judge->exact) {
        for (int64_t i = 0; i < n; i++)
            theirs[i] =
                got[i] != value[i] && e->accepts(e->context, first + i, got[i]) ? got[i] : value[i];
        value = theirs;
    }

    /* The screen passes only what is within the worst ratio so far, which is nearly everything. */
    double limit = ratio_limit(s), scale = r->bound.g == 0 ? limit : 1, largest = 0;
    ka_screen screen = {
        got,
        value,
        {r->bound.g != 0 ? e->g + first : NULL, r->bound.m != 0 ? e->m + first : NULL,
         r->bound.d != 0 ? e->d + first : NULL},
        scale * r->bound.floor,
        scale * r->bound.relative,
        {limit * r->bound.g, limit * r->bound.m, limit * r->bound.d},
    };
    bool suspect = rows->screen(&screen, n, &largest);
    ka_tally *tally = &s->share->tally;
    look_for_examples(s, first, n, got, value, suspect ? 1 : largest);
    for (int64_t i = 0; isinf(largest) && i < n; i++) {
        double error = fabs(got[i] - value[i]);
        tally->max_absolute_error =
            isfinite(error) ? fmax(tally->max_absolute_error, error) : tally->max_absolute_error;
    }
    if (largest > tally->max_absolute_error && !isinf(largest))
        tally->max_absolute_error = largest;
    if (judge->extremes)
        find_extremes(s, first, n, got, value);

    bool every = judge->detailed || judge->capture || r->same_bits || e->coarse;
    if (r->ulps > 0 && !every) {
        judge_ulps(s, first, n, got, value);
        return;
    }
    for (int64_t i = 0; (suspect || every) && i < n; i++) {
        double allowed = screen.floor + screen.relative * fabs(value[i]);
        if (screen.gauges[0])
            allowed += screen.weights[0] * screen.gauges[0][i];
        if (every || !(got[i] == value[i] || fabs(got[i] - value[i]) - allowed <= 0))
            judge_element(s, first + i, got[i], value[i]);
    }
}

/* A miss is dear, since its whole gauge is worked out. */
static bool is_settled(const stretch *s)
{
    return s->whole->judge->until_missed && (s->share->tally.wrong || s->share->tally.excused);
}

void ka_judge_stretch(ka_judging *whole, int thread, int tensor, int64_t offset, int64_t n,
                      const ka_expected *expected)
{
    rule r = rule_for(whole->judge, whole->task->tensors[tensor].dtype, expected);
    stretch s = {whole,  &whole->shares[thread],       expected, r, tensor,
                 offset, whole->judge->capture != NULL};
    s.share->tally.judged += n;
    s.share->tally.bounded |= !r.exact;
    for (int64_t first = 0; first < n && !is_settled(&s); first += CHUNK)
        judge_chunk(&s, first, ka_min(CHUNK, n - first));
}
