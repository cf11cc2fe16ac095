#include "bench/stats.h"

#include <math.h>
#include <stdlib.h>

const char *const ka_speed_names[] = {NULL, "faster", "slower", "same", "undecided"};

static int ascending(const void *left, const void *right)
{
    double a = *(const double *)left, b = *(const double *)right;
    return a < b ? -1 : a > b;
}

static double percentile(const double *sorted, int64_t count, double share)
{
    double position = share * (double)(count - 1);
    int64_t below = (int64_t)position, above = ka_min(below + 1, count - 1);
    return sorted[below] + (position - (double)below) * (sorted[above] - sorted[below]);
}

ka_summary ka_summarise(double *samples, int64_t count)
{
    if (count <= 0)
        return (ka_summary){0, NAN, NAN, NAN, NAN, NAN};
    qsort(samples, (size_t)count, sizeof *samples, ascending);
    double total = 0;
    for (int64_t i = 0; i < count; i++)
        total += samples[i];
    return (ka_summary){.count = count,
                        .median = percentile(samples, count, 0.5),
                        .p20 = percentile(samples, count, 0.2),
                        .p80 = percentile(samples, count, 0.8),
                        .least = samples[0],
                        .mean = total / (double)count};
}

/* The chance of a miss, shared between all the early looks together and the last one. */
static const double early_alpha = 0.3 * (1 - KA_CONFIDENCE), last_alpha = 0.7 * (1 - KA_CONFIDENCE);

/* The chance that Student's t is within sqrt(freedom) * tan(angle) of 0. The density of that angle
 * goes as cos^(freedom - 1), whose integral follows by parts. */
static double t_within(int freedom, double angle)
{
    bool odd = freedom % 2;
    double term = odd ? 2 / M_PI * sin(angle) * cos(angle) : sin(angle);
    double total = odd ? 2 / M_PI * angle : 0;
    for (int i = odd ? 3 : 2; i <= freedom; i += 2) {
        total += term;
        term *= cos(angle) * cos(angle) * (i - 1) / i;
    }
    return total;
}

static double fixed_margin(int count, double variance)
{
    double low = 0, high = M_PI / 2;
    for (int step = 0; step < 40; step++) {
        double middle = (low + high) / 2;
        *(t_within(count - 1, middle) < 1 - last_alpha ? &low : &high) = middle;
    }
    return count > 1 ? sqrt(variance) * tan(high) : INFINITY;
}

/* A t interval that is looked at after every measurement misses the truth far more often than it
 * says. This is its counterpart for any stopping rule. With S and V the sums of (x - mu) and of
 * its square, mixing the t statistic's likelihood ratio over a normal prior of precision c gives
 *
 *     G = sqrt(c / (n + c)) * (1 - S^2 / ((n + c) V))^(-n/2),
 *
 * a martingale if mu is the true mean. By Ville's inequality it ever reaches 1/alpha with a chance
 * of at most alpha, and the interval is every mu for which it is below that now. */
static double sequential_margin(int count, double variance)
{
    const double c = 0.1; /* narrowest at the first few looks */
    double weight = count + c, limit = pow(early_alpha * early_alpha * c / weight, 1.0 / count);
    if (limit * weight <= c)
        return INFINITY;
    return sqrt(variance * weight * (1 - limit) / (limit * weight - c));
}

ka_estimate ka_estimate_ratio(const double *ratios, int count, ka_look look, double least_margin)
{
    if (count == 0)
        return (ka_estimate){NAN, 0, INFINITY};
    double logs[KA_MOST_ROUNDS];
    for (int i = 0; i < count; i++)
        logs[i] = log(ratios[i]);
    qsort(logs, (size_t)count, sizeof *logs, ascending);

    /* The mean of what is left after cutting both tails behaves as a plain mean of that many does,
     * if its spread is taken with the tails pulled in to the cuts (Tukey and McLaughlin). */
    int cut = (int)ka_max(count - 4, 0) / 5;
    int kept = count - 2 * cut;
    double lowest = logs[cut], highest = logs[count - 1 - cut], mean = 0, squares = 0;
    for (int i = cut; i < count - cut; i++)
        mean += logs[i] / kept;
    double centre = (kept * mean + cut * (lowest + highest)) / count;
    for (int i = 0; i < count; i++)
        squares += pow(fmin(fmax(logs[i], lowest), highest) - centre, 2);
    double margin = (look == KA_LOOK_LAST ? fixed_margin : sequential_margin)(kept, squares / kept);
    margin = fmax(margin, log1p(least_margin));
    return (ka_estimate){exp(mean), exp(mean - margin), exp(mean + margin)};
}

ka_speed ka_speed_of(ka_estimate speedup, double noise)
{
    double upper = 1 + noise, lower = 1 / upper;
    if (speedup.low >= lower && speedup.high <= upper)
        return KA_SAME;
    if (speedup.low > 1 && speedup.value > upper)
        return KA_FASTER;
    return speedup.high < 1 && speedup.value < lower ? KA_SLOWER : KA_UNDECIDED;
}

static bool holds(ka_estimate estimate, double value)
{
    return estimate.low < value && value < estimate.high;
}

bool ka_speed_is_settled(ka_estimate speedup, double noise, double required)
{
    return !holds(speedup, 1 + noise) && !holds(speedup, 1 / (1 + noise)) &&
           !holds(speedup, required);
}

bool ka_times_are_stable(const double *times, int count, int patience)
{
    double before = INFINITY, lately = INFINITY;
    for (int i = 0; i < count; i++) {
        double *best = i < count - patience ? &before : &lately;
        *best = fmin(*best, times[i]);
    }
    return count > patience && lately >= 0.95 * before;
}

int ka_times_settle_after(const double *times, int count, double *best)
{
    *best = INFINITY;
    for (int i = 0; i < count; i++)
        *best = fmin(*best, times[i]);
    int slow = 0;
    while (slow < count - 1 && times[slow] > 1.5 * *best)
        slow++;
    return slow;
}
