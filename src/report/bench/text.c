#include "report/bench/report.h"

#include "cases/narrow_problem.h"
#include "report/check/report.h"
#include "report/style.h"
#include "report/units.h"

#include <math.h>

static ka_word ratios(ka_estimate estimate)
{
    return ka_word_speedup(estimate.value, estimate.low, estimate.high);
}

static void add_verdict(ka_text *text, const ka_bench_result *result, const ka_point *point,
                        bool colour)
{
    ka_text_add(text, "\n");
    ka_text_add_toned(text, colour, KA_BOLD, point->label);
    if (result->points[result->point_count - 1].mode != KA_FORWARD)
        ka_text_printf(text, " %s", ka_mode_names[point->mode]);
    if (result->comparison.lineage == KA_UNCHANGED) {
        ka_text_add(text, ": unchanged");
    } else if (point->speed) {
        ka_text_add(text, ": ");
        ka_tone tone = point->speed == KA_FASTER   ? KA_GREEN
                       : point->speed == KA_SLOWER ? KA_RED
                                                   : KA_YELLOW;
        ka_text_add_toned(text, colour, tone, ka_speed_names[point->speed]);
        ka_text_printf(text, ", speedup %s", ratios(point->speedup).text);
    }
    if (!point->meets_requirement)
        ka_text_printf(text, "; not surely the required %gx", result->required_speedup);
    ka_text_add(text, "\n");
}

static void add_table(ka_text *text, const ka_point *point, bool colour)
{
#define ROW "  %-14s%-10s%-21s%-16s%-16s%s"
    char heading[128];
    ka_format(heading, sizeof heading, ROW, "", "median", "20% to 80%", "GFLOP/s (peak)",
              "GB/s (peak)", "peak memory");
    ka_text_add_toned(text, colour, KA_DIM, heading);
    ka_text_add(text, "\n");
    for (int side = 0; side < point->sides; side++) {
        const ka_timing *t = &point->timings[side];
        char spread[128];
        ka_format(spread, sizeof spread, "%s to %s", ka_word_duration(t->seconds.p20).text,
                  ka_word_duration(t->seconds.p80).text);
        ka_text_printf(text, ROW "\n", ka_party_names[side],
                       ka_word_duration(t->seconds.median).text, spread,
                       ka_word_rate(t->flops_per_s, t->peak_flops_per_s).text,
                       ka_word_rate(t->bytes_per_s, t->peak_bytes_per_s).text,
                       ka_word_size((double)t->peak_bytes).text);
    }
#undef ROW
}

static void add_meters(ka_text *text, const ka_point *point, int side, bool colour)
{
    static const char *const multiples[] = {"", "k", "M", "G", NULL};
    const ka_timing *timing = &point->timings[side];
    char line[256] = "";
    static const char *const reasons[] = {
        [KA_SYNCHRONISES] =
            "it waits for the device, so no gate can hold it, and the host's pauses count",
        [KA_OTHER_STREAM] =
            "it works on a stream that the gate does not hold, so the whole device is awaited"};
    if (!isnan(timing->host_s))
        ka_append(line, sizeof line, ", the host takes %s to queue a call",
                  ka_word_duration(timing->host_s).text);
    if (timing->on_device && timing->gating != KA_GATED)
        ka_append(line, sizeof line, "%s %s", line[0] ? ";" : ",", reasons[timing->gating]);
    for (int i = 0; i < KA_COUNTERS; i++)
        if (!isnan(timing->counters[i]))
            ka_append(line, sizeof line, ", %s %s",
                      ka_word_scaled(timing->counters[i], 1000, multiples).text,
                      ka_counter_names[i]);
    if (!isnan(timing->energy_j))
        ka_append(line, sizeof line, ", %.3g J", timing->energy_j);
    if (line[0])
        ka_text_add_field(text, colour, KA_DIM, ka_party_names[side], line + 2, true);
}

static void add_preparing(ka_text *text, const ka_point *point, bool colour)
{
    const ka_timing *ours = &point->timings[0], *theirs = &point->timings[point->sides - 1];
    char line[256] = "";
    for (int side = 0; side < point->sides; side++)
        if (!isnan(point->timings[side].prepare_s))
            ka_append(line, sizeof line, "%s%s for the %s", line[0] ? " and " : "",
                      ka_word_duration(point->timings[side].prepare_s).text, ka_party_names[side]);
    if (!line[0])
        return;
    ka_append(line, sizeof line, ", not counted above");
    double cost_s = ours->prepare_s - (isnan(theirs->prepare_s) ? 0 : theirs->prepare_s);
    double gain_s = theirs->seconds.median - ours->seconds.median;
    if (point->speed == KA_FASTER && cost_s > 0 && gain_s > 0)
        ka_append(line, sizeof line, "; repaid in %.0f call%s", ceil(cost_s / gain_s),
                  cost_s > gain_s ? "s" : "");
    ka_text_add_field(text, colour, KA_DIM, "prepare", line, true);
}

static void add_comparison(ka_text *text, const ka_comparison *comparison, bool colour)
{
    ka_text line = {0};
    if (comparison->identical)
        ka_text_add_field(
            text, colour, KA_YELLOW, "identical",
            comparison->lineage
                ? "the call reaches the same code on both sides, so only one was timed"
                : "both sides are the same code, so any difference is noise",
            true);
    if (!comparison->lineage)
        return;
    ka_text_printf(&line, "%s, at %.12s; %s", comparison->revision, comparison->commit,
                   comparison->changed.count ? "changed since:"
                                             : "none of the kernel's files has changed since");
    for (int i = 0; i < comparison->changed.count; i++)
        ka_text_printf(&line, "%s %s", i ? "," : "", comparison->changed.items[i]);
    ka_text_add_field(text, colour, KA_DIM, "revision", ka_text_string(&line), true);
    ka_text_free(&line);
}

static void add_point(ka_text *text, const ka_bench_result *result, const ka_point *point,
                      bool colour)
{
    const ka_timing *ours = &point->timings[KA_CANDIDATE];
    char line[512];
    add_verdict(text, result, point, colour);
    add_table(text, point, colour);
    for (int side = 0; side < point->sides; side++)
        add_meters(text, point, side, colour);
    add_preparing(text, point, colour);
    if (point->trade_off) {
        ka_format(line, sizeof line, "%s, with %.2g times the baseline's memory",
                  point->speed == KA_FASTER ? "faster but larger" : "smaller but slower",
                  (double)ours->peak_bytes / (double)point->timings[KA_BASELINE].peak_bytes);
        ka_text_add_field(text, colour, KA_YELLOW, "trade-off", line, true);
    }
    if (point->control_speed) {
        ka_format(line, sizeof line, "the baseline against itself: %s",
                  ratios(point->control).text);
        ka_text_add_field(text, colour, KA_DIM, "control", line, true);
    }
    ka_format(line, sizeof line, "%lld of %d call%s, in %d rounds %s; ring %s; empty call %s",
              (long long)ours->seconds.count, point->calls_per_sample,
              point->calls_per_sample == 1 ? "" : "s", point->rounds,
              point->workers_renewed ? "on new workers"
              : point->isolated      ? "on the same workers"
                                     : "in this process",
              ka_word_size((double)point->ring_bytes).text, ka_word_duration(ours->empty_s).text);
    ka_text_add_field(text, colour, KA_DIM, "samples", line, true);
    if (point->speed == KA_UNDECIDED)
        ka_text_add_field(text, colour, KA_DIM, "to settle it",
                          "allow a longer --max-time or a wider --noise, or quiet the machine",
                          true);
}

static void add_context(ka_text *text, const ka_bench_result *result, bool colour)
{
    const ka_point *point = &result->points[0];
    char line[2048];
    ka_text_add(text, "\n");
    for (int side = 0; side < point->sides; side++) {
        const ka_timing *timing = &point->timings[side];
        const char *toolchain = result->toolchains[side];
        ka_format(line, sizeof line, "%s%sright in %lld cases; on %s, by %s%s%s",
                  result->lines[side] ? result->lines[side] : "", result->lines[side] ? "\n" : "",
                  (long long)result->checks[0][side].cases + result->checks[1][side].cases,
                  ka_bench_hardware(result, timing), timing->timer, toolchain ? "\n" : "",
                  toolchain ? toolchain : "");
        ka_text_add_field(text, colour, KA_DIM, ka_party_names[side], line, true);
    }
    ka_format(line, sizeof line, "up to %d thread%s, %s cache", result->threads,
              result->threads == 1 ? "" : "s", result->cold ? "cold" : "warm");
    if (point->sides > 1)
        ka_append(line, sizeof line, ", %g%% intervals; within %g%% is the same",
                  100 * KA_CONFIDENCE, 100 * result->noise);
    ka_text_add_field(text, colour, KA_DIM, "conditions", line, true);
    for (int i = 0; i < result->warnings.count; i++)
        ka_text_add_field(text, colour, KA_YELLOW, "warning", result->warnings.items[i], true);
}

void ka_bench_text(ka_text *text, const ka_bench_result *result, bool colour)
{
    if (result->failed_check) {
        ka_check_text(result->failed_check, colour, text);
        ka_text_add(text, "\nNo speedup: the candidate is wrong.\n");
        return;
    }
    if (result->passed && !ka_bench_is_complete(result))
        ka_text_add_toned(text, colour, KA_YELLOW, "PASS (partial)");
    else
        ka_text_add_toned(text, colour, result->passed ? KA_GREEN : KA_RED,
                          result->passed ? "PASS" : "FAIL");
    ka_text_printf(text, "  %s %s: %s\n", result->problem->op->name,
                   ka_problem_types_text(result->problem, (char[KA_TYPES_TEXT_SIZE]){0}),
                   !result->passed                ? "right, but not fast enough"
                   : result->comparison.identical ? "right, and identical to the baseline"
                   : result->points[0].sides == 1 ? "the kernel is right"
                                                  : "both kernels are right");
    add_comparison(text, &result->comparison, colour);
    for (int i = 0; i < result->point_count; i++)
        add_point(text, result, &result->points[i], colour);
    add_context(text, result, colour);
}
