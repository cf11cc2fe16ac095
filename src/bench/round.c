#include "bench/round.h"

#include <math.h>

/* The gap is what the judge's clock shows beyond the worker's. For an honest worker it is the cost
 * of handing over, which is steady to within these. */
static const double steady_s = 5e-6, each_thread_s = 15e-6, steady_share = 0.0025;
/* All that a handover may cost, when there is no other party to measure it by. */
static const double handover_s = 150e-6;
/* A gap this far above a party's lower ones means that the judge or the worker lost its core. */
static const double delayed_s = 50e-6;

/* Of those values that are numbers. */
static ka_summary summarise(const double *values, int count)
{
    double kept[KA_MOST_SAMPLES];
    int kept_count = 0;
    for (int i = 0; i < count; i++)
        if (!isnan(values[i]))
            kept[kept_count++] = values[i];
    return ka_summarise(kept, kept_count);
}

/* Drops the party's delayed samples, and returns the usual gap of the rest. A worker that shortens
 * most of its times by a lot loses those samples; by a little, it shows in the usual gap. */
static double sift(const ka_round *round, int party, ka_reading *reading)
{
    double gaps[KA_MOST_SAMPLES], processor[KA_MOST_SAMPLES];
    const ka_sample *samples = round->samples[party];
    for (int i = 0; i < round->count; i++)
        gaps[i] = samples[i].judge_s - samples[i].worker_s;
    double limit_s = summarise(gaps, round->count).p20 + delayed_s;
    for (int i = 0; i < round->count; i++) {
        bool kept = gaps[i] <= limit_s + steady_share * samples[i].worker_s;
        reading->seconds[party][i] = kept ? samples[i].worker_s : NAN;
        processor[i] = kept ? samples[i].processor_s : NAN;
        gaps[i] = kept ? gaps[i] : NAN;
    }
    reading->median_s[party] = summarise(reading->seconds[party], round->count).median;
    reading->processor_s[party] = summarise(processor, round->count).median;
    return summarise(gaps, round->count).median;
}

static void charge(const ka_round *round, int party, double excess_s, ka_reading *reading)
{
    double allowed_s = steady_s + each_thread_s * fmax(round->threads[party] - 1, 0) +
                       steady_share * reading->median_s[party];
    double charge_s = fmax(excess_s - allowed_s, 0);
    reading->charge_s[party] = charge_s;
    reading->median_s[party] += charge_s;
    for (int i = 0; i < round->count; i++)
        reading->seconds[party][i] += charge_s;
}

static double paired_speedup(const ka_reading *reading, int party, int count)
{
    double logs[KA_MOST_SAMPLES];
    for (int i = 0; i < count; i++)
        logs[i] = log(reading->seconds[KA_BASELINE][i] / reading->seconds[party][i]);
    ka_summary pairs = summarise(logs, count);
    return pairs.count ? exp(pairs.median)
                       : reading->median_s[KA_BASELINE] / reading->median_s[party];
}

static double mean_s(const ka_round *round, int party)
{
    double total_s = 0;
    for (int i = 0; i < round->count; i++)
        total_s += round->samples[party][i].worker_s;
    return total_s / round->count;
}

void ka_round_read(const ka_round *round, ka_reading *reading)
{
    *reading = (ka_reading){.speedups = {1, 1, 1}, .in_total = 1};
    double gaps_s[KA_PARTIES], least_s = INFINITY;
    for (int party = 0; party < round->parties; party++) {
        gaps_s[party] = sift(round, party, reading);
        least_s = fmin(least_s, gaps_s[party]);
    }
    double fair_s = round->parties > 1 && round->alike ? least_s : handover_s;
    for (int party = 0; party < round->parties; party++)
        charge(round, party, gaps_s[party] - fair_s, reading);
    if (round->parties == 1)
        return;

    for (int party = 0; party < round->parties; party++)
        reading->speedups[party] = paired_speedup(reading, party, round->count);
    reading->in_total = mean_s(round, KA_BASELINE) /
                        (mean_s(round, KA_CANDIDATE) + reading->charge_s[KA_CANDIDATE]);
    reading->stalls = reading->speedups[KA_CANDIDATE] > fmax(1.25 * reading->in_total, 1);
}
