/* When it fails. Whatever the shrinker could not take away from the case is a condition of the
 * failure; experiments sharpen each one. */
#include "diagnose/suspects.h"
#include "judge/wording.h"

#include <inttypes.h>
#include <math.h>

/* Conditions are joined by "and", and advice follows them all. One that another failure of the run
 * does without is only `local`: this case needs it, but the fault does not. */
typedef struct conditions {
    ka_reproducer *repro;
    char always[1024], local[1024], advice[256];
    bool refuted; /* of the next one */
} conditions;

KA_PRINTF(2) static void add(conditions *list, const char *format, ...)
{
    char words[256], *to = list->refuted ? list->local : list->always;
    va_list args;
    va_start(args, format);
    ka_vformat(words, sizeof words, format, args);
    va_end(args);
    ka_append(to, sizeof list->always, "%s%s", *to ? " and " : "", words);
}

/* Says whether every witness `w` meets the next condition. */
#define CONSULT(list, meets)                                                                       \
    do {                                                                                           \
        int at = 0;                                                                                \
        const ka_case *w;                                                                          \
        while ((w = ka_reproducer_witness((list)->repro, &at)) && (meets))                         \
            continue;                                                                              \
        (list)->refuted = w != NULL;                                                               \
    } while (0)

/* A limit that other failures ignore comes from where the rare values lie, and is left out. */
static void add_limits(const char *name, int dim, ka_size_rule rule, conditions *list)
{
    CONSULT(list, w->dims[dim] > rule.above && (!rule.most || w->dims[dim] <= rule.most));
    if (rule.most && !list->refuted)
        add(list, "%s is from %" PRId64 " to %" PRId64, name, rule.above + 1, rule.most);
    else if (rule.above && !list->refuted)
        add(list, "%s > %" PRId64, name, rule.above);
    CONSULT(list, w->dims[dim] == 1);
    if (rule.only_one && !list->refuted)
        add(list, "%s is 1", name);
}

/* A run may stop at its small failures, so a period is also tried at a size far beyond them. */
static bool fails_far_out(ka_reproducer *repro, int dim, ka_size_rule rule)
{
    enum { FAR_SIZE = 4096 };
    ka_case c = repro->failure->c;
    c.dims[dim] = ka_size_rule_safe(&rule, ka_max(FAR_SIZE, 2 * c.dims[dim]));
    return ka_reproducer_can_fail(repro, c, 1, NULL);
}

static void add_period(const char *name, int dim, ka_size_rule rule, conditions *list)
{
    CONSULT(list, w->dims[dim] & (w->dims[dim] - 1));
    if (rule.off_powers)
        add(list, "%s is not a power of two", name);
    if (!rule.modulus || rule.in_tail)
        return;
    CONSULT(list, ka_size_rule_exposes(&rule, w->dims[dim]));
    list->refuted = list->refuted || fails_far_out(list->repro, dim, rule);
    if (rule.lanes)
        add(list, "%s mod %" PRId64 " is %" PRId64 " or more", name, rule.modulus, rule.lanes);
    else if (rule.modulus == 2)
        add(list, "%s is %s", name, rule.on_multiples ? "even" : "odd");
    else
        add(list, "%s is %sa multiple of %" PRId64, name, rule.on_multiples ? "" : "not ",
            rule.modulus);
}

static bool is_misplaced(const ka_failure *failure, int tensor)
{
    int offset_bytes = failure->c.layouts[tensor].offset_bytes;
    return offset_bytes > 0 || (offset_bytes && failure->finding.spot.buffer != tensor);
}

/* The least alignment from which on it passes; 0 if there is none. The tensors move together, since
 * a path may be for those that are equally far out. */
static int find_alignment(ka_reproducer *repro, const ka_failure *failure)
{
    enum { LEAST_BYTES = 2, MOST_BYTES = 2048 };
    const ka_problem *problem = repro->trial->problem;
    int enough = 0;
    for (int bytes = MOST_BYTES; bytes >= LEAST_BYTES; enough = bytes, bytes /= 2) {
        ka_case moved = failure->c;
        for (int i = 0; i < problem->signature.tensor_count; i++)
            if (is_misplaced(failure, i))
                moved.layouts[i].offset_bytes = (int16_t)bytes;
        if (!ka_reproducer_passes(repro, &moved, NULL))
            return enough;
    }
    return 0;
}

/* Whether each failure of the run had some tensor that was not so aligned. */
static bool is_cured_by_alignment(const ka_reproducer *repro, int bytes)
{
    const ka_case *w;
    for (int at = 0; (w = ka_reproducer_witness(repro, &at));) {
        bool aligned = true;
        for (int i = 0; i < KA_MAX_TENSORS; i++)
            aligned &= w->layouts[i].offset_bytes % bytes == 0;
        if (aligned)
            return false;
    }
    return true;
}

static void add_alignment(const ka_failure *failure, conditions *list)
{
    const ka_problem *problem = list->repro->trial->problem;
    int bytes = -1;
    for (int i = 0; i < problem->signature.tensor_count; i++) {
        if (!is_misplaced(failure, i))
            continue;
        if (!(bytes = bytes < 0 ? find_alignment(list->repro, failure) : bytes))
            return;
        CONSULT(list, w->layouts[i].offset_bytes % bytes);
        add(list, "%s is not %d-byte aligned", ka_buffer_name(problem, i), bytes);
        if (is_cured_by_alignment(list->repro, bytes))
            ka_format(list->advice, sizeof list->advice, "pass --align %d if callers promise that",
                      bytes);
    }
}

static void add_layout(const ka_failure *failure, conditions *list)
{
    const ka_problem *problem = list->repro->trial->problem;
    const ka_case *c = &failure->c;
    for (int i = 0; i < problem->signature.tensor_count; i++) {
        const char *name = problem->signature.tensors[i].name;
        bool far = c->layouts[i].pad > INT16_MAX;
        CONSULT(list, w->layouts[i].pad || (w->inplace && w->layouts[0].pad));
        if (c->layouts[i].pad && problem->views)
            add(list, "%s is a slice of a wider tensor", name);
        else if (c->layouts[i].pad)
            add(list, "%s_stride is %s", name, far ? "very large" : "more than the row length");
        CONSULT(list, w->layouts[i].transposed);
        if (c->layouts[i].transposed)
            add(list, "%s is a transposed view", name);
    }
    add_alignment(failure, list);
    CONSULT(list, w->inplace);
    if (c->inplace && problem->aliasing == KA_MAY_ALIAS)
        add(list, "it runs in place");
}

static void add_attrs(const ka_case *c, conditions *list)
{
    ka_reproducer *repro = list->repro;
    for (int i = 0; i < repro->trial->problem->attr_count; i++) {
        const ka_attr *attr = &repro->trial->problem->op->attrs[i];
        char text[32];
        ka_case usual = *c;
        usual.attrs[i] = NAN;
        if (isnan(c->attrs[i]) || c->attrs[i] == ka_attr_usual(attr, c->dims) ||
            ka_reproducer_can_fail(repro, usual, 8, NULL) || repro->latest.unjudged ||
            !ka_reproducer_is_open(repro))
            continue;
        CONSULT(list, !isnan(w->attrs[i]));
        if (attr->kind == KA_ATTR_FLAG)
            add(list, "%s is %s", attr->name, c->attrs[i] != 0 ? "set" : "clear");
        else
            add(list, "%s is not %s", attr->name,
                attr->usual_text ? attr->usual_text : ka_real_text(text, attr->usual));
    }
}

/* A kernel that says no to every size above a limit knows of that limit. */
static void advise_limit(ka_diagnosis *d, int dim, conditions *list)
{
    ka_size_rule rule = d->rules[dim];
    CONSULT(list, w->dims[dim] > rule.above);
    const ka_sizes *sizes = &d->problem->dims[dim].sizes;
    char step[32] = "";
    if (!rule.above || rule.most || rule.modulus || rule.off_powers || sizes->listed_count ||
        list->refuted)
        return;
    if (sizes->step > 1)
        ka_format(step, sizeof step, ":%" PRId64, sizes->step);
    KA_SAY(d, KA_ADVICE, "pass --dim %s=%" PRId64 ":%" PRId64 "%s if that limit is intended",
           d->problem->signature.dims[dim], sizes->least, rule.above, step);
}

bool ka_suspect_conditions(ka_diagnosis *d)
{
    const ka_signature *signature = &d->problem->signature;
    conditions list = {d->repro};
    add_layout(d->failure, &list);
    add_attrs(&d->showcase, &list);
    for (int dim = 0; dim < signature->dim_count; dim++) {
        add_limits(signature->dims[dim], dim, d->rules[dim], &list);
        add_period(signature->dims[dim], dim, d->rules[dim], &list);
    }
    if (list.always[0])
        KA_SAY(d, KA_CONDITION, "fails only when %s", list.always);
    if (list.local[0])
        KA_SAY(d, KA_CONDITION, "this case %sneeds that %s, though others fail without that",
               list.always[0] ? "also " : "", list.local);
    if (list.advice[0])
        KA_SAY(d, KA_ADVICE, "%s", list.advice);
    bool refuses = d->failure->fault == KA_FAULT_EXCEPTION && !d->failure->finding.ruinous;
    for (int dim = 0; refuses && dim < signature->dim_count; dim++)
        advise_limit(d, dim, &list);
    return list.always[0] || list.local[0];
}
