/* `kassay validate`, and `kassay report`, which ends in the same way. */
#include "validate/validate.h"
#include "sandbox/paths.h"

#include "base/file.h"
#include "base/launch.h"
#include "check/spec.h"
#include "cli/command.h"
#include "cli/progress.h"
#include "formats/input.h"
#include "report/validate/report.h"

#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static const size_t report_limit_bytes = (size_t)2 << 30;

static const ka_option_group validate_options = {
    "The run",
    (const ka_option[]){
        {"out", "DIR", "for the report; default kassay-report, beside the file", KA_OPTION_PATH},
        {"jobs", "N", "checks at a time; default one for each core"},
        {"faster-than", "X,...", "for the summary only; the gate is require-speedup"},
        {"baseline-rev", "REVISION", "time every kernel against itself at that git revision"},
        {"require-speedup", "X", "for every kernel with a baseline; 0.98 stops a regression"},
        {"no-bench", NULL, "only check: time nothing"},
        {"diagnose", NULL, "shrink and explain the failures of a problem's solutions, too"},
        {"fresh", NULL, "run unchanged kernels again, too"},
        {"sandbox", NULL, "confine every kernel, as 'kassay check --sandbox' does"},
        {"profile", NULL, "profile the candidate and the baseline"},
        {"lock-clocks", NULL, "let ncu hold the GPU at its base clocks, for all who use it"},
        {"profiler", "TOOL", "ncu, perf, callgrind or auto (default); implies --profile"},
        {"ray", "ADDRESS", "run on that Ray cluster: ray://HOST:PORT, HOST:PORT or auto"},
        {"command-timeout", "SECONDS", "for each check, bench or command; default 1800"},
        {0},
    },
};

static const ka_option_group report_options = {
    "Where to",
    (const ka_option[]){
        {"out", "DIR", "default: the folder that report.json is in", KA_OPTION_PATH},
        {0},
    },
};

typedef struct places {
    char file[PATH_MAX], folder[PATH_MAX], out[PATH_MAX]; /* as the user would name them */
    char absolute_out[PATH_MAX];
} places;

/* The operand is the file, or the folder in which it has its usual name. */
static ka_code locate(const ka_invocation *invocation, const char *usual, places *p,
                      ka_error *error)
{
    const char *given = invocation->operands.count ? invocation->operands.items[0] : usual;
    struct stat about;
    if (stat(given, &about) == 0 && S_ISDIR(about.st_mode))
        KA_TRY(ka_path_join(p->file, given, usual, error));
    else
        ka_format(p->file, PATH_MAX, "%s", given);
    const char *slash = strrchr(p->file, '/');
    ka_format(p->folder, PATH_MAX, "%.*s", slash ? (int)ka_max(slash - p->file, 1) : 1,
              slash ? p->file : ".");
    return KA_OK;
}

/* Releases the report. */
static int conclude(const ka_invocation *invocation, json_t *report, const char *out)
{
    int status = ka_json_says(report, "verdict", "pass")   ? KA_EXIT_PASS
                 : ka_json_says(report, "verdict", "fail") ? KA_EXIT_FAIL
                                                           : KA_EXIT_ERROR;
    if (invocation->json)
        return ka_cli_print_json(report, status);
    ka_text text = {0};
    ka_validation_text(&text, report, out, invocation->colour);
    json_decref(report);
    return ka_cli_print_text(&text, status);
}

static ka_code read_options(const ka_settings *settings, ka_validation *request, ka_error *error)
{
    int profiler = KA_ANY_PROFILER;
    KA_TRY(ka_validation_read(request, settings, error));
    KA_TRY(ka_settings_choice(settings, "profiler", ka_profiler_names, &profiler, error));
    request->profiler = (ka_profiler)profiler;
    request->locks_clocks = ka_settings_flag(settings, "lock-clocks");
    request->profile =
        ka_settings_flag(settings, "profile") || ka_settings_get(settings, "profiler");
    request->fresh = ka_settings_flag(settings, "fresh");
    request->ray = ka_settings_get(settings, "ray");
    /* Given any other word, such as "local", Ray would start a cluster of its own. */
    if (request->ray && !strchr(request->ray, ':') && strcmp(request->ray, "auto") != 0)
        return ka_fail(error, KA_INVALID,
                       "--ray is '%s', but must be ray://HOST:PORT, HOST:PORT or auto, for a "
                       "cluster that is running",
                       request->ray);
    return KA_OK;
}

/* Leaves the process in the file's folder, where its paths and commands start. */
static ka_code enter(const ka_invocation *invocation, places *p, ka_error *error)
{
    const char *out = ka_settings_get(&invocation->settings, "out");
    char here[PATH_MAX];
    if (out && !*out)
        return ka_fail(error, KA_INVALID, "--out is empty");
    if (out || strcmp(p->folder, ".") == 0)
        ka_format(p->out, PATH_MAX, "%s", out ? out : "kassay-report");
    else
        KA_TRY(ka_path_join(p->out, p->folder, "kassay-report", error));
    if (!getcwd(here, sizeof here))
        return ka_fail_errno(error, "cannot find the current folder");
    ka_format(p->absolute_out, PATH_MAX, "%s", p->out);
    if (p->out[0] != '/')
        KA_TRY(ka_path_join(p->absolute_out, here, p->out, error));
    return chdir(p->folder) == 0 ? KA_OK : ka_fail_errno(error, "cannot enter %s", p->folder);
}

static ka_code read_config(const ka_invocation *invocation, places *p, ka_config *config,
                           ka_error *error)
{
    KA_TRY(locate(invocation, KA_CONFIG_NAME, p, error));
    if (!invocation->operands.count && access(p->file, F_OK) != 0)
        return ka_fail(error, KA_INVALID, "there is no %s here; 'kassay init' writes one", p->file);
    ka_input input;
    KA_TRY(ka_input_open_text(&input, p->file, KA_CONFIG_LIMIT_BYTES, error));
    ka_code code = enter(invocation, p, error);
    if (code == KA_OK)
        code = ka_config_parse(config, input.data, input.size, p->file, error);
    ka_input_close(&input);
    return code;
}

static ka_code confine_all(ka_config *config, ka_error *error)
{
    KA_TRY(ka_sandbox_probe(&(int){0}, error));
    for (int i = 0; i < config->count; i++) {
        ka_settings *settings = &config->entries[i].settings;
        settings->groups = ka_check_option_groups;
        ka_settings_remove(settings, "sandbox");
        KA_TRY(ka_settings_add(settings, "sandbox", NULL, error));
    }
    return KA_OK;
}

static void show_progress(void *progress, const char *what, int done, int total)
{
    ka_progress_show(progress, what, done, total);
}

/* A grader wants only the verdict of a problem's solution. A repair has a use for the diagnosis. */
static ka_code skip_diagnoses(ka_config *config, ka_error *error)
{
    for (int i = 0; !config->repair && i < config->count; i++)
        if (ka_settings_get(&config->entries[i].settings, "problem"))
            KA_TRY(ka_entry_skip_diagnosis(&config->entries[i], error));
    return KA_OK;
}

static int run_validate(ka_invocation *invocation)
{
    ka_error error;
    places p;
    ka_config config = {0};
    ka_progress progress = {0};
    char self[PATH_MAX];
    ka_validation request = {&config,
                             p.file,
                             p.folder,
                             p.absolute_out,
                             ka_own_program(self),
                             .observe = show_progress,
                             .context = &progress};
    json_t *report = NULL;
    ka_code code = read_options(&invocation->settings, &request, &error);
    if (code == KA_OK)
        code = read_config(invocation, &p, &config, &error);
    if (code == KA_OK)
        code = ka_settings_real(&invocation->settings, "require-speedup", 1e-6, 1e9, &(double){0},
                                &error);
    if (code == KA_OK)
        code = ka_config_adapt(&config, ka_settings_get(&invocation->settings, "baseline-rev"),
                               ka_settings_get(&invocation->settings, "require-speedup"), &error);
    if (code == KA_OK && ka_settings_flag(&invocation->settings, "sandbox"))
        code = confine_all(&config, &error);
    if (code == KA_OK && !request.diagnoses)
        code = skip_diagnoses(&config, &error);
    if (code == KA_OK) {
        /* A replay runs in the file's folder, from where a relative path would lead nowhere. */
        bool stays = !strchr(invocation->argv[0], '/') || strcmp(p.folder, ".") == 0;
        request.program_name = stays ? invocation->argv[0] : self;
        code = ka_validate(&request, &report, &error);
    }
    ka_progress_clear(&progress);
    ka_config_free(&config);
    return code == KA_OK ? conclude(invocation, report, p.out) : ka_cli_fail(invocation, &error);
}

static ka_code read_report(const ka_invocation *invocation, places *p, json_t **report,
                           ka_error *error)
{
    ka_input input;
    KA_TRY(locate(invocation, "report.json", p, error));
    KA_TRY(ka_input_open_text(&input, p->file, report_limit_bytes, error));
    ka_code code = ka_validation_parse(input.data, input.size, p->file, report, error);
    ka_input_close(&input);
    return code;
}

static int run_report(ka_invocation *invocation)
{
    ka_error error;
    places p;
    json_t *report = NULL;
    const char *given = ka_settings_get(&invocation->settings, "out");
    const char *out = given ? given : p.folder;
    if (read_report(invocation, &p, &report, &error) == KA_OK &&
        ka_validation_write(report, out, &error) == KA_OK)
        return conclude(invocation, report, out);
    json_decref(report);
    return ka_cli_fail(invocation, &error);
}

const ka_command ka_command_validate = {
    .name = "validate",
    .operands = "[kassay.yaml]",
    .most_operands = 1,
    .summary = "Style, correctness, benchmarks and a report, for one kernel or thousands",
    .example = "kassay validate kassay.yaml --out report --jobs 8 --faster-than 1.5",
    .groups = (const ka_option_group *const[]){&validate_options, NULL},
    .run = run_validate,
};

const ka_command ka_command_report = {
    .name = "report",
    .operands = "REPORT.json",
    .least_operands = 1,
    .most_operands = 1,
    .summary = "Write a validation's report again, from its JSON",
    .example = "kassay report kassay-report/report.json --out site",
    .groups = (const ka_option_group *const[]){&report_options, NULL},
    .run = run_report,
};
