#include "report/style.h"
#include "report/validate/parts.h"

#include <string.h>

enum { MOST_LINES = 20, MOST_IN_FULL = 3 };

static void add_labelled(ka_text *text, bool colour, const char *keyword, const char *line)
{
    static const ka_tone tones[] = {KA_DIM, KA_GREEN, KA_RED, KA_YELLOW};
    ka_phrase phrase = ka_phrase_of(keyword);
    ka_text_add_toned(text, colour, tones[phrase.mood], ka_line_of("%-5s", phrase.text).text);
    ka_text_add(text, " ");
    ka_text_add_printable(text, line);
    ka_text_add(text, "\n");
}

static void add_indented(ka_text *text, const char *body)
{
    ka_text plain = {0};
    ka_text_add_printable(&plain, body);
    for (const char *at = ka_text_string(&plain); *at; at += strspn(at, "\n")) {
        size_t length = strcspn(at, "\n");
        ka_text_printf(text, "      %.*s\n", (int)length, at);
        at += length;
    }
    ka_text_free(&plain);
}

static void add_command(ka_text *text, const json_t *report, const char *stage, bool colour)
{
    const json_t *command = ka_validation_last_command(report, stage);
    bool passed = json_is_true(json_object_get(command, "passed"));
    if (command)
        add_labelled(text, colour, passed ? "pass" : "fail",
                     ka_line_of("%s: %s", stage, ka_json_text(command, "command")).text);
    add_indented(text, passed ? "" : ka_json_text(command, "output"));
}

static void add_kernel(ka_text *text, const json_t *report, const json_t *kernel, bool in_full,
                       bool colour)
{
    ka_text line = {0};
    ka_text_printf(&line, "%s: %s", ka_line_of("%s", ka_json_text(kernel, "name")).text,
                   ka_kernel_remark(kernel).text);
    add_labelled(text, colour, ka_kernel_keyword(kernel), ka_text_string(&line));
    ka_text_free(&line);
    if (!in_full || ka_json_says(kernel, "verdict", "known_fault"))
        return;
    const json_t *failure = json_array_get(ka_kernel_failures(kernel), 0);
    const char *skipped = ka_json_text(json_object_get(kernel, "profile"), "skipped");
    ka_text details = {0};
    const char *message = ka_json_text(failure, "message");
    if (!strstr(ka_kernel_remark(kernel).text, message))
        ka_text_printf(&details, "%s\n", message);
    ka_validation_add_replay(&details, report, failure);
    if (strchr(ka_kernel_error(kernel), '\n'))
        ka_text_add(&details, ka_kernel_error(kernel));
    ka_text_printf(&details, "%s%s", *skipped ? "\nno profile: " : "", skipped);
    const char *body = ka_text_string(&details);
    add_indented(text, body + strspn(body, "\n"));
    ka_text_free(&details);
}

void ka_validation_text(ka_text *text, const json_t *report, const char *folder, bool colour)
{
    const json_t *kernels = json_object_get(report, "kernels");
    bool checked = !ka_json_says(json_object_get(report, "stages"), "correctness", "not_run");
    size_t shown = 0, attempts = json_array_size(json_object_get(report, "attempts"));
    add_command(text, report, "style", colour);
    for (int rank = 0; checked && rank < KA_RANKS; rank++)
        KA_JSON_EACH (kernel, kernels)
            if (ka_kernel_rank(kernel) == rank && shown < MOST_LINES)
                add_kernel(text, report, kernel, shown++ < MOST_IN_FULL, colour);
    if (checked && shown < json_array_size(kernels))
        ka_text_printf(text, "      and %zu more\n", json_array_size(kernels) - shown);
    add_command(text, report, "test", colour);

    ka_text_add(text, "\n");
    add_labelled(text, colour, ka_json_text(report, "verdict"),
                 ka_validation_headline(report).text);
    add_indented(text, ka_factors_line(report).text);
    add_indented(text, ka_pass_at_k_line(report).text);
    double reused = ka_json_figure(json_object_get(report, "summary"), "reused");
    if (reused > 0)
        ka_text_printf(text, "      %.0f unchanged, and not run again (--fresh does)\n", reused);
    if (attempts > 1)
        ka_text_printf(text, "      %zu attempts\n", attempts);
    add_indented(text, ka_json_text(report, "gave_up"));
    add_indented(text, ka_json_text(report, "plots_error"));
    add_indented(text, ka_line_of("report: %s/report.html", folder).text);
}
