/** The forms of a bench's result. docs/bench.md describes each. */
#ifndef KA_REPORT_BENCH_REPORT_H
#define KA_REPORT_BENCH_REPORT_H

#include "bench/result.h"
#include "report/json.h"

/** format_version, verdict, op, dtype, noise, required_speedup, failures (as a check's), warnings,
 * checked {candidate, baseline: cases}, context, and points, each with
 *
 *     mode, dims, attributes, speed, speedup, interval [low, high], confidence, meets_requirement,
 *     control {speed, speedup, interval}, trade_off, flops, bytes, rounds, samples,
 *     calls_per_sample, ring_bytes, workers_renewed, elapsed_s, context, candidate and baseline:
 *
 *         median_s, p20_s, p80_s, min_s, mean_s, empty_call_s, cores_used, gflops, gb_per_s,
 *         peak_gflops, peak_gb_per_s, share_of_peak_flops, share_of_peak_bandwidth,
 *         peak_memory_bytes, allocated_bytes, workspace_bytes, energy_j, timer, call, compiler,
 *         counters {cycles, instructions, cache_misses, branch_misses}
 *
 * Without a sweep, the last point's keys are repeated at the top; otherwise speed, speedup and
 * interval are null there. Whatever was not measured is null. */
json_t *ka_bench_json(const ka_bench_result *result);
/** What that has under "revision". */
json_t *ka_revision_json(const ka_comparison *comparison);
void ka_bench_text(ka_text *text, const ka_bench_result *result, bool colour);
/** One side's conditions, under the names that a record gives them. */
json_t *ka_bench_context(const ka_bench_result *result, const ka_point *point, int side);
const char *ka_bench_hardware(const ka_bench_result *result, const ka_timing *timing);

/** The last point, for `kassay compare`. It needs the evidence that --record keeps. */
void ka_bench_record(ka_text *text, const ka_bench_result *result);
/** Google Benchmark's JSON, with a repetition for each round. */
void ka_bench_google(ka_text *text, const ka_bench_result *result);
/** Liger Kernel's CSV. */
void ka_bench_csv(ka_text *text, const ka_bench_result *result);
extern const char ka_bench_csv_header[];
/** Each adds a quoted cell and a comma. `value` is released. */
void ka_csv_add_cell(ka_text *text, const char *string);
void ka_csv_add_json(ka_text *text, json_t *value);
/** Writes the files that --record, --benchmark-json and --csv name, if anything was timed. */
ka_code ka_bench_export(const ka_bench_result *result, const ka_settings *settings,
                        ka_error *error);

#endif
