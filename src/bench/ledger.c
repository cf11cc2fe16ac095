#include "bench/ledger.h"

#include <math.h>

/* Rounds that happen to agree are no proof of a precision finer than this. */
static const double least_margin = 0.003;
/* How far apart two processes that run the same code can stay for their whole lives. */
static const double worker_bias = 0.02;
/* Over several rounds, two honest workers' handovers agree to within this. */
static const double steady_s = 5e-6;
/* A single kernel is timed until its median is known to within this many times the noise. */
static const double lone_precision = 2;

void ka_ledger_add(ka_ledger *ledger, const ka_reading *reading)
{
    int round = ledger->rounds++;
    bool alone = ledger->parties == 1;
    ledger->claimed[round] = alone ? reading->median_s[KA_CANDIDATE] : reading->claimed;
    ledger->vouched[round] = alone ? reading->median_s[KA_CANDIDATE] : reading->vouched;
    ledger->in_total[round] = reading->in_total;
    if (!isnan(reading->control))
        ledger->control[ledger->control_rounds++] = reading->control;
    ledger->stalled_rounds += reading->stalls;
    ledger->doubt_s += reading->doubt_s[KA_CANDIDATE] - reading->doubt_s[KA_BASELINE];
    ledger->candidate_s += reading->median_s[KA_CANDIDATE];
    for (int party = 0; party < ledger->parties; party++)
        ledger->charged_rounds[party] +=
            reading->charge_s[party] > ledger->noise * reading->median_s[party];
}

static bool is_usual(const ka_ledger *ledger, int rounds)
{
    return 4 * rounds > 3 * ledger->rounds;
}

static ka_estimate estimate_control(const ka_ledger *ledger)
{
    return ka_estimate_ratio(ledger->control, ledger->control_rounds, ledger->look, least_margin);
}

static bool differs(ka_speed speed)
{
    return speed == KA_FASTER || speed == KA_SLOWER;
}

/* The share by which the judge's clock says that the candidate took longer than it has admitted. */
static double unadmitted_share(const ka_ledger *ledger)
{
    double excess_s = ledger->doubt_s - ledger->rounds * steady_s;
    return ledger->parties > 1 && excess_s > 0 ? excess_s / ledger->candidate_s : 0;
}

static ka_estimate estimate(const ka_ledger *ledger, const double *ratios)
{
    return ka_estimate_ratio(ratios, ledger->rounds, ledger->look,
                             ledger->same_workers ? worker_bias : least_margin);
}

/* Where the clocks disagree, a verdict has to hold by both, and the lesser gain is reported. */
static ka_estimate estimate_by_both_clocks(const ka_ledger *ledger)
{
    ka_estimate one = estimate(ledger, ledger->claimed), other = estimate(ledger, ledger->vouched);
    return (ka_estimate){fmin(one.value, other.value), fmin(one.low, other.low),
                         fmax(one.high, other.high)};
}

static ka_estimate estimate_speedup(const ka_ledger *ledger)
{
    ka_estimate speedup = is_usual(ledger, ledger->stalled_rounds)
                              ? estimate(ledger, ledger->in_total)
                              : estimate_by_both_clocks(ledger);
    double unadmitted = unadmitted_share(ledger);
    speedup.value /= 1 + unadmitted;
    speedup.low /= 1 + unadmitted;
    /* If the baseline beats itself, the candidate may owe as much to the same cause. */
    ka_estimate control = estimate_control(ledger);
    if (differs(ka_speed_of(control, ledger->noise))) {
        double bias = fmax(control.high, 1 / control.low);
        speedup.low /= bias;
        speedup.high *= bias;
    }
    return speedup;
}

bool ka_ledger_is_settled(const ka_ledger *ledger)
{
    ka_estimate speedup = estimate_speedup(ledger);
    if (ledger->parties == 1)
        return speedup.high <= speedup.value * (1 + lone_precision * fmax(ledger->noise, 0.01));
    return ka_speed_is_settled(speedup, ledger->noise, ledger->required_speedup);
}

bool ka_ledger_is_close(const ka_ledger *ledger, double times)
{
    ka_estimate speedup = estimate_speedup(ledger);
    return ledger->parties > 1 && ka_speed_of(speedup, ledger->noise) == KA_UNDECIDED &&
           log(speedup.high / speedup.low) / 2 < sqrt(times) * log1p(ledger->noise) &&
           (!ledger->same_workers || ledger->noise > worker_bias);
}

void ka_ledger_conclude(const ka_ledger *ledger, ka_point *point, ka_strings *warnings)
{
    point->speedup = point->control = (ka_estimate){NAN, NAN, NAN};
    point->meets_requirement = true;
    for (int party = 0; party < ledger->parties && party < KA_CONTROL; party++)
        if (is_usual(ledger, ledger->charged_rounds[party]) ||
            (party == KA_CANDIDATE && unadmitted_share(ledger) > fmax(ledger->noise, 0.03)))
            ka_strings_printf(warnings,
                              "at %s: the %s's process took longer by kassay's clock than by its "
                              "own, %s",
                              point->label, ka_party_names[party],
                              party == KA_CANDIDATE ? "and the difference counts as its time"
                                                    : "so the interval covers both");
    if (ledger->parties == 1)
        return;
    point->speedup = estimate_speedup(ledger);
    point->speed = ka_speed_of(point->speedup, ledger->noise);
    point->meets_requirement = point->speedup.low >= ledger->required_speedup;
    if (is_usual(ledger, ledger->stalled_rounds))
        ka_strings_printf(warnings,
                          "at %s: some of the candidate's calls take far longer than its median, "
                          "so the speedup goes by total time",
                          point->label);
    if (ledger->parties <= KA_CONTROL)
        return;
    point->control = estimate_control(ledger);
    point->control_speed = ka_speed_of(point->control, ledger->noise);
    if (differs(point->control_speed))
        ka_strings_printf(warnings,
                          "at %s: the baseline differs from itself by %.1f%%, so the interval is "
                          "wider by as much",
                          point->label, 100 * fabs(point->control.value - 1));
}
