/* What a wrong output is, if it is not the operator's. */
#include "diagnose/suspects.h"

#include "cases/values.h"
#include "judge/wording.h"

#include <math.h>

enum { ENOUGH_OUTPUTS = 4, SECOND_SEEDS = 6 };

bool ka_outputs_meet(ka_trial *trial, const ka_task *variant, ka_tally *tally)
{
    trial->judge.until_missed = true;
    ka_code code = ka_judge_task(&trial->judge, variant, tally, NULL);
    trial->judge.until_missed = false;
    return code == KA_OK && !tally->wrong && !tally->excused;
}

bool ka_outputs_fit(ka_trial *trial, ka_task variant, int64_t least_outputs)
{
    const ka_task *task = &trial->task;
    variant.pattern = NULL;
    if (!ka_task_shape(&variant) || (variant.old_output.present && !task->old_output.present))
        return false;
    for (int i = 0; i < task->signature->tensor_count; i++)
        if (variant.tensors[i].count != task->tensors[i].count)
            return false;
    ka_tally tally;
    return ka_outputs_meet(trial, &variant, &tally) && tally.telling &&
           tally.judged >= least_outputs;
}

static double largest_error(ka_trial *trial, const ka_task *task)
{
    ka_tally tally;
    return ka_judge_task(&trial->judge, task, &tally, NULL) == KA_OK ? tally.max_absolute_error : 0;
}

/* A step that the kernel never claimed, as a softcap, widens the bound. That alone explains
 * nothing.
 */
static bool only_widens(ka_trial *trial, const ka_task *variant, int index)
{
    return trial->problem->op->attrs[index].kind == KA_ATTR_REAL &&
           !trial->problem->attrs[index].varies && trial->task.attrs[index] == 0 &&
           !variant->old_output.present &&
           largest_error(trial, variant) > largest_error(trial, &trial->task) / 2;
}

/* Whether the kernel is the variant on a small and plain case too. If not, only one of its paths
 * is, and no flag would make it pass. `attr` is the attribute in which the variant differs, or -1.
 */
static bool fits_elsewhere(ka_diagnosis *d, const ka_task *variant, int attr)
{
    const ka_problem *problem = d->problem;
    ka_case plain = ka_case_plainest(problem);
    for (int dim = 0; dim < problem->signature.dim_count; dim++)
        if (ka_problem_varies(problem, dim) && problem->dims[dim].divides < 0)
            plain.dims[dim] = ka_sizes_snap(&problem->dims[dim].sizes, 2 + dim % 2);
    bool fits = ka_reproducer_passes(d->repro, &plain, NULL);
    fits |= ka_fault_is_numeric(d->repro->latest.fault);
    ka_task other = d->trial->task;
    other.op = variant->op;
    for (int i = 0; i < KA_MAX_ATTRS; i++)
        other.attrs[i] = attr < 0 || i == attr ? variant->attrs[i] : other.attrs[i];
    fits = fits && ka_outputs_fit(d->trial, other, 1);
    ka_reproducer_fails(d->repro, &d->showcase);
    return fits;
}

static bool fits_attribute(ka_diagnosis *d, int index)
{
    ka_trial *trial = d->trial;
    const ka_attr *attr = &trial->problem->op->attrs[index];
    bool varies = trial->problem->attrs[index].varies;
    double given = trial->task.attrs[index], usual = ka_attr_usual(attr, trial->task.dims);
    /* An attribute with words picks among right answers, which the operator itself explains. */
    for (int i = -2; !attr->words && i < attr->value_count; i++) {
        double value = i == -2 ? usual : i == -1 ? given == 0 : attr->values[i];
        ka_task variant = trial->task;
        variant.attrs[index] =
            attr->kind == KA_ATTR_REAL && trial->problem->dtype != KA_F64 ? (float)value : value;
        if ((i == -1 && attr->kind != KA_ATTR_FLAG) || variant.attrs[index] == given ||
            !ka_outputs_fit(trial, variant, ENOUGH_OUTPUTS) || only_widens(trial, &variant, index))
            continue;
        char text[32];
        ka_real_text(text, value);
        if (varies && i == -2)
            KA_SAY(d, KA_CAUSE, "%s is ignored: the output is right for %s=%s", attr->name,
                   attr->name, attr->usual_text ? attr->usual_text : text);
        else
            KA_SAY(d, KA_CAUSE, "the output is right for %s=%s%s", attr->name, text,
                   varies ? ", not for the value passed" : "");
        if (!varies && fits_elsewhere(d, &variant, index))
            KA_SAY(d, KA_ADVICE, "pass --set %s=%s if that is intended", attr->name, text);
        return true;
    }
    return false;
}

bool ka_suspect_ignored_attribute(ka_diagnosis *d)
{
    for (int i = 0; i < d->problem->attr_count; i++)
        if (d->problem->attrs[i].varies && fits_attribute(d, i))
            return true;
    return false;
}

bool ka_suspect_other_attribute(ka_diagnosis *d)
{
    for (int i = 0; i < d->problem->attr_count; i++)
        if (!d->problem->attrs[i].varies && fits_attribute(d, i))
            return true;
    return false;
}

bool ka_suspect_other_operator(ka_diagnosis *d)
{
    ka_trial *trial = d->trial;
    const ka_op *op = trial->problem->op;
    for (const ka_op *const *other = ka_ops; *other; other++) {
        if (*other == op || strcmp((*other)->signature, op->signature) != 0)
            continue;
        ka_task variant = trial->task;
        variant.op = *other;
        for (int i = 0; i < ka_op_attr_count(*other); i++)
            variant.attrs[i] = (float)ka_attr_usual(&(*other)->attrs[i], variant.dims);
        if (ka_outputs_fit(trial, variant, ENOUGH_OUTPUTS)) {
            KA_SAY(d, KA_CAUSE, "the output is that of %s, not %s", (*other)->name, op->name);
            if (fits_elsewhere(d, &variant, -1))
                KA_SAY(d, KA_ADVICE, "pass --op %s if that is intended", (*other)->name);
            return true;
        }
    }
    return false;
}

static bool is_scaled_by(const ka_grid *grid, double factor)
{
    int64_t telling = 0;
    for (int64_t i = 0; i < grid->rows * grid->columns; i++) {
        if (!(fabs(grid->got[i] / factor - grid->expected[i]) <=
              2 * grid->bound[i] + 0x1p-22 * fabs(grid->expected[i])))
            return false;
        telling += fabs(grid->expected[i]) > 64 * grid->bound[i];
    }
    return telling >= ENOUGH_OUTPUTS;
}

/* A mean for a sum, or a normalised transform. Small sizes are also common constants. */
static bool is_scaled_by_size(const ka_task *task, const ka_grid *grid, ka_symptom *symptom)
{
    static const struct {
        double power;
        const char *before, *after;
    } factors[] = {{1, "times ", ""},
                   {-1, "divided by ", ""},
                   {0.5, "times sqrt(", ")"},
                   {-0.5, "divided by sqrt(", ")"}};
    for (int dim = 0; dim < task->signature->dim_count; dim++) {
        for (int i = 0; i < KA_COUNT(factors) && task->dims[dim] > 4 && task->dims[dim] % 2; i++) {
            if (is_scaled_by(grid, pow((double)task->dims[dim], factors[i].power))) {
                symptom->name = "scaled";
                ka_format(symptom->clause, sizeof symptom->clause,
                          "every output is the reference %s%s%s", factors[i].before,
                          task->signature->dims[dim], factors[i].after);
                return true;
            }
        }
    }
    return false;
}

/* A wrong output may equal one poison by chance, but not both. This runs the case, which must be
 * the last to have run, again. */
static void mark_unwritten(ka_diagnosis *d, const ka_case *c, ka_capture *capture)
{
    const ka_task *task = &d->trial->task;
    int64_t count = task->tensors[capture->tensor].count, marked = 0;
    for (int64_t i = 0; i < count; i++) {
        if (capture->cells[i] == KA_CELL_WRONG &&
            ka_is_unwritten(task, d->problem, c->poison, capture->tensor, i)) {
            capture->cells[i] = KA_CELL_UNWRITTEN;
            marked++;
        }
    }
    if (!marked)
        return;
    ka_case other = *c;
    other.poison = !c->poison;
    bool failed = ka_reproducer_fails(d->repro, &other) && !(d->known & KA_OUTPUT_READ);
    for (int64_t i = 0; i < count; i++)
        if (capture->cells[i] == KA_CELL_UNWRITTEN &&
            !(failed && ka_is_unwritten(task, d->problem, other.poison, capture->tensor, i)))
            capture->cells[i] = KA_CELL_WRONG;
    ka_reproducer_fails(d->repro, c);
}

/* What the wrong outputs of one case have in common: with where they lie, and without. */
typedef struct likeness {
    ka_symptom whole, values;
    bool placed; /* the first counts rows or columns */
} likeness;

/* The case has just failed. */
static bool find_likeness(ka_diagnosis *d, const ka_case *c, bool in_words, likeness *found)
{
    ka_tally tally = d->repro->latest.tally;
    ka_capture capture;
    if (!ka_reproducer_capture(d->repro, &capture))
        return false;
    mark_unwritten(d, c, &capture);
    ka_grid grid = ka_capture_grid(&capture, &d->trial->task);
    if (c == &d->showcase && tally.wrong < tally.judged &&
        tally.judged == grid.rows * grid.columns) {
        char sizes[512];
        ka_case_describe(d->problem, c, sizes, sizeof sizes);
        ka_symptom_draw(&grid, &d->failure->map);
        ka_text_printf(&d->failure->map_title, "%s at %s",
                       ka_buffer_name(d->problem, capture.tensor), sizes);
    }
    *found = (likeness){0};
    if (in_words && is_scaled_by_size(&d->trial->task, &grid, &found->values)) {
        found->whole = found->values;
    } else if (in_words) {
        /* With special values, the wrong outputs lie wherever those values happen to. The same goes
         * for errors that only just pass their bounds, and a few lie anywhere by chance. */
        grid.values_only = (c->values != ka_case_plainest(d->problem).values &&
                            !(c->values->traits & KA_PATTERN_EXACT)) ||
                           tally.worst.ratio < 16 ||
                           (tally.judged < 8 && isfinite(tally.worst.ratio));
        found->whole = ka_symptom_describe(&grid);
        found->placed = tally.wrong < tally.judged && !found->whole.everywhere && !grid.values_only;
        grid.values_only = true;
        found->values = ka_symptom_describe(&grid);
    }
    ka_capture_free(&capture);
    return true;
}

static bool is_same(const ka_symptom *a, const ka_symptom *b)
{
    return a->name && b->name && strcmp(a->clause, b->clause) == 0;
}

/* Also draws the map. Only what holds for a second seed as well is said. */
bool ka_suspect_pattern(ka_diagnosis *d)
{
    bool in_words = !(d->known & (KA_LOCATED | KA_IDENTIFIED | KA_OUTPUT_READ)) &&
                    d->repro->latest.fault != KA_FAULT_GARBAGE;
    likeness first, second = {0};
    if (!find_likeness(d, &d->showcase, in_words, &first) || !in_words)
        return false;
    if (d->has_second) {
        if (ka_reproducer_fails(d->repro, &d->second))
            find_likeness(d, &d->second, true, &second);
        ka_reproducer_fails(d->repro, &d->showcase);
    }
    char sizes[512];
    ka_case_describe(d->problem, &d->showcase, sizes, sizeof sizes);
    /* A count of columns means something only with the size that it was seen at. */
    if (is_same(&first.whole, &second.whole) && first.placed)
        KA_SAY(d, KA_CAUSE, "%s (at %s)", first.whole.clause, sizes);
    else if (is_same(&first.whole, &second.whole))
        KA_SAY(d, KA_CAUSE, "%s", first.whole.clause);
    else if (is_same(&first.values, &second.values))
        KA_SAY(d, KA_CAUSE, "%s", first.values.clause);
    else
        return false;
    return true;
}

bool ka_suspect_unwritten(ka_diagnosis *d)
{
    if (d->failure->fault == KA_FAULT_UNWRITTEN)
        KA_SAY(d, KA_CAUSE, "some outputs are never written");
    return d->failure->fault == KA_FAULT_UNWRITTEN;
}

static bool shows_outputs(ka_diagnosis *d, const ka_case *c)
{
    return ka_reproducer_fails(d->repro, c) && d->repro->latest.tally.wrong &&
           d->repro->latest.index >= 0;
}

bool ka_suspect_showcase(ka_diagnosis *d)
{
    const ka_failure *failure = d->failure;
    if (failure->fault == KA_FAULT_LAW || failure->erratic || failure->history_count ||
        failure->c.kind != KA_CASE_PLAIN)
        return false;
    d->second = d->showcase;
    for (int i = 0; i < SECOND_SEEDS && !d->has_second && (!i || ka_reproducer_is_open(d->repro));
         i++) {
        d->second.seed++;
        d->has_second = shows_outputs(d, &d->second);
    }
    return shows_outputs(d, &d->showcase);
}

bool ka_suspect_computed(ka_diagnosis *d)
{
    return ka_fault_is_numeric(d->repro->latest.fault) && d->problem->op->reference &&
           !d->trial->user_reference.runner;
}

static bool explain_case(ka_diagnosis *d, const ka_case *c, char *words, size_t size)
{
    const ka_trial *trial = d->trial;
    const ka_op *op = d->problem->op;
    ka_fault fault = ka_reproducer_fails(d->repro, c) ? d->repro->latest.fault : KA_FAULT_NONE;
    if (!ka_fault_is_numeric(fault) && fault != KA_FAULT_LAW)
        return false;
    return op->explain(&trial->task, words, size) ||
           (c->law && trial->spare_ran && op->explain(&trial->spare, words, size));
}

/* An attribute as small as the usual eps may hide where it enters. False if none can be raised. */
static bool raise_attributes(const ka_problem *problem, ka_case *c)
{
    bool raised = false;
    for (int i = 0; i < problem->attr_count; i++) {
        const ka_attr *attr = &problem->op->attrs[i];
        if (attr->kind != KA_ATTR_REAL || !problem->attrs[i].varies || !isnan(c->attrs[i]))
            continue;
        for (int j = 0; j < attr->value_count; j++)
            c->attrs[i] = fmax(c->attrs[i], attr->values[j]);
        raised |= attr->value_count > 0;
    }
    return raised;
}

/* What the operator itself can tell, such as which of its stages is at fault. */
bool ka_suspect_stage(ka_diagnosis *d)
{
    const ka_problem *problem = d->problem;
    if (!problem->op->explain)
        return false;
    /* A shrunk case may have one wrong output, and that fits any explanation. */
    ka_case wider = d->failure->c;
    for (int dim = 0; dim < problem->signature.dim_count; dim++)
        if (ka_problem_varies(problem, dim) && wider.dims[dim] < 64)
            wider.dims[dim] = ka_sizes_snap(&problem->dims[dim].sizes, wider.dims[dim] + 8);
    char words[256];
    bool explained =
        explain_case(d, &wider, words, sizeof words) ||
        explain_case(d, &d->failure->c, words, sizeof words) ||
        (raise_attributes(problem, &wider) && explain_case(d, &wider, words, sizeof words));
    /* Where other values fail too, they must not point to something else. */
    char again[sizeof words];
    wider.seed++;
    if (explained && explain_case(d, &wider, again, sizeof again))
        explained = strcmp(words, again) == 0;
    if (explained)
        KA_SAY(d, KA_CAUSE, "%s", words);
    return explained;
}
