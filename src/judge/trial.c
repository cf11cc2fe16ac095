#include "judge/trial.h"

#include "base/cgroup.h"
#include "base/random.h"
#include "cases/values.h"
#include "judge/ulps.h"
#include "judge/wording.h"
#include "target/device_stage.h"
#include "tensor/blocks.h"

#include <math.h>
#include <unistd.h>

static const ka_variation unvaried;

void ka_trial_open(ka_trial *trial, const ka_subject *subject)
{
    const ka_problem *problem = subject->problem;
    ka_runner *runner = subject->candidate;
    memset(trial, 0, sizeof *trial);
    trial->problem = problem;
    trial->runner = runner;
    trial->variation = &unvaried;
    trial->pinned_threads = subject->threads;
    trial->concurrent = subject->concurrent;
    trial->oracles = subject->oracles ? subject->oracles : KA_ORACLE_ALL;
    const ka_target *target = runner->target;
    bool guarded = runner->arena->file >= 0 &&
                   (target->copies ? target->follows_guards : !problem->carries_shapes);
    trial->stage = (ka_stage){problem, runner->arena, subject->pool, .margins = guarded ? 0 : ~0U};
    trial->judge = (ka_judge){problem,
                              {subject->pool, ka_rows_for(ka_cpu_simd())},
                              problem->arithmetic,
                              .extremes = subject->extremes,
                              .exact = problem->exact};
    trial->pace.timeout_s = subject->timeout_s;
    trial->pace.emulated =
        target->emulated || (subject->reference && subject->reference->target->emulated);
    trial->pace.compiles_per_shape = problem->compiles_per_shape;
    trial->user_reference.runner = subject->reference;
    trial->user_reference.pace = &trial->pace;
    if (subject->input_maker)
        trial->user_reference.maker =
            (ka_input_maker){subject->input_maker,
                             {subject->reference_problem, subject->input_maker->arena,
                              subject->pool, .margins = ~0U}};
    if (subject->reference)
        trial->user_reference.stage =
            (ka_stage){subject->reference_problem ? subject->reference_problem : problem,
                       subject->reference->arena, subject->pool, .margins = ~0U};
}

void ka_trial_close(ka_trial *trial)
{
    ka_device_stage_release(&trial->stage);
    ka_part_free(&trial->part);
    ka_task_free(&trial->task);
    ka_task_free(&trial->spare);
    ka_user_reference_free(&trial->user_reference);
    ka_evaluator_free(&trial->judge.evaluator);
}

void ka_trial_restart(ka_trial *trial)
{
    ka_runner_stop(trial->runner);
    trial->echo_count = 0;
    trial->accepted = false;
}

/* The judge's copy and the kernel's both have to fit. */
static ka_code check_memory(const ka_task *task, ka_error *error)
{
    double needed = 2 * ka_task_bytes(task);
    if (needed < 0x1p28)
        return KA_OK;
    double memory = (double)ka_memory_limit_bytes();
    if (needed > 0.9 * memory)
        return ka_fail(error, KA_NO_MEMORY,
                       "these sizes need %.3g GiB, and this machine has %.3g GiB", needed / 0x1p30,
                       memory / 0x1p30);
    return KA_OK;
}

ka_code ka_trial_draw(ka_trial *trial, ka_task *task, ka_error *error)
{
    ka_values_generate(trial->problem, task, trial->judge.evaluator.rows,
                       trial->judge.evaluator.pool);
    return trial->user_reference.runner
               ? ka_user_reference_finish_inputs(&trial->user_reference, &trial->judge, task, error)
               : KA_OK;
}

ka_code ka_trial_generate(ka_trial *trial, const ka_case *c, ka_error *error)
{
    bool ready = trial->given || (trial->generated && ka_case_same_inputs(c, &trial->last));
    trial->accepted &= ready && !trial->given;
    trial->generated = ready && !trial->given;
    trial->given = false;
    trial->last = *c;
    if (ready)
        return KA_OK;
    if (!ka_case_shape(trial->problem, &trial->last, &trial->task))
        return ka_fail(error, KA_INVALID, "%s has no case with those sizes",
                       trial->problem->op->name);
    KA_TRY(check_memory(&trial->task, error));
    KA_TRY(ka_task_allocate(&trial->task, error));
    KA_TRY(ka_trial_draw(trial, &trial->task, error));
    trial->generated = true;
    return KA_OK;
}

static void inspect_memory(ka_trial *trial, const ka_task *task, const ka_outcome *outcome,
                           ka_finding *finding)
{
    const ka_stray *stray = &outcome->stray;
    bool found = ka_word_memory(&trial->stage, task, finding);
    if (finding->fault != KA_FAULT_WRITE_OUTSIDE && stray->seen &&
        trial->stage.call.buffers[stray->buffer].data) {
        ka_word_stray_access(&trial->stage, (ka_spot){stray->buffer, stray->offset_bytes},
                             stray->wrote, finding);
    } else if (!found && outcome->breach[0]) {
        finding->fault = KA_FAULT_CONVENTION;
        ka_format(finding->message, sizeof finding->message, "%s", outcome->breach);
    } else if (!found && outcome->mode_changed[0]) {
        finding->fault = KA_FAULT_FP_MODE;
        ka_format(finding->message, sizeof finding->message,
                  "leaves the floating-point mode changed (%s)", outcome->mode_changed);
    }
}

ka_code ka_trial_invoke(ka_trial *trial, const ka_task *task, const ka_call *call, double timeout_s,
                        ka_finding *finding, ka_error *error)
{
    ka_outcome outcome;
    KA_TRY(ka_stage_call(&trial->stage, trial->runner, call, timeout_s, &outcome, error));
    trial->calls++;
    trial->call_s = outcome.busy_s;
    trial->kernel_s += outcome.busy_s;
    if (outcome.ending != KA_RETURNED) {
        ka_word_outcome(&trial->stage, &outcome, timeout_s, finding);
        return KA_OK;
    }
    if (outcome.printed_bytes && !trial->printed_bytes)
        memcpy(trial->printed, outcome.message, sizeof trial->printed);
    if (outcome.caution[0] && !trial->caution[0])
        memcpy(trial->caution, outcome.caution, sizeof trial->caution);
    trial->printed_bytes += outcome.printed_bytes;
    if (trial->oracles & KA_ORACLE_MEMORY)
        inspect_memory(trial, task, &outcome, finding);
    return KA_OK;
}

ka_code ka_trial_call_once(ka_trial *trial, const ka_task *task, const ka_case *c,
                           ka_finding *finding, ka_error *error)
{
    double timeout_s = ka_pace_timeout_s(&trial->pace, task);
    bool generated = task == &trial->task && trial->generated && !c->law;
    KA_TRY(ka_stage_prepare(&trial->stage, trial->runner, task, c, generated, timeout_s, error));
    int64_t *dims = trial->stage.call.dims;
    const int *swapped = trial->variation->swapped;
    if (swapped[0] != swapped[1]) {
        dims[swapped[0]] = task->dims[swapped[1]];
        dims[swapped[1]] = task->dims[swapped[0]];
    }
    ka_call call = trial->stage.call;
    for (int i = 0; i < call.tensor_count; i++)
        if (trial->variation->feigned_pads[i])
            call.buffers[i].strides[call.buffers[i].rank - 2] += trial->variation->feigned_pads[i];
    return ka_trial_invoke(trial, task, &call, timeout_s, finding, error);
}

ka_code ka_trial_call(ka_trial *trial, const ka_task *task, const ka_case *c, ka_finding *finding,
                      ka_error *error)
{
    KA_TRY(ka_trial_call_once(trial, task, c, finding, error));
    return finding->bad_address ? ka_trial_find_guard(trial, task, c, finding, error) : KA_OK;
}

ka_code ka_trial_judge_task(ka_trial *trial, const ka_task *task, const ka_case *c,
                            ka_finding *finding, ka_error *error)
{
    if (!(trial->oracles & KA_ORACLE_DIFFERENTIAL))
        return KA_OK;
    if (trial->user_reference.runner)
        return ka_user_reference_judge(&trial->user_reference, &trial->judge, task, c, finding,
                                       &trial->reference_failed, error);
    KA_TRY(ka_judge_task(&trial->judge, task, &finding->tally, error));
    ka_word_tally(task, finding);
    return KA_OK;
}

ka_code ka_trial_judge(ka_trial *trial, const ka_case *c, ka_finding *finding, ka_error *error)
{
    KA_TRY(ka_trial_judge_task(trial, &trial->task, c, finding, error));
    if (trial->oracles & KA_ORACLE_DIFFERENTIAL)
        ka_word_argument(trial->problem, &trial->task, finding);
    return KA_OK;
}

ka_code ka_trial_capture(ka_trial *trial, const ka_case *c, int tensor, ka_capture *capture,
                         ka_finding *finding, ka_error *error)
{
    KA_TRY(ka_capture_open(capture, &trial->task, tensor, error));
    trial->judge.capture = capture;
    ka_code code = ka_trial_judge(trial, c, finding, error);
    trial->judge.capture = NULL;
    return code;
}

ka_tally ka_trial_weigh(ka_trial *trial, double declared)
{
    ka_judge judge = trial->judge;
    judge.detailed = true;
    judge.arithmetic.declared = declared;
    ka_tally tally = {.wrong = 1};
    ka_judge_task(&judge, &trial->task, &tally, NULL);
    trial->judge.evaluator = judge.evaluator;
    return tally;
}

static uint64_t digest_outputs(const ka_task *task)
{
    uint64_t digest = 0;
    for (int i = task->signature->input_count; i < task->signature->tensor_count; i++) {
        const ka_tensor *tensor = &task->tensors[i];
        size_t bytes = tensor->present ? ka_tensor_bytes(tensor) : 0;
        for (size_t at = 0; at < bytes; at += 8) {
            uint64_t word = 0;
            memcpy(&word, (const char *)tensor->data + at, bytes - at < 8 ? bytes - at : 8);
            digest = ka_mix(digest ^ word) + KA_GOLDEN;
        }
    }
    return digest;
}

/* Calls take turns with the two poisons. */
static ka_code call_again(ka_trial *trial, const ka_case *c, int turn, ka_finding *finding,
                          ka_error *error)
{
    ka_case again = *c;
    again.poison = turn % 2 ? !c->poison : c->poison;
    return ka_trial_call(trial, &trial->task, &again, finding, error);
}

/* Where a block's scale is zero, the rest of its bytes mean nothing. */
static bool differs_only_in_idle_bytes(const ka_task *task, const ka_task *other)
{
    for (int i = task->signature->input_count; i < task->signature->tensor_count; i++) {
        const ka_tensor *ours = &task->tensors[i], *theirs = &other->tensors[i];
        if (ours->present && !ka_blocks_agree(ours->dtype, ours->data, theirs->data, ours->count))
            return false;
    }
    return true;
}

/* The call of that turn differed from the first, at this element. Four more calls tell a kernel
 * that reads garbage, whose bits follow the poison, from one whose bits follow nothing. */
static ka_code explain_difference(ka_trial *trial, const ka_case *c, int turn, int tensor,
                                  int64_t index, ka_finding *finding, ka_error *error)
{
    ka_task *task = &trial->task, *later = &trial->spare;
    KA_TRY(ka_task_copy(later, task, error));
    ka_stage_collect(&trial->stage, later);
    double values[] = {ka_tensor_get(&task->tensors[tensor], index),
                       ka_tensor_get(&later->tensors[tensor], index)};
    uint64_t seen[] = {digest_outputs(task), digest_outputs(later)};
    if (differs_only_in_idle_bytes(task, later)) {
        finding->fault = KA_FAULT_GARBAGE;
        finding->mild = "blocks whose scale is zero";
        ka_word_element(task, tensor, index, finding,
                        "starts a block that decodes rightly, but has bytes that are not set");
        return KA_OK;
    }
    bool follows_poison = turn == 1, settles = turn == 1 && !c->threads;
    for (int more = 0; more < 4 && (follows_poison || settles); more++) {
        /* Not in strict turns, or a kernel that alternates by itself would seem to follow. */
        int poison = more == 1 || more == 2;
        KA_TRY(call_again(trial, c, poison, finding, error));
        if (ka_finding_ends_case(finding))
            return KA_OK;
        ka_stage_collect(&trial->stage, later);
        uint64_t digest = digest_outputs(later);
        follows_poison &= digest == seen[poison];
        settles &= digest == seen[1];
    }
    for (int i = 0; i < 2; i++)
        values[i] = isnan(values[i]) ? NAN : values[i];
    if (ka_is_unwritten(task, trial->problem, c->poison, tensor, index) && follows_poison) {
        finding->fault = KA_FAULT_UNWRITTEN;
        ka_word_element(task, tensor, index, finding, "is never written");
    } else if (follows_poison) {
        finding->fault = KA_FAULT_GARBAGE;
        ka_word_element(task, tensor, index, finding,
                        "is %.9g or %.9g, depending on what memory held before the call", values[0],
                        values[1]);
    } else if (!trial->problem->nondeterministic) {
        finding->fault = KA_FAULT_DETERMINISM;
        finding->settles = settles;
        ka_word_element(task, tensor, index, finding,
                        "is %.9g in %s and %.9g in %s, on the same input", values[0],
                        settles ? "the first call" : "one call", values[1],
                        settles ? "later ones" : "another");
    }
    return KA_OK;
}

/* With --nondeterministic, a repeat that differs is judged as a call of its own. So it is with a
 * count of threads, since most reductions add the threads' parts as they come; that only warns. */
static ka_code repeat(ka_trial *trial, const ka_case *c, int repeats, ka_finding *finding,
                      ka_error *error)
{
    for (int turn = 1; turn <= repeats && !ka_finding_ends_case(finding); turn++) {
        int tensor;
        int64_t index;
        KA_TRY(call_again(trial, c, turn, finding, error));
        if (ka_finding_ends_case(finding) ||
            !ka_stage_find_difference(&trial->stage, &trial->task, true, &tensor, &index))
            continue;
        bool any_bits = trial->problem->nondeterministic || trial->variation->any_bits;
        if (!any_bits && !c->threads && !c->two_callers)
            return explain_difference(trial, c, turn, tensor, index, finding, error);
        ka_stage_collect(&trial->stage, &trial->task);
        KA_TRY(ka_trial_judge(trial, c, finding, error));
        if (!finding->fault && !any_bits) {
            finding->fault = KA_FAULT_DETERMINISM;
            finding->mild = "several threads";
            ka_word_element(&trial->task, tensor, index, finding,
                            "varies from call to call, within its bound; pass --nondeterministic "
                            "if the order of summing is meant to vary");
        }
    }
    return KA_OK;
}

/* A wrong value may be only the symptom of a fault in memory, which says more. */
static ka_code look_behind(ka_trial *trial, const ka_case *c, ka_finding *finding, ka_error *error)
{
    ka_finding deeper = {.spot.buffer = -1, .index = -1, .tally = finding->tally};
    int tensor;
    int64_t index;
    KA_TRY(call_again(trial, c, 1, &deeper, error));
    if (!ka_finding_ends_case(&deeper) &&
        ka_stage_find_difference(&trial->stage, &trial->task, true, &tensor, &index))
        KA_TRY(explain_difference(trial, c, 1, tensor, index, &deeper, error));
    if (deeper.fault == KA_FAULT_DETERMINISM) {
        /* The value is wrong by any standard, so --nondeterministic would be no answer. */
        finding->unsteady = true;
        finding->settles = deeper.settles;
    } else if (deeper.fault && !deeper.mild) {
        *finding = deeper;
    }
    return KA_OK;
}

void ka_trial_echo(ka_trial *trial, const ka_case *c, uint64_t digest, ka_finding *finding)
{
    if (!(trial->oracles & KA_ORACLE_MEMORY) || trial->problem->nondeterministic)
        return;
    for (int i = 0; i < trial->echo_count; i++) {
        if (trial->echoes[i].seed != c->seed)
            continue;
        if (trial->echoes[i].digest != digest) {
            finding->fault = KA_FAULT_DETERMINISM;
            ka_format(finding->message, sizeof finding->message,
                      "the same input gives other bits than it did before");
        }
        trial->echoes[i] = trial->echoes[--trial->echo_count];
        return;
    }
    if (trial->echo_count < KA_ECHOES) {
        trial->echoes[trial->echo_count].seed = c->seed;
        trial->echoes[trial->echo_count++].digest = digest;
    }
}

static void note_pace(ka_trial *trial, double first_s, double call_s)
{
    trial->pace.preparing_s += first_s - call_s;
    ka_pace_record(&trial->pace, &trial->task, call_s + trial->user_reference.call_s);
}

/* A first call at new sizes may have compiled or planned, which says nothing of how slow the kernel
 * is. The call that tells is neither judged nor counted: whether it is made depends on the clock.
 */
static ka_code learn_pace(ka_trial *trial, const ka_case *c, double first_s, ka_error *error)
{
    double call_s = fmin(first_s, trial->call_s);
    if (!c->repeats && trial->paces && ka_pace_is_surprising(&trial->pace, &trial->task, call_s)) {
        ka_finding unheeded = {.spot.buffer = -1, .index = -1};
        KA_TRY(ka_trial_call_once(trial, &trial->task, c, &unheeded, error));
        trial->calls--;
        call_s = ka_finding_ends_case(&unheeded) ? call_s : fmin(call_s, trial->call_s);
    }
    note_pace(trial, first_s, call_s);
    return KA_OK;
}

static ka_code run_plain(ka_trial *trial, const ka_case *c, ka_finding *finding, ka_error *error)
{
    int tensor;
    int64_t index;
    bool memory = trial->oracles & KA_ORACLE_MEMORY;
    KA_TRY(ka_trial_call(trial, &trial->task, c, finding, error));
    if (ka_finding_ends_case(finding))
        return KA_OK;
    double first_s = trial->call_s;

    /* Another layout of the same inputs nearly always gives the bits that were just accepted. */
    if (trial->accepted &&
        !ka_stage_find_difference(&trial->stage, &trial->task, true, &tensor, &index)) {
        finding->tally = trial->accepted_tally;
    } else {
        trial->accepted = false;
        ka_stage_collect(&trial->stage, &trial->task);
        KA_TRY(ka_trial_judge(trial, c, finding, error));
    }
    if (finding->fault && !finding->mild) {
        if (memory && !trial->variation->brief)
            KA_TRY(look_behind(trial, c, finding, error));
        /* A kernel that is wrong at every size has no other way to show how slow it is. */
        note_pace(trial, first_s, fmin(first_s, trial->call_s));
        return KA_OK;
    }

    ka_finding judged = *finding;
    finding->fault = KA_FAULT_NONE;
    finding->mild = NULL;
    KA_TRY(repeat(trial, c, memory || trial->problem->nondeterministic ? c->repeats : 0, finding,
                  error));
    if (!finding->fault && c->kind == KA_CASE_ECHO)
        ka_trial_echo(trial, c, digest_outputs(&trial->task), finding);
    if (!finding->fault)
        *finding = judged;
    trial->accepted = !ka_finding_ends_case(finding);
    trial->accepted_tally = finding->tally;
    return trial->accepted ? learn_pace(trial, c, first_s, error) : KA_OK;
}

/* A plain f32 total stalls past 2^24 terms. That many rows are common, so a sum across them has to
 * be right. One row of that length is not, unless the user has named such sizes. */
static bool sums_a_vast_row(const ka_trial *trial, const ka_case *c, const ka_finding *finding)
{
    const ka_problem *problem = trial->problem;
    bool vast = false, reals = true;
    for (int dim = 0; dim < problem->signature.dim_count; dim++)
        vast |= c->dims[dim] > KA_F32_INTEGERS && !problem->dims[dim].sizes.stated &&
                ka_problem_is_along_rows(problem, dim);
    for (int i = problem->signature.input_count; i < problem->signature.tensor_count; i++)
        reals &= ka_dtype_is_real(problem->tensors[i].dtype) || i != finding->tally.worst.tensor;
    return vast && reals && trial->user_reference.runner && finding->fault == KA_FAULT_VALUE;
}

/* On some inputs, trouble of any kind only warns. */
static void soften(const ka_trial *trial, const ka_case *c, ka_finding *finding)
{
    const ka_problem *problem = trial->problem;
    bool lost = finding->tally.lost && ka_fault_is_numeric(finding->fault);
    finding->mild = lost ? NULL : finding->mild;
    /* In the caller's own process, a ruined context ends the check whatever the inputs were. */
    if (finding->ruinous && !ka_runner_is_isolated(trial->runner))
        return;
    if (finding->fault == KA_FAULT_CONVENTION)
        return;
    if (ka_case_has_views(problem, c) && finding->fault == KA_FAULT_EXCEPTION &&
        !finding->ruinous) {
        finding->fault = KA_FAULT_NONE;
        finding->declined = true;
        ka_format(finding->message, sizeof finding->message,
                  "it refuses sliced or transposed views");
    } else if (c->two_callers && !trial->concurrent) {
        finding->mild =
            "calls from two threads at once, on separate data (--concurrent fails this)";
    } else if (finding->spinning && c->threads > KA_USUAL_THREADS && !trial->pinned_threads) {
        finding->mild = "many threads, which may only be spinning for want of a core";
    } else if (problem->strict) {
        finding->mild = NULL;
    } else if (c->values->traits & KA_PATTERN_SOFT && !lost) {
        finding->mild = finding->mild ? finding->mild : c->values->looks;
    } else if (sums_a_vast_row(trial, c, finding)) {
        finding->mild = "rows of more than 2^24 terms";
    } else if (ka_case_reaches_far(c)) {
        finding->mild = "offsets past 2^31";
    } else if (ka_case_has_views(problem, c) && !problem->strict_views && !finding->mild) {
        finding->mild = ka_views_words;
    }
}

/* If so, this gives the trial's task the case's shape and no data. */
static bool begins_sampling(ka_trial *trial, const ka_case *c, ka_code *code, ka_error *error)
{
    ka_user_reference *reference = &trial->user_reference;
    if (!trial->may_sample || !trial->runner->target->has_store || trial->given || c->law ||
        c->kind > KA_CASE_ECHO || !(trial->oracles & KA_ORACLE_DIFFERENTIAL))
        return false;
    ka_case shaped = *c;
    ka_task whole = {0};
    if (!ka_case_shape(trial->problem, &shaped, &whole) || !ka_task_is_large(&whole) ||
        !ka_device_stage_suits(&trial->stage, trial->runner, &whole, c) ||
        !ka_trial_stays_on_devices(trial, &whole, c))
        return false;
    /* Only setting a stage shows whether its device can run the store's kernels. */
    ka_task unfetched = ka_task_unfetched(&whole, &(ka_excerpt){0});
    double timeout_s = ka_pace_timeout_s(&trial->pace, &whole);
    if (!trial->stage.runner)
        *code =
            ka_stage_prepare(&trial->stage, trial->runner, &unfetched, c, true, timeout_s, error);
    if (*code == KA_OK && !reference->stage.runner)
        *code = ka_stage_prepare(&reference->stage, reference->runner, &unfetched, &(ka_case){0},
                                 true, timeout_s, error);
    if (*code != KA_OK || trial->stage.refused || reference->stage.refused)
        return false;
    ka_task_free(&trial->task);
    trial->task = whole;
    trial->last = shaped;
    trial->generated = trial->accepted = false;
    return true;
}

static ka_code run_kind(ka_trial *trial, const ka_case *c, ka_finding *finding, ka_error *error)
{
    ka_code code = KA_OK;
    if ((trial->sampled = begins_sampling(trial, c, &code, error)))
        return ka_trial_sampled(trial, c, finding, error);
    KA_TRY(code);
    KA_TRY(ka_trial_generate(trial, c, error));
    if (c->law)
        KA_TRY(ka_trial_law(trial, c, finding, error));
    else if (c->kind == KA_CASE_ROUNDING)
        KA_TRY(ka_trial_rounding(trial, c, finding, error));
    else if (c->kind == KA_CASE_STRETCHED)
        KA_TRY(ka_trial_stretched(trial, c, finding, error));
    else if (c->kind == KA_CASE_SPREAD)
        KA_TRY(ka_trial_spread(trial, c, finding, error));
    else
        KA_TRY(run_plain(trial, c, finding, error));
    return KA_OK;
}

static ka_code run_once(ka_trial *trial, const ka_case *c, ka_finding *finding, ka_error *error)
{
    *finding = (ka_finding){.spot.buffer = -1, .index = -1};
    KA_TRY(run_kind(trial, c, finding, error));
    /* What was judged is not the kernel's output if its process ended while that was fetched. */
    const ka_outcome *lost = &trial->stage.lost;
    if (lost->ending == KA_ABORTED)
        return ka_fail(error, KA_CANCELLED, "%s", lost->message);
    if (lost->ending) {
        *finding = (ka_finding){.spot.buffer = -1, .index = -1};
        ka_word_outcome(&trial->stage, lost, ka_pace_timeout_s(&trial->pace, &trial->task),
                        finding);
    }
    return KA_OK;
}

static void vary(ka_trial *trial, const ka_variation *variation)
{
    trial->variation = variation;
    trial->stage.clean = variation->clean;
    trial->stage.problem = variation->promises ? variation->promises : trial->problem;
    trial->judge.detailed = variation->detailed;
}

ka_code ka_trial_run(ka_trial *trial, const ka_case *c, const ka_variation *variation,
                     ka_finding *finding, ka_error *error)
{
    bool given = trial->given;
    vary(trial, variation ? variation : &unvaried);
    ka_runner_use_threads(trial->runner, c->threads ? c->threads : ka_trial_usual_threads(trial));
    ka_code code = c->threads || c->two_callers
                       ? ka_trial_threads(trial, c, run_once, finding, error)
                       : run_once(trial, c, finding, error);
    /* A kill is the kernel's doing, as when it exhausts memory, only if it comes again. */
    if (code == KA_OK && finding->killed) {
        trial->given = given;
        code = run_once(trial, c, finding, error);
    }
    vary(trial, &unvaried);
    if (finding->fault)
        soften(trial, c, finding);
    return code;
}
