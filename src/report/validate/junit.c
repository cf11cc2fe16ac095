/* junit.xml: a test case for each of the project's commands, each check and each bench. */
#include "report/document/markup.h"
#include "report/validate/parts.h"

#include <math.h>

typedef enum ending { PASSED, FAILURE, ERROR, SKIPPED, ENDINGS } ending;

typedef struct suite {
    ka_text cases;
    int counts[ENDINGS];
} suite;

static void add_case(suite *s, const char *stage, const char *name, double seconds, ending how,
                     const char *message, const char *details)
{
    static const char *const elements[] = {NULL, "failure", "error", "skipped"};
    s->counts[how]++;
    ka_text_printf(&s->cases, "    <testcase classname=\"kassay.%s\" time=\"%.3f\"", stage,
                   isfinite(seconds) ? seconds : 0);
    ka_text_add_between(&s->cases, " name=\"", name, how == PASSED ? "\"/>\n" : "\">\n");
    if (how == PASSED)
        return;
    ka_text_printf(&s->cases, "      <%s", elements[how]);
    ka_text_add_between(&s->cases, " message=\"", message, "\">");
    ka_text_add_markup(&s->cases, details);
    ka_text_printf(&s->cases, "</%s>\n    </testcase>\n", elements[how]);
}

static void add_command(suite *s, const json_t *report, const char *stage)
{
    const json_t *command = ka_validation_last_command(report, stage);
    if (command)
        add_case(s, stage, stage, ka_json_figure(command, "elapsed_s"),
                 json_is_true(json_object_get(command, "passed")) ? PASSED : FAILURE,
                 ka_line_of("%s failed", ka_json_text(command, "command")).text,
                 ka_json_text(command, "output"));
}

static void add_result(suite *s, const json_t *report, const json_t *kernel, const char *step)
{
    const json_t *result = json_object_get(kernel, step);
    ending how = !json_is_object(result)                   ? SKIPPED
                 : ka_json_says(result, "verdict", "pass") ? PASSED
                 : ka_json_says(result, "verdict", "fail") ? FAILURE
                                                           : ERROR;
    if (how == FAILURE && ka_json_says(kernel, "verdict", "known_fault"))
        how = SKIPPED;
    /* What fails it then is that it was expected to fail. */
    if (how == PASSED && ka_json_says(kernel, "verdict", "fail") &&
        !ka_json_says(json_object_get(kernel, "bench"), "verdict", "fail"))
        how = FAILURE;
    ka_text details = {0};
    ka_text_add(&details, ka_json_text(result, "error"));
    KA_JSON_EACH (failure, json_object_get(result, "failures")) {
        ka_text_printf(&details, "%s at %s: %s\n%s\n", ka_json_text(failure, "check"),
                       ka_sizes_line(json_object_get(failure, "dims")).text,
                       ka_json_text(failure, "message"), ka_json_text(failure, "diagnosis"));
        ka_validation_add_replay(&details, report, failure);
        ka_text_add(&details, "\n");
    }
    add_case(s, step, ka_json_text(kernel, "name"), ka_json_figure(result, "elapsed_s"), how,
             ka_kernel_remark(kernel).text, ka_text_string(&details));
    s->cases.failed |= details.failed;
    ka_text_free(&details);
}

void ka_validation_junit(ka_text *text, const json_t *report)
{
    suite s = {0};
    add_command(&s, report, "style");
    add_command(&s, report, "test");
    KA_JSON_EACH (kernel, json_object_get(report, "kernels")) {
        add_result(&s, report, kernel, "check");
        if (json_is_object(json_object_get(kernel, "bench")))
            add_result(&s, report, kernel, "bench");
    }
    const int *n = s.counts;
    ka_line totals =
        ka_line_of("name=\"kassay\" tests=\"%d\" failures=\"%d\" errors=\"%d\" time=\"%.3f\"",
                   n[PASSED] + n[FAILURE] + n[ERROR] + n[SKIPPED], n[FAILURE], n[ERROR],
                   fmin(fmax(ka_json_figure(report, "elapsed_s"), 0), 1e9));
    ka_text_printf(text,
                   "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites %s>\n"
                   "  <testsuite %s skipped=\"%d\">\n%s  </testsuite>\n</testsuites>\n",
                   totals.text, totals.text, n[SKIPPED], ka_text_string(&s.cases));
    text->failed |= s.cases.failed;
    ka_text_free(&s.cases);
}
