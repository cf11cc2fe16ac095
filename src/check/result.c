#include "check/result.h"

#include "ops/law.h"

#include <math.h>
#include <stdlib.h>

const char *const ka_pass_kind_names[] = {"main",    "gradients",  "timed_shape",
                                          "shrunk",  "inputs",     "steered",
                                          "vectors", "exhaustive", "workload"};

const char *ka_status_name(ka_status status)
{
    static const char *const names[] = {"identical",    "tolerated_drift", "drift",
                                        "kernel_error", "reference_error", "unsupported"};
    return (unsigned)status < KA_COUNT(names) ? names[status] : "unknown";
}

static void add_once(ka_strings *list, const char *name)
{
    if (!ka_strings_contain(list, name))
        ka_strings_add(list, name);
}

static bool is_within(const ka_shape_run *inner, const ka_shape_run *outer)
{
    for (int i = 0; i < KA_MAX_DIMS; i++)
        if (inner->dims[i] > outer->dims[i])
            return false;
    return outer->cost > 0;
}

static void cover_shape(ka_pass *pass, ka_case c)
{
    ka_coverage *covered = &pass->covered;
    ka_task task = {0};
    if (!ka_case_shape(pass->problem, &c, &task))
        return;
    ka_shape_run shape = {.cost = ka_task_cost(&task) + 1};
    memcpy(shape.dims, c.dims, sizeof shape.dims);
    for (int i = 0; i < pass->problem->signature.dim_count; i++) {
        ka_shape_run *longest = &covered->longest[i];
        if (shape.dims[i] > longest->dims[i] ||
            (shape.dims[i] == longest->dims[i] && shape.cost > longest->cost))
            *longest = shape;
    }
    ka_shape_run *dearest = covered->dearest, *cheapest = dearest;
    for (ka_shape_run *one = dearest; one < dearest + KA_DEAREST_SHAPES; one++) {
        if (is_within(&shape, one))
            return;
        one->cost = is_within(one, &shape) ? 0 : one->cost;
        cheapest = one->cost < cheapest->cost ? one : cheapest;
    }
    if (shape.cost > cheapest->cost)
        *cheapest = shape;
}

int ka_pass_largest(const ka_pass *pass, const ka_shape_run *largest[KA_LARGEST_SHAPES])
{
    const ka_coverage *covered = &pass->covered;
    int count = 0;
    for (int i = 0; i < KA_DEAREST_SHAPES + pass->problem->signature.dim_count; i++) {
        const ka_shape_run *shape =
            i < KA_DEAREST_SHAPES ? &covered->dearest[i] : &covered->longest[i - KA_DEAREST_SHAPES];
        bool said = shape->cost == 0;
        for (int j = 0; j < count; j++)
            said |= is_within(shape, largest[j]);
        if (!said)
            largest[count++] = shape;
    }
    return count;
}

void ka_pass_cover(ka_pass *pass, const ka_case *c)
{
    const ka_problem *problem = pass->problem;
    ka_coverage *covered = &pass->covered;
    bool first = covered->values.count == 0;
    for (int i = 0; i < problem->signature.dim_count && c->kind != KA_CASE_STRETCHED; i++) {
        covered->least[i] = first ? c->dims[i] : ka_min(covered->least[i], c->dims[i]);
        covered->most[i] = ka_max(covered->most[i], c->dims[i]);
    }
    if (c->kind != KA_CASE_STRETCHED)
        cover_shape(pass, *c);
    for (int i = 0; i < problem->signature.tensor_count; i++) {
        covered->padded |= c->layouts[i].pad > 0 && !problem->views;
        covered->misaligned |= c->layouts[i].offset_bytes % 64 > 0;
    }
    if (c->threads && (!covered->least_threads || c->threads < covered->least_threads))
        covered->least_threads = c->threads;
    covered->most_threads = (int)ka_max(covered->most_threads, c->threads);
    covered->two_callers |= c->two_callers;
    covered->inplace |= c->inplace;
    covered->history |= c->kind == KA_CASE_ECHO;
    covered->spread |= c->kind == KA_CASE_SPREAD;
    covered->stretched |= c->kind == KA_CASE_STRETCHED;
    covered->views |= ka_case_has_views(problem, c);
    add_once(&covered->values, c->values->name);
    if (c->law)
        add_once(&covered->laws, c->law->name);
}

const char *ka_pass_prefix(const ka_pass *pass, char buffer[KA_PASS_PREFIX_SIZE])
{
    ka_format(buffer, KA_PASS_PREFIX_SIZE, "%s",
              pass->kind == KA_PASS_GRADIENTS ||
                      (pass->kind == KA_PASS_STEERED && pass->problem->gradients)
                  ? "gradients: "
                  : "");
    if (pass->kind == KA_PASS_INPUTS)
        ka_format(buffer, KA_PASS_PREFIX_SIZE, "with the given inputs: ");
    if (pass->kind == KA_PASS_VECTORS)
        ka_format(buffer, KA_PASS_PREFIX_SIZE, "with vectors of %d bits: ", pass->vector_bits);
    if (pass->kind == KA_PASS_TIMED_SHAPE) {
        char sizes[512];
        ka_case_describe(pass->problem, &pass->first, sizes, sizeof sizes);
        ka_format(buffer, KA_PASS_PREFIX_SIZE, "at %s: ", sizes[0] ? sizes : "the timed shape");
    }
    return buffer;
}

ka_code ka_result_add_failure(ka_check_result *result, ka_failure *failure, ka_error *error)
{
    ka_pass *pass = &result->passes[result->pass_count - 1];
    ka_case_shape(pass->problem, &failure->c, &failure->shape);
    ka_failure *grown =
        ka_failure_is_whole(failure)
            ? realloc(result->failures, (size_t)(result->failure_count + 1) * sizeof *grown)
            : NULL;
    if (!grown) {
        ka_failure_free(failure);
        return ka_fail_memory(error);
    }
    if (!result->failure_count) {
        result->leading = result->pass_count - 1;
        result->problem = pass->problem;
        result->failed_cases = ka_max(result->failed_cases, 1);
        result->status = pass->status =
            ka_faults[failure->fault].in_output ? KA_STATUS_DRIFT : KA_STATUS_KERNEL_ERROR;
    }
    result->failures = grown;
    result->failures[result->failure_count++] = *failure;
    return KA_OK;
}

static void add_up(ka_check_result *result, const ka_check_result *more)
{
    /* Of the statuses that a check can have, the later stands for both. */
    result->status = more->status > result->status ? more->status : result->status;
    result->cases += more->cases;
    result->failed_cases += more->failed_cases;
    result->calls += more->calls;
    result->reference_strayed |= more->reference_strayed;
    result->elapsed_s += more->elapsed_s;
    result->kernel_s += more->kernel_s;
    result->worst_ratio = fmax(result->worst_ratio, more->worst_ratio);
    ka_worst_ulps_merge(&result->worst_ulps, &more->worst_ulps);
    /* A gradient's errors are not in the units of the output's. */
    if (more->problem != result->problem && more->failure_count)
        result->max_absolute_error = more->max_absolute_error;
    else if (more->problem == result->problem)
        result->max_absolute_error = fmax(result->max_absolute_error, more->max_absolute_error);
}

ka_code ka_result_merge(ka_check_result *result, ka_check_result *more, ka_pass_kind kind,
                        ka_error *error)
{
    if (!result->pass_count)
        *result = (ka_check_result){more->problem, .seed = more->seed, .effort = more->effort};
    ka_pass *grown = more->pass_count
                         ? realloc(result->passes,
                                   (size_t)(result->pass_count + more->pass_count) * sizeof *grown)
                         : NULL;
    ka_code code = grown ? KA_OK : ka_fail_memory(error);
    if (grown) {
        result->passes = grown;
        ka_pass *pass = &grown[result->pass_count];
        memcpy(pass, more->passes, (size_t)more->pass_count * sizeof *pass);
        result->pass_count += more->pass_count;
        more->pass_count = 0;
        pass->kind = kind;
        add_up(result, more);
        char prefix[KA_PASS_PREFIX_SIZE];
        for (int i = 0; i < more->warnings.count; i++)
            if (!ka_strings_contain(&result->warnings, more->warnings.items[i]))
                ka_strings_printf(&result->warnings, "%s%s", ka_pass_prefix(pass, prefix),
                                  more->warnings.items[i]);
    }
    for (int i = 0; code == KA_OK && i < more->failure_count; i++) {
        code = ka_result_add_failure(result, &more->failures[i], error);
        more->failures[i] = (ka_failure){0};
    }
    ka_check_result_free(more);
    return code == KA_OK && result->warnings.failed ? ka_fail_memory(error) : code;
}

bool ka_result_is_complete(const ka_check_result *result)
{
    for (int i = 0; i < result->pass_count && !result->failure_count; i++)
        if (result->passes[i].omitted.of_core || result->passes[i].omitted.shortfall[0])
            return false;
    return true;
}

void ka_check_result_free(ka_check_result *result)
{
    for (int i = 0; i < result->failure_count; i++)
        ka_failure_free(&result->failures[i]);
    for (int i = 0; i < result->pass_count; i++) {
        ka_strings_free(&result->passes[i].covered.values);
        ka_strings_free(&result->passes[i].covered.laws);
        ka_strings_free(&result->passes[i].omitted.refusals);
        ka_branches_free(&result->passes[i].branches);
    }
    free(result->failures);
    free(result->passes);
    ka_strings_free(&result->warnings);
    *result = (ka_check_result){0};
}
