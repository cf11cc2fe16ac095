#include "check/spec.h"

enum { DEFAULT_SEED = 1 };

const ka_option_group ka_run_options = {
    "How hard to look",
    (const ka_option[]){
        {"effort", "LEVEL", "quick, normal (default) or deep"},
        {"budget", "SECONDS", "stop by then; a pass is partial if that cuts the core of the plan"},
        {"timeout", "SECONDS", "for one call; by default 3, and more for a large case"},
        {"seed", "N", "a number (default 1), or 'random' (default with --sandbox)"},
        {"oracle", "WHICH", "laws, differential or all (default); memory is always checked"},
        {"no-steer", NULL, "do not follow the kernel's own branches to find cases"},
        {"no-diagnosis", NULL, "stop at the first failure, and neither shrink nor explain it"},
        {"sanitize", NULL, "CUDA: rerun a few small cases under compute-sanitizer"},
        {0},
    },
};

const ka_option_group ka_thread_options = {
    "Threads",
    (const ka_option[]){
        {"threads", "N", "pin the threads of OpenMP, BLAS, PyTorch and Numba; and a bench's cores"},
        {"concurrent", NULL, "fail, rather than warn, if two callers at once spoil each other"},
        {0},
    },
};

static const ka_option_group sweep_options = {
    "A function of one argument",
    (const ka_option[]){
        {"exhaustive", NULL, "also try all 2^32 inputs of f32, or those in --range, on every core"},
        {0},
    },
};

const ka_option_group ka_replay_options = {
    "Replaying a failure",
    (const ka_option[]){
        {"save", "DIR", "write each failing case as .npy files", KA_OPTION_PATH},
        {"case", "TEXT", "run only this case, as a failure's replay gives it", KA_OPTION_REPEATS},
        {"load", "DIR", "run only the case that --save wrote there", KA_OPTION_PATH},
        {"in-process", NULL, "run the kernel in this process, for gdb and sanitizers"},
        {"backend", "NAME", "of a plug-in's kernels, check only this backend's"},
        {0},
    },
};

const ka_option_group *const ka_check_option_groups[] = {
    &ka_source_options,    &ka_problem_options, &ka_reference_options,
    &ka_framework_options, &ka_run_options,     &ka_thread_options,
    &sweep_options,        &ka_replay_options,  NULL,
};

ka_code ka_run_read(ka_check_request *request, const ka_settings *settings, ka_error *error)
{
    static const unsigned oracles[] = {KA_ORACLE_LAWS | KA_ORACLE_MEMORY,
                                       KA_ORACLE_DIFFERENTIAL | KA_ORACLE_MEMORY, KA_ORACLE_ALL};
    int effort = KA_EFFORT_NORMAL, oracle = -1;
    KA_TRY(ka_settings_choice(settings, "effort", ka_effort_names, &effort, error));
    KA_TRY(ka_settings_choice(settings, "oracle",
                              (const char *const[]){"laws", "differential", "all", NULL}, &oracle,
                              error));
    KA_TRY(ka_settings_real(settings, "budget", 1e-3, 1e7, &request->budget_s, error));
    KA_TRY(ka_settings_real(settings, "timeout", 1e-3, 1e7, &request->subject.timeout_s, error));
    request->effort = (ka_effort)effort;
    request->undiagnosed = ka_settings_flag(settings, "no-diagnosis");
    if (oracle >= 0)
        request->subject.oracles = oracles[oracle];

    /* Seeds stay below 2^53, so that every reader of JSON keeps them whole. */
    const char *text = ka_settings_get(settings, "seed");
    int64_t seed = DEFAULT_SEED;
    /* A solution that is not trusted must not know the cases beforehand. */
    if (text ? strcmp(text, "random") == 0 : ka_settings_flag(settings, "sandbox"))
        seed = (int64_t)(ka_entropy() >> 32);
    else
        KA_TRY(ka_settings_int(settings, "seed", 0, (int64_t)1 << 53, &seed, error));
    request->seed = (uint64_t)seed;
    return KA_OK;
}

ka_code ka_check_spec_read(ka_check_spec *spec, const ka_settings *settings,
                           const ka_strings *files, ka_error *error)
{
    *spec = (ka_check_spec){
        .kernel.files = *files,
        .backward = ka_settings_flag(settings, "backward"),
        .unsteered = ka_settings_flag(settings, "no-steer"),
        .exhaustive = ka_settings_flag(settings, "exhaustive"),
        .cases = ka_settings_all(settings, "case"),
        .input_files = ka_settings_all(settings, "inputs"),
        .load_folder = ka_settings_get(settings, "load"),
        .save_folder = ka_settings_get(settings, "save"),
    };
    if (spec->cases.count && spec->load_folder)
        return ka_fail(error, KA_INVALID, "give --case or --load, not both");
    KA_TRY(ka_run_read(&spec->run, settings, error));
    int64_t threads = 0;
    KA_TRY(ka_settings_int(settings, "threads", 1, KA_MOST_THREADS, &threads, error));
    spec->run.subject.threads = (int)threads;
    spec->run.subject.concurrent = ka_settings_flag(settings, "concurrent");
    spec->run.tries_threads = true;
    KA_TRY(ka_promises_read(&spec->promises, settings, error));
    KA_TRY(ka_source_read(&spec->kernel, settings, "call", "", error));
    spec->reference = spec->kernel;
    spec->reference.role = "reference";
    spec->reference.built = !ka_settings_get(settings, "reference-build") && !spec->kernel.rev;
    return ka_source_read(&spec->reference, settings, "reference", "reference-", error);
}

ka_check_spec ka_check_spec_of_gradients(ka_check_spec spec)
{
    spec.backward = false;
    spec.kernel.gradients = spec.reference.gradients = true;
    return spec;
}

void ka_command_write(ka_text *command, const char *program_name, const char *verb,
                      const ka_strings *files, const ka_settings *settings,
                      const ka_option_group *const *groups, const char *const *omitted)
{
    ka_text_add_shell_word(command, program_name ? program_name : "kassay");
    ka_text_printf(command, " %s", verb);
    for (int i = 0; i < files->count; i++) {
        ka_text_add(command, files->items[i][0] == '-' ? " ./" : " ");
        ka_text_add_shell_word(command, files->items[i]);
    }
    for (int i = 0; i < settings->count; i++) {
        const ka_setting *item = &settings->items[i];
        bool kept = ka_option_find(groups, item->option->name) != NULL;
        for (const char *const *name = omitted; *name; name++)
            kept &= strcmp(item->option->name, *name) != 0;
        if (!kept || (!item->option->value && !ka_settings_flag(settings, item->option->name)))
            continue;
        ka_text_printf(command, " --%s%s", item->option->name, item->option->value ? " " : "");
        if (item->option->value)
            ka_text_add_shell_word(command, item->value);
    }
}
