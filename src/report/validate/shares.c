/* The shares that beat each factor, and pass@k. */
#include "report/validate/parts.h"

enum { MOST_PROBLEMS = 100 };

ka_line ka_factors_line(const json_t *report)
{
    const json_t *summary = json_object_get(report, "summary");
    const json_t *factors = json_object_get(summary, "faster");
    ka_line line = {""};
    if (ka_json_figure(summary, "compared") > 1 && json_array_size(factors) > 1)
        KA_JSON_EACH (row, factors)
            ka_append(line.text, sizeof line.text, "%s%gx %.3g%%",
                      row_at ? ", " : "correct, and surely over: ", ka_json_figure(row, "factor"),
                      100 * ka_json_figure(row, "share"));
    return line;
}

static ka_line list_chances(const json_t *owner)
{
    ka_line line = {""};
    KA_JSON_EACH (row, json_object_get(owner, "pass_at_k"))
        ka_append(line.text, sizeof line.text, "%spass@%.0f %.3g%%", row_at ? ", " : "",
                  ka_json_figure(row, "k"), 100 * ka_json_figure(row, "correct"));
    return line;
}

/* With one solution to each problem, pass@1 is the share that the headline gives. */
static bool has_choices(const json_t *report)
{
    bool several = false;
    KA_JSON_EACH (problem, json_object_get(report, "problems"))
        several |= ka_json_figure(problem, "solutions") > 1;
    return several;
}

ka_line ka_pass_at_k_line(const json_t *report)
{
    size_t count = json_array_size(json_object_get(report, "problems"));
    if (!has_choices(report))
        return (ka_line){""};
    return ka_line_of("over %zu problem%s: %s", count, count == 1 ? "" : "s",
                      list_chances(json_object_get(report, "summary")).text);
}

void ka_write_shares(const ka_writer *w)
{
    static const char *const titles[] = {"Problem",       ">Solutions", ">Correct",
                                         ">Best speedup", "Chance",     NULL};
    const json_t *problems = json_object_get(w->report, "problems");
    ka_line factors = ka_factors_line(w->report);
    if (*factors.text)
        w->as->paragraph(w->text, (ka_phrase){"Speed"}, factors.text);
    if (!has_choices(w->report))
        return;
    w->as->heading(w->text, 2, "Problems");
    w->as->paragraph(w->text, (ka_phrase){"Mean"}, ka_pass_at_k_line(w->report).text);
    w->as->table(w->text, titles);
    size_t written = 0;
    for (const json_t *problem; (problem = json_array_get(problems, written)) &&
                                written < MOST_PROBLEMS && w->text->length < w->as->limit_bytes / 4;
         written++) {
        double best = ka_json_figure(problem, "best_speedup");
        const ka_line cells[] = {ka_line_of("%s", ka_json_text(problem, "problem")),
                                 ka_line_of("%.0f", ka_json_figure(problem, "solutions")),
                                 ka_line_of("%.0f", ka_json_figure(problem, "correct")),
                                 best > 0 ? ka_line_of("%.3gx", best) : ka_line_of("-"),
                                 list_chances(problem)};
        ka_phrase row[KA_COUNT(cells)];
        for (int i = 0; i < KA_COUNT(cells); i++)
            row[i] = (ka_phrase){cells[i].text};
        w->as->row(w->text, titles, row);
    }
    w->as->table_end(w->text);
    ka_write_omission(w, json_array_size(problems) - written, "problems");
}
