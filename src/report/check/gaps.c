/* What each pass of a check did not cover, in words. */
#include "report/check/report.h"

#include <inttypes.h>
#include <math.h>

/* What the call could have named, and did not. */
static void explain_unnamed(const ka_problem *problem, ka_strings *list)
{
    const ka_signature *signature = &problem->signature;
    char fixed[1024] = "", text[32];
    for (int i = 0; i < signature->dim_count; i++)
        if (problem->dims[i].omitted)
            ka_append(fixed, sizeof fixed, "%s%s=%s", fixed[0] ? ", " : "", signature->dims[i],
                      problem->dims[i].follows
                          ? problem->dims[i].rule.divides
                          : ka_real_text(text, (double)problem->dims[i].sizes.least));
    for (int i = 0; i < problem->attr_count; i++) {
        const ka_attr *attr = &problem->op->attrs[i];
        if (!problem->attrs[i].varies && isnan(problem->attrs[i].pinned))
            ka_append(fixed, sizeof fixed, "%s%s=%s", fixed[0] ? ", " : "", attr->name,
                      attr->usual_text ? attr->usual_text : ka_real_text(text, attr->usual));
    }
    for (int i = 0; i < signature->tensor_count; i++)
        if (!problem->tensors[i].present)
            ka_append(fixed, sizeof fixed, "%sno %s", fixed[0] ? ", " : "",
                      signature->tensors[i].name);
    if (fixed[0])
        ka_strings_printf(list, "anything but %s, since the call does not name them", fixed);
}

/* A device declines what is too large for it, so the sizes that it ran are the ones to state. */
static void suggest_sizes(const ka_pass *pass, ka_strings *list)
{
    const ka_problem *problem = pass->problem;
    const ka_omissions *omitted = &pass->omitted;
    char flags[512] = "";
    bool device = false;
    for (int i = 0; i < problem->signature.dim_count; i++) {
        const ka_sizes *sizes = &problem->dims[i].sizes;
        int64_t most = pass->covered.most[i];
        device |= omitted->most_declined[i] > 0;
        if (!ka_problem_varies(problem, i) || omitted->most_declined[i] <= most)
            continue;
        ka_append(flags, sizeof flags, " --dim %s=%" PRId64, problem->signature.dims[i],
                  sizes->least);
        for (int j = 1; j < sizes->listed_count && sizes->listed[j] <= most; j++)
            ka_append(flags, sizeof flags, ",%" PRId64, sizes->listed[j]);
        if (!sizes->listed_count)
            ka_append(flags, sizeof flags, ":%" PRId64, most);
        if (!sizes->listed_count && sizes->step > 1)
            ka_append(flags, sizeof flags, ":%" PRId64, sizes->step);
    }
    if (flags[0])
        ka_strings_printf(list, "sizes beyond the device's limits; state the kernel's with%s",
                          flags);
    else if (device)
        ka_strings_add(
            list,
            "sizes that together are beyond the device's limits; state the kernel's with --dim");
}

/* --set is also how a size for timing is often given, and it is easy to forget what that costs. */
static void explain_pinned(const ka_problem *problem, ka_strings *list)
{
    char pinned[512] = "";
    for (int i = 0; i < problem->signature.dim_count; i++)
        if (problem->dims[i].sizes.stated && !ka_problem_varies(problem, i))
            ka_append(pinned, sizeof pinned, "%s%s=%" PRId64, pinned[0] ? ", " : "",
                      problem->signature.dims[i], problem->dims[i].sizes.least);
    if (pinned[0])
        ka_strings_printf(list, "any size but %s, which --set or --dim pins", pinned);
}

static void explain_omissions(const ka_pass *pass, ka_effort effort, ka_strings *list)
{
    const ka_problem *problem = pass->problem;
    const ka_omissions *omitted = &pass->omitted;
    char count[32];
    if (omitted->shortfall[0])
        ka_strings_add(list, omitted->shortfall);
    if (omitted->of_core)
        ka_strings_printf(list, "%s case%s of the core, which every whole check runs",
                          ka_count_text(count, omitted->of_core), omitted->of_core == 1 ? "" : "s");
    if (omitted->over_budget)
        ka_strings_printf(list, "%s cases, because the --budget of %g s ran out",
                          ka_count_text(count, omitted->over_budget), omitted->budget_s);
    if (omitted->after_failures)
        ka_strings_printf(list, "%s cases, because so many had already failed",
                          ka_count_text(count, omitted->after_failures));
    if (omitted->too_slow) {
        char sizes[512] = "";
        if (problem->signature.dim_count)
            ka_case_describe(problem, &omitted->first_too_slow, sizes, sizeof sizes);
        ka_strings_printf(list, "%s more cases, which would take this kernel too long%s%s%s",
                          ka_count_text(count, omitted->too_slow), *sizes ? ", such as " : "",
                          sizes, effort == KA_EFFORT_DEEP ? "" : "; --effort deep allows more");
    }
    if (omitted->unpaid)
        ka_strings_printf(list, "%s further inputs, because each case is large at the stated sizes",
                          ka_count_text(count, omitted->unpaid));
    if (omitted->declined)
        ka_strings_printf(list, "%s cases that the kernel declined%s%s",
                          ka_count_text(count, omitted->declined),
                          omitted->refusals.count ? ": " : "",
                          omitted->refusals.count ? omitted->refusals.items[0] : "");
    for (int i = 1; i < omitted->refusals.count; i++)
        ka_strings_printf(list, "also declined: %s", omitted->refusals.items[i]);
    /* The few sizes of a steered pass say nothing of where the device's limits are. */
    if (pass->kind != KA_PASS_STEERED)
        suggest_sizes(pass, list);
    if (omitted->sampled)
        ka_strings_printf(
            list, "in %d large cases of real values, only a sample of the output was judged",
            omitted->sampled);
    if (omitted->sanitized)
        ka_strings_printf(list, "under compute-sanitizer, anything but %d small case%s",
                          omitted->sanitized, omitted->sanitized == 1 ? "" : "s");
    else if (omitted->sanitizing)
        ka_strings_add(list, "compute-sanitizer, for want of a plain case");
}

/* What it never set out to cover. */
static void explain_limits(const ka_pass *pass, ka_effort effort, ka_strings *list)
{
    const ka_problem *problem = pass->problem;
    if (pass->kind == KA_PASS_STEERED)
        return;
    ka_branches_gaps(&pass->branches, list);
    if (pass->omitted.given) {
        ka_strings_add(list, "anything but the given cases");
        return;
    }
    if (pass->runner[0])
        ka_strings_add(
            list,
            "speed, and races that need a real processor's order of memory, since it was emulated");
    explain_pinned(problem, list);
    explain_unnamed(problem, list);
    if (problem->condition_count)
        ka_strings_add(list, "whatever --where rules out");
    if (problem->makes_inputs)
        ka_strings_add(list,
                       "inputs that --make-inputs does not make, NaN and infinity among them");
    else if (ka_problem_is_narrowed(problem))
        ka_strings_add(list, "values outside --range, which also rules out masks, NaN and any "
                             "infinity but its own ends");
    bool unlimited = false;
    for (int i = 0; i < problem->signature.dim_count; i++)
        unlimited |=
            ka_problem_varies(problem, i) && problem->dims[i].sizes.most > KA_LARGEST_SIZE / 2;
    if (unlimited && !pass->covered.stretched)
        ka_strings_printf(list, "%s%s",
                          pass->covered.spread ? "dense tensors of more than 2^31 elements"
                                               : "offsets past 2^31",
                          effort != KA_EFFORT_DEEP && !pass->runner[0] && problem->stretchable &&
                                  problem->op->long_dim
                              ? " (--effort deep tries them)"
                              : "");
}

void ka_pass_gaps(const ka_pass *pass, ka_effort effort, ka_strings *list)
{
    explain_omissions(pass, effort, list);
    explain_limits(pass, effort, list);
}

void ka_check_gaps(const ka_check_result *result, const char *lead, ka_strings *list)
{
    for (int index = 0; index < result->pass_count; index++) {
        const ka_pass *pass = &result->passes[index];
        ka_strings own = {0};
        explain_omissions(pass, result->effort, &own);
        int omissions = own.count;
        if (pass->kind != KA_PASS_TIMED_SHAPE && pass->kind != KA_PASS_INPUTS &&
            pass->kind != KA_PASS_VECTORS && pass->kind != KA_PASS_EXHAUSTIVE)
            explain_limits(pass, result->effort, &own);
        /* A limit that the first pass shares is said once. */
        char prefix[KA_PASS_PREFIX_SIZE];
        for (int i = 0; i < own.count; i++)
            if (i < omissions || !ka_strings_contain(list, own.items[i]))
                ka_strings_printf(list, "%s%s%s", lead, ka_pass_prefix(pass, prefix), own.items[i]);
        list->failed |= own.failed;
        ka_strings_free(&own);
    }
}
