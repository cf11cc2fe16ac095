#include "validate/assessment.h"

#include "bench/result.h"
#include "report/units.h"

#include <math.h>
#include <string.h>

typedef struct tally {
    int points, faster, slower, undecided, measured, smaller, larger;
    double log_speedup, log_low, log_high, log_memory;
    bool far_slower, far_larger;
} tally;

static double peak_bytes(const json_t *point, ka_party party)
{
    return ka_json_figure(json_object_get(point, ka_party_names[party]), "peak_memory_bytes");
}

static bool exceeds(double bytes, double other_bytes, double factor)
{
    return bytes > other_bytes + KA_NOTABLE_BYTES && bytes > factor * other_bytes;
}

static void count_point(tally *t, const json_t *point)
{
    const json_t *interval = json_object_get(point, "interval");
    double speedup = ka_json_figure(point, "speedup");
    if (!(speedup > 0))
        return;
    bool slower = ka_json_says(point, "speed", "slower");
    t->points++;
    t->faster += ka_json_says(point, "speed", "faster");
    t->slower += slower;
    t->undecided += ka_json_says(point, "speed", "undecided");
    t->far_slower |= slower && speedup < 1 / KA_FAR_WORSE;
    t->log_speedup += log(speedup);
    t->log_low += log(ka_json_as_real(json_array_get(interval, 0)));
    t->log_high += log(ka_json_as_real(json_array_get(interval, 1)));

    double ours = peak_bytes(point, KA_CANDIDATE), theirs = peak_bytes(point, KA_BASELINE);
    if (!(ours > 0 && theirs > 0))
        return;
    t->measured++;
    t->log_memory += log(ours / theirs);
    t->smaller += exceeds(theirs, ours, KA_NOTABLE_FACTOR);
    t->larger += exceeds(ours, theirs, KA_NOTABLE_FACTOR);
    t->far_larger |= exceeds(ours, theirs, KA_FAR_WORSE);
}

static const char *which(bool speed, bool memory)
{
    return speed && memory ? "both" : speed ? "speed" : memory ? "memory" : NULL;
}

/* One clear point does not settle the whole if the others leave the average in doubt. */
static const char *name_speed(const tally *t)
{
    if (t->faster && t->slower)
        return "mixed";
    if (t->faster && t->log_low > 0)
        return "faster";
    if (t->slower && t->log_high < 0)
        return "slower";
    return t->faster || t->slower || t->undecided ? "undecided" : "same";
}

static const char *name_memory(const tally *t)
{
    return !t->measured              ? NULL
           : t->smaller && t->larger ? "mixed"
           : t->smaller              ? "smaller"
           : t->larger               ? "larger"
                                     : "same";
}

static json_t *describe(const tally *t, bool faster, bool smaller)
{
    char text[512];
    ka_format(text, sizeof text, "%s: %s%s",
              faster && smaller ? "speed and memory improved"
              : faster          ? "speed improved"
              : smaller         ? "memory improved"
                                : "no clear improvement",
              ka_word_speedup(exp(t->log_speedup / t->points), exp(t->log_low / t->points),
                              exp(t->log_high / t->points))
                  .text,
              t->points > 1 ? " on average" : "");
    if (t->points > 1)
        ka_append(text, sizeof text, ", faster at %d of %d points", t->faster, t->points);
    if (t->points > 1 && t->slower)
        ka_append(text, sizeof text, " and slower at %d", t->slower);
    if (t->smaller || t->larger)
        ka_append(text, sizeof text, "; %.2fx the memory", exp(t->log_memory / t->measured));
    else if (t->measured)
        ka_append(text, sizeof text, "; about the same memory");
    if (t->far_slower || t->far_larger)
        ka_append(text, sizeof text, "; FAR WORSE in %s",
                  t->far_slower && t->far_larger ? "speed and memory"
                                                 : which(t->far_slower, t->far_larger));
    return json_string(text);
}

json_t *ka_assess(const json_t *bench)
{
    tally t = {0};
    KA_JSON_EACH (point, json_object_get(bench, "points"))
        count_point(&t, point);
    if (!t.points)
        return json_null();
    bool faster = strcmp(name_speed(&t), "faster") == 0, smaller = t.smaller && !t.larger;
    return json_pack(
        "{s:s?, s:s?, s:s, s:o, s:[o, o], s:s?, s:o?, s:o}", "improved", which(faster, smaller),
        "far_worse", which(t.far_slower, t.far_larger), "speed", name_speed(&t), "speedup",
        ka_json_number(exp(t.log_speedup / t.points)), "interval",
        ka_json_number(exp(t.log_low / t.points)), ka_json_number(exp(t.log_high / t.points)),
        "memory", name_memory(&t), "memory_ratio",
        t.measured ? ka_json_number(exp(t.log_memory / t.measured)) : NULL, "text",
        json_is_true(json_object_get(bench, "identical"))
            ? json_string("both sides are the same code")
            : describe(&t, faster, smaller));
}

/* An interval just above 1 may still be within --noise, which no point then calls faster. */
bool ka_assessment_beats(const json_t *assessment, double factor)
{
    return ka_json_as_real(json_array_get(json_object_get(assessment, "interval"), 0)) > factor &&
           (factor < 1 || ka_json_says(assessment, "speed", "faster") ||
            ka_json_says(assessment, "speed", "mixed"));
}
