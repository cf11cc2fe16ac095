/* report.md and report.html: the verdict, the stages, the kernels and the attempts. */
#include "report/validate/parts.h"

#include <string.h>

enum { MOST_OPEN = 6, MOST_LISTED = 8, NOTE_BYTES = 1000 };

/* Takes back what has been written since `mark`, if that has left less than `spare_bytes`. */
static bool keep_if_room(const ka_writer *w, size_t mark, size_t spare_bytes)
{
    if (w->text->failed || w->text->length + spare_bytes <= w->as->limit_bytes)
        return true;
    w->text->data[w->text->length = mark] = '\0';
    return false;
}

void ka_write_omission(const ka_writer *w, size_t count, const char *what)
{
    if (count)
        w->as->paragraph(w->text, (ka_phrase){"Left out"},
                         ka_line_of("%zu more %s; report.json has everything.", count, what).text);
}

static ka_line describe_stage(const json_t *report, const char *stage)
{
    const json_t *summary = json_object_get(report, "summary");
    const json_t *command = ka_validation_last_command(report, stage);
    if (command)
        return ka_line_of("%s", ka_json_text(command, "command"));
    if (strcmp(stage, "correctness") == 0 && ka_json_figure(summary, "correct") >= 0)
        return ka_line_of(
            "%.0f correct, %s%.0f wrong", ka_json_figure(summary, "correct"),
            ka_json_figure(summary, "partial") > 0
                ? ka_line_of("%.0f partial, ", ka_json_figure(summary, "partial")).text
                : "",
            ka_json_figure(summary, "wrong"));
    if (strcmp(stage, "benchmarks") == 0 && ka_json_figure(summary, "timed") > 0)
        return ka_line_of("%.0f timed, %.0f against a baseline", ka_json_figure(summary, "timed"),
                          ka_json_figure(summary, "compared"));
    return ka_line_of("%s", strcmp(stage, "plots") == 0 ? ka_json_text(report, "plots_error") : "");
}

static void write_stages(const ka_writer *w)
{
    static const char *const titles[] = {"Stage", "Result", "Detail", NULL};
    static const char *const stages[] = {"style",      "correctness", "test",
                                         "benchmarks", "plots",       "profile"};
    w->as->table(w->text, titles);
    for (int i = 0; i < KA_COUNT(stages); i++) {
        const char *result = ka_json_text(json_object_get(w->report, "stages"), stages[i]);
        ka_line detail = describe_stage(w->report, stages[i]);
        w->as->row(w->text, titles,
                   (const ka_phrase[]){{stages[i]}, ka_phrase_of(result), {detail.text}});
    }
    w->as->table_end(w->text);
    if (*ka_json_text(w->report, "gave_up"))
        w->as->paragraph(w->text, (ka_phrase){"Gave up", KA_BAD},
                         ka_json_text(w->report, "gave_up"));
}

static void write_row(const ka_writer *w, const char *const *titles, const json_t *kernel,
                      size_t index)
{
    const json_t *assessment = json_object_get(kernel, "assessment");
    bool unchanged = ka_json_says(ka_kernel_revision(kernel), "state", "unchanged");
    ka_word speedup = ka_speedup_word(unchanged ? NULL : assessment);
    ka_line remark = ka_kernel_remark(kernel);
    w->as->row(
        w->text, titles,
        (const ka_phrase[]){{ka_json_text(kernel, "name"), .section = index + 1},
                            ka_phrase_of(ka_kernel_keyword(kernel)),
                            {speedup.text, ka_phrase_of(ka_json_text(assessment, "speed")).mood},
                            {remark.text}});
}

/* By rank, since the last may find no room. */
static void write_kernels(const ka_writer *w, bool details)
{
    static const char *const titles[] = {"Kernel", "Verdict", ">Speedup", "Remark", NULL};
    const json_t *kernels = json_object_get(w->report, "kernels");
    size_t count = json_array_size(kernels), written = 0, refused = 0;
    size_t spare_bytes = w->as->limit_bytes / (details ? 4 : 2);
    if (!details)
        w->as->table(w->text, titles);
    for (int rank = 0; rank < KA_RANKS; rank++) {
        KA_JSON_EACH (kernel, kernels) {
            if (ka_kernel_rank(kernel) != rank || written == w->as->most_rows ||
                refused > MOST_LISTED)
                continue;
            size_t mark = w->text->length;
            if (details)
                ka_write_kernel(w, kernel, kernel_at, count <= MOST_OPEN || written == 0);
            else
                write_row(w, titles, kernel, kernel_at);
            ++*(keep_if_room(w, mark, spare_bytes) ? &written : &refused);
        }
    }
    if (!details)
        w->as->table_end(w->text);
    ka_write_omission(w, count - written, details ? "kernels' details" : "kernels");
}

static void write_changes(const ka_writer *w, const json_t *changes)
{
    size_t written = 0;
    if (json_is_array(changes) && !json_array_size(changes))
        w->as->paragraph(w->text, (ka_phrase){""}, "It changed no kernel's sources.");
    KA_JSON_EACH (change, changes) {
        size_t mark = w->text->length;
        w->as->paragraph(w->text, (ka_phrase){ka_json_text(change, "change")},
                         ka_json_text(change, "path"));
        size_t named = w->text->length;
        if (*ka_json_text(change, "diff"))
            w->as->code(w->text, ka_json_text(change, "diff"), true);
        keep_if_room(w, named, w->as->limit_bytes / 8);
        written += keep_if_room(w, mark, w->as->limit_bytes / 10);
    }
    ka_write_omission(w, json_array_size(changes) - written, "changes");
}

static void write_command(const ka_writer *w, const json_t *attempt, const char *key,
                          const char *title)
{
    const json_t *command = json_object_get(attempt, key);
    if (!command)
        return;
    bool passed = json_is_true(json_object_get(command, "passed"));
    w->as->paragraph(w->text, (ka_phrase){title, passed ? KA_GOOD : KA_BAD},
                     ka_line_of("exit status %.0f from %s", ka_json_figure(command, "exit_status"),
                                ka_json_text(command, "command"))
                         .text);
    const json_t *changes = json_object_get(command, "changes");
    size_t mark = w->text->length;
    if (*ka_json_text(command, "output") && (!passed || changes))
        w->as->code(w->text, ka_json_text(command, "output"), false);
    keep_if_room(w, mark, w->as->limit_bytes / 12);
    write_changes(w, changes);
}

static void write_attempt(const ka_writer *w, const json_t *attempt, size_t number)
{
    const json_t *failed = json_object_get(attempt, "failed");
    w->as->heading(w->text, 3, ka_line_of("Attempt %zu", number).text);
    write_command(w, attempt, "style_check", "Style check");
    write_command(w, attempt, "style_fix", "Style fix");
    write_command(w, attempt, "style_recheck", "Style check, again");
    if (failed)
        w->as->paragraph(w->text, (ka_phrase){"Checks", json_array_size(failed) ? KA_BAD : KA_GOOD},
                         ka_line_of("%.0f checked; %zu did not pass",
                                    ka_json_figure(attempt, "checked"), json_array_size(failed))
                             .text);
    KA_JSON_EACH (kernel, failed) {
        size_t mark = w->text->length;
        if (kernel_at < MOST_LISTED)
            w->as->paragraph(w->text, (ka_phrase){ka_json_text(kernel, "name")},
                             ka_kernel_remark(kernel).text);
        keep_if_room(w, mark, w->as->limit_bytes / 10);
    }
    write_command(w, attempt, "test", "Test");
    write_command(w, attempt, "repair", "Repair");
}

/* A single attempt in which every command passed has nothing to add. */
static void write_attempts(const ka_writer *w)
{
    const json_t *attempts = json_object_get(w->report, "attempts");
    const json_t *stages = json_object_get(w->report, "stages"),
                 *first = json_array_get(attempts, 0);
    if (!json_object_get(first, "style_fix") && !json_object_get(first, "repair") &&
        !ka_json_says(stages, "style", "fail") && !ka_json_says(stages, "test", "fail"))
        return;
    size_t written = 0;
    w->as->heading(w->text, 2, "Attempts");
    KA_JSON_EACH (attempt, attempts) {
        size_t mark = w->text->length;
        write_attempt(w, attempt, attempt_at + 1);
        written += keep_if_room(w, mark, NOTE_BYTES);
    }
    ka_write_omission(w, json_array_size(attempts) - written, "attempts");
}

static void write_document(const ka_writer *w)
{
    const json_t *report = w->report;
    w->as->begin(w->text, ka_phrase_of(ka_json_text(report, "verdict")),
                 ka_validation_headline(report).text);
    write_stages(w);
    if (!ka_json_says(json_object_get(report, "stages"), "correctness", "not_run")) {
        ka_write_shares(w);
        w->as->heading(w->text, 2, "Kernels");
        if (json_array_size(json_object_get(report, "kernels")) > 1)
            write_kernels(w, false);
        write_kernels(w, true);
    }
    write_attempts(w);
    double reused = ka_json_figure(json_object_get(report, "summary"), "reused");
    ka_line earlier = ka_line_of("; %.0f unchanged kernel(s) keep an earlier run's result", reused);
    w->as->paragraph(w->text, (ka_phrase){""},
                     ka_line_of("kassay %s, %s, from %s in %.1f s%s.",
                                ka_json_text(report, "kassay_version"),
                                ka_json_text(report, "date"), ka_json_text(report, "config"),
                                ka_json_figure(report, "elapsed_s"), reused > 0 ? earlier.text : "")
                         .text);
    w->as->end(w->text);
}

void ka_validation_markdown(ka_text *text, const json_t *report)
{
    write_document(&(ka_writer){&ka_markdown, text, report});
}

void ka_validation_html(ka_text *text, const json_t *report)
{
    write_document(&(ka_writer){&ka_html, text, report});
}
