#include "bench/bench.h"

#include "base/cpu.h"
#include "bench/comparison.h"
#include "bench/contest.h"
#include "bench/gate.h"
#include "bench/sweep.h"

#include <math.h>
#include <stdlib.h>

const char *const ka_party_names[] = {"candidate", "baseline", "control", NULL};
const char *const ka_mode_names[] = {"forward", "backward", "full", NULL};

const ka_option_group ka_timing_options = {
    "Timing",
    (const ka_option[]){
        {"sweep", "NAME=A,B,C", "time each of these sizes or attribute values", KA_OPTION_REPEATS},
        {"cache", "STATE", "the tensors start warm (default) or cold"},
        {"noise", "SHARE", "times this close are the same: 1% (default), or 0.01"},
        {"require-speedup", "X", "fail unless the interval's lower end reaches X"},
        {"max-time", "SECONDS", "for each shape and mode; default 2, or 10 if nearly decided"},
        {"no-control", NULL, "do not also time the baseline against itself"},
        {0},
    },
};

const ka_option_group ka_export_options = {
    "Files to write",
    (const ka_option[]){
        {"record", "FILE", "outputs, times and contexts, for 'kassay compare'", KA_OPTION_PATH},
        {"benchmark-json", "FILE", "in Google Benchmark's format", KA_OPTION_PATH},
        {"csv", "FILE", "in Liger Kernel's format", KA_OPTION_PATH},
        {0},
    },
};

const ka_option_group *const ka_bench_option_groups[] = {KA_BENCH_OPTION_GROUPS, NULL};

/* Code that has not changed is timed only for the record. */
static const double unchanged_time_s = 0.2;

typedef struct run {
    ka_bench_job *job;
    const ka_settings *settings;
    const ka_strings *files;
    ka_bench_result *result;
    ka_lineup lineup;
    ka_sweep sweep;
    ka_case cases[2][KA_MOST_SHAPES]; /* by pass */
    ka_contest contest;
} run;

static ka_code read_noise(const ka_settings *settings, double *noise, ka_error *error)
{
    const char *text = ka_settings_get(settings, "noise");
    if (!text)
        return KA_OK;
    char *end;
    *noise = ka_strtod(text, &end);
    bool number = end != text, percent = *end == '%';
    *noise /= percent ? 100 : 1;
    if (number && !end[percent] && *noise >= 0 && *noise < 1)
        return KA_OK;
    return ka_fail(error, KA_INVALID,
                   "--noise is '%s', but must be a share below 1, such as 0.02 or 2%%", text);
}

static ka_code read_timing(run *r, int *threads, ka_error *error)
{
    ka_bench_result *result = r->result;
    int64_t asked = 0;
    int cold = 0;
    result->noise = 0.01;
    r->contest.max_time_s = 2;
    r->contest.extension = ka_settings_get(r->settings, "max-time") ? 1 : 5;
    KA_TRY(ka_sweep_read(&r->sweep, r->settings, error));
    KA_TRY(ka_settings_int(r->settings, "threads", 1, KA_MOST_THREADS, &asked, error));
    KA_TRY(ka_settings_choice(r->settings, "cache", (const char *const[]){"warm", "cold", NULL},
                              &cold, error));
    KA_TRY(read_noise(r->settings, &result->noise, error));
    KA_TRY(ka_settings_real(r->settings, "require-speedup", 1e-6, 1e9, &result->required_speedup,
                            error));
    KA_TRY(ka_settings_real(r->settings, "max-time", 1e-3, 1e6, &r->contest.max_time_s, error));
    *threads = (int)asked;
    result->cold = cold;
    result->threads = asked ? (int)asked : result->machine.cores;
    if (result->threads > result->machine.cores)
        ka_strings_printf(&result->warnings, "--threads is %d, but there are only %d cores to use",
                          result->threads, result->machine.cores);
    result->swept_count = r->sweep.count;
    for (int i = 0; i < r->sweep.count; i++)
        memcpy(result->swept[i], r->sweep.axes[i].name, sizeof result->swept[i]);
    return KA_OK;
}

static ka_code choose_cases(run *r, ka_error *error)
{
    for (int shape = 0; shape < r->sweep.shapes; shape++) {
        ka_task forward = {0};
        for (int pass = 0; pass < r->lineup.passes; pass++) {
            KA_TRY(ka_sweep_case(&r->sweep, shape, r->job->jobs[pass], r->lineup.sides,
                                 pass ? &forward : NULL, &r->cases[pass][shape], error));
            ka_case_shape(r->result->problem, &r->cases[KA_FORWARD][shape], &forward);
        }
    }
    return KA_OK;
}

/* A wrong candidate is the verdict; a wrong baseline leaves nothing to compare with. */
static ka_code note_failure(run *r, int pass, int side, ka_error *error)
{
    const ka_check_result *check = &r->result->checks[pass][side];
    if (!check->failure_count)
        return KA_OK;
    if (side == KA_CANDIDATE) {
        r->result->failed_check = check;
        return KA_OK;
    }
    ka_comparison *comparison = &r->result->comparison;
    comparison->moot = true;
    comparison->lineage = comparison->lineage ? KA_WAS_WRONG : KA_NO_REVISION;
    char sizes[512], diagnosis[KA_DIAGNOSIS_SIZE];
    const ka_failure *failure = &check->failures[0];
    ka_case_describe(check->problem, &failure->c, sizes, sizeof sizes);
    return ka_fail(error, KA_INVALID, "%s is wrong (%s, at %s): %s%s%s", ka_side_title(pass, side),
                   ka_faults[failure->fault].name, sizes, ka_failure_diagnosis(failure, diagnosis),
                   failure->replay.length ? "\nreplay: " : "", ka_text_string(&failure->replay));
}

static ka_code check_all(run *r, ka_error *error)
{
    ka_bench_result *result = r->result;
    for (int side = r->lineup.sides - 1; side >= 0; side--) {
        for (int pass = 0; pass < r->lineup.passes && !result->failed_check; pass++) {
            ka_check_result *check = &result->checks[pass][side];
            KA_TRY(
                ka_gate_check(r->job, pass, side, r->cases[pass], r->sweep.shapes, check, error));
            KA_TRY(note_failure(r, pass, side, error));
            for (int i = 0; !check->failure_count && i < check->warnings.count; i++)
                ka_strings_printf(&result->warnings, "%s: %s", ka_side_title(pass, side),
                                  check->warnings.items[i]);
        }
    }
    return KA_OK;
}

static ka_code fail_timing(run *r, ka_error *error)
{
    const ka_timed_fault *fault = &r->contest.fault;
    ka_text command = {0};
    ka_command_write(&command, r->job->program_name, "bench", r->files, r->settings,
                     ka_bench_option_groups, (const char *const[]){NULL});
    bool replayable = r->job->jobs[fault->pass][fault->side].command.length && !command.failed;
    ka_code code = ka_gate_fail(r->job, fault, replayable ? ka_text_string(&command) : NULL,
                                &r->result->checks[fault->pass][fault->side], error);
    ka_text_free(&command);
    return code == KA_OK ? note_failure(r, fault->pass, fault->side, error) : code;
}

static void free_points(ka_bench_result *result)
{
    for (int i = 0; i < result->point_count; i++) {
        free(result->points[i].evidence);
        for (int side = 0; side < 2; side++)
            free(result->points[i].timings[side].samples_s);
    }
    free(result->points);
    result->points = NULL;
    result->point_count = 0;
}

static void warn_of_point(const run *r, const ka_point *point)
{
    const ka_timing *ours = &point->timings[0], *theirs = &point->timings[point->sides - 1];
    ka_strings *warnings = &r->result->warnings;
    if (!ours->device[0] && !theirs->device[0] &&
        fmax(ours->cores_used, theirs->cores_used) >
            1.5 * fmax(fmin(ours->cores_used, theirs->cores_used), 1))
        ka_strings_printf(warnings,
                          "at %s: the candidate keeps %.1f cores busy and the baseline %.1f; "
                          "--threads 1 compares them on one",
                          point->label, ours->cores_used, theirs->cores_used);
    for (int side = 0; side < point->sides; side++) {
        const ka_timing *timing = &point->timings[side];
        if (timing->host_s > timing->seconds.median)
            ka_strings_printf(
                warnings,
                "at %s: the host is the %s's limit. It takes %.3g us to queue a call "
                "that the device runs in %.3g us, so the device's pace needs a graph, "
                "or other work to hide behind",
                point->label, ka_party_names[side], 1e6 * timing->host_s,
                1e6 * timing->seconds.median);
    }
    if (!ours->on_device &&
        fmin(ours->seconds.median / ours->empty_s, theirs->seconds.median / theirs->empty_s) < 4)
        ka_strings_printf(warnings, "at %s: a call costs little more than an empty one",
                          point->label);
}

static ka_code time_point(run *r, int shape, ka_mode mode, bool last, ka_error *error)
{
    ka_bench_result *result = r->result;
    ka_point *point = &result->points[result->point_count++];
    int pass = mode != KA_FORWARD;
    const ka_problem *problem = &r->job->jobs[pass][KA_CANDIDATE].candidate.problem;
    point->mode = mode;
    point->sides = r->lineup.sides;
    point->c = r->cases[pass][shape];
    ka_case_shape(problem, &point->c, &point->shape);
    ka_case_describe(problem, &point->c, point->label, sizeof point->label);
    for (int axis = 0; axis < r->sweep.count; axis++)
        point->swept[axis] = ka_sweep_value(&r->sweep, shape, axis);
    if (last && ka_settings_get(r->settings, "record")) {
        point->evidence = malloc(sizeof *point->evidence);
        if (!point->evidence)
            return ka_fail_memory(error);
    }
    const ka_case cases[2] = {r->cases[KA_FORWARD][shape], r->cases[KA_BACKWARD][shape]};
    KA_TRY(ka_contest_run(&r->contest, cases, point, error));
    if (r->contest.fault.finding.fault)
        return fail_timing(r, error);
    if (result->comparison.lineage == KA_UNCHANGED) {
        point->speed = KA_SAME;
        point->speedup = (ka_estimate){1, 1, 1};
        point->meets_requirement = result->required_speedup <= 1;
    }
    warn_of_point(r, point);
    return KA_OK;
}

static ka_code time_all(run *r, ka_error *error)
{
    ka_bench_result *result = r->result;
    int modes = r->lineup.passes > 1 ? KA_MODES : 1, total = modes * r->sweep.shapes;
    bool control = r->lineup.sides > 1 && !ka_settings_flag(r->settings, "no-control");
    r->contest.parties = r->lineup.sides + control;
    r->contest.random.state = result->entropy;
    r->contest.seed = (uint32_t)ka_random_bits(&r->contest.random);
    result->points = calloc((size_t)total, sizeof *result->points);
    if (!result->points)
        return ka_fail_memory(error);
    for (int i = 0; i < total && !result->failed_check; i++)
        KA_TRY(time_point(r, i / modes, (ka_mode)(i % modes), i == total - 1, error));
    return KA_OK;
}

static ka_code run_bench(run *r, ka_error *error)
{
    ka_bench_result *result = r->result;
    int threads = 0;
    KA_TRY(read_timing(r, &threads, error));
    ka_code opened = ka_sides_open(r->job, r->settings, r->files, threads, &r->lineup, error);
    KA_TRY(ka_comparison_make(r->job, r->lineup, opened, &result->comparison, error));
    if (result->required_speedup > 0 && r->lineup.sides == 1)
        return ka_fail(error, KA_INVALID, "--require-speedup needs --baseline or --baseline-rev");
    if (result->comparison.lineage == KA_UNCHANGED) {
        r->lineup.sides = 1;
        r->contest.max_time_s = fmin(r->contest.max_time_s, unchanged_time_s);
    }
    result->problem = &r->job->jobs[KA_FORWARD][KA_CANDIDATE].candidate.problem;
    for (int side = 0; side < r->lineup.sides; side++) {
        const ka_side *kernel = &r->job->jobs[KA_FORWARD][side].candidate;
        result->comparison.moot = kernel->target.emulated;
        if (kernel->target.emulated)
            return ka_fail(error, KA_UNSUPPORTED,
                           "%s runs under %s, and such times say nothing of a real processor's; "
                           "'kassay check' can judge it there",
                           ka_side_title(KA_FORWARD, side), kernel->target.runner.data);
        result->lines[side] = kernel->source.line;
        result->backward_lines[side] = r->job->jobs[KA_BACKWARD][side].candidate.source.line;
        result->toolchains[side] = kernel->target.toolchain.data;
    }
    KA_TRY(choose_cases(r, error));
    KA_TRY(check_all(r, error));
    if (!result->failed_check)
        KA_TRY(time_all(r, error));
    result->passed = !result->failed_check;
    for (int i = 0; i < result->point_count; i++)
        result->passed &= result->points[i].meets_requirement;
    return result->warnings.failed ? ka_fail_memory(error) : KA_OK;
}

ka_code ka_bench_run(ka_bench_job *job, const ka_settings *settings, const ka_strings *files,
                     ka_bench_result *result, ka_error *error)
{
    /* Below 2^53, so that every reader of JSON keeps it whole. */
    *result = (ka_bench_result){.entropy = ka_entropy() >> 11};
    ka_machine_describe(&result->machine);
    run *r = calloc(1, sizeof *r);
    if (!r)
        return ka_fail_memory(error);
    r->job = r->contest.job = job;
    r->result = r->contest.result = result;
    r->settings = settings;
    r->files = files;

    uint64_t mode = ka_fp_mode_get();
    ka_fp_mode_set(ka_fp_mode_default());
    ka_code code = run_bench(r, error);
    ka_fp_mode_set(mode);
    if (code != KA_OK || result->failed_check)
        free_points(result);
    free(r);
    return code;
}

void ka_bench_result_free(ka_bench_result *result)
{
    free_points(result);
    for (int pass = 0; pass < 2; pass++)
        for (int side = 0; side < 2; side++)
            ka_check_result_free(&result->checks[pass][side]);
    ka_strings_free(&result->warnings);
    ka_strings_free(&result->comparison.changed);
    *result = (ka_bench_result){0};
}
