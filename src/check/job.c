#include "check/job.h"

#include "base/file.h"
#include "check/exhaustive.h"
#include "check/inputs.h"
#include "check/mpfr.h"
#include "check/overwrites.h"
#include "check/sanitize.h"
#include "check/saved.h"
#include "check/steered.h"
#include "check/vector_lengths.h"
#include "check/workloads.h"
#include "target/function.h"
#include "target/memo.h"

#include <stdlib.h>

/* Ctrl-C waits until both compilers have removed their temporary files. */
static ka_code build_side(ka_side *side, ka_error *error)
{
    if (!side->steered || !ka_head_start_suits(&side->source))
        return ka_target_build(&side->source, &side->problem, &side->target, error);
    sigset_t mask;
    ka_interrupts_hold(&mask);
    ka_head_start_begin(&side->head_start, &side->source, &side->problem);
    ka_code code = ka_target_build(&side->source, &side->problem, &side->target, error);
    if (code != KA_OK)
        ka_head_start_cancel(&side->head_start);
    ka_interrupts_release(&mask);
    return code;
}

ka_code ka_side_open(ka_side *side, ka_source spec, const ka_promises *promises,
                     const char *program, ka_error *error)
{
    bool given = side->target.kernel != NULL;
    side->promises = *promises;
    spec.promises = &side->promises;
    spec.program = program;
    if (given && spec.sandbox)
        return ka_fail(error, KA_INVALID, "--sandbox cannot confine a function of this program");
    KA_TRY(given ? ka_function_survey(promises, &side->usage, error)
                 : ka_source_open(&side->source, &spec, &side->usage, error));
    KA_TRY(ka_problem_init(&side->problem, promises, &side->usage, error));
    if (!given)
        KA_TRY(build_side(side, error));
    KA_TRY(ka_arena_open(&side->arena, !given, error));
    side->open = true;
    side->runner = (ka_runner){.target = &side->target, .arena = &side->arena, .program = program};
    return KA_OK;
}

/* Both must take the same dimensions, attributes and optional tensors. */
static ka_code match_sides(const ka_side *candidate, const ka_side *other, ka_error *error)
{
    const ka_problem *ours = &candidate->problem, *theirs = &other->problem;
    const char *name = NULL;
    for (int i = 0; i < ours->signature.dim_count; i++)
        if (ka_problem_varies(ours, i) && theirs->dims[i].omitted)
            name = ours->signature.dims[i];
    /* A --param may be the kernel's alone, as the size of a tile is. */
    for (int i = ours->param_count; i < ours->attr_count; i++)
        if (ours->attrs[i].varies && !theirs->attrs[i].varies)
            name = ours->op->attrs[i].name;
    if (name)
        return ka_fail(
            error, KA_INVALID,
            "the kernel takes %s, but the reference does not; name it in both, or pin it with "
            "--set %s=VALUE",
            name, name);
    for (int i = 0; i < ours->signature.tensor_count; i++)
        if (ours->tensors[i].present != theirs->tensors[i].present)
            return ka_fail(
                error, KA_INVALID,
                "only one of the kernel and the reference takes %s; name it in both, or in neither",
                ours->signature.tensors[i].name);
    return KA_OK;
}

static ka_code open_input_maker(ka_job *job, ka_source spec, ka_error *error)
{
    ka_side *side = &job->input_maker;
    spec.promises = &job->reference.promises;
    spec.line = spec.promises->make_inputs;
    spec.line_flag = "make-inputs";
    spec.setup = spec.teardown = spec.workspace = spec.prepare = NULL;
    spec.built = true;
    spec.makes_inputs = true;
    spec.program = job->program;
    KA_TRY(ka_source_open(&side->source, &spec, &side->usage, error));
    KA_TRY(ka_target_build(&side->source, &job->reference.problem, &side->target, error));
    KA_TRY(ka_arena_open(&side->arena, true, error));
    side->open = true;
    side->runner =
        (ka_runner){.target = &side->target, .arena = &side->arena, .program = job->program};
    job->request.subject.input_maker = &side->runner;
    return KA_OK;
}

void ka_side_close(ka_side *side)
{
    ka_head_start_cancel(&side->head_start);
    if (side->open) {
        ka_runner_stop(&side->runner);
        ka_memo_detach(&side->runner);
        ka_arena_close(&side->arena);
    }
    side->open = false;
    ka_target_free(&side->target);
    ka_strings_free(&side->usage.names);
    ka_source_free(&side->source);
}

static ka_code read_cases(ka_job *job, ka_error *error)
{
    ka_strings saved = {0};
    const char *folder = job->spec.load_folder;
    const ka_strings *texts = folder ? &saved : &job->spec.cases;
    ka_code code = folder ? ka_saved_read_cases(folder, &saved, error) : KA_OK;
    for (int i = 0; code == KA_OK && i < texts->count; i++) {
        ka_case c;
        code = ka_case_parse(&job->candidate.problem, texts->items[i], &c, error);
        if (code == KA_OK && !ka_case_list_add(&job->cases, &c))
            code = ka_fail_memory(error);
    }
    ka_strings_free(&saved);
    return code;
}

ka_code ka_job_set_command(ka_job *job, const ka_settings *settings, const ka_strings *files,
                           ka_error *error)
{
    static const char *const choosers[] = {"effort",       "budget",     "seed",     "save",
                                           "case",         "load",       "backward", "vector-bits",
                                           "no-diagnosis", "exhaustive", "trace",    NULL};
    if (job->unrepeatable)
        return KA_OK;
    ka_text_free(&job->command);
    ka_command_write(&job->command, job->program_name, "check", files, settings,
                     ka_check_option_groups, choosers);
    return job->command.failed ? ka_fail_memory(error) : KA_OK;
}

static void write_replay(const ka_job *job, ka_failure *failure)
{
    ka_text *replay = &failure->replay;
    ka_text_add(replay, ka_text_string(&job->command));
    if (job->candidate.runner.vector_bits)
        ka_text_printf(replay, " --vector-bits %d", job->candidate.runner.vector_bits);
    if (failure->elusive) {
        ka_text_printf(replay, " --seed %llu --effort %s", (unsigned long long)job->request.seed,
                       ka_effort_names[job->request.effort]);
    } else if (job->spec.load_folder) {
        ka_text_add(replay, " --load ");
        ka_text_add_shell_word(replay, job->spec.load_folder);
    } else {
        for (int i = 0; i < failure->cases.count; i++) {
            ka_text_add(replay, " --case ");
            ka_text_add_shell_word(replay, failure->cases.items[i]);
        }
    }
}

static ka_code follow_up(const void *owner, ka_trial *trial, const ka_case *cases, int count,
                         ka_check_result *result, ka_error *error)
{
    const ka_job *job = owner;
    for (int i = 0; job->command.length && i < result->failure_count; i++) {
        write_replay(job, &result->failures[i]);
        if (result->failures[i].replay.failed)
            return ka_fail_memory(error);
    }
    if (job->spec.save_folder)
        KA_TRY(ka_saved_write(trial, job->spec.save_folder, result, error));
    return job->spec.kernel.sanitize
               ? ka_sanitize(trial, job->command.data, cases, count, result, error)
               : KA_OK;
}

ka_code ka_job_open_spec(ka_job *job, ka_check_spec spec, ka_error *error)
{
    job->spec = spec;
    spec.run.observe = job->request.observe;
    spec.run.context = job->request.context;
    spec.run.follow_up = follow_up;
    spec.run.owner = job;
    job->request = spec.run;
    spec.kernel.kind = spec.reference.kind = job->kind;
    spec.kernel.has_reference = spec.reference.line != NULL;

    ka_subject *subject = &job->request.subject;
    KA_TRY(ka_side_open(&job->candidate, spec.kernel, &spec.promises, job->program, error));
    KA_TRY(ka_inputs_read(&job->candidate.problem, &spec.input_files, error));
    subject->problem = &job->candidate.problem;
    subject->candidate = &job->candidate.runner;
    if (subject->problem->op->forward && !spec.reference.line)
        ka_source_define(&spec.reference, subject->problem);
    if (spec.reference.line) {
        KA_TRY(ka_side_open(&job->reference, spec.reference, &spec.promises, job->program, error));
        KA_TRY(match_sides(&job->candidate, &job->reference, error));
        job->reference.problem.examples = subject->problem->examples;
        job->reference.problem.example_count = subject->problem->example_count;
        subject->reference = &job->reference.runner;
        ka_memo_attach(subject->reference, &job->reference.source, &job->reference.problem,
                       job->request.seed);
        subject->reference_problem = &job->reference.problem;
        if (spec.promises.make_inputs)
            KA_TRY(open_input_maker(job, spec.reference, error));
    }
    if (!spec.reference.line)
        KA_TRY(ka_mpfr_adopt(&job->candidate.problem, error));
    if (spec.exhaustive)
        KA_TRY(ka_exhaustive_admit(subject->problem, error));
    if (subject->oracles == (KA_ORACLE_LAWS | KA_ORACLE_MEMORY) && !subject->problem->op->laws)
        return ka_fail(error, KA_INVALID, "--oracle laws: kassay knows no laws of %s",
                       subject->problem->op->name);
    job->rungs = (ka_rungs){spec.kernel.outline,
                            &job->spec.promises,
                            {&job->candidate.usage, &job->reference.usage},
                            &job->command};
    subject->pool = job->single_thread ? NULL : ka_pool_new(0);
    return read_cases(job, error);
}

ka_code ka_settings_expand_writes(ka_settings *settings, const ka_strings *files,
                                  const char *program, ka_error *error)
{
    ka_check_spec spec;
    KA_TRY(ka_check_spec_read(&spec, settings, files, error));
    if (!spec.promises.writes.count || !spec.promises.signature || !spec.reference.line ||
        spec.kernel.problem_file)
        return KA_OK;
    ka_side *side = calloc(1, sizeof *side);
    if (!side)
        return ka_fail_memory(error);
    ka_text signature = {0};
    ka_text_add(&signature, spec.promises.signature);
    size_t length = signature.length;
    spec.reference.gradients = false;
    ka_code code = ka_side_open(side, spec.reference, &spec.promises, program, error);
    if (code == KA_OK)
        code = ka_overwrites_find(&side->problem, &side->runner, &signature, error);
    ka_side_close(side);
    free(side);
    if (code == KA_OK && signature.length > length)
        code = ka_settings_add(settings, "signature", signature.data, error);
    ka_text_free(&signature);
    return code;
}

void ka_check_spec_outline(ka_check_spec *spec, const ka_outline *outline)
{
    if (!outline->answer)
        return;
    spec->kernel.outline = spec->reference.outline = outline;
    spec->promises.described = &outline->rungs[KA_RUNG_OWN].op;
    spec->promises.signature = spec->promises.described->signature;
}

ka_code ka_job_open(ka_job *job, const ka_settings *settings, const ka_strings *files,
                    ka_error *error)
{
    ka_check_spec spec;
    job->settings.groups = settings->groups;
    KA_TRY(ka_settings_inherit(&job->settings, settings, error));
    KA_TRY(ka_settings_expand_problem(&job->settings, files, "reference", &job->outline, error));
    KA_TRY(ka_settings_expand_writes(&job->settings, files, job->program, error));
    KA_TRY(ka_check_spec_read(&spec, &job->settings, files, error));
    ka_check_spec_outline(&spec, &job->outline);
    job->candidate.steered = !spec.unsteered && !spec.cases.count && !spec.load_folder;
    KA_TRY(ka_job_open_spec(job, spec, error));
    KA_TRY(ka_job_set_command(job, settings, files, error));
    if (!spec.backward || spec.kernel.gradients)
        return KA_OK;

    ka_job *pass = job->gradient_pass = calloc(1, sizeof *pass);
    if (!pass)
        return ka_fail_memory(error);
    pass->program = job->program;
    pass->single_thread = job->single_thread;
    pass->request.observe = job->request.observe;
    pass->request.context = job->request.context;
    if (job->command.length)
        ka_text_printf(&pass->command, "%s --gradients", job->command.data);
    return pass->command.failed ? ka_fail_memory(error)
                                : ka_job_open_spec(pass, ka_check_spec_of_gradients(spec), error);
}

ka_code ka_job_run(ka_job *job, ka_check_result *result, ka_error *error)
{
    ka_replay_source replay = ka_replay_source_of(&job->cases, job->spec.load_folder);
    ka_plan_source plan = ka_plan_source_of(job->request.effort, job->request.seed);
    /* The gradients get half of a budget, and whatever the first pass leaves. */
    if (job->gradient_pass) {
        job->request.deadline_s = ka_now_s() + job->request.budget_s / 2;
        job->gradient_pass->request.deadline_s = ka_now_s() + job->request.budget_s;
    }
    const ka_source *steered = job->spec.unsteered ? NULL : &job->candidate.source;
    ka_code code =
        job->cases.count ? ka_check_run(&job->request, &replay.list.source, result, error)
        : ka_outline_has_workloads(job->rungs.outline)
            ? ka_workloads_run(&job->rungs, &job->request, &job->candidate.source, result, error)
        : job->rungs.outline ? ka_rungs_run(&job->rungs, &job->request, result, error)
                             : ka_check_steered(&job->request, steered, &job->candidate.head_start,
                                                &plan.source, result, error);
    ka_plan_free(&plan.plan);
    result->sandboxed = job->spec.kernel.sandbox;
    if (code == KA_OK && !job->cases.count && !job->rungs.outline)
        code = ka_vector_lengths_check(&job->request, result, error);
    if (code == KA_OK && !job->cases.count)
        code = ka_inputs_check(&job->request, result, error);
    if (code == KA_OK && !job->cases.count && job->spec.exhaustive)
        code = ka_exhaustive_check(&job->request, result, error);
    if (code != KA_OK || !job->gradient_pass || result->failure_count)
        return code;
    ka_runner_stop(&job->candidate.runner);
    ka_check_result more;
    code = ka_job_run(job->gradient_pass, &more, error);
    ka_code merged =
        ka_result_merge(result, &more, KA_PASS_GRADIENTS, code == KA_OK ? error : NULL);
    return code == KA_OK ? merged : code;
}

ka_code ka_job_bring_in(ka_job *job, ka_error *error)
{
    ka_target *target = &job->candidate.target;
    if (target->command.count)
        return ka_fail(error, KA_INVALID,
                       "--in-process: this kind of kernel needs a process of its own");
    return target->kernel
               ? KA_OK
               : ka_target_load(target->kind, target->arguments.items, &target->kernel, error);
}

void ka_job_close(ka_job *job)
{
    if (job->gradient_pass)
        ka_job_close(job->gradient_pass);
    free(job->gradient_pass);
    job->gradient_pass = NULL;
    ka_inputs_free(&job->candidate.problem);
    ka_side_close(&job->candidate);
    ka_side_close(&job->reference);
    ka_side_close(&job->input_maker);
    ka_pool_free(job->request.subject.pool);
    job->request.subject.pool = NULL;
    free(job->cases.cases);
    job->cases = (ka_case_list){0};
    ka_text_free(&job->command);
    ka_settings_free(&job->settings);
    ka_outline_free(&job->outline);
    free(job->rungs.problems);
    job->rungs = (ka_rungs){0};
}
