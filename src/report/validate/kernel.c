/* One kernel's part of report.md and report.html. */
#include "report/validate/parts.h"

#include <math.h>
#include <string.h>

enum { MOST_SOURCES = 12 };

static void say(const ka_writer *w, const char *label, ka_mood mood, const char *body)
{
    if (*body)
        w->as->paragraph(w->text, (ka_phrase){label, mood}, body);
}

/* Several lines, such as a compiler's or a traceback, need their layout. */
static void quote(const ka_writer *w, const char *label, ka_mood mood, const char *body)
{
    bool lines = strchr(body, '\n');
    if (*body)
        w->as->paragraph(w->text, (ka_phrase){label, mood}, lines ? "" : body);
    if (lines)
        w->as->code(w->text, body, false);
}

static void write_failure(const ka_writer *w, const json_t *failure)
{
    const char *law = ka_json_text(failure, "law"), *map = ka_json_text(failure, "map");
    w->as->heading(w->text, 3,
                   ka_line_of("Failed check: %s%s%s, at %s, on %s values",
                              ka_json_text(failure, "check"), *law ? " " : "", law,
                              ka_sizes_line(json_object_get(failure, "dims")).text,
                              ka_json_text(failure, "values"))
                       .text);
    quote(w, "Likely cause", KA_BAD, ka_json_text(failure, "diagnosis"));
    quote(w, "Message", KA_NEUTRAL, ka_json_text(failure, "message"));
    if (*map)
        w->as->map(w->text, ka_json_text(failure, "map_title"), map);
    ka_text replay = {0};
    ka_validation_add_replay(&replay, w->report, failure);
    if (replay.length)
        w->as->code(w->text, replay.data, false);
    ka_text_free(&replay);
}

static double figure_of(const json_t *point, int side, const char *key)
{
    return ka_json_figure(json_object_get(point, ka_validation_sides[side]), key);
}

static const char *const speed_titles[] = {
    "Mode", "Sizes", ">Candidate", ">Baseline", ">Speedup", "Result", ">GFLOP/s", ">GB/s", NULL};
static const char *const memory_titles[] = {"Mode",      "Sizes",  ">Candidate",
                                            ">Baseline", ">Ratio", NULL};

static void write_speed(const ka_writer *w, const json_t *point, const char *sizes)
{
    ka_word words[] = {
        ka_word_duration(figure_of(point, 0, "median_s")),
        ka_word_duration(figure_of(point, 1, "median_s")),
        ka_speedup_word(point),
        ka_word_rate(1e9 * figure_of(point, 0, "gflops"), NAN),
        ka_word_rate(1e9 * figure_of(point, 0, "gb_per_s"), NAN),
    };
    bool short_of = json_is_false(json_object_get(point, "meets_requirement"));
    ka_phrase result = short_of ? (ka_phrase){"below the requirement", KA_BAD}
                                : ka_phrase_of(ka_json_text(point, "speed"));
    w->as->row(w->text, speed_titles,
               (const ka_phrase[]){{ka_json_text(point, "mode")},
                                   {sizes},
                                   {words[0].text},
                                   {words[1].text},
                                   {words[2].text},
                                   result,
                                   {words[3].text},
                                   {words[4].text}});
}

static void write_memory(const ka_writer *w, const json_t *point, const char *sizes)
{
    double ours = figure_of(point, 0, "peak_memory_bytes");
    double theirs = figure_of(point, 1, "peak_memory_bytes");
    ka_word words[] = {ka_word_size(ours), ka_word_size(theirs),
                       ka_word_scaled(ours / theirs, 1, (const char *const[]){"x", NULL})};
    w->as->row(w->text, memory_titles,
               (const ka_phrase[]){{ka_json_text(point, "mode")},
                                   {sizes},
                                   {words[0].text},
                                   {words[1].text},
                                   {words[2].text}});
}

static void write_points(const ka_writer *w, const json_t *bench, bool memory)
{
    static const char *const modes[] = {"forward", "backward", "full"};
    w->as->heading(w->text, 3, memory ? "Peak memory" : "Speed");
    w->as->table(w->text, memory ? memory_titles : speed_titles);
    for (int mode = 0; mode < KA_COUNT(modes); mode++)
        KA_JSON_EACH (point, json_object_get(bench, "points"))
            if (ka_json_says(point, "mode", modes[mode]))
                (memory ? write_memory : write_speed)(w, point, ka_point_line(bench, point).text);
    w->as->table_end(w->text);
}

static void write_benchmarks(const ka_writer *w, const json_t *kernel, size_t index)
{
    const json_t *bench = json_object_get(kernel, "bench");
    const json_t *points = json_object_get(bench, "points");
    if (!json_array_size(points))
        return;
    write_points(w, bench, false);
    for (int kind = 0; kind < KA_PLOT_KINDS; kind++) {
        ka_text svg = {0};
        ka_line path = ka_plot_path(kernel, index, kind);
        bool saved = ka_json_says(json_object_get(kernel, "plots"), ka_plot_names[kind], path.text);
        if (ka_plot_draw(&svg, kernel, kind) && !svg.failed)
            w->as->figure(w->text, ka_plot_names[kind], saved ? path.text : "", svg.data);
        ka_text_free(&svg);
    }
    write_points(w, bench, true);
    const json_t *first = json_array_get(points, 0), *context = json_object_get(first, "context");
    say(w, "Measured on", KA_NEUTRAL,
        ka_line_of("%s; %s, %.0f thread(s), %s cache; %s", ka_json_text(context, "hardware"),
                   ka_json_text(context, "dtype"), ka_json_figure(context, "threads"),
                   ka_json_text(context, "cache"), ka_json_text(context, "date"))
            .text);
    ka_line timer = ka_line_of("%s", ka_json_text(context, "timer"));
    double host_s = figure_of(first, 0, "host_s");
    if (!isnan(host_s))
        ka_append(timer.text, sizeof timer.text, "; the host takes %s to queue a call",
                  ka_word_duration(host_s).text);
    say(w, "Timed by", KA_NEUTRAL, timer.text);
}

static ka_word percent(const json_t *row, const char *key)
{
    return ka_word_scaled(100 * ka_json_figure(row, key), 1, (const char *const[]){"%", NULL});
}

static void write_profile_rows(const ka_writer *w, const json_t *profile)
{
    static const char *const gpu[] = {"Side",     "Kernel",  ">Time", ">Occupancy",
                                      ">Compute", ">Memory", NULL};
    static const char *const cpu[] = {"Side", "Function", ">Share", ">Instructions", NULL};
    static const char *const sampled[] = {"Side", "Function", ">Share", NULL};
    static const char *const multiples[] = {"", "k", "M", "G", NULL};
    const char *const *titles = ka_json_says(profile, "tool", "ncu")    ? gpu
                                : ka_json_says(profile, "tool", "perf") ? sampled
                                                                        : cpu;
    w->as->table(w->text, titles);
    for (int side = 0; side < 2; side++) {
        KA_JSON_EACH (row, json_object_get(profile, ka_validation_sides[side])) {
            ka_word words[] = {ka_word_duration(ka_json_figure(row, "time_s")),
                               percent(row, "occupancy"), percent(row, "compute"),
                               percent(row, "memory")};
            if (titles != gpu) {
                words[0] = percent(row, "share");
                words[1] = ka_word_scaled(ka_json_figure(row, "instructions"), 1000, multiples);
            }
            w->as->row(w->text, titles,
                       (const ka_phrase[]){{ka_validation_sides[side]},
                                           {ka_json_text(row, "name")},
                                           {words[0].text},
                                           {words[1].text},
                                           {words[2].text},
                                           {words[3].text}});
        }
    }
    w->as->table_end(w->text);
}

static void write_profile(const ka_writer *w, const json_t *profile)
{
    if (!json_is_object(profile))
        return;
    w->as->heading(w->text, 3, "Profile");
    quote(w, "Skipped", KA_DOUBTFUL, ka_json_text(profile, "skipped"));
    if (*ka_json_text(profile, "tool")) {
        say(w, ka_json_text(profile, "tool"), KA_NEUTRAL,
            ka_line_of("the forward pass at %s",
                       ka_sizes_line(json_object_get(profile, "dims")).text)
                .text);
        write_profile_rows(w, profile);
    }
}

static void write_list(const ka_writer *w, const char *label, ka_mood mood, const json_t *items)
{
    ka_text list = {0};
    KA_JSON_EACH (item, items)
        ka_text_printf(&list, "%s%s", item_at ? "; " : "", ka_json_as_text(item));
    say(w, label, mood, ka_text_string(&list));
    ka_text_free(&list);
}

static void write_coverage(const ka_writer *w, const json_t *check)
{
    const json_t *branches = json_object_get(check, "branches");
    ka_text text = {0};
    KA_JSON_EACH (dims, json_object_get(json_object_get(check, "covered"), "largest"))
        ka_text_printf(&text, "%s%s", text.length ? "; " : "", ka_sizes_line(dims).text);
    say(w, "Largest cases", KA_NEUTRAL, ka_text_string(&text));
    ka_text_free(&text);
    if (!ka_json_says(branches, "status", "followed"))
        return;
    double paths = ka_json_figure(branches, "paths"), lines = ka_json_figure(branches, "lines");
    ka_line line = ka_line_of("%.0f path%s followed", paths, paths == 1 ? "" : "s");
    if (lines > 0)
        ka_append(line.text, sizeof line.text, "; %.0f of %.0f lines ran",
                  ka_json_figure(branches, "lines_run"), lines);
    say(w, "Branches", KA_NEUTRAL, line.text);
}

/* Releases `paths`. */
static void write_paths(const ka_writer *w, const char *label, json_t *paths)
{
    size_t count = json_array_size(paths);
    while (json_array_size(paths) > MOST_SOURCES)
        json_array_remove(paths, json_array_size(paths) - 1);
    if (count > MOST_SOURCES)
        json_array_append_new(paths, json_sprintf("and %zu more", count - MOST_SOURCES));
    write_list(w, label, KA_NEUTRAL, paths);
    json_decref(paths);
}

/* A kernel may include dozens of headers; report.json has them all. */
static void write_sources(const ka_writer *w, const json_t *kernel)
{
    const json_t *revision = ka_kernel_revision(kernel);
    json_t *edited = json_array();
    KA_JSON_EACH (source, json_object_get(kernel, "sources"))
        if (json_is_true(json_object_get(source, "changed")))
            json_array_append(edited, json_object_get(source, "path"));
    write_paths(w, "Sources changed by this run", edited);
    write_paths(w, ka_line_of("Sources changed since %s", ka_json_text(revision, "name")).text,
                json_copy(json_object_get(revision, "changed_files")));
}

void ka_write_kernel(const ka_writer *w, const json_t *kernel, size_t index, bool open)
{
    const json_t *check = json_object_get(kernel, "check");
    const json_t *assessment = json_object_get(kernel, "assessment");
    const json_t *failures = ka_kernel_failures(kernel);
    ka_phrase verdict = ka_phrase_of(ka_kernel_keyword(kernel));
    verdict.section = index + 1;
    w->as->section(w->text, verdict, ka_json_text(kernel, "name"), open);

    bool partial = json_is_true(json_object_get(kernel, "partial"));
    if (partial || json_is_true(json_object_get(kernel, "correct")))
        say(w, partial ? "Right so far" : "Correct", partial ? KA_DOUBTFUL : KA_GOOD,
            ka_line_of("%.0f cases; the worst error is %.2g of its bound",
                       ka_json_figure(check, "cases"), ka_json_figure(check, "worst_error_ratio"))
                .text);
    quote(w, ka_kernel_bench_erred(kernel) ? "Could not time" : "Could not judge", KA_DOUBTFUL,
          ka_kernel_error(kernel));
    if (!json_array_size(failures) && !*ka_kernel_error(kernel))
        say(w, "Cause", ka_kernel_rank(kernel) ? KA_DOUBTFUL : KA_BAD,
            ka_json_text(kernel, "cause"));
    KA_JSON_EACH (failure, failures)
        write_failure(w, failure);
    ka_mood mood = *ka_json_text(assessment, "far_worse")  ? KA_BAD
                   : *ka_json_text(assessment, "improved") ? KA_GOOD
                                                           : KA_NEUTRAL;
    say(w, "Assessment", mood, ka_json_text(assessment, "text"));
    quote(w, "Not timed", KA_NEUTRAL, ka_json_text(json_object_get(kernel, "bench"), "not_timed"));
    write_benchmarks(w, kernel, index);
    write_profile(w, json_object_get(kernel, "profile"));

    /* A bench repeats the warnings of its own checks. */
    const json_t *bench = json_object_get(json_object_get(kernel, "bench"), "warnings");
    write_list(w, "Warnings", KA_DOUBTFUL,
               json_array_size(bench) ? bench : json_object_get(check, "warnings"));
    write_coverage(w, check);
    write_list(w, "Not covered", KA_NEUTRAL, json_object_get(check, "not_covered"));
    write_sources(w, kernel);
    w->as->section_end(w->text);
}
