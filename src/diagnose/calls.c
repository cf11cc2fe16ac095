/* What the call itself shows: its arguments, the memory around it, and the calls before it. */
#include "diagnose/suspects.h"
#include "judge/wording.h"
#include "ops/law.h"

/* A race takes threads, or a device. */
static const char *as_in_a_race(ka_diagnosis *d)
{
    ka_outcome about = {0};
    ka_runner *runner = d->trial->runner;
    if (ka_runner_is_isolated(runner) && !d->trial->threaded)
        ka_runner_ask_threads(runner, &about, NULL);
    return d->trial->threaded || about.threaded || runner->target->copies ? ", as in a race" : "";
}

/* Whether a call of the failing case's own sizes would do as its history. */
static bool fails_after_its_like(ka_diagnosis *d)
{
    ka_failure *failure = d->failure;
    ka_case *before = &failure->history[failure->history_count - 1], kept = *before;
    memcpy(before->dims, failure->c.dims, sizeof before->dims);
    before->seed = failure->c.seed + 1;
    bool fails = ka_reproducer_fails(d->repro, &failure->c);
    *before = kept;
    return fails;
}

bool ka_suspect_history(ka_diagnosis *d)
{
    const ka_failure *failure = d->failure;
    if (failure->elusive)
        KA_SAY(d, KA_CONDITION,
               "it did not fail again when run by itself, so it depends on "
               "timing or on many earlier calls");
    else if (failure->erratic && failure->fault != KA_FAULT_DETERMINISM &&
             !failure->finding.unsteady)
        KA_SAY(d, KA_CONDITION, "it fails only some of the time%s", as_in_a_race(d));
    if (!failure->history_count)
        return failure->erratic;
    const ka_case *before = &failure->history[failure->history_count - 1];
    bool larger = false;
    for (int dim = 0; dim < d->problem->signature.dim_count; dim++)
        larger |= before->dims[dim] > failure->c.dims[dim];
    larger = larger && !fails_after_its_like(d);
    char sizes[512];
    ka_case_describe(d->problem, before, sizes, sizeof sizes);
    KA_SAY(d, KA_CONDITION, "wrong only after %s call (%s), so something is kept between calls",
           larger ? "a larger" : "an earlier", sizes);
    return true;
}

static bool passes_twice(ka_diagnosis *d, const ka_case *c)
{
    bool once = ka_reproducer_passes(d->repro, c, NULL);
    return once && ka_reproducer_passes(d->repro, c, NULL);
}

bool ka_suspect_callers(ka_diagnosis *d)
{
    ka_case alone = d->failure->c;
    alone.two_callers = false;
    if (!d->failure->c.two_callers || !passes_twice(d, &alone))
        return false;
    KA_SAY(d, KA_CAUSE,
           "it is right for one caller, but not while another calls it on other data, "
           "so the two share something, such as a static buffer");
    return true;
}

bool ka_suspect_threads(ka_diagnosis *d)
{
    const ka_case *c = &d->failure->c;
    ka_case other = *c;
    const int counts[] = {c->threads - 1, c->threads == 1 ? KA_USUAL_THREADS : 1};
    for (int i = 0; c->threads && i < KA_COUNT(counts); i++) {
        other.threads = counts[i];
        if (other.threads && passes_twice(d, &other)) {
            KA_SAY(d, KA_CONDITION, "this case fails with %d thread%s, and passes with %d",
                   c->threads, c->threads == 1 ? "" : "s", other.threads);
            return true;
        }
    }
    return false;
}

/* Swapped dimensions compile. If handing them over swapped cures two shapes, that is the bug. */
bool ka_suspect_swap(ka_diagnosis *d)
{
    const ka_problem *problem = d->problem;
    const ka_failure *failure = d->failure;
    int count = problem->signature.dim_count;
    ka_case larger = failure->c;
    for (int dim = 0; dim < count; dim++)
        if (ka_problem_varies(problem, dim) && problem->dims[dim].divides < 0)
            larger.dims[dim] =
                ka_sizes_snap(&problem->dims[dim].sizes, larger.dims[dim] * (3 + 2 * dim));
    /* Special values can be right either way round: a constant row is so when cut up too. */
    larger.values = ka_case_plainest(problem).values;
    /* A failure that needs large sizes is no swap. */
    static const double most_cost = 1e8;
    if (ka_case_cost(problem, &larger) > most_cost || count < 2 ||
        !ka_reproducer_fails(d->repro, &larger))
        return false;
    for (int pair = 0; pair < count * count && ka_reproducer_is_open(d->repro); pair++) {
        int a = pair / count, b = pair % count;
        if (a >= b || problem->dims[a].omitted || problem->dims[b].omitted ||
            failure->c.dims[a] == failure->c.dims[b])
            continue;
        /* Swapping may only lead round a path for large sizes; a real swap shows at any size. */
        ka_case small = larger;
        small.dims[a] = ka_sizes_snap(&problem->dims[a].sizes, 2);
        small.dims[b] = ka_sizes_snap(&problem->dims[b].sizes, small.dims[a] + 1);
        if (small.dims[a] != small.dims[b] && ka_reproducer_passes(d->repro, &small, NULL))
            continue;
        ka_variation swap = {.swapped = {a, b}};
        if (ka_reproducer_passes(d->repro, &failure->c, &swap) &&
            ka_reproducer_passes(d->repro, &larger, &swap)) {
            KA_SAY(d, KA_CAUSE,
                   "%s and %s look swapped: the kernel is right when it is given them "
                   "the other way round",
                   problem->signature.dims[a], problem->signature.dims[b]);
            return true;
        }
    }
    return false;
}

/* A kernel that is right on dense rows, though it is told that they are padded, never looked. */
bool ka_suspect_stride(ka_diagnosis *d)
{
    const ka_problem *problem = d->problem;
    const ka_failure *failure = d->failure;
    for (int i = 0; i < problem->signature.tensor_count; i++) {
        ka_case dense = failure->c;
        if (!dense.layouts[i].pad || dense.layouts[i].pad > INT8_MAX)
            continue;
        dense.layouts[i].pad = 0;
        ka_variation padded = {0};
        padded.feigned_pads[i] = failure->c.layouts[i].pad;
        /* A stride that is used in some places only does harm once there are more rows. */
        bool ignored = ka_reproducer_passes(d->repro, &dense, &padded);
        for (int dim = 0; dim < problem->signature.dim_count; dim++)
            if (dense.dims[dim] > 1 && ka_problem_varies(problem, dim))
                dense.dims[dim] = ka_sizes_snap(&problem->dims[dim].sizes, 2 * dense.dims[dim]);
        if (ignored && ka_reproducer_passes(d->repro, &dense, &padded)) {
            KA_SAY(d, KA_CAUSE, "%s_stride is ignored: the rows are taken to be dense",
                   problem->signature.tensors[i].name);
            return true;
        }
    }
    return false;
}

static void find_garbage(ka_diagnosis *d)
{
    const ka_problem *problem = d->problem;
    const ka_failure *failure = d->failure;
    const char *output = ka_buffer_name(problem, failure->finding.spot.buffer);
    for (unsigned clean = KA_CLEAN_OUTPUTS; clean <= KA_CLEAN_SURROUNDINGS; clean *= 2) {
        ka_variation cleaned = {.clean = clean};
        ka_case c = failure->c;
        c.repeats = 1;
        bool cured = ka_reproducer_passes(d->repro, &c, &cleaned);
        bool steady =
            cured || (d->repro->latest.fault && d->repro->latest.fault != KA_FAULT_GARBAGE);
        /* Zeros may suit these values and no others, as when they start a maximum. */
        cured = cured && !ka_reproducer_can_fail(d->repro, c, 16, &cleaned);
        if (!steady)
            continue;
        int beta = ka_op_attr(problem->op, "beta");
        bool scaled = beta >= 0 && problem->attrs[beta].varies;
        if (clean == KA_CLEAN_WORKSPACE)
            KA_SAY(d, KA_CAUSE, "reads the workspace before writing it");
        else if (clean == KA_CLEAN_SURROUNDINGS)
            KA_SAY(
                d, KA_CAUSE,
                "the result depends on memory outside the tensors, in row padding or past an end");
        else
            KA_SAY(d, KA_CAUSE, "reads the old contents of %s%s", output,
                   scaled ? " when beta is 0" : "");
        if (clean == KA_CLEAN_OUTPUTS && cured && !scaled)
            KA_SAY(d, KA_ADVICE, "pass --zeroed if callers clear it first");
        return;
    }
    KA_SAY(d, KA_CAUSE, "the result depends on memory that holds garbage");
}

static bool is_right_each_time(ka_diagnosis *d)
{
    enum { REPEATS = 24 };
    ka_case c = d->failure->c;
    c.repeats = REPEATS;
    return ka_reproducer_passes(d->repro, &c, &(ka_variation){.any_bits = true});
}

static bool passes_with_whole_rows(ka_diagnosis *d)
{
    const ka_problem *problem = d->problem;
    ka_case c = d->failure->c;
    for (int i = 0; i < problem->signature.tensor_count; i++) {
        const ka_tensor_spec *spec = &problem->signature.tensors[i];
        int dim = spec->rank >= 2 ? ka_expr_name(&spec->axes[spec->rank - 1]) : -1;
        c.layouts[i].pad = 0;
        if (dim >= 0 && dim < problem->signature.dim_count && ka_problem_varies(problem, dim))
            c.dims[dim] = ka_sizes_snap(&problem->dims[dim].sizes,
                                        ka_round_up(c.dims[dim], problem->align_bytes));
    }
    return ka_reproducer_passes(d->repro, &c, NULL);
}

/* Adding to the poison leaves it as it was, so an output may only seem unwritten. If so, it is not
 * left at zero when it starts there. */
bool ka_suspect_accumulation(ka_diagnosis *d)
{
    ka_failure *failure = d->failure;
    ka_finding *finding = &failure->finding;
    if (failure->fault != KA_FAULT_UNWRITTEN || finding->index < 0)
        return false;
    bool ran =
        ka_reproducer_passes(d->repro, &failure->c, &(ka_variation){.clean = KA_CLEAN_OUTPUTS});
    const ka_task *task = &d->trial->task;
    int tensor = finding->spot.buffer;
    if (!(ran || ka_fault_is_numeric(d->repro->latest.fault)) ||
        ka_tensor_get(&task->tensors[tensor], finding->index) == 0)
        return false;
    failure->fault = finding->fault = KA_FAULT_GARBAGE;
    ka_word_element(task, tensor, finding->index, finding,
                    "depends on what it held before the call");
    return true;
}

static void advise_on_fault(ka_diagnosis *d)
{
    const ka_problem *problem = d->problem;
    const ka_failure *failure = d->failure;
    if (failure->fault == KA_FAULT_DETERMINISM && !failure->finding.settles &&
        is_right_each_time(d))
        KA_SAY(d, KA_ADVICE, "pass --nondeterministic if the order of summing is meant to vary");
    if (failure->finding.misaligned && problem->align_bytes >= 16 && passes_with_whole_rows(d))
        KA_SAY(d, KA_ADVICE,
               "it is right when every row is aligned: --align promises "
               "only where a tensor starts, and --dim can keep rows a multiple long");
    if (failure->fault != KA_FAULT_READ_OUTSIDE || failure->finding.spot.buffer == KA_WORKSPACE ||
        problem->overread_bytes || !ka_runner_is_isolated(d->trial->runner))
        return;
    /* Only worth suggesting if the kernel is right once it has the room. */
    ka_problem roomy = *problem;
    roomy.overread_bytes = 256;
    ka_case c = failure->c;
    c.repeats = 1;
    if (ka_reproducer_passes(d->repro, &c, &(ka_variation){.promises = &roomy}))
        KA_SAY(d, KA_ADVICE, "pass --overread BYTES if callers leave room for that");
}

/* What can be said from the fault alone. */
bool ka_suspect_fault(ka_diagnosis *d)
{
    const ka_failure *failure = d->failure;
    const ka_finding *finding = &failure->finding;
    if (failure->fault == KA_FAULT_GARBAGE && d->known & KA_STRIDE_IGNORED)
        return false;
    if (finding->settles)
        KA_SAY(d, KA_CAUSE, "the first call %sdiffers from later ones",
               failure->history_count ? "at a new shape " : "");
    else if (failure->fault == KA_FAULT_DETERMINISM)
        KA_SAY(d, KA_CAUSE, "the same input gives different bits from call to call%s",
               as_in_a_race(d));
    else if (finding->unsteady)
        KA_SAY(d, KA_CAUSE, "the output changes from call to call%s", as_in_a_race(d));
    else if (failure->fault == KA_FAULT_GARBAGE)
        find_garbage(d);
    else if (failure->fault == KA_FAULT_TRUNCATION)
        KA_SAY(d, KA_CAUSE, "the outputs look truncated toward zero, not rounded to nearest");
    else if (failure->fault == KA_FAULT_LAW)
        KA_SAY(d, KA_CAUSE, "breaks the law that %s", failure->c.law->statement);
    else if (!ka_faults[failure->fault].in_output)
        KA_SAY(d, KA_FINDING, "%s", finding->message);
    advise_on_fault(d);
    return true;
}
