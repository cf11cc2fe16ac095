/* From the state of a run to report.json. */
#include "bench/machine.h"
#include "validate/assessment.h"
#include "validate/run.h"
#include "validate/shares.h"

#include <math.h>

typedef struct totals {
    int correct, partial, wrong, check_errors, bench_errors, too_slow;
    int timed, compared, faster, undecided, reused, profiled;
    int skipped, known_faults, mended, unchanged;
} totals;

/* The last thing that judged the kernel; a bench only follows a check that passed. */
static json_t *last_result(const ka_submission *kernel)
{
    json_t *bench = ka_submission_result(kernel, KA_TIMING);
    return bench ? bench : ka_submission_result(kernel, KA_CHECKING);
}

static json_t *first_failure(const ka_submission *kernel)
{
    return json_array_get(json_object_get(last_result(kernel), "failures"), 0);
}

static bool has_passed(const ka_submission *kernel)
{
    return ka_json_says(ka_submission_result(kernel, KA_CHECKING), "verdict", "pass") &&
           !first_failure(kernel);
}

static bool has_known_fault(const ka_submission *kernel)
{
    return kernel->entry->expects_failure && first_failure(kernel);
}

static bool is_mended(const ka_submission *kernel)
{
    return kernel->entry->expects_failure && has_passed(kernel) &&
           !ka_json_says(last_result(kernel), "verdict", "error");
}

bool ka_submission_is_rejected(const ka_submission *kernel)
{
    return ka_submission_result(kernel, KA_CHECKING) && !has_passed(kernel) &&
           !has_known_fault(kernel);
}

static const char *verdict_of(const ka_submission *kernel)
{
    return kernel->entry->lacking    ? "skipped"
           : !last_result(kernel)    ? "not_run"
           : has_known_fault(kernel) ? "known_fault"
           : is_mended(kernel)       ? "fail"
                                     : ka_json_text(last_result(kernel), "verdict");
}

/* A build's log starts with a heading; what went wrong is on the first line that says "error". */
static void add_gist(ka_text *text, const char *message)
{
    size_t first = strcspn(message, "\n");
    const char *line = strstr(message + first, "error");
    if (!line)
        line = first && message[first - 1] == ':' ? strrchr(message, '\n') : NULL;
    ka_text_add_bytes(text, message, first);
    if (!line)
        return;
    while (*line != '\n')
        line--;
    line += strspn(line, "\n ");
    ka_text_printf(text, " %.*s", (int)strcspn(line, "\n"), line);
}

static void add_shortfall(ka_text *text, const json_t *bench)
{
    double least = INFINITY;
    KA_JSON_EACH (point, json_object_get(bench, "points"))
        least = fmin(least, ka_json_as_real(json_array_get(json_object_get(point, "interval"), 0)));
    ka_text_printf(text,
                   "right, but not surely %gx as fast as the baseline: maybe as little as %.3gx",
                   ka_json_figure(bench, "required_speedup"), least);
}

json_t *ka_submission_cause(const ka_submission *kernel)
{
    json_t *result = last_result(kernel), *failure = first_failure(kernel);
    if (kernel->entry->lacking)
        return ka_json_string(kernel->entry->lacking);
    if (is_mended(kernel))
        return json_string("its known fault is gone: remove 'expect: fail'");
    if (!result || ka_json_says(result, "verdict", "pass"))
        return json_null();
    ka_text text = {0};
    const char *diagnosis = ka_json_text(failure, "diagnosis");
    if (failure)
        ka_text_printf(&text, "%s: %s", ka_json_text(failure, "check"),
                       *diagnosis ? diagnosis : ka_json_text(failure, "message"));
    else if (ka_json_says(result, "verdict", "error"))
        add_gist(&text, ka_json_text(result, "error"));
    else
        add_shortfall(&text, result);
    json_t *cause = ka_json_string(ka_text_string(&text));
    ka_text_free(&text);
    return cause;
}

static json_t *sources_json(const ka_submission *kernel)
{
    json_t *list = json_array(), *digest;
    const char *path;
    json_object_foreach (kernel->sources, path, digest)
        json_array_append_new(
            list,
            json_pack("{s:o, s:O, s:b}", "path", ka_json_string(path), "sha256", digest, "changed",
                      !json_equal(digest, json_object_get(kernel->first_sources, path))));
    return list;
}

static json_t *kernel_json(const ka_pipeline *run, const ka_submission *kernel, totals *t)
{
    json_t *check = ka_submission_result(kernel, KA_CHECKING);
    json_t *bench = ka_submission_result(kernel, KA_TIMING), *assessment = ka_assess(bench);
    bool passed = has_passed(kernel);
    bool partial = passed && (json_is_false(json_object_get(check, "complete")) ||
                              json_is_false(json_object_get(bench, "complete")));
    bool correct = passed && !partial;
    bool faster = correct && ka_assessment_beats(assessment, run->request->faster_than);
    bool reused = json_object_get(kernel->records[bench ? KA_TIMING : KA_CHECKING], "reused");
    t->correct += correct;
    t->partial += partial;
    t->wrong += first_failure(kernel) && !has_known_fault(kernel);
    t->known_faults += has_known_fault(kernel);
    t->mended += is_mended(kernel);
    t->skipped += kernel->entry->lacking != NULL;
    t->unchanged += ka_json_says(json_object_get(bench, "revision"), "state", "unchanged");
    t->check_errors += ka_json_says(check, "verdict", "error");
    t->bench_errors += ka_json_says(bench, "verdict", "error");
    t->too_slow += passed && ka_json_says(bench, "verdict", "fail");
    t->timed += json_array_size(json_object_get(bench, "points")) > 0;
    t->compared += json_is_object(assessment);
    t->faster += faster;
    t->undecided += ka_json_says(assessment, "speed", "undecided");
    t->reused += reused;
    t->profiled += *ka_json_text(kernel->profile, "tool") != '\0';
    return json_pack("{s:o, s:s, s:b, s:b, s:b, s:o, s:i, s:b, s:o, s:o, s:O?, s:O?, s:O?, s:{}}",
                     "name", ka_json_string(kernel->entry->name), "verdict", verdict_of(kernel),
                     "correct", correct, "partial", partial, "correct_and_faster", faster, "cause",
                     ka_submission_cause(kernel), "attempts", kernel->attempts, "reused", reused,
                     "sources", sources_json(kernel), "assessment", assessment, "check", check,
                     "bench", bench, "profile", kernel->profile, "plots");
}

json_t *ka_submission_json(const ka_pipeline *run, const ka_submission *kernel)
{
    return kernel_json(run, kernel, &(totals){0});
}

static const char *name_verdict(bool failed, bool erred)
{
    return failed ? "fail" : erred ? "error" : "pass";
}

static const char *name_benchmarks(const ka_pipeline *run, const totals *t)
{
    if (t->timed || t->bench_errors)
        return name_verdict(t->too_slow, t->bench_errors);
    for (int i = 0; i < run->config->count; i++)
        if (ka_pipeline_times(run, &run->kernels[i]))
            return "not_run";
    return "not_configured";
}

static json_t *stages_json(const ka_pipeline *run, const totals *t)
{
    const ka_config *config = run->config;
    const char *style =
        config->style_check ? name_verdict(run->style_failed, false) : "not_configured";
    const char *test = !config->test ? "not_configured"
                       : !run->test  ? "not_run"
                                     : name_verdict(ka_command_failed(run->test), false);
    const char *profile = !run->request->profile ? "not_requested"
                          : t->profiled          ? "done"
                          : t->timed             ? "skipped"
                                                 : "not_run";
    return json_pack("{s:s, s:s, s:s, s:s, s:s, s:s}", "style", style, "correctness",
                     run->style_failed ? "not_run"
                                       : name_verdict(t->wrong || t->mended, t->check_errors),
                     "test", test, "benchmarks", name_benchmarks(run, t), "plots", "not_run",
                     "profile", profile);
}

static json_t *summary_json(const ka_pipeline *run, const totals *t)
{
    int count = run->config->count;
    double judged = fmax(count - t->skipped, 1);
    return json_pack("{s:i, s:i, s:i, s:i, s:i, s:i, s:i, s:i, s:i, s:i, s:i, s:i, s:i, s:i, s:i, "
                     "s:f, s:f, s:f}",
                     "kernels", count, "correct", t->correct, "partial", t->partial, "wrong",
                     t->wrong, "errors", t->check_errors + t->bench_errors, "too_slow", t->too_slow,
                     "timed", t->timed, "compared", t->compared, "correct_and_faster", t->faster,
                     "undecided", t->undecided, "reused", t->reused, "skipped", t->skipped,
                     "known_faults", t->known_faults, "mended", t->mended, "unchanged",
                     t->unchanged, "faster_than", run->request->faster_than, "share_correct",
                     t->correct / judged, "share_correct_and_faster", t->faster / judged);
}

json_t *ka_pipeline_report(const ka_pipeline *run)
{
    totals t = {0};
    json_t *kernels = json_array();
    for (int i = 0; i < run->config->count; i++)
        json_array_append_new(kernels, kernel_json(run, &run->kernels[i], &t));
    ka_machine machine;
    ka_machine_describe(&machine);
    bool failed =
        run->style_failed || ka_command_failed(run->test) || t.wrong || t.mended || t.too_slow;
    json_t *report = ka_json_result(name_verdict(failed, t.check_errors || t.bench_errors));
    json_t *rest = json_pack(
        "{s:o, s:o, s:s?, s:n, s:s, s:s, s:o, s:o, s:f, s:O, s:o}", "stages", stages_json(run, &t),
        "summary", summary_json(run, &t), "gave_up", run->gave_up, "plots_error", "kassay_version",
        ka_version(), "date", machine.date, "config", ka_json_string(run->request->config_path),
        "folder", ka_json_string(run->request->folder), "elapsed_s", ka_now_s() - run->start_s,
        "attempts", run->attempts, "kernels", kernels);
    if (json_object_update_new(report, rest) == 0) {
        ka_shares_add(report, run->request);
        return report;
    }
    json_decref(report);
    return NULL;
}
