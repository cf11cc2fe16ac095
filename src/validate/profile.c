/* Each side is profiled through a check of one case: the last forward point that was timed. */
#include "bench/sides.h"
#include "target/shim.h"
#include "validate/profilers.h"
#include "validate/run.h"

#include <math.h>
#include <stdlib.h>
#include <unistd.h>

enum { LOG_LIMIT_BYTES = 256 << 20, MOST_REPEATS = 10000, LEAST_SAMPLES = 30 };

typedef struct subject {
    const ka_pipeline *run;
    const ka_entry *entry;
    const json_t *point;
    ka_party party;
    char log[PATH_MAX];
    ka_error *error;
} subject;

static void add_case(const subject *s, int repeats, ka_strings *words)
{
    ka_text text = {0};
    char number[32];
    const char *name;
    json_t *value;
    ka_text_printf(&text, "--case=v%d,repeats:%d", KA_GENERATOR_VERSION, repeats);
    json_object_foreach (json_object_get(s->point, "dims"), name, value)
        ka_text_printf(&text, ",%s=%.0f", name, ka_json_as_real(value));
    json_object_foreach (json_object_get(s->point, "attributes"), name, value)
        if (json_is_number(value))
            ka_text_printf(&text, ",%s=%s", name, ka_real_text(number, json_number_value(value)));
    ka_strings_add(words, ka_text_string(&text));
    ka_text_free(&text);
}

static ka_code add_check(const subject *s, int repeats, ka_strings *words)
{
    ka_entry side = {0};
    ka_code code = ka_side_derive(&s->entry->settings, &s->entry->files, s->party, &side.settings,
                                  &side.files, s->error);
    ka_strings_add(words, s->run->request->program);
    ka_step_add_words(KA_CHECKING, &side, words);
    ka_strings_printf(words, "--timeout=%g", s->run->request->command_timeout_s);
    add_case(s, repeats, words);
    ka_entry_free(&side);
    return code;
}

static void add_all(ka_strings *words, const char *const *list)
{
    for (; *list; list++)
        ka_strings_add(words, *list);
}

/* Frees `words`. What the tool printed is added to `output`. */
static ka_code run_tool(const subject *s, ka_strings *words, ka_text *output)
{
    ka_strings env = {0};
    ka_environment_with(&env, "LC_ALL", "C");
    ka_process process = {{words->items, .env = env.items},
                          .timeout_s = s->run->request->command_timeout_s};
    ka_code code =
        words->failed || env.failed ? ka_fail_memory(s->error) : ka_process_run(&process, s->error);
    if (code == KA_OK && (process.status || process.timed_out)) {
        json_t *said = ka_output_tail(&process.output);
        code = ka_fail(s->error, KA_SYSTEM, "%s %s (exit status %d):\n%s", words->items[0],
                       process.timed_out ? "ran out of time" : "failed", process.status,
                       ka_json_as_text(said));
        json_decref(said);
    }
    ka_text_add(output, ka_text_string(&process.output));
    ka_process_free(&process);
    ka_strings_free(&env);
    ka_strings_free(words);
    return code;
}

/* `tool` ends at NULL, and `last` may be NULL. */
static ka_code run_check_under(const subject *s, const char *const *tool, int repeats,
                               const char *last, ka_text *output)
{
    ka_strings words = {0};
    add_all(&words, tool);
    ka_code code = add_check(s, repeats, &words);
    add_all(&words, (const char *const[]){last, NULL});
    if (code == KA_OK)
        code = run_tool(s, &words, output);
    ka_strings_free(&words);
    return code;
}

static ka_code run_ncu(const subject *s, ka_text *output, json_t **rows)
{
    const char *const tool[] = {"ncu",
                                "--csv",
                                "--clock-control",
                                s->run->request->locks_clocks ? "base" : "none",
                                "--print-units",
                                "base",
                                "--metrics",
                                ka_ncu_metrics,
                                "--target-processes",
                                "all",
                                "--print-metric-name",
                                "name",
                                NULL};
    KA_TRY(run_check_under(s, tool, 1, NULL, output));
    *rows = ka_ncu_read(ka_text_string(output));
    return KA_OK;
}

/* The shell tells which process is the judge, whose samples are the reference's. */
static ka_code run_perf(const subject *s, ka_text *output, json_t **rows)
{
    static const char tell[] = "echo \"judge=$$\"; exec \"$@\"";
    const char *const tool[] = {"perf", "record", "-q", "-B", "-N", "--all-user", "-F", "4000",
                                "-o",   s->log,   "--", "sh", "-c", tell,         "sh", NULL};
    double call_s = ka_json_figure(json_object_get(s->point, ka_party_names[s->party]), "median_s");
    KA_TRY(run_check_under(s, tool, (int)fmin(ceil(0.5 / call_s), MOST_REPEATS), NULL, output));
    const char *told = strstr(ka_text_string(output), "judge=");
    int64_t judge = told ? strtoll(told + strlen("judge="), NULL, 10) : 0;
    ka_strings words = {0};
    add_all(&words,
            (const char *const[]){"perf", "script", "-F", "pid,ip,sym,dso", "-i", s->log, NULL});
    ka_text_free(output);
    KA_TRY(run_tool(s, &words, output));
    *rows = ka_perf_read(ka_text_string(output), judge, s->run->request->program);
    const json_t *top = json_array_get(*rows, 0);
    if (ka_json_figure(top, "samples") / ka_json_figure(top, "share") < LEAST_SAMPLES)
        return ka_fail(s->error, KA_SYSTEM, "the %s is too quick for perf to sample",
                       ka_party_names[s->party]);
    return KA_OK;
}

static ka_code run_callgrind(const subject *s, ka_text *output, json_t **rows)
{
    static const char toggle[] = "--toggle-collect=" KA_SHIM_RUN;
    ka_text out = {0};
    ka_text_add(&out, "--callgrind-out-file=");
    for (const char *at = s->log; *at; at++)
        ka_text_add_bytes(&out, *at == '%' ? "%%" : at, 1 + (*at == '%'));
    const char *const tool[] = {
        "valgrind",          "-q",   "--tool=callgrind",   "--compress-strings=no",
        "--compress-pos=no", toggle, ka_text_string(&out), NULL};
    ka_code code = run_check_under(s, tool, 0, "--in-process", output);
    ka_text_free(&out);
    KA_TRY(code);
    ka_text_free(output);
    KA_TRY(ka_file_read(s->log, LOG_LIMIT_BYTES, output, s->error));
    *rows = ka_callgrind_read(ka_text_string(output), s->run->request->program);
    return KA_OK;
}

const char *const ka_profiler_names[] = {"auto", "ncu", "perf", "callgrind", NULL};

/* Adds both sides' rows to `profile`, or neither's. */
static ka_code try_profiler(subject *s, ka_profiler profiler, json_t *profile)
{
    static ka_code (*const runners[])(const subject *, ka_text *, json_t **) = {
        [KA_NCU] = run_ncu, [KA_PERF] = run_perf, [KA_CALLGRIND] = run_callgrind};
    json_t *found = json_pack("{s:s}", "tool", ka_profiler_names[profiler]);
    const ka_settings *settings = &s->entry->settings;
    ka_party sides =
        ka_settings_get(settings, "baseline") || ka_settings_get(settings, "baseline-rev") ? 2 : 1;
    ka_code code = KA_OK;
    for (s->party = KA_CANDIDATE; code == KA_OK && s->party < sides; s->party++) {
        ka_text output = {0};
        json_t *rows = NULL;
        code = runners[profiler](s, &output, &rows);
        if (code == KA_OK && !json_array_size(rows))
            code = ka_fail(s->error, KA_SYSTEM, "%s saw nothing of the %s",
                           ka_profiler_names[profiler], ka_party_names[s->party]);
        json_object_set_new(found, ka_party_names[s->party], rows);
        ka_text_free(&output);
        unlink(s->log);
    }
    if (code == KA_OK)
        json_object_update(profile, found);
    json_decref(found);
    return code;
}

ka_code ka_pipeline_profile(const ka_pipeline *run, ka_submission *kernel, ka_error *error)
{
    subject s = {run, kernel->entry, .error = error};
    KA_JSON_EACH (point, json_object_get(ka_submission_result(kernel, KA_TIMING), "points"))
        if (ka_json_says(point, "mode", ka_mode_names[KA_FORWARD]))
            s.point = point;
    if (!s.point)
        return KA_OK;
    KA_TRY(ka_path_join(s.log, run->scratch, "profile", error));
    kernel->profile = json_pack("{s:n, s:n, s:O?, s:n, s:n}", "tool", "skipped", "dims",
                                json_object_get(s.point, "dims"), "candidate", "baseline");

    const char *timer = ka_json_text(json_object_get(s.point, "candidate"), "timer");
    bool cuda =
        ka_entry_uses_cuda(kernel->entry) || strstr(timer, "CUDA") || strstr(timer, "CUPTI");
    ka_profiler asked = run->request->profiler;
    ka_profiler first = asked ? asked : cuda ? KA_NCU : KA_PERF;
    ka_profiler last = asked || cuda ? first : KA_CALLGRIND;
    ka_text reasons = {0};
    ka_code code = KA_SYSTEM;
    for (ka_profiler next = first; next <= last && code != KA_OK && code != KA_CANCELLED; next++)
        if ((code = try_profiler(&s, next, kernel->profile)) != KA_OK)
            ka_text_printf(&reasons, "%s%s", reasons.length ? "\n" : "", error->message);
    if (code != KA_OK)
        json_object_set_new(kernel->profile, "skipped", ka_json_string(ka_text_string(&reasons)));
    ka_text_free(&reasons);
    return code == KA_CANCELLED ? code : KA_OK;
}
