/* Shares the runs among threads, and picks for each the fastest loop that gives exact answers. */
#include "tensor/compare.h"

#include "tensor/compare_walk.h"
#include "tensor/rows.h"

#include <math.h>
#include <sys/mman.h>
#include <unistd.h>

enum { WIDENED_RUN = 1024, LEAST_TASK = 1 << 18, MOST_TASK = 1 << 21, MANY_MISMATCHES = 1 << 13 };

ka_tolerance ka_tolerance_default(ka_dtype a, ka_dtype b)
{
    static const ka_tolerance defaults[KA_DTYPE_COUNT] = {
        [KA_F16] = {.rtol = 1e-3, .atol = 1e-5},   [KA_BF16] = {.rtol = 1.6e-2, .atol = 1e-5},
        [KA_F32] = {.rtol = 1.3e-6, .atol = 1e-5}, [KA_C64] = {.rtol = 1.3e-6, .atol = 1e-5},
        [KA_F64] = {.rtol = 1e-7, .atol = 1e-7},   [KA_C128] = {.rtol = 1e-7, .atol = 1e-7},
    };
    return defaults[a].rtol > defaults[b].rtol ? defaults[a] : defaults[b];
}

const char *ka_closeness_name(ka_closeness status)
{
    static const char *const names[] = {"identical", "tolerated_drift", "drift"};
    return names[status];
}

double ka_comparison_largest_error(const ka_comparison *result)
{
    return result->nan_count ? NAN : result->infinite_count ? INFINITY : result->max_absolute_error;
}

/* The first element that is a mismatch, or has a given error, or both. The loops only say which run
 * holds it, and it is looked for when that is not enough to rank it. */
typedef struct spot {
    ka_paired_run run; /* of length 1 once found; of length 0 for none */
    bool mismatch;
    double error; /* 0: any */
} spot;

typedef struct findings {
    _Alignas(64) ka_run_tally tally;
    spot first, worst;
    int64_t mismatches_end;
} findings;

typedef struct job {
    ka_rule rule;
    ka_walk walk;
    const ka_rows *rows;
    const ka_tally_loops *loops;
    findings found[KA_MAX_THREADS];
} job;

typedef struct packed_run {
    const char *data[2];
    _Alignas(64) char buffers[2][KA_PACKED_RUN * 16];
} packed_run;

static void pack(const ka_walk *walk, const ka_paired_run *run, packed_run *packed)
{
    for (int side = 0; side < 2; side++) {
        packed->data[side] = run->data[side];
        if (ka_walk_is_direct(walk, side))
            continue;
        ka_array_pack(walk->arrays[side], run->data[side], walk->line.step.bytes[side], run->length,
                      packed->buffers[side]);
        packed->data[side] = packed->buffers[side];
    }
}

static void pin_down(const job *work, spot *place)
{
    packed_run packed;
    pack(&work->walk, &place->run, &packed);
    int64_t i = 0;
    for (; i < place->run.length - 1; i++) {
        ka_pair pair = ka_pair_judge(&work->rule, packed.data[0], packed.data[1], i);
        if (pair.agrees != place->mismatch && pair.error >= place->error)
            break;
    }
    const ka_walk_step *step = &work->walk.line.step;
    ka_paired_run *run = &place->run;
    *run = (ka_paired_run){{run->data[0] + i * step->bytes[0], run->data[1] + i * step->bytes[1]},
                           run->index + i * step->index,
                           1};
}

static int64_t end_of(const job *work, const ka_paired_run *run)
{
    return run->index + (run->length - 1) * work->walk.line.step.index + 1;
}

static bool interleaved(const job *work, const ka_paired_run *a, const ka_paired_run *b)
{
    return a->index < end_of(work, b) && b->index < end_of(work, a);
}

/* Keeps a mismatch, then the larger error, then the earlier element. */
static void keep_better(const job *work, spot *best, spot other)
{
    if (!other.run.length)
        return;
    if (!best->run.length || other.mismatch != best->mismatch || other.error != best->error) {
        if (!best->run.length || other.mismatch > best->mismatch ||
            (other.mismatch == best->mismatch && other.error > best->error))
            *best = other;
        return;
    }
    if (interleaved(work, &best->run, &other.run))
        pin_down(work, best);
    if (interleaved(work, &best->run, &other.run))
        pin_down(work, &other);
    if (other.run.index < best->run.index)
        *best = other;
}

/* True if the f32 screen settles the run: it agrees, and any record that it sets is exact. */
static bool screened(const job *work, const char *const data[2], int64_t count,
                     const ka_run_tally *so_far, ka_run_tally *tally)
{
    const ka_rule *rule = &work->rule;
    ka_tally_loop *screen = work->loops->screen[rule->reference_dtype];
    /* Where mismatches are common, the screen would only be in the way. */
    if (!screen || rule->reference_dtype != rule->candidate_dtype ||
        so_far->mismatches > MANY_MISMATCHES || !screen(rule, data[0], data[1], count, tally))
        return false;
    const double margin = 1 + 0x1p-21;
    if (tally->relative * margin > so_far->relative)
        return false;
    return tally->relative < 0.5 ||
           (tally->absolute * margin < so_far->absolute && tally->ulps * margin < so_far->ulps);
}

static void tally_widened(const job *work, const char *const data[2], int64_t begin, int64_t end,
                          ka_run_tally *tally)
{
    _Alignas(64) double buffers[2][WIDENED_RUN];
    const void *wide[2];
    for (int side = 0; side < 2; side++) {
        ka_dtype dtype = work->walk.arrays[side]->dtype;
        wide[side] = data[side] + ka_dtype_bytes(dtype, begin);
        if (dtype != KA_F64) {
            work->rows->load(dtype, wide[side], buffers[side], end - begin);
            wide[side] = buffers[side];
        }
    }
    ka_run_tally part;
    if (work->loops->exact(&work->rule, wide[0], wide[1], end - begin, &part) &&
        (!work->rule.is_wide_integer || part.size + part.absolute < 0x1p53))
        ka_run_tally_add(tally, &part);
    else
        ka_tally_pairs(&work->rule, data[0], data[1], begin, end, tally);
}

static ka_run_tally tally_run(const job *work, const ka_paired_run *run, const ka_run_tally *so_far)
{
    packed_run packed;
    pack(&work->walk, run, &packed);
    ka_run_tally tally = {0};
    int64_t whole = work->loops ? run->length - run->length % KA_TALLY_LANES : 0;
    if (whole && !screened(work, packed.data, whole, so_far, &tally)) {
        tally = (ka_run_tally){0};
        for (int64_t at = 0; at < whole; at += WIDENED_RUN)
            tally_widened(work, packed.data, at, ka_min(at + WIDENED_RUN, whole), &tally);
    }
    ka_tally_pairs(&work->rule, packed.data[0], packed.data[1], whole, run->length, &tally);
    return tally;
}

/* Unmapping as they go shares that work among the threads, and keeps the resident size small. */
static void release_pages(const ka_walk *walk, int64_t begin, int64_t end)
{
    for (int side = 0; side < 2; side++) {
        if (!walk->arrays[side]->mapped || walk->rank > 1 || walk->run_count == end - begin)
            continue;
        int64_t page = sysconf(_SC_PAGESIZE);
        const char *from = ka_walk_run(walk, begin).data[side];
        const char *to = ka_walk_run(walk, end - 1).data[side];
        from -= (uintptr_t)from % page;
        if (from < to)
            madvise((void *)from, to - from, MADV_DONTNEED);
    }
}

static void compare_runs(void *context, int64_t begin, int64_t end, int thread)
{
    job *work = context;
    findings *found = &work->found[thread];
    for (int64_t number = begin; number < end; number++) {
        ka_paired_run run = ka_walk_run(&work->walk, number);
        ka_run_tally tally = tally_run(work, &run, &found->tally);
        ka_run_tally_add(&found->tally, &tally);
        if (tally.mismatches) {
            found->mismatches_end = ka_max(found->mismatches_end, end_of(work, &run));
            keep_better(work, &found->first, (spot){run, true, 0});
            keep_better(work, &found->worst, (spot){run, true, tally.mismatch_error});
        } else if (tally.absolute > 0) {
            keep_better(work, &found->worst, (spot){run, false, tally.absolute});
        }
    }
    release_pages(&work->walk, begin, end);
}

static void sight(const job *work, spot place, ka_sighting *sighting)
{
    if (!place.run.length)
        return;
    pin_down(work, &place);
    packed_run packed;
    pack(&work->walk, &place.run, &packed);
    ka_pair pair = ka_pair_judge(&work->rule, packed.data[0], packed.data[1], 0);
    ka_tolerance tolerance = work->rule.tolerance;
    sighting->index = place.run.index;
    sighting->error = pair.has_nan ? NAN : pair.error;
    sighting->allowed = isfinite(pair.size) ? tolerance.atol + tolerance.rtol * pair.size : 0;
    ka_array_element_text(sighting->reference, work->walk.arrays[0], sighting->index);
    ka_array_element_text(sighting->candidate, work->walk.arrays[1], sighting->index);
}

static void summarise(const job *work, int threads, ka_comparison *result)
{
    findings all = {0};
    for (const findings *part = work->found; part < work->found + threads; part++) {
        ka_run_tally_add(&all.tally, &part->tally);
        keep_better(work, &all.first, part->first);
        keep_better(work, &all.worst, part->worst);
        result->mismatches_end = ka_max(result->mismatches_end, part->mismatches_end);
    }
    const ka_run_tally *tally = &all.tally;
    result->status = tally->mismatches ? KA_CLOSE_DRIFT
                     : tally->above[0] ? KA_CLOSE_TOLERATED
                                       : KA_CLOSE_IDENTICAL;
    result->mismatch_count = tally->mismatches;
    result->nan_count = tally->nans;
    result->infinite_count = tally->infinities;
    result->shared_nan_count = tally->shared_nans;
    result->max_absolute_error = tally->absolute;
    result->max_relative_error = tally->relative;
    result->max_ulp_error = tally->ulps;
    for (int bin = 0; bin < KA_ULP_BINS; bin++)
        result->histogram[bin] =
            (bin ? tally->above[bin - 1] : result->elements - tally->nans - tally->infinities) -
            (bin < KA_ULP_EDGES ? tally->above[bin] : 0);
    /* If zero is near enough to the largest reference, it is near enough to all. */
    ka_tolerance tolerance = work->rule.tolerance;
    result->zeros_would_pass =
        isfinite(tally->size) && tally->size <= tolerance.atol + tolerance.rtol * tally->size;
    sight(work, all.first, &result->first);
    sight(work, all.worst, &result->worst);
}

static const ka_tally_loops *loops_for(ka_simd level)
{
#ifdef __x86_64__
    if (level != KA_SIMD_PORTABLE)
        return level == KA_SIMD_AVX512 ? &ka_tally_avx512 : &ka_tally_avx2;
#elif defined(__aarch64__)
    if (level != KA_SIMD_PORTABLE)
        return &ka_tally_neon;
#endif
    (void)level;
    return NULL;
}

ka_code ka_compare_at(ka_simd level, const ka_array *reference, const ka_array *candidate,
                      ka_tolerance tolerance, ka_pool *pool, ka_comparison *result, ka_error *error)
{
    char first[KA_SHAPE_TEXT_SIZE], second[KA_SHAPE_TEXT_SIZE];
    if (!ka_array_same_shape(reference, candidate))
        return ka_fail(error, KA_INVALID, "the shapes differ: %s and %s",
                       ka_shape_text(first, reference->shape, reference->rank),
                       ka_shape_text(second, candidate->shape, candidate->rank));
    if (!(isfinite(tolerance.atol) && tolerance.atol >= 0 && isfinite(tolerance.rtol) &&
          tolerance.rtol >= 0))
        return ka_fail(error, KA_INVALID, "atol %g and rtol %g must be finite and not negative",
                       tolerance.atol, tolerance.rtol);

    uint64_t mode = ka_fp_mode_get();
    ka_fp_mode_set(ka_fp_mode_default());
    job work = {.rule = ka_rule_make(reference->dtype, candidate->dtype, tolerance),
                .rows = ka_rows_for(level)};
    work.loops = work.rule.is_complex ? NULL : loops_for(level);
    *result = (ka_comparison){.elements = ka_array_count(reference),
                              .ulp_dtype = work.rule.ulp_dtype,
                              .first.index = -1,
                              .worst.index = -1};
    if (result->elements) {
        ka_walk_plan(&work.walk, reference, candidate);
        int64_t task = ka_min(ka_max(result->elements / 32, LEAST_TASK), MOST_TASK);
        ka_pool_for(pool, work.walk.run_count, task / work.walk.run_length, compare_runs, &work);
        summarise(&work, ka_pool_threads(pool), result);
    }
    ka_fp_mode_set(mode);
    return KA_OK;
}

ka_code ka_compare(const ka_array *reference, const ka_array *candidate, ka_tolerance tolerance,
                   ka_pool *pool, ka_comparison *result, ka_error *error)
{
    return ka_compare_at(ka_cpu_simd(), reference, candidate, tolerance, pool, result, error);
}
