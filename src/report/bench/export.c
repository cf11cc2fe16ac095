#include "report/bench/report.h"

#include "base/file.h"
#include "report/check/report.h"

#include <math.h>

static void write_and_release(ka_text *text, json_t *json)
{
    text->failed |= !json;
    if (json)
        ka_json_write(text, json);
    json_decref(json);
}

static json_t *reals_json(const double *values, int64_t count)
{
    json_t *list = json_array();
    for (int64_t i = 0; i < count; i++)
        json_array_append_new(list, json_real(values[i]));
    return list;
}

static const char *kernel_name(const ka_bench_result *result)
{
    return result->problem->op->reference ? result->problem->op->name : "custom";
}

void ka_bench_record(ka_text *text, const ka_bench_result *result)
{
    static const char *const roles[] = {"candidate", "reference"};
    const ka_point *point = &result->points[result->point_count - 1];
    const ka_evidence *evidence = point->evidence;
    json_t *json =
        json_pack("{s:s, s:s, s:o, s:b, s:I, s:f, s:f}", "op", kernel_name(result), "mode",
                  ka_mode_names[point->mode], "dims", ka_dims_json(&point->shape),
                  "outputs_sampled", evidence->count < evidence->total_count, "output_elements",
                  (json_int_t)evidence->total_count, "atol", evidence->atol, "rtol", 0.0);
    for (int side = 1; side >= 0; side--) {
        const ka_timing *timing = &point->timings[side];
        char key[32];
        ka_format(key, sizeof key, "%s_output", roles[side]);
        json_object_set_new(json, key, reals_json(evidence->outputs[side], evidence->count));
        if (side >= point->sides)
            continue;
        ka_format(key, sizeof key, "%s_seconds", roles[side]);
        json_object_set_new(json, key, reals_json(timing->samples_s, timing->seconds.count));
        ka_format(key, sizeof key, "%s_context", roles[side]);
        json_object_set_new(json, key, ka_bench_context(result, point, side));
        /* Beside the contexts, which have to be equal for a speedup to count. */
        ka_format(key, sizeof key, "%s_compiler", roles[side]);
        json_object_set_new(json, key, ka_json_string(result->toolchains[side]));
    }
    write_and_release(text, json);
}

static void add_repetitions(json_t *list, const ka_bench_result *result, int index, int side)
{
    const ka_point *point = &result->points[index];
    const ka_timing *timing = &point->timings[side];
    char name[512];
    ka_format(name, sizeof name, "%s/%s/%s/%s", kernel_name(result), ka_party_names[side],
              ka_mode_names[point->mode], point->label);
    for (char *at = name; *at; at++)
        *at = (char)(*at == ' ' ? '/' : *at == '=' ? ':' : *at);
    for (int round = 0; round < point->rounds; round++)
        json_array_append_new(
            list, json_pack("{s:s, s:i, s:i, s:s, s:s, s:i, s:i, s:i, s:I, s:f, s:f, s:s, s:f}",
                            "name", name, "family_index", side, "per_family_instance_index", index,
                            "run_name", name, "run_type", "iteration", "repetitions", point->rounds,
                            "repetition_index", round, "threads", 1, "iterations",
                            (json_int_t)point->round_samples[round] * point->calls_per_sample,
                            "real_time", 1e9 * timing->round_s[round], "cpu_time",
                            1e9 * timing->round_processor_s[round], "time_unit", "ns",
                            "bytes_per_second", point->bytes / timing->round_s[round]));
}

void ka_bench_google(ka_text *text, const ka_bench_result *result)
{
    json_t *list = json_array();
    for (int side = 0; side < result->points[0].sides; side++)
        for (int i = 0; i < result->point_count; i++)
            add_repetitions(list, result, i, side);
    json_t *context = ka_bench_context(result, &result->points[result->point_count - 1], 0);
    json_object_update_new(
        context,
        json_pack("{s:s, s:s, s:i, s:o, s:o, s:s}", "date", result->machine.date, "executable",
                  "kassay", "num_cpus", result->machine.cores, "compiler",
                  ka_json_string(result->toolchains[KA_CANDIDATE]), "baseline_compiler",
                  ka_json_string(result->toolchains[KA_BASELINE]), "kassay_version", ka_version()));
    write_and_release(text, json_pack("{s:o, s:o}", "context", context, "benchmarks", list));
}

/* A spreadsheet runs a cell that starts like a formula, quoted or not; an apostrophe stops it. */
void ka_csv_add_cell(ka_text *text, const char *string)
{
    const char *first = string + strspn(string, " \n");
    ka_text_add(text, *first && strchr("=+-@\t\r", *first) ? "\"'" : "\"");
    for (; *string; string++)
        ka_text_add_bytes(text, *string == '"' ? "\"\"" : string, 1 + (*string == '"'));
    ka_text_add(text, "\",");
}

void ka_csv_add_json(ka_text *text, json_t *value)
{
    char *words = json_dumps(value, JSON_REAL_PRECISION(7));
    ka_csv_add_cell(text, words ? words : "");
    text->failed |= !words;
    free(words);
    json_decref(value);
}

/* All that is not on the x axis. Rows with the same text here make one curve. */
static void add_config(ka_text *text, const ka_bench_result *result, const ka_task *shape,
                       const char *x_name)
{
    json_t *config = ka_dims_json(shape);
    for (int i = 0; i < shape->signature->dim_count; i++)
        if (result->problem->dims[i].rule.derived)
            json_object_del(config, shape->signature->dims[i]);
    json_object_update_new(config, ka_attributes_json(shape));
    for (int i = 0; i < ka_op_attr_count(shape->op); i++)
        if (!(shape->named_attrs >> i & 1))
            json_object_del(config, shape->op->attrs[i].name);
    json_object_del(config, x_name);
    json_object_update_new(
        config, json_pack("{s:s, s:i, s:s}", "dtype", ka_dtypes[result->problem->dtype].name,
                          "threads", result->threads, "cache", result->cold ? "cold" : "warm"));
    ka_csv_add_json(text, config);
}

static void add_row(ka_text *text, const ka_bench_result *result, const ka_point *point, int side,
                    bool memory)
{
    const ka_timing *timing = &point->timings[side];
    const ka_signature *signature = point->shape.signature;
    int last = signature->dim_count - 1;
    while (last > 0 && result->problem->dims[last].rule.derived)
        last--;
    const char *x_name = result->swept_count ? result->swept[0]
                         : last >= 0         ? signature->dims[last]
                                             : "size";
    double x = result->swept_count ? point->swept[0]
               : last >= 0         ? (double)point->shape.dims[last]
                                   : 1;
    /* Liger's plotter looks for memory only under "full", which a lone forward pass also is. */
    bool alone = result->points[result->point_count - 1].mode == KA_FORWARD;
    ka_text_printf(text, "%s,%s,%s,%s,%s,%s,%.15g,", kernel_name(result), ka_party_names[side],
                   memory && alone ? "full" : ka_mode_names[point->mode],
                   memory ? "memory,MB" : "speed,ms", x_name, x_name, x);
    const double seconds[] = {timing->seconds.median, timing->seconds.p20, timing->seconds.p80};
    for (int i = 0; i < KA_COUNT(seconds); i++)
        ka_text_printf(text, "%.9g,",
                       memory ? (double)timing->peak_bytes / (1 << 20) : 1e3 * seconds[i]);
    add_config(text, result, &point->shape, x_name);
    ka_csv_add_cell(text, ka_bench_hardware(result, timing));
    ka_text_printf(text, "%.10s %.8s,kassay %s\n", result->machine.date, result->machine.date + 11,
                   ka_version());
}

const char ka_bench_csv_header[] =
    "kernel_name,kernel_provider,kernel_operation_mode,metric_name,metric_unit,"
    "x_name,x_label,x_value,y_value_50,y_value_20,y_value_80,"
    "extra_benchmark_config_str,gpu_name,timestamp,liger_version\n";

void ka_bench_csv(ka_text *text, const ka_bench_result *result)
{
    ka_text_add(text, ka_bench_csv_header);
    for (int memory = 0; memory < 2; memory++)
        for (const ka_point *p = result->points; p < result->points + result->point_count; p++)
            for (int side = 0; side < p->sides; side++)
                if (!memory || p->timings[side].peak_bytes >= 0)
                    add_row(text, result, p, side, memory);
}

ka_code ka_bench_export(const ka_bench_result *result, const ka_settings *settings, ka_error *error)
{
    static const struct {
        const char *option;
        void (*write)(ka_text *text, const ka_bench_result *result);
    } formats[] = {
        {"record", ka_bench_record}, {"benchmark-json", ka_bench_google}, {"csv", ka_bench_csv}};
    ka_code code = KA_OK;
    for (int i = 0; result->point_count && i < KA_COUNT(formats); i++) {
        const char *path = ka_settings_get(settings, formats[i].option);
        if (!path)
            continue;
        ka_text text = {0};
        formats[i].write(&text, result);
        ka_code own = ka_text_save(&text, path, error);
        code = own == KA_OK ? code : own;
    }
    return code;
}
