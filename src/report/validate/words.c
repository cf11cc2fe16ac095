#include "report/validate/parts.h"

#include <math.h>
#include <string.h>

const char *const ka_validation_sides[2] = {"candidate", "baseline"};

ka_line ka_line_of(const char *format, ...)
{
    ka_line line;
    va_list args;
    va_start(args, format);
    ka_vformat(line.text, sizeof line.text, format, args);
    va_end(args);
    size_t length = strcspn(line.text, "\n");
    line.text[length] = '\0';
    if (length + 1 == sizeof line.text) {
        for (length -= 3; length && (line.text[length] & 0xc0) == 0x80;)
            length--;
        memcpy(line.text + length, "...", 4);
    }
    return line;
}

ka_phrase ka_phrase_of(const char *keyword)
{
    static const struct {
        const char *keyword;
        ka_phrase phrase;
    } known[] = {
        {"pass", {"PASS", KA_GOOD}},
        {"partial", {"PASS (partial)", KA_DOUBTFUL}},
        {"fail", {"FAIL", KA_BAD}},
        {"error", {"ERROR", KA_DOUBTFUL}},
        {"not_run", {"not run"}},
        {"not_configured", {"not configured"}},
        {"not_requested", {"not requested"}},
        {"skipped", {"skipped", KA_DOUBTFUL}},
        {"known_fault", {"known fault", KA_DOUBTFUL}},
        {"faster", {"faster", KA_GOOD}},
        {"slower", {"slower", KA_BAD}},
        {"mixed", {"mixed", KA_DOUBTFUL}},
        {"undecided", {"undecided", KA_DOUBTFUL}},
        {"", {"-"}},
    };
    for (int i = 0; i < KA_COUNT(known); i++)
        if (strcmp(known[i].keyword, keyword) == 0)
            return known[i].phrase;
    return (ka_phrase){keyword};
}

ka_line ka_validation_headline(const json_t *report)
{
    const json_t *stages = json_object_get(report, "stages");
    const json_t *summary = json_object_get(report, "summary");
    if (ka_json_says(stages, "style", "fail"))
        return ka_line_of("The style check failed, so the run stopped there.");
    double count = ka_json_figure(summary, "kernels") - fmax(ka_json_figure(summary, "skipped"), 0);
    double untimed = 0;
    KA_JSON_EACH (kernel, json_object_get(report, "kernels"))
        untimed += ka_kernel_bench_erred(kernel);
    double errors = ka_json_figure(summary, "errors") - untimed;
    double correct = ka_json_figure(summary, "correct"), slow = ka_json_figure(summary, "too_slow");
    ka_line line =
        ka_line_of("%.0f of %.0f kernel%s correct (%.3g%%)", correct, count, count == 1 ? "" : "s",
                   100 * ka_json_figure(summary, "share_correct"));
    if (ka_json_figure(summary, "compared") > 0) {
        double factor = ka_json_figure(summary, "faster_than");
        ka_append(line.text, sizeof line.text, "; %.0f correct and %s (%.3g%%)",
                  ka_json_figure(summary, "correct_and_faster"),
                  factor == 1 ? "faster" : ka_line_of("over %gx as fast", factor).text,
                  100 * ka_json_figure(summary, "share_correct_and_faster"));
    }
    static const char *const counts[][2] = {
        {"unchanged", "unchanged"},
        {"partial", "passed only a partial check"},
        {"undecided", "with timings too uncertain to tell"},
        {"known_faults", "with a known fault"},
        {"mended", "expected to fail, but right"},
        {"skipped", "more skipped"},
    };
    for (int i = 0; i < KA_COUNT(counts); i++)
        if (ka_json_figure(summary, counts[i][0]) > 0)
            ka_append(line.text, sizeof line.text, "; %.0f %s",
                      ka_json_figure(summary, counts[i][0]), counts[i][1]);
    if (slow > 0)
        ka_append(line.text, sizeof line.text, "; %.0f short of the required speedup", slow);
    if (untimed > 0)
        ka_append(line.text, sizeof line.text, "; %.0f could not be timed", untimed);
    if (errors > 0)
        ka_append(line.text, sizeof line.text, "; %.0f could not be judged", errors);
    ka_append(line.text, sizeof line.text, "%s.",
              ka_json_says(stages, "test", "fail") ? "; the project's test failed" : "");
    return line;
}

const char *ka_kernel_keyword(const json_t *kernel)
{
    bool partial = json_is_true(json_object_get(kernel, "partial"));
    return partial && ka_json_says(kernel, "verdict", "pass") ? "partial"
                                                              : ka_json_text(kernel, "verdict");
}

const json_t *ka_kernel_revision(const json_t *kernel)
{
    return json_object_get(json_object_get(kernel, "bench"), "revision");
}

int ka_kernel_rank(const json_t *kernel)
{
    const json_t *revision = ka_kernel_revision(kernel);
    if (ka_json_says(kernel, "verdict", "pass"))
        return json_is_object(revision) && !ka_json_says(revision, "state", "unchanged") ? 1 : 2;
    return ka_json_says(kernel, "verdict", "skipped") ||
                   ka_json_says(kernel, "verdict", "known_fault")
               ? 2
               : 0;
}

/* For a kernel that has no speedup over its revision. */
static ka_line describe_history(const json_t *revision)
{
    static const char *const phrases[][3] = {
        {"unchanged", "unchanged since", ""},
        {"new", "new since", ""},
        {"was_wrong", "wrong at", ", so not timed against it"},
        {"changed", "changed since", "; not timed, under an emulator"},
    };
    for (int i = 0; i < KA_COUNT(phrases); i++)
        if (ka_json_says(revision, "state", phrases[i][0]) &&
            (i == 0 || json_is_false(json_object_get(revision, "comparable"))))
            return ka_line_of("%s %s%s", phrases[i][1], ka_json_text(revision, "name"),
                              phrases[i][2]);
    return ka_line_of("%s", "");
}

ka_line ka_kernel_remark(const json_t *kernel)
{
    const char *cause = ka_json_text(kernel, "cause");
    const char *assessment = ka_json_text(json_object_get(kernel, "assessment"), "text");
    double cases = ka_json_figure(json_object_get(kernel, "check"), "cases");
    ka_line history = describe_history(ka_kernel_revision(kernel));
    if (!*cause && *history.text)
        return ka_line_of("right in %.0f cases; %s", cases, history.text);
    if (*cause || *assessment || isnan(cases))
        return ka_line_of("%s", *cause ? cause : assessment);
    size_t warnings =
        json_array_size(json_object_get(json_object_get(kernel, "check"), "warnings"));
    if (warnings)
        return ka_line_of("right in %.0f cases, with %zu warning%s", cases, warnings,
                          warnings == 1 ? "" : "s");
    return ka_line_of("right in %.0f cases", cases);
}

ka_line ka_sizes_line(const json_t *dims)
{
    ka_text text = {0};
    const char *name;
    json_t *size;
    json_object_foreach ((json_t *)dims, name, size)
        ka_text_printf(&text, "%s%s=%.15g", text.length ? " " : "", name, ka_json_as_real(size));
    ka_line line = ka_line_of("%s", ka_text_string(&text));
    ka_text_free(&text);
    return line;
}

double ka_point_value(const json_t *point, const char *name)
{
    double size = ka_json_figure(json_object_get(point, "dims"), name);
    return isnan(size) ? ka_json_figure(json_object_get(point, "attributes"), name) : size;
}

ka_line ka_point_line(const json_t *bench, const json_t *point)
{
    const json_t *dims = json_object_get(point, "dims");
    ka_line line = ka_sizes_line(dims);
    KA_JSON_EACH (swept, json_object_get(bench, "swept")) {
        const char *name = ka_json_as_text(swept);
        if (!json_object_get(dims, name))
            line = ka_line_of("%s %s=%.7g", line.text, name, ka_point_value(point, name));
    }
    return line;
}

ka_word ka_speedup_word(const json_t *estimate)
{
    const json_t *interval = json_object_get(estimate, "interval");
    return ka_word_speedup(ka_json_figure(estimate, "speedup"),
                           ka_json_as_real(json_array_get(interval, 0)),
                           ka_json_as_real(json_array_get(interval, 1)));
}

const json_t *ka_kernel_failures(const json_t *kernel)
{
    const json_t *failures = json_object_get(json_object_get(kernel, "check"), "failures");
    return json_array_size(failures)
               ? failures
               : json_object_get(json_object_get(kernel, "bench"), "failures");
}

bool ka_kernel_bench_erred(const json_t *kernel)
{
    return ka_json_says(json_object_get(kernel, "bench"), "verdict", "error");
}

const char *ka_kernel_error(const json_t *kernel)
{
    const char *message = ka_json_text(json_object_get(kernel, "check"), "error");
    return *message ? message : ka_json_text(json_object_get(kernel, "bench"), "error");
}

void ka_validation_add_replay(ka_text *text, const json_t *report, const json_t *failure)
{
    const char *folder = ka_json_text(report, "folder"), *replay = ka_json_text(failure, "replay");
    bool elsewhere = *replay && *folder && strcmp(folder, ".") != 0;
    if (elsewhere) {
        ka_text_add(text, *folder == '-' ? "(cd ./" : "(cd ");
        ka_text_add_shell_word(text, folder);
        ka_text_add(text, " && ");
    }
    ka_text_printf(text, "%s%s", replay, elsewhere ? ")" : "");
}

const json_t *ka_validation_last_command(const json_t *report, const char *stage)
{
    const json_t *attempts = json_object_get(report, "attempts");
    const json_t *last = json_array_get(attempts, json_array_size(attempts) - 1);
    if (strcmp(stage, "style") != 0)
        return json_object_get(last, stage);
    const json_t *again = json_object_get(last, "style_recheck");
    return again ? again : json_object_get(last, "style_check");
}
