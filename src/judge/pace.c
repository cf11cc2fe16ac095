#include "judge/pace.h"

#include <math.h>

static const double usual_timeout_s = 3, hurried_timeout_s = 0.05, compiling_s = 120;
/* Slower than the plainest C, in seconds for each unit of cost. */
static const double slowest_rate = 100e-9;
/* The usual timeouts leave plain C a wide margin, so an emulator needs only a little more. */
static const double emulated_patience = 4;
/* This much of the shortest call is what any call costs, whatever its size. */
static const double fixed_share = 0.9;

static int largest_dim(const ka_task *task)
{
    int largest = 0;
    for (int i = 1; i < task->signature->dim_count; i++)
        largest = task->dims[i] > task->dims[largest] ? i : largest;
    return largest;
}

/* A user's operator may take time as the product of its sizes does, or only as its tensors do. */
static double work_of(const ka_task *task)
{
    double cost = ka_task_cost(task);
    return task->op->reference ? cost : fmin(fmax(cost, ka_task_plain_cost(task) / 4), 64 * cost);
}

static int tier_of(double cost)
{
    return (int)ka_min(ilogb(cost + 1), KA_PACE_TIERS - 1);
}

bool ka_pace_is_slow(const ka_pace *pace, const ka_task *task, double call_s)
{
    /* Small cases find the most for their time, so they may take longer. */
    static const double small_call_s = 30e-3, any_call_s = 3e-3, plain_rate = 25e-9;
    double cost = work_of(task), small_cost = pace->compiles_per_shape ? 512 : 4096;
    return call_s > (cost <= small_cost ? small_call_s : any_call_s) + plain_rate * cost;
}

static bool has_odd_values(const ka_task *task)
{
    return task->pattern && task->pattern->traits & KA_PATTERN_SOFT;
}

static void raise_rate(ka_rates *rates, const ka_task *task, double rate)
{
    double *worst = &rates->worst[largest_dim(task)][tier_of(work_of(task))];
    *worst = fmax(*worst, rate);
}

void ka_pace_record(ka_pace *pace, const ka_task *task, double call_s)
{
    pace->least_s = pace->least_s > 0 ? fmin(pace->least_s, call_s) : call_s + 1e-9;
    pace->slow_s += ka_pace_is_slow(pace, task, call_s) ? call_s : 0;
    double rate = (call_s - fixed_share * pace->least_s + 1e-9) / (work_of(task) + 1);
    raise_rate(&pace->all, task, rate);
    if (!has_odd_values(task))
        raise_rate(&pace->ordinary, task, rate);
}

static int known_below(const double *rates, int tier)
{
    while (tier > 0 && rates[tier] == 0)
        tier--;
    return tier;
}

/* Goes by the two nearest tiers at or below the task's. `leap` is how much larger the task is. */
static double expect_s(const ka_pace *pace, const ka_rates *seen, const ka_task *task, double *leap)
{
    /* Below this, a rising rate is as likely to be noise or a cache. */
    static const double telling_s = 20e-3, telling_rate = 50e-9;
    const double *rates = seen->worst[largest_dim(task)];
    double cost = work_of(task);
    int tier = tier_of(cost), known = known_below(rates, tier);
    int before = known_below(rates, known > 0 ? known - 1 : 0);
    double rate = fmax(rates[known], ldexp(rates[before], before - known));
    if (rates[before] > 0 && before < known && rate > telling_rate &&
        ldexp(rate, known) > telling_s)
        rate *=
            pow(fmin(fmax(pow(rate / rates[before], 1.0 / (known - before)), 1), 2), tier - known);
    *leap = ldexp(1, tier - known + 1);
    return rate > 0 ? fixed_share * pace->least_s + cost * rate : 0;
}

double ka_pace_expect_s(const ka_pace *pace, const ka_task *task)
{
    double leap;
    return expect_s(pace, has_odd_values(task) ? &pace->all : &pace->ordinary, task, &leap);
}

bool ka_pace_is_surprising(const ka_pace *pace, const ka_task *task, double call_s)
{
    return ka_pace_is_slow(pace, task, call_s) && call_s > 3 * ka_pace_expect_s(pace, task);
}

static double usual_timeout_for(const ka_pace *pace, const ka_task *task)
{
    /* The time may grow with the square of the size. */
    double leap, cost = ka_task_cost(task), expected_s = expect_s(pace, &pace->all, task, &leap);
    double foreseen_s = fmin(4 * expected_s * leap, 100 * expected_s);
    if (pace->hurried && !pace->compiles_per_shape)
        return fmin(hurried_timeout_s + foreseen_s + 10e-9 * cost,
                    pace->timeout_s > 0 ? pace->timeout_s : INFINITY);
    if (pace->timeout_s > 0)
        return pace->timeout_s;
    double plain = task->op->plain_flops ? task->op->plain_flops(task) / 3 : 0;
    return usual_timeout_s + foreseen_s + slowest_rate * fmax(cost, expected_s > 0 ? 0 : plain) +
           (pace->compiles_per_shape ? compiling_s : 0);
}

double ka_pace_timeout_s(const ka_pace *pace, const ka_task *task)
{
    double slowdown = pace->emulated && pace->timeout_s == 0 ? emulated_patience : 1;
    double timeout_s = fmax(slowdown * usual_timeout_for(pace, task), pace->least_timeout_s);
    return pace->most_timeout_s > 0 ? fmin(timeout_s, pace->most_timeout_s) : timeout_s;
}
