/* A whole problem, or an example in a file, as the settings that it stands for. */
#include "base/file.h"
#include "target/memo.h"
#include "target/outline.h"
#include "target/problem_folder.h"
#include "target/python.h"

#include <stdlib.h>
#include <unistd.h>

static ka_code add_unless_given(ka_settings *settings, const char *name, const char *value,
                                ka_error *error)
{
    return ka_settings_get(settings, name) ? KA_OK : ka_settings_add(settings, name, value, error);
}

static ka_code ask_for_outline(const ka_settings *settings, const ka_strings *files, bool timed,
                               json_t *layout, json_t **answer, ka_error *error)
{
    static const char *const efforts[] = {"normal", "quick", "deep", NULL};
    ka_promises promises;
    ka_source source = {.promises = &promises, .files = *files};
    int effort = 0;
    KA_TRY(ka_settings_choice(settings, "effort", efforts, &effort, error));
    KA_TRY(ka_promises_read(&promises, settings, error));
    KA_TRY(ka_source_read(&source, settings, "call", "", error));
    json_t *spec;
    source.role = "problem"; /* which shares no folder with a sandboxed solution */
    KA_TRY(ka_python_spec(&source, NULL, &spec, error));
    /* A replay and a timing are about the sizes that they were given. */
    bool demanded = timed || ka_settings_get(settings, "case") || ka_settings_get(settings, "load");
    json_t *plan = json_pack("{s:s, s:b}", "effort", efforts[effort], "demanded", demanded);
    json_object_set(plan, "layout", layout);
    const ka_outline so_far = {plan};
    source.outline = &so_far;
    ka_code code = json_object_set_new(spec, "plan", plan) == 0
                       ? ka_memo_ask_outline(&source, spec, answer, error)
                       : ka_fail_memory(error);
    json_decref(spec);
    return code;
}

/* The user's own settings come later, so that their --range wins. */
static ka_code adopt_settings(ka_settings *settings, const json_t *pairs, ka_error *error)
{
    ka_settings given = *settings;
    *settings = (ka_settings){.groups = given.groups};
    ka_code code = KA_OK;
    json_t *pair;
    size_t index;
    json_array_foreach (pairs, index, pair) {
        const char *name, *value;
        if (code == KA_OK && json_unpack(pair, "[ss]", &name, &value) == 0)
            code = ka_settings_add(settings, name, value, error);
    }
    ka_code kept = ka_settings_inherit(settings, &given, code == KA_OK ? error : NULL);
    ka_settings_free(&given);
    return code == KA_OK ? kept : code;
}

static bool read_rung(json_t *json, const char *name, int kind, ka_rung *rung)
{
    int diagnosed;
    json_t *sets, *set;
    rung->op = (ka_op){.name = name, .attrs = rung->attrs};
    rung->attrs[KA_OUTLINE_SHRUNK] = (ka_attr){"shrunk", KA_ATTR_INTEGER, .usual = kind};
    rung->attrs[KA_OUTLINE_WEIGHT_DRAW] =
        (ka_attr){"weight_draw", KA_ATTR_INTEGER, .usual_text = "0, the weights as they start"};
    rung->attrs[KA_OUTLINE_INPUT_DRAW] =
        (ka_attr){"input_draw", KA_ATTR_INTEGER, .usual_text = "0, what get_inputs() first gives"};
    if (json_unpack(json, "{s:s, s:o, s:i, s:i, s:F, s:b}", "signature", &rung->op.signature,
                    "sets", &sets, "cases", &rung->cases, "searching_cases", &rung->searching_cases,
                    "work_each", &rung->op.flops_each, "diagnosed", &diagnosed) != 0)
        return false;
    rung->diagnosed = diagnosed;
    size_t index;
    json_array_foreach (sets, index, set)
        ka_strings_add(&rung->sets, json_is_string(set) ? json_string_value(set) : "");
    return !rung->sets.failed;
}

static ka_code read_outline(ka_outline *outline, ka_error *error)
{
    static const char *const kinds[KA_RUNGS] = {"own", "reduced", "small"};
    const char *name;
    json_t *rungs;
    json_int_t spelled = 0;
    int redraws = 0;
    bool whole = json_unpack(outline->answer, "{s:s, s:o, s:s, s:I, s:i, s:b}", "name", &name,
                             "rungs", &rungs, "obstacle", &outline->obstacle, "spelled", &spelled,
                             "weight_draws", &outline->weight_draws, "redraws", &redraws) == 0;
    for (int kind = 0; whole && kind < KA_RUNGS; kind++) {
        json_t *rung = json_object_get(rungs, kinds[kind]);
        if (rung || kind == KA_RUNG_OWN)
            whole = read_rung(rung, name, kind, &outline->rungs[kind]);
    }
    json_t *workloads = json_object_get(outline->answer, "workloads"), *workload;
    size_t index;
    if (json_array_size(workloads) &&
        !(outline->workloads = calloc(json_array_size(workloads), sizeof *outline->workloads)))
        return ka_fail_memory(error);
    json_array_foreach (workloads, index, workload)
        whole = whole && read_rung(workload, name, KA_RUNGS + (int)index,
                                   &outline->workloads[outline->workload_count++]);
    outline->spelled = spelled;
    outline->redraws = redraws;
    return whole ? KA_OK : ka_fail(error, KA_BUILD, "cannot read Python's outline of the problem");
}

/* With neither --op nor --signature, a Python reference is run on the --inputs to find one. */
static ka_code expand_inputs(ka_settings *settings, const ka_strings *files, ka_error *error)
{
    ka_strings paths = ka_settings_all(settings, "inputs");
    if (!paths.count || ka_settings_get(settings, "op") || ka_settings_get(settings, "signature"))
        return KA_OK;
    ka_promises promises;
    ka_source source = {.promises = &promises, .files = *files};
    KA_TRY(ka_promises_read(&promises, settings, error));
    KA_TRY(ka_source_read(&source, settings, "call", "", error));
    KA_TRY(ka_source_read(&source, settings, "reference", "reference-", error));
    if (!source.line || !ka_target_python.claims(&source))
        return ka_fail(error, KA_INVALID,
                       "--inputs needs --op, --signature, or a --reference in Python");
    json_t *spec, *answer = NULL;
    KA_TRY(ka_python_spec(&source, NULL, &spec, error));
    json_t *decided = ka_python_strings(&promises.ranges);
    json_t *kept = ka_python_strings(&promises.kept);
    json_array_extend(decided, kept);
    json_decref(kept);
    json_t *plan = json_pack("{s:o, s:o, s:o}", "inputs", ka_python_strings(&paths), "dims",
                             ka_python_strings(&promises.dims), "decided", decided);
    ka_code code = json_object_set_new(spec, "plan", plan) == 0
                       ? ka_python_ask(&source, "example", spec, &answer, error)
                       : ka_fail_memory(error);
    if (code == KA_OK)
        code = adopt_settings(settings, json_object_get(answer, "settings"), error);
    json_decref(answer);
    json_decref(spec);
    return code;
}

/* `chief` is the problem's file, or the first of its folder's, which `layout` describes. */
static ka_code expand(ka_settings *settings, const ka_strings *files, const char *rival,
                      const char *chief, json_t *layout, ka_outline *outline, ka_error *error)
{
    char option[32];
    KA_TRY(add_unless_given(settings, "framework", "torch", error));
    KA_TRY(add_unless_given(settings, "call", "ModelNew", error));
    if (!ka_settings_get(settings, rival)) {
        ka_format(option, sizeof option, "%s-source", rival);
        KA_TRY(ka_settings_add(settings, rival, "Model", error));
        KA_TRY(add_unless_given(settings, option, chief, error));
    }
    /* A bench expands it twice. */
    if (outline->answer)
        return KA_OK;
    bool timed = strcmp(rival, "baseline") == 0;
    KA_TRY(ask_for_outline(settings, files, timed, layout, &outline->answer, error));
    if (ka_settings_get(settings, "trace"))
        json_object_set_new(outline->answer, "traced", json_true());
    KA_TRY(read_outline(outline, error));
    return adopt_settings(settings, json_object_get(outline->answer, "settings"), error);
}

ka_code ka_settings_expand_problem(ka_settings *settings, const ka_strings *files,
                                   const char *rival, ka_outline *outline, ka_error *error)
{
    char problem[PATH_MAX];
    bool is_folder = ka_problem_is_folder(ka_settings_get(settings, "problem"));
    if (ka_settings_get(settings, "trace") && !is_folder)
        return ka_fail(error, KA_INVALID, "--trace needs a --problem that is a folder");
    if (!ka_settings_get(settings, "problem"))
        return expand_inputs(settings, files, error);
    if (ka_settings_get(settings, "inputs"))
        return ka_fail(error, KA_INVALID, "give --inputs or --problem, not both");
    ka_format(problem, sizeof problem, "%s", ka_settings_get(settings, "problem"));
    if (access(problem, R_OK) != 0)
        return ka_fail_errno(error, "cannot read %s", problem);
    if (files->count != 1 || (!is_folder && strcmp(ka_path_extension(files->items[0]), "py") != 0))
        return ka_fail(error, KA_INVALID, "--problem goes with one %sfile, the solution",
                       is_folder ? "" : "Python ");
    if (ka_settings_get(settings, "op"))
        return ka_fail(error, KA_INVALID, "give --op or --problem, not both");
    ka_strings parts = {0};
    json_t *layout = NULL;
    ka_code code = is_folder
                       ? ka_problem_folder_read(problem, files->items[0], &layout, &parts, error)
                       : KA_OK;
    if (code == KA_OK)
        code = expand(settings, files, rival, is_folder ? parts.items[0] : problem, layout, outline,
                      error);
    json_decref(layout);
    ka_strings_free(&parts);
    return code;
}

void ka_outline_free(ka_outline *outline)
{
    for (int kind = 0; kind < KA_RUNGS; kind++)
        ka_strings_free(&outline->rungs[kind].sets);
    for (int i = 0; i < outline->workload_count; i++)
        ka_strings_free(&outline->workloads[i].sets);
    free(outline->workloads);
    json_decref(outline->answer);
    *outline = (ka_outline){0};
}
