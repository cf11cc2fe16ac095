#include "report/bench/report.h"

#include "report/check/report.h"

#include <math.h>

static json_t *measured(double value)
{
    return isnan(value) ? json_null() : ka_json_number(value);
}

static json_t *bytes_json(int64_t bytes)
{
    return bytes < 0 ? json_null() : json_integer(bytes);
}

static json_t *estimate_json(ka_speed speed, ka_estimate estimate)
{
    json_t *interval =
        speed ? json_pack("[o, o]", ka_json_number(estimate.low), ka_json_number(estimate.high))
              : json_null();
    return json_pack("{s:s?, s:o, s:o}", "speed", ka_speed_names[speed], "speedup",
                     measured(speed ? estimate.value : NAN), "interval", interval);
}

const char *ka_bench_hardware(const ka_bench_result *result, const ka_timing *timing)
{
    return timing->device[0] ? timing->device : result->machine.processor;
}

json_t *ka_bench_context(const ka_bench_result *result, const ka_point *point, int side)
{
    const ka_timing *timing = &point->timings[side];
    char method[256];
    ka_format(method, sizeof method, "kassay bench: paired samples on unseen inputs, by %s",
              timing->timer);
    return json_pack("{s:o, s:s, s:o, s:i, s:i, s:b, s:o, s:o, s:s}", "hardware",
                     ka_json_string(ka_bench_hardware(result, timing)), "dtype",
                     ka_dtypes[result->problem->dtype].name, "input_sha256",
                     ka_json_string(point->input_sha256), "threads", result->threads, "warmup",
                     point->warmup_calls, "synchronized", true, "measurement_method",
                     ka_json_string(method), "timer", ka_json_string(timing->timer), "cache",
                     result->cold ? "cold" : "warm");
}

static json_t *side_json(const ka_bench_result *result, const ka_point *point, int side)
{
    if (side >= point->sides)
        return json_null();
    const ka_timing *t = &point->timings[side];
    const struct {
        const char *key;
        double value;
    } figures[] = {
        {"median_s", t->seconds.median},
        {"p20_s", t->seconds.p20},
        {"p80_s", t->seconds.p80},
        {"min_s", t->seconds.least},
        {"mean_s", t->seconds.mean},
        {"empty_call_s", t->empty_s},
        {"host_s", t->host_s},
        {"prepare_s", t->prepare_s},
        {"cores_used", t->cores_used},
        {"gflops", t->flops_per_s / 1e9},
        {"gb_per_s", t->bytes_per_s / 1e9},
        {"peak_gflops", t->peak_flops_per_s / 1e9},
        {"peak_gb_per_s", t->peak_bytes_per_s / 1e9},
        {"share_of_peak_flops", t->flops_per_s / t->peak_flops_per_s},
        {"share_of_peak_bandwidth", t->bytes_per_s / t->peak_bytes_per_s},
        {"energy_joules", t->energy_j},
    };
    json_t *json = json_object(), *counters = json_object();
    for (int i = 0; i < KA_COUNT(figures); i++)
        json_object_set_new(json, figures[i].key, measured(figures[i].value));
    for (int i = 0; i < KA_COUNTERS; i++)
        json_object_set_new(counters, ka_counter_names[i], measured(t->counters[i]));
    static const char *const gatings[] = {[KA_GATED] = "gated",
                                          [KA_SYNCHRONISES] = "synchronises",
                                          [KA_OTHER_STREAM] = "other_stream"};
    json_object_update_new(
        json,
        json_pack("{s:s?, s:o}", "gating", t->on_device ? gatings[t->gating] : NULL, "host_bound",
                  isnan(t->host_s) ? json_null() : json_boolean(t->host_s > t->seconds.median)));
    const char *line = (point->mode == KA_BACKWARD ? result->backward_lines : result->lines)[side];
    json_object_update_new(json, json_pack("{s:o, s:o, s:o, s:o, s:o, s:o, s:o, s:o}",
                                           "peak_memory_bytes", bytes_json(t->peak_bytes),
                                           "allocated_bytes", bytes_json(t->allocated_bytes),
                                           "workspace_bytes", bytes_json(t->workspace_bytes),
                                           "counters", counters, "hardware",
                                           ka_json_string(ka_bench_hardware(result, t)), "timer",
                                           ka_json_string(t->timer), "call", ka_json_string(line),
                                           "compiler", ka_json_string(result->toolchains[side])));
    return json;
}

static json_t *machine_json(const ka_bench_result *result)
{
    const ka_machine *machine = &result->machine;
    return json_pack(
        "{s:o, s:s, s:i, s:s, s:o, s:o, s:i, s:s, s:I, s:s}", "hardware",
        ka_json_string(machine->processor), "dtype", ka_dtypes[result->problem->dtype].name,
        "threads", result->threads, "cache", result->cold ? "cold" : "warm", "compiler",
        ka_json_string(result->toolchains[KA_CANDIDATE]), "system", ka_json_string(machine->system),
        "cores", machine->cores, "date", machine->date, "entropy", (json_int_t)result->entropy,
        "kassay_version", ka_version());
}

static json_t *point_json(const ka_bench_result *result, const ka_point *point)
{
    json_t *context = machine_json(result);
    json_object_update_new(context, ka_bench_context(result, point, KA_CANDIDATE));
    json_t *json =
        json_pack("{s:s, s:o, s:o}", "mode", ka_mode_names[point->mode], "dims",
                  ka_dims_json(&point->shape), "attributes", ka_attributes_json(&point->shape));
    json_object_update_new(json, estimate_json(point->speed, point->speedup));
    json_object_update_new(json, json_pack("{s:f, s:I, s:o}", "timed_s", point->timed_s,
                                           "timed_calls", (json_int_t)point->timed_calls,
                                           "moved_bytes", bytes_json(point->moved_bytes)));
    json_t *gate = result->required_speedup > 0 ? json_boolean(point->meets_requirement) : NULL;
    json_t *control =
        point->control_speed ? estimate_json(point->control_speed, point->control) : NULL;
    json_object_update_new(
        json,
        json_pack("{s:f, s:o?, s:o?, s:s?, s:o, s:o, s:o, s:o, s:i, s:I, s:i, s:I, s:b, s:b, s:f, "
                  "s:o}",
                  "confidence", KA_CONFIDENCE, "meets_requirement", gate, "control", control,
                  "trade_off", point->trade_off, "candidate", side_json(result, point, 0),
                  "baseline", side_json(result, point, 1), "flops", measured(point->flops), "bytes",
                  measured(point->bytes), "rounds", point->rounds, "samples",
                  (json_int_t)point->timings[0].seconds.count, "calls_per_sample",
                  point->calls_per_sample, "ring_bytes", (json_int_t)point->ring_bytes,
                  "workers_renewed", point->workers_renewed, "isolated", point->isolated,
                  "elapsed_s", point->elapsed_s, "context", context));
    return json;
}

static json_t *checked_json(const ka_bench_result *result)
{
    json_t *json = json_object();
    for (int side = 0; side < 2; side++) {
        int64_t cases =
            result->checks[KA_FORWARD][side].cases + result->checks[KA_BACKWARD][side].cases;
        json_object_set_new(json, ka_party_names[side],
                            result->checks[KA_FORWARD][side].problem ? json_integer(cases)
                                                                     : json_null());
    }
    return json;
}

json_t *ka_revision_json(const ka_comparison *comparison)
{
    static const char *const states[] = {[KA_CHANGED] = "changed",
                                         [KA_UNCHANGED] = "unchanged",
                                         [KA_NEW] = "new",
                                         [KA_WAS_WRONG] = "was_wrong"};
    if (!comparison->lineage)
        return json_null();
    return json_pack("{s:o, s:s, s:s, s:b, s:o}", "name", ka_json_string(comparison->revision),
                     "commit", comparison->commit, "state", states[comparison->lineage],
                     "comparable", !comparison->moot, "changed_files",
                     ka_json_strings(&comparison->changed));
}

json_t *ka_bench_json(const ka_bench_result *result)
{
    const ka_problem *problem = result->problem;
    json_t *json = ka_json_result(result->passed ? "pass" : "fail"), *points = json_array();
    json_t *check = ka_check_json(result->failed_check ? result->failed_check
                                                       : &result->checks[KA_FORWARD][KA_CANDIDATE]);
    ka_strings gaps = {0};
    ka_check_gaps(&result->checks[KA_FORWARD][KA_CANDIDATE], "", &gaps);
    ka_check_gaps(&result->checks[KA_BACKWARD][KA_CANDIDATE], "gradients: ", &gaps);
    for (int i = 0; i < result->point_count; i++)
        json_array_append_new(points, point_json(result, &result->points[i]));
    json_object_update_new(json, estimate_json(KA_SPEED_NONE, (ka_estimate){0}));
    json_object_update_new(
        json, json_pack("{s:s?, s:s, s:f, s:o, s:o, s:O, s:O, s:o, s:o, s:o}", "op",
                        problem->op->reference ? problem->op->name : NULL, "dtype",
                        ka_dtypes[problem->dtype].name, "noise", result->noise, "required_speedup",
                        measured(result->required_speedup > 0 ? result->required_speedup : NAN),
                        "checked", checked_json(result), "status", json_object_get(check, "status"),
                        "failures", json_object_get(check, "failures"), "not_covered",
                        ka_gaps_json(&gaps), "warnings", ka_json_strings(&result->warnings),
                        "context", machine_json(result)));
    json_decref(check);
    json_object_set_new(json, "complete", json_boolean(ka_bench_is_complete(result)));
    json_object_set_new(json, "identical", json_boolean(result->comparison.identical));
    json_object_set_new(json, "revision", ka_revision_json(&result->comparison));
    json_t *swept = json_array();
    for (int i = 0; i < result->swept_count; i++)
        json_array_append_new(swept, json_string(result->swept[i]));
    json_object_set_new(json, "swept", swept);
    if (result->point_count && !result->swept_count)
        json_object_update(json, json_array_get(points, (size_t)result->point_count - 1));
    json_object_set_new(json, "points", points);
    return json;
}
