#include "report/check/report.h"

#include "cases/narrow_problem.h"
#include "report/style.h"

enum { LABEL_WIDTH = 14, LINE_WIDTH = 100 };

static void add_label(ka_text *text, bool colour, ka_tone tone, const char *label)
{
    ka_text_add(text, "  ");
    ka_text_add_toned(text, colour, tone, label);
    ka_text_printf(text, "%*s", LABEL_WIDTH - (int)strlen(label), "");
}

/* Lines after the first are indented to match. */
void ka_text_add_field(ka_text *text, bool colour, ka_tone tone, const char *label,
                       const char *value, bool wrap)
{
    add_label(text, colour, tone, label);
    for (bool first = true; *value; first = false) {
        size_t length = strcspn(value, "\n"), room = LINE_WIDTH - LABEL_WIDTH - 2;
        if (wrap && length > room) {
            const char *space = memrchr(value, ' ', room + 1);
            length = space ? (size_t)(space - value) : strcspn(value, " \n");
        }
        ka_text line = {0};
        ka_text_add_bytes(&line, value, length);
        ka_text_printf(text, "%*s", first || !wrap ? 0 : LABEL_WIDTH + 2, "");
        ka_text_add_printable(text, ka_text_string(&line));
        ka_text_add(text, "\n");
        ka_text_free(&line);
        value += length + (value[length] != '\0');
    }
}

static void add_prose(ka_text *text, bool colour, const char *label, ka_text *value)
{
    if (value->length)
        ka_text_add_field(text, colour, KA_DIM, label, value->data, true);
    text->failed |= value->failed;
    ka_text_free(value);
}

static void add_item(ka_text *list, bool wanted, const char *item)
{
    if (wanted)
        ka_text_printf(list, "%s%s", list->length ? ", " : "", item);
}

/* The ranges alone would suggest that every dimension was long at once. */
static void add_largest(const ka_pass *pass, ka_text *line)
{
    const ka_problem *problem = pass->problem;
    const ka_shape_run *largest[KA_LARGEST_SHAPES];
    int varied = 0;
    for (int i = 0; i < problem->signature.dim_count; i++)
        varied += ka_problem_varies(problem, i) && pass->covered.least[i] < pass->covered.most[i];
    for (int k = 0, count = varied > 1 ? ka_pass_largest(pass, largest) : 0; k < count; k++) {
        const char *separator = k ? "; " : "";
        for (int i = 0; i < problem->signature.dim_count; i++) {
            char size[32];
            if (!ka_problem_varies(problem, i))
                continue;
            ka_text_printf(line, "%s%s=%s", separator, problem->signature.dims[i],
                           ka_count_text(size, largest[k]->dims[i]));
            separator = " ";
        }
    }
}

static void add_coverage(const ka_pass *pass, bool colour, ka_text *text)
{
    const ka_problem *problem = pass->problem;
    const ka_coverage *covered = &pass->covered;
    ka_text line = {0};
    char least[32], most[32], item[160];
    if (pass->kind == KA_PASS_GRADIENTS)
        ka_text_printf(&line, "%s of those cases, as follows", ka_count_text(most, pass->cases));
    add_prose(text, colour, "gradients", &line);
    if ((pass->kind == KA_PASS_SHRUNK && !pass->omitted.shortfall[0]) ||
        pass->kind == KA_PASS_INPUTS)
        ka_text_printf(&line, "%s of those cases, as follows", ka_count_text(most, pass->cases));
    add_prose(text, colour, pass->kind == KA_PASS_SHRUNK ? "shrunk" : "given inputs", &line);
    for (int i = 0; i < problem->signature.dim_count; i++) {
        bool one = covered->least[i] == covered->most[i];
        ka_format(item, sizeof item, "%s %s%s%s", problem->signature.dims[i],
                  ka_count_text(least, covered->least[i]), one ? "" : " to ",
                  one ? "" : ka_count_text(most, covered->most[i]));
        add_item(&line, !problem->dims[i].omitted && !problem->dims[i].rule.derived, item);
    }
    if (!problem->signature.dim_count)
        ka_text_add(&line, problem->op->signature);
    add_prose(text, colour, "sizes", &line);
    add_largest(pass, &line);
    add_prose(text, colour, "largest", &line);

    ka_format(item, sizeof item, "%d kind%s of values", covered->values.count,
              covered->values.count == 1 ? "" : "s");
    add_item(&line, true, item);
    for (int i = 0; i < problem->attr_count; i++)
        add_item(&line, problem->attrs[i].varies, problem->op->attrs[i].name);
    add_item(&line, covered->padded, "strides");
    add_item(&line, covered->misaligned, "alignment");
    add_item(&line, covered->views, "views");
    add_item(&line, problem->gradients, "gradients");
    add_item(&line, covered->inplace, "in place");
    add_item(&line, covered->history, "call history");
    ka_format(item, sizeof item, "%d to ", covered->least_threads);
    item[covered->least_threads == covered->most_threads ? 0 : strlen(item)] = '\0';
    ka_append(item, sizeof item, "%d threads", covered->most_threads);
    add_item(&line, covered->most_threads, item);
    add_item(&line, covered->two_callers, "two callers");
    add_item(&line, covered->stretched || covered->spread, "offsets past 2^31");
    ka_format(item, sizeof item, "%d law%s", covered->laws.count,
              covered->laws.count == 1 ? "" : "s");
    add_item(&line, covered->laws.count, item);
    add_prose(text, colour, "crossed with", &line);

    if (pass->status == KA_STATUS_IDENTICAL)
        ka_text_add(&line, "none: every output is the reference's");
    else if (pass->worst_ratio == 0)
        ka_text_add(&line, "no more than storing the result costs");
    else
        ka_text_printf(&line, "at worst %.2g of its bound", pass->worst_ratio);
    if (pass->arithmetic[0])
        ka_text_printf(&line, "; looks like %s arithmetic", pass->arithmetic);
    if (pass->intermediates)
        ka_text_add(&line, strcmp(pass->intermediates, "f32") == 0 ? "; keeps f32 inside"
                                                                   : "; rounds its intermediates");
    add_prose(text, colour, "error", &line);
    ka_branches_text(&pass->branches, &line);
    add_prose(text, colour, "branches", &line);
}

/* The pass before it has said what its cases were crossed with. */
static void add_steered(const ka_pass *pass, bool colour, ka_text *text)
{
    ka_text line = {0}, largest = {0};
    char cases[32];
    add_largest(pass, &largest);
    ka_text_printf(&line, "%s of the cases, with an error of at worst %.2g of its bound%s%s",
                   ka_count_text(cases, pass->cases), pass->worst_ratio,
                   largest.length ? "; the largest are " : "", ka_text_string(&largest));
    add_prose(text, colour, "steered", &line);
    ka_text_free(&largest);
}

static void add_accuracy(const ka_check_result *result, bool colour, ka_text *text)
{
    const ka_worst_ulps *worst = &result->worst_ulps;
    ka_text line = {0};
    char count[32];
    for (const ka_pass *pass = result->passes; pass < result->passes + result->pass_count; pass++) {
        if (pass->kind != KA_PASS_EXHAUSTIVE)
            continue;
        ka_text_printf(&line, "%s inputs", ka_count_text(count, pass->inputs));
        if (pass->wrong_inputs)
            ka_text_printf(&line, ", %s of them wrong", ka_count_text(count, pass->wrong_inputs));
        else if (pass->problem->ulps == 0 && pass->worst_ratio > 0)
            ka_text_printf(&line, ", at worst %.2g of the bound", pass->worst_ratio);
    }
    add_prose(text, colour, "exhaustive", &line);
    if (worst->ulps == 0)
        return;
    int digits = worst->dtype == KA_F64 ? 17 : 9;
    ka_text_printf(&line, "%.4g ULP", worst->ulps);
    for (int i = 0; i < worst->argument_count; i++)
        ka_text_printf(&line, "%s %s = %a (%.*g)", i ? "," : " at",
                       result->problem->signature.tensors[i].name, worst->arguments[i], digits,
                       worst->arguments[i]);
    ka_text_printf(&line, ": %.*g for %.*g", digits, worst->got, digits + 2 * (digits < 17),
                   worst->expected);
    add_prose(text, colour, "worst error", &line);
}

static void add_processor(const ka_check_result *result, bool colour, ka_text *text)
{
    ka_text line = {0};
    int lengths = 0;
    for (int i = 0; i < result->pass_count; i++) {
        lengths |= result->passes[i].vector_bits;
        if (!line.length)
            ka_text_add(&line, result->passes[i].runner);
    }
    add_prose(text, colour, "ran under", &line);
    for (int left = result->failure_count ? 0 : lengths; left > 0; left &= left - 1) {
        bool last = !(left & (left - 1));
        ka_text_printf(&line, "%s%d%s",
                       left == lengths ? ""
                       : last          ? " and "
                                       : ", ",
                       left & -left, last ? " bits" : "");
    }
    add_prose(text, colour, "SVE vectors", &line);
}

static void add_failure(const ka_problem *problem, const ka_failure *failure, bool colour,
                        ka_text *text)
{
    char sizes[512], diagnosis[KA_DIAGNOSIS_SIZE];
    ka_text line = {0};
    ka_case_describe(problem, &failure->c, sizes, sizeof sizes);
    ka_text_add(text, "\n");
    ka_text_add_field(text, colour, KA_RED, ka_faults[failure->fault].name,
                      ka_failure_diagnosis(failure, diagnosis), true);
    ka_text_printf(&line, "%s%s%s", sizes, sizes[0] ? ", " : "", failure->c.values->looks);
    if (!ka_failure_repeats_finding(failure))
        ka_text_printf(&line, ": %s", failure->finding.message);
    add_prose(text, colour, "case", &line);
    if (failure->map.length) {
        ka_text_printf(&line, "%s (x wrong, ? never written)\n%s",
                       ka_text_string(&failure->map_title), failure->map.data);
        add_prose(text, colour, "map", &line);
    }
    if (failure->saved.length)
        ka_text_add_field(text, colour, KA_DIM, "saved in", failure->saved.data, false);
    if (failure->replay.length)
        ka_text_add_field(text, colour, KA_DIM, "replay", failure->replay.data, false);
}

void ka_check_text(const ka_check_result *result, bool colour, ka_text *text)
{
    const ka_problem *problem = result->problem;
    char cases[32], failed[32];
    int64_t failed_cases = result->failed_cases;
    if (ka_result_is_complete(result))
        ka_text_add_toned(text, colour, failed_cases ? KA_RED : KA_GREEN,
                          failed_cases ? "FAIL" : "PASS");
    else
        ka_text_add_toned(text, colour, KA_YELLOW, "PASS (partial)");
    ka_text_printf(text, "  %s %s: %s%s%s case%s%s in %s", problem->op->name,
                   ka_problem_types_text(problem, (char[KA_TYPES_TEXT_SIZE]){0}),
                   failed_cases ? ka_count_text(failed, failed_cases) : "",
                   failed_cases ? " of " : "", ka_count_text(cases, result->cases),
                   result->cases == 1 ? "" : "s", failed_cases ? " failed" : "",
                   ka_seconds_text((char[32]){0}, result->elapsed_s));
    if (result->warnings.count)
        ka_text_printf(text, ", with %d warning%s", result->warnings.count,
                       result->warnings.count == 1 ? "" : "s");
    ka_text_add(text, "\n");
    for (int i = 0; !result->failure_count && i < result->pass_count; i++) {
        const ka_pass *pass = &result->passes[i];
        if (pass->kind == KA_PASS_STEERED)
            add_steered(pass, colour, text);
        else if (pass->kind != KA_PASS_VECTORS && pass->kind != KA_PASS_EXHAUSTIVE &&
                 pass->kind != KA_PASS_WORKLOAD)
            add_coverage(pass, colour, text);
    }
    add_accuracy(result, colour, text);
    add_processor(result, colour, text);
    for (int i = 0; i < result->failure_count; i++)
        add_failure(problem, &result->failures[i], colour, text);
    ka_workloads_text(result->workloads, colour, text);
    /* Next to a failure, what was left out is only its echo. */
    ka_strings gaps = {0};
    if (!result->failure_count)
        ka_check_gaps(result, "", &gaps);
    for (int i = 0; i < gaps.count; i++)
        ka_text_add_field(text, colour, KA_DIM, i ? "" : "not covered", gaps.items[i], true);
    text->failed |= gaps.failed;
    ka_strings_free(&gaps);
    if (result->sandboxed) {
        ka_format(cases, sizeof cases, "with --seed %llu", (unsigned long long)result->seed);
        ka_text_add_field(text, colour, KA_DIM, "sandboxed", cases, false);
    }
    for (int i = 0; i < result->warnings.count; i++)
        ka_text_add_field(text, colour, KA_YELLOW, "warning", result->warnings.items[i], true);
}
