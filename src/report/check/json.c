#include "report/check/report.h"

#include "ops/law.h"

static const char *oracle_name(ka_oracle oracle)
{
    return oracle == KA_ORACLE_LAWS     ? "laws"
           : oracle == KA_ORACLE_MEMORY ? "memory"
                                        : "differential";
}

static json_t *text_or_null(const ka_text *text)
{
    return ka_json_string(text->length ? text->data : NULL);
}

json_t *ka_dims_json(const ka_task *shape)
{
    json_t *dims = json_object();
    for (int i = 0; i < shape->signature->dim_count; i++)
        json_object_set_new(dims, shape->signature->dims[i], json_integer(shape->dims[i]));
    return dims;
}

json_t *ka_attributes_json(const ka_task *shape)
{
    json_t *attrs = json_object();
    for (int i = 0; i < ka_op_attr_count(shape->op); i++) {
        const ka_attr *attr = &shape->op->attrs[i];
        json_object_set_new(attrs, attr->name,
                            attr->kind == KA_ATTR_REAL ? ka_json_number(shape->attrs[i])
                                                       : json_integer((json_int_t)shape->attrs[i]));
    }
    return attrs;
}

static json_t *failure_json(const ka_failure *failure)
{
    json_t *dims = ka_dims_json(&failure->shape), *attrs = ka_attributes_json(&failure->shape);
    json_t *clauses = json_array();
    for (const ka_clause *one = failure->clauses; one < failure->clauses + failure->clause_count;
         one++)
        json_array_append_new(clauses, json_pack("{s:s, s:s, s:o}", "suspect", one->suspect, "kind",
                                                 ka_clause_kind_names[one->kind], "text",
                                                 text_or_null(&one->text)));
    char diagnosis[KA_DIAGNOSIS_SIZE];
    return json_pack(
        "{s:s, s:s, s:s?, s:o, s:o, s:s, s:o, s:o, s:o, s:i, s:o, s:o, s:o, s:o, s:o}", "check",
        ka_faults[failure->fault].name, "oracle", oracle_name(ka_faults[failure->fault].oracle),
        "law", failure->c.law ? failure->c.law->name : NULL, "dims", dims, "attributes", attrs,
        "values", failure->c.values->name, "message", ka_json_string(failure->finding.message),
        "diagnosis", ka_json_string(ka_failure_diagnosis(failure, diagnosis)), "clauses", clauses,
        "failed_cases", failure->case_count, "map", text_or_null(&failure->map), "map_title",
        text_or_null(&failure->map_title), "case", ka_json_strings(&failure->cases), "replay",
        text_or_null(&failure->replay), "saved", text_or_null(&failure->saved));
}

static json_t *largest_json(const ka_pass *pass)
{
    const ka_shape_run *largest[KA_LARGEST_SHAPES];
    json_t *list = json_array();
    for (int k = 0, count = ka_pass_largest(pass, largest); k < count; k++) {
        ka_task shape = {.signature = &pass->problem->signature};
        memcpy(shape.dims, largest[k]->dims, sizeof shape.dims);
        json_array_append_new(list, ka_dims_json(&shape));
    }
    return list;
}

static json_t *coverage_json(const ka_pass *pass, bool gradients)
{
    const ka_problem *problem = pass->problem;
    const ka_coverage *covered = &pass->covered;
    json_t *dims = json_object(), *attrs = json_array();
    for (int i = 0; i < problem->signature.dim_count; i++)
        json_object_set_new(
            dims, problem->signature.dims[i],
            ka_json_ints((const int64_t[]){covered->least[i], covered->most[i]}, 2));
    for (int i = 0; i < problem->attr_count; i++)
        if (problem->attrs[i].varies)
            json_array_append_new(attrs, json_string(problem->op->attrs[i].name));
    return json_pack("{s:o, s:o, s:o, s:o, s:o, s:b, s:b, s:b, s:b, s:b, s:b, s:b, s:b, s:o}",
                     "dims", dims, "largest", largest_json(pass), "attributes", attrs, "values",
                     ka_json_strings(&covered->values), "laws", ka_json_strings(&covered->laws),
                     "padded", covered->padded, "misaligned", covered->misaligned, "inplace",
                     covered->inplace, "views", covered->views, "history", covered->history,
                     "large_offsets", covered->stretched || covered->spread, "gradients", gradients,
                     "two_callers", covered->two_callers, "threads",
                     ka_json_ints((const int64_t[]){covered->least_threads, covered->most_threads},
                                  covered->most_threads ? 2 : 0));
}

json_t *ka_gaps_json(ka_strings *gaps)
{
    json_t *json = gaps->failed ? NULL : ka_json_strings(gaps);
    ka_strings_free(gaps);
    return json;
}

static json_t *worst_ulps_json(const ka_check_result *result)
{
    const ka_worst_ulps *worst = &result->worst_ulps;
    if (result->problem->ulps == 0)
        return json_null();
    json_t *arguments = json_array();
    for (int i = 0; i < worst->argument_count; i++)
        json_array_append_new(arguments, ka_json_number(worst->arguments[i]));
    return json_pack("{s:o, s:o, s:o, s:o, s:o}", "allowed", ka_json_number(result->problem->ulps),
                     "worst", ka_json_number(worst->ulps), "arguments", arguments, "got",
                     ka_json_number(worst->got), "expected", ka_json_number(worst->expected));
}

static json_t *exhaustive_json(const ka_check_result *result)
{
    for (const ka_pass *pass = result->passes; pass < result->passes + result->pass_count; pass++)
        if (pass->kind == KA_PASS_EXHAUSTIVE)
            return json_pack("{s:I, s:I}", "inputs", (json_int_t)pass->inputs, "wrong",
                             (json_int_t)pass->wrong_inputs);
    return json_null();
}

static json_t *pass_json(const ka_pass *pass, ka_effort effort)
{
    ka_strings gaps = {0};
    ka_pass_gaps(pass, effort, &gaps);
    return json_pack("{s:s, s:s, s:I, s:o, s:s?, s:s?, s:o, s:o, s:o?}", "kind",
                     ka_pass_kind_names[pass->kind], "status", ka_status_name(pass->status),
                     "cases", (json_int_t)pass->cases, "worst_error_ratio",
                     ka_json_number(pass->worst_ratio), "arithmetic",
                     pass->arithmetic[0] ? pass->arithmetic : NULL, "intermediates",
                     pass->intermediates, "covered", coverage_json(pass, pass->problem->gradients),
                     "not_covered", ka_gaps_json(&gaps), "vector_bits",
                     pass->vector_bits ? json_integer(pass->vector_bits) : NULL);
}

json_t *ka_check_json(const ka_check_result *result)
{
    const ka_problem *problem = result->problem;
    const ka_pass *leading = &result->passes[result->leading];
    json_t *failures = json_array(), *passes = json_array();
    bool gradients = false;
    const char *intermediates = NULL;
    for (int i = 0; i < result->pass_count; i++) {
        json_array_append_new(passes, pass_json(&result->passes[i], result->effort));
        gradients |= result->passes[i].problem->gradients;
        const char *own = result->passes[i].intermediates;
        intermediates = own && (!intermediates || strcmp(own, "f32") != 0) ? own : intermediates;
    }
    ka_strings gaps = {0};
    ka_check_gaps(result, "", &gaps);
    for (int i = 0; i < result->failure_count; i++)
        json_array_append_new(failures, failure_json(&result->failures[i]));
    json_t *json = ka_json_result(result->failure_count ? "fail" : "pass");
    json_object_set_new(json, "complete", json_boolean(ka_result_is_complete(result)));
    json_object_set_new(json, "sandboxed", json_boolean(result->sandboxed));
    json_t *rest =
        json_pack("{s:s, s:s?, s:o, s:s, s:I, s:s, s:I, s:I, s:o, s:o, s:s?, s:s?, s:o, s:o, s:o, "
                  "s:o, s:o, s:o, "
                  "s:o}",
                  "status", ka_status_name(result->status), "op",
                  problem->op->reference ? problem->op->name : NULL, "signature",
                  ka_json_string(problem->op->signature), "dtype", ka_dtypes[problem->dtype].name,
                  "seed", (json_int_t)result->seed, "effort", ka_effort_names[result->effort],
                  "cases", (json_int_t)result->cases, "calls", (json_int_t)result->calls,
                  "worst_error_ratio", ka_json_number(result->worst_ratio), "max_absolute_error",
                  ka_json_number(result->max_absolute_error), "arithmetic",
                  leading->arithmetic[0] ? leading->arithmetic : NULL, "intermediates",
                  intermediates, "elapsed_s", ka_json_number(result->elapsed_s), "kernel_s",
                  ka_json_number(result->kernel_s), "covered", coverage_json(leading, gradients),
                  "not_covered", ka_gaps_json(&gaps), "passes", passes, "warnings",
                  ka_json_strings(&result->warnings), "failures", failures);
    ka_workloads_json(result->workloads, rest);
    json_object_set_new(rest, "branches", ka_branches_json(&result->passes->branches));
    json_object_set_new(rest, "runner",
                        ka_json_string(leading->runner[0] ? leading->runner : NULL));
    json_object_set_new(rest, "ulp", worst_ulps_json(result));
    json_object_set_new(rest, "exhaustive", exhaustive_json(result));
    json_object_update(json, rest);
    json_decref(rest);
    return json;
}

json_t *ka_check_error_json(const ka_check_result *result, const ka_error *error)
{
    json_t *json = ka_json_error(error);
    if (result->status == KA_STATUS_REFERENCE_ERROR)
        json_object_set_new(json, "status", json_string(ka_status_name(result->status)));
    return json;
}
