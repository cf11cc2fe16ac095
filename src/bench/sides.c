#include "bench/sides.h"

#include "target/threads.h"
#include <unistd.h>

const ka_option_group ka_baseline_options = {
    "The kernel to beat (each option defaults to the candidate's)",
    (const ka_option[]){
        {"baseline", "LINE", "a line that calls it; without this, one kernel is timed"},
        {"baseline-rev", "REVISION",
         "build it from that git revision; its line defaults to the call"},
        {"baseline-source", "FILE", "its source", KA_OPTION_REPEATS | KA_OPTION_PATH},
        {"baseline-cflags", "FLAGS", "its compiler flags"},
        {"baseline-libs", "FLAGS", "its linker flags"},
        {"baseline-include", "HEADER", "a header that it needs", KA_OPTION_REPEATS},
        {"baseline-cc", "COMPILER", "its compiler"},
        {"baseline-compile-commands", "PATH", "its compile_commands.json", KA_OPTION_PATH},
        {"baseline-build", "COMMAND", "what makes its library"},
        {"baseline-setup", "LINE", "its setup"},
        {"baseline-teardown", "LINE", "its teardown"},
        {"baseline-prepare", "LINE", "its packing"},
        {"baseline-workspace", "BYTES", "its workspace"},
        {"baseline-global", "SIZES", "its work-items"},
        {"baseline-local", "SIZES", "its work-group"},
        {"baseline-device", "WHICH", "its device"},
        {"baseline-framework", "NAME", "whose tensors it takes"},
        {0},
    },
};

const ka_option_group ka_backward_options = {
    "The backward pass, in the names of OP_backward",
    (const ka_option[]){
        {"backward-call", "LINE", "adds the backward and full modes"},
        {"backward-setup", "LINE", "its setup"},
        {"backward-teardown", "LINE", "its teardown"},
        {"backward-workspace", "BYTES", "its workspace"},
        {"baseline-backward-call", "LINE", "the baseline's backward pass"},
        {"baseline-backward-setup", "LINE", "its setup; each of these defaults to the candidate's"},
        {"baseline-backward-teardown", "LINE", "its teardown"},
        {"baseline-backward-workspace", "BYTES", "its workspace"},
        {0},
    },
};

static const char *const line_flags[2][2] = {{"call", "baseline"},
                                             {"backward-call", "baseline-backward-call"}};

const char *ka_side_title(int pass, int party)
{
    static const char *const titles[2][2] = {
        {"the candidate", "the baseline"},
        {"the candidate's backward kernel", "the baseline's backward kernel"}};
    return titles[pass][party != KA_CANDIDATE];
}

static ka_code find_ops(const char *name, const ka_op *ops[2], ka_error *error)
{
    if (!name)
        return ka_fail(error, KA_INVALID, "a backward pass needs a built-in --op");
    char backward[128];
    ka_format(backward, sizeof backward, "%s_backward", name);
    KA_TRY(ka_op_find(name, &ops[KA_FORWARD], error));
    if (ka_op_find(backward, &ops[KA_BACKWARD], NULL) != KA_OK)
        return ka_fail(error, KA_INVALID,
                       "%s has no backward operator; 'kassay ops' lists those that have", name);
    return KA_OK;
}

static bool knows(const ka_op *op, const char *assignment)
{
    char name[KA_NAME_SIZE];
    ka_signature signature;
    ka_blanks_skip(&assignment);
    return ka_name_read(&assignment, name) &&
           ka_signature_parse(op->signature, &signature, NULL) == KA_OK &&
           (ka_signature_tensor(&signature, name) >= 0 || ka_op_attr(op, name) >= 0);
}

/* Leaves out each NAME=VALUE that only the other pass knows. What remains is added to `kept`. */
static void keep_own(ka_strings *list, const char *separator, const ka_op *ours, const ka_op *other,
                     ka_strings *kept)
{
    for (int i = 0; i < list->count; i++) {
        const char *text = list->items[i];
        for (size_t length; *text; text += length + (text[length] != '\0')) {
            char item[1024];
            length = strcspn(text, separator);
            ka_format(item, sizeof item, "%.*s", (int)length, text);
            if (knows(ours, item) || !knows(other, item))
                ka_strings_add(kept, item);
        }
    }
    *list = *kept;
}

static bool goes_back(const ka_settings *all)
{
    const char *rev = ka_settings_get(all, "baseline-rev");
    return rev && *rev;
}

/* At another revision, the line need not be given again. */
static ka_code read_baseline(ka_source *kernel, const ka_settings *all, int pass, ka_error *error)
{
    const char *candidates = kernel->line;
    KA_TRY(ka_source_read(kernel, all, line_flags[pass][KA_BASELINE],
                          pass == KA_FORWARD ? "baseline-" : "baseline-backward-", error));
    kernel->line = kernel->line || !goes_back(all) ? kernel->line : candidates;
    return KA_OK;
}

/* Turns the candidate's forward check into that of another kernel, which borrows from `kept`. The
 * reference stays the candidate's. */
static ka_code derive(ka_check_spec *spec, const ka_settings *all, int pass, int party,
                      ka_strings kept[KA_NAMING_LISTS], ka_error *error)
{
    ka_source *kernel = &spec->kernel;
    ka_promises *promises = &spec->promises;
    kernel->compared = goes_back(all);
    kernel->built = pass == KA_BACKWARD || (party == KA_BASELINE && !kernel->rev &&
                                            !ka_settings_get(all, "baseline-build"));
    spec->reference.built |= pass || party;
    if (party == KA_BASELINE)
        KA_TRY(read_baseline(kernel, all, KA_FORWARD, error));
    if (spec->backward && pass == KA_BACKWARD)
        *spec = ka_check_spec_of_gradients(*spec);
    if (!ka_settings_get(all, line_flags[KA_BACKWARD][KA_CANDIDATE]))
        return KA_OK;

    const ka_op *ops[2];
    KA_TRY(find_ops(promises->op, ops, error));
    keep_own(&promises->dtypes, ",", ops[pass], ops[!pass], &kept[0]);
    keep_own(&promises->ranges, "", ops[pass], ops[!pass], &kept[1]);
    keep_own(&promises->pins, "", ops[pass], ops[!pass], &kept[2]);
    if (kept[0].failed || kept[1].failed || kept[2].failed)
        return ka_fail_memory(error);
    if (pass == KA_FORWARD)
        return KA_OK;
    promises->op = ops[pass]->name;
    promises->inplace = false;
    promises->kept = spec->input_files = (ka_strings){0};
    kernel->setup = kernel->teardown = kernel->workspace = kernel->prepare = NULL;
    spec->reference.line = NULL;
    KA_TRY(ka_source_read(kernel, all, line_flags[pass][KA_CANDIDATE], "backward-", error));
    return party == KA_BASELINE ? read_baseline(kernel, all, pass, error) : KA_OK;
}

/* The arguments with which `kassay check` would do the same. */
static ka_code describe(const ka_check_spec *spec, const ka_settings *all, ka_settings *own,
                        ka_strings *files, ka_error *error)
{
    static const ka_option_group *const shared[] = {&ka_problem_options, &ka_run_options,
                                                    &ka_thread_options, NULL};
    const ka_promises *promises = &spec->promises;
    const struct {
        const char *option;
        ka_strings values;
    } derived[] = {
        {"op", {(char *[]){(char *)promises->op}, promises->op != NULL}},
        {"inplace", {(char *[]){"true"}, promises->inplace}},
        {"dtype", promises->dtypes},
        {"range", promises->ranges},
        {"set", promises->pins},
    };
    *own = (ka_settings){shared};
    KA_TRY(ka_settings_inherit(own, all, error));
    own->groups = ka_check_option_groups;
    for (int i = 0; i < KA_COUNT(derived); i++) {
        ka_settings_remove(own, derived[i].option);
        for (int j = 0; j < derived[i].values.count; j++)
            KA_TRY(ka_settings_add(own, derived[i].option, derived[i].values.items[j], error));
    }
    const ka_source *kernel = &spec->kernel,
                    operands = {.files = kernel->files, .sanitize = kernel->sanitize};
    KA_TRY(ka_source_write(kernel, &operands, "call", "", own, error));
    if (spec->reference.line)
        KA_TRY(ka_source_write(&spec->reference, kernel, "reference", "reference-", own, error));
    for (int i = 0; i < kernel->files.count; i++)
        if (*kernel->files.items[i])
            ka_strings_add(files, kernel->files.items[i]);
    return files->failed ? ka_fail_memory(error) : KA_OK;
}

static ka_code limit_threads(ka_target *target, int threads, ka_error *error)
{
    ka_strings env = {0};
    ka_threads_environment(target->env.items, threads, false, &env);
    ka_strings_free(&target->env);
    target->env = env;
    return env.failed ? ka_fail_memory(error) : KA_OK;
}

ka_code ka_side_derive(const ka_settings *all, const ka_strings *files, ka_party party,
                       ka_settings *own, ka_strings *sources, ka_error *error)
{
    ka_check_spec spec;
    ka_strings kept[KA_NAMING_LISTS] = {{0}};
    KA_TRY(ka_check_spec_read(&spec, all, files, error));
    ka_code code = derive(&spec, all, KA_FORWARD, (int)party, kept, error);
    if (code == KA_OK)
        code = describe(&spec, all, own, sources, error);
    for (int i = 0; i < KA_NAMING_LISTS; i++)
        ka_strings_free(&kept[i]);
    return code;
}

static ka_code open_side(ka_bench_job *bench, ka_check_spec spec, int pass, int party,
                         ka_error *error)
{
    ka_job *job = &bench->jobs[pass][party];
    const ka_source *first = &bench->jobs[pass][KA_CANDIDATE].spec.kernel;
    KA_TRY(derive(&spec, &bench->implied, pass, party, bench->naming[pass][party], error));
    /* The option's name is part of the build, and one kernel on both sides must stay one build. */
    if (spec.kernel.line && first->line && strcmp(spec.kernel.line, first->line) == 0)
        spec.kernel.line_flag = first->line_flag;
    job->program = bench->program;
    job->program_name = bench->program_name;

    ka_settings own = {0};
    ka_strings files = {0};
    ka_code code = ka_job_open_spec(job, spec, error);
    if (code == KA_OK)
        code = describe(&spec, &bench->implied, &own, &files, error);
    if (code == KA_OK)
        code = ka_job_set_command(job, &own, &files, error);
    ka_settings_free(&own);
    ka_strings_free(&files);
    if (code != KA_OK && (pass || party))
        ka_error_prefix(error, "%s", ka_side_title(pass, party));
    return code;
}

static bool is_given(const ka_bench_job *job, const ka_settings *all, int pass, int party)
{
    return job->jobs[pass][party].candidate.target.kernel ||
           ka_settings_get(all, line_flags[pass][party]) ||
           (party == KA_BASELINE && goes_back(all)) ||
           (pass == KA_BACKWARD && ka_settings_flag(all, "backward"));
}

/* An option for a kernel that is not there would otherwise be passed over in silence. */
static ka_code check_lineup(const ka_bench_job *job, const ka_settings *all, ka_lineup lineup,
                            ka_error *error)
{
    for (int i = 0; i < all->count; i++) {
        const char *name = all->items[i].option->name;
        if (lineup.sides == 1 && strstr(name, "baseline-") && strcmp(name, "baseline-rev") != 0)
            return ka_fail(error, KA_INVALID, "--%s needs --baseline", name);
        if (lineup.passes == 1 && strstr(name, "backward-"))
            return ka_fail(error, KA_INVALID, "--%s needs --backward-call", name);
        if (ka_settings_flag(all, "backward") && strstr(name, "backward-"))
            return ka_fail(error, KA_INVALID, "give --%s or --backward, not both", name);
    }
    if (ka_settings_flag(all, "gradients"))
        return ka_fail(error, KA_INVALID, "--gradients is for a check; --backward times them");
    if (lineup.sides > 1 && lineup.passes > 1 && !is_given(job, all, KA_BACKWARD, KA_BASELINE))
        return ka_fail(error, KA_INVALID,
                       "--backward-call with --baseline needs --baseline-backward-call");
    return KA_OK;
}

static ka_code match_tensors(const ka_job jobs[2], ka_error *error)
{
    const ka_problem *ours = &jobs[0].candidate.problem, *theirs = &jobs[1].candidate.problem;
    for (int i = 0; i < ours->signature.tensor_count; i++)
        if (ours->tensors[i].present != theirs->tensors[i].present)
            return ka_fail(
                error, KA_INVALID, "only the %s takes %s, so the two would not do the same work",
                ka_party_names[theirs->tensors[i].present], ours->signature.tensors[i].name);
    return KA_OK;
}

ka_code ka_sides_open(ka_bench_job *job, const ka_settings *given, const ka_strings *files,
                      int threads, ka_lineup *lineup, ka_error *error)
{
    ka_settings *settings = &job->implied;
    settings->groups = given->groups;
    KA_TRY(ka_settings_inherit(settings, given, error));
    if (goes_back(settings) && ka_settings_get(settings, "problem"))
        return ka_fail(error, KA_INVALID, "give --baseline-rev or --problem, not both");
    KA_TRY(ka_settings_expand_problem(settings, files, "baseline", &job->outline, error));
    KA_TRY(ka_settings_expand_problem(settings, files, "reference", &job->outline, error));
    KA_TRY(ka_settings_expand_writes(settings, files, job->program, error));
    ka_check_spec spec;
    KA_TRY(ka_check_spec_read(&spec, settings, files, error));
    ka_check_spec_outline(&spec, &job->outline);
    lineup->passes = 1 + is_given(job, settings, KA_BACKWARD, KA_CANDIDATE);
    lineup->sides = 1 + is_given(job, settings, KA_FORWARD, KA_BASELINE);
    KA_TRY(check_lineup(job, settings, *lineup, error));
    for (int pass = 0; pass < lineup->passes; pass++) {
        for (int party = 0; party < lineup->sides; party++) {
            KA_TRY(open_side(job, spec, pass, party, error));
            if (threads)
                KA_TRY(limit_threads(&job->jobs[pass][party].candidate.target, threads, error));
        }
        if (lineup->sides > 1)
            KA_TRY(match_tensors(job->jobs[pass], error));
    }
    return KA_OK;
}

void ka_bench_job_close(ka_bench_job *job)
{
    for (int pass = 0; pass < 2; pass++) {
        for (int party = 0; party < 2; party++) {
            ka_job_close(&job->jobs[pass][party]);
            for (int i = 0; i < KA_NAMING_LISTS; i++)
                ka_strings_free(&job->naming[pass][party][i]);
        }
    }
    ka_settings_free(&job->implied);
    ka_outline_free(&job->outline);
}
