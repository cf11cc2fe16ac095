/* What became of a problem's workloads: a result's `workloads`, as target/stated.h has it. */
#include "base/file.h"
#include "report/check/report.h"
#include "report/style.h"

#include <stdlib.h>

void ka_workloads_json(const json_t *workloads, json_t *json)
{
    static const char *const keys[] = {"stated", "workloads"};
    for (int i = 0; workloads && i < KA_COUNT(keys); i++)
        json_object_set(json, keys[i], json_object_get(workloads, keys[i]));
}

static void add_axes(const json_t *workload, ka_text *line)
{
    const char *name;
    json_t *size;
    ka_text_printf(line, "workload %.0f", ka_json_figure(workload, "workload"));
    json_object_foreach (json_object_get(workload, "axes"), name, size)
        ka_text_printf(line, " %s=%.0f", name, json_number_value(size));
}

void ka_workloads_text(const json_t *workloads, bool colour, ka_text *text)
{
    const json_t *list = json_object_get(workloads, "workloads"), *refused = NULL;
    const json_t *stated = json_object_get(workloads, "stated");
    ka_text line = {0};
    int passed = 0, admitted = 0;
    bool failed = false;
    if (!workloads)
        return;
    KA_JSON_EACH (workload, list) {
        passed += ka_json_says(workload, "verdict", "pass");
        admitted += ka_json_says(workload, "stated", "pass");
        if (!refused && ka_json_says(workload, "stated", "fail"))
            refused = workload;
        if (ka_json_says(workload, "verdict", "fail")) {
            failed = true;
            add_axes(workload, &line);
            ka_text_add(&line, " failed, and ");
        }
    }
    ka_text_printf(&line, "%d passed", passed);
    ka_text_add_field(text, colour, KA_DIM, "workloads", ka_text_string(&line), true);
    ka_text_free(&line);
    ka_text_printf(&line, "%s passes %d of %zu", ka_json_text(stated, "tolerance"), admitted,
                   json_array_size(list));
    if (refused) {
        const char *said = ka_json_text(refused, "stated_message");
        ka_text_add(&line, ", but not ");
        add_axes(refused, &line);
        ka_text_printf(&line, "%s%.*s", *said ? ": " : "", (int)strcspn(said, "\n"), said);
    } else if (failed) {
        ka_text_add(&line, ", so it lets this solution through");
    }
    ka_text_add_field(text, colour, failed == !refused ? KA_YELLOW : KA_DIM, "its own test",
                      ka_text_string(&line), true);
    ka_text_free(&line);
}

void ka_trace_add(const json_t *workloads, const json_t *bench, ka_text *lines)
{
    double ours_ms = 1e3 * ka_json_figure(json_object_get(bench, "candidate"), "median_s");
    double theirs_ms = 1e3 * ka_json_figure(json_object_get(bench, "baseline"), "median_s");
    KA_JSON_EACH (record, json_object_get(workloads, "trace")) {
        json_t *evaluation = json_object_get(record, "evaluation");
        if (ours_ms > 0 && theirs_ms > 0 && ka_json_says(evaluation, "status", "PASSED")) {
            json_object_set_new(evaluation, "performance",
                                json_pack("{s:f, s:f, s:f}", "latency_ms", ours_ms,
                                          "reference_latency_ms", theirs_ms, "speedup_factor",
                                          theirs_ms / ours_ms));
        } else if (ka_json_says(bench, "verdict", "fail") &&
                   json_array_size(json_object_get(bench, "failures")) &&
                   ka_json_says(evaluation, "status", "PASSED")) {
            /* It passed the check, and then failed while it was timed. */
            json_t *failure = json_array_get(json_object_get(bench, "failures"), 0);
            json_object_update_new(evaluation, json_pack("{s:s, s:n, s:s}", "status",
                                                         "INCORRECT_NUMERICAL", "performance",
                                                         "log", ka_json_text(failure, "message")));
        }
        char *line = json_dumps(record, JSON_COMPACT);
        ka_text_printf(lines, "%s\n", line ? line : "");
        lines->failed |= !line;
        free(line);
    }
}
