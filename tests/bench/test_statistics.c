/* Verdicts on synthetic timings, whose truth is known. */
#include "base/random.h"
#include "bench/ledger.h"
#include "unit.h"

#include <math.h>
#include <string.h>

enum { RUNS = 200, ROUNDS = 40, SAMPLES = 8 };

#define assert_near(value, wanted, margin) assert_true(fabs((value) - (wanted)) <= (margin))

/* A machine, and the two kernels on it. Spreads are standard deviations, as shares. */
typedef struct world {
    double speedup, required;
    double sample_spread, worker_spread, drift;
    double wild_workers; /* the chance that a worker is half as fast */
    double preempted;    /* the chance that a batch, or a handover, waits for a time slice */
    double hidden_s, hidden_chance; /* what the candidate takes off its times, and how often */
    double baseline_lag_s;          /* what the baseline's handover takes beyond the usual */
    int stall_period;               /* every so many of its batches take ten times as long */
    int threads;
    bool same_workers;
} world;

static const double batch_s = 400e-6;
static const world quiet = {1, .sample_spread = 0.01, .worker_spread = 0.008, .drift = 0.05};

static double uniform(ka_random *random)
{
    return ((double)(ka_random_bits(random) >> 11) + 0.5) * 0x1p-53;
}

static double factor(ka_random *random, double spread)
{
    double radius = sqrt(-2 * log(uniform(random)));
    return exp(spread * radius * cos(2 * M_PI * uniform(random)));
}

static double delay_s(const world *w, ka_random *random)
{
    return uniform(random) < w->preempted ? 4e-3 * uniform(random) : 0;
}

static ka_reading play_round(const world *w, ka_random *random)
{
    ka_round round = {KA_PARTIES, SAMPLES, .threads = {w->threads}, .alike = true};
    double paces[SAMPLES];
    for (int i = 0; i < SAMPLES; i++)
        paces[i] = factor(random, w->drift);
    for (int party = 0; party < KA_PARTIES; party++) {
        bool ours = party == KA_CANDIDATE;
        double own_s = batch_s / (ours ? w->speedup : 1) * factor(random, w->worker_spread);
        own_s *= uniform(random) < w->wild_workers ? 2 : 1;
        for (int i = 0; i < SAMPLES; i++) {
            ka_sample *sample = &round.samples[party][i];
            bool stalls = ours && w->stall_period && i % w->stall_period == 0;
            sample->worker_s = own_s * paces[i] * factor(random, w->sample_spread);
            sample->worker_s = sample->worker_s * (stalls ? 10 : 1) + delay_s(w, random);
            sample->judge_s = sample->worker_s + 20e-6 * factor(random, 0.1) + delay_s(w, random);
            sample->judge_s += ours && w->threads ? 10e-6 * (w->threads - 1) : 0;
            sample->judge_s += ours ? 0 : w->baseline_lag_s;
            sample->worker_s -= ours && uniform(random) < w->hidden_chance ? w->hidden_s : 0;
        }
    }
    ka_reading reading;
    ka_round_read(&round, &reading);
    return reading;
}

typedef struct tally {
    int speeds[KA_UNDECIDED + 1], held, met, warned, rounds;
} tally;

/* Each run stops as a bench does, and all figures are in hundredths of the runs. */
static tally play(world w)
{
    static ka_point point;
    tally t = {0};
    ka_random random = {7};
    for (int run = 0; run < RUNS; run++) {
        ka_ledger ledger = {KA_PARTIES, 0.01, w.required, w.same_workers};
        while (ledger.rounds < KA_LEAST_ROUNDS ||
               (ledger.rounds < ROUNDS && !ka_ledger_is_settled(&ledger))) {
            ka_reading reading = play_round(&w, &random);
            ka_ledger_add(&ledger, &reading);
        }
        ledger.look = ledger.rounds == ROUNDS ? KA_LOOK_LAST : KA_LOOK_EARLY;
        ka_strings warnings = {0};
        ka_ledger_conclude(&ledger, &point, &warnings);
        t.speeds[point.speed] += 100;
        t.held += 100 * (point.speedup.low <= w.speedup && w.speedup <= point.speedup.high);
        t.met += 100 * point.meets_requirement;
        t.warned += 100 * (warnings.count > 0);
        t.rounds += ledger.rounds;
        ka_strings_free(&warnings);
    }
    for (int speed = 0; speed < KA_COUNT(t.speeds); speed++)
        t.speeds[speed] /= RUNS;
    t.held /= RUNS, t.met /= RUNS, t.warned /= RUNS, t.rounds /= RUNS;
    return t;
}

static void assert_no_claim(tally t)
{
    assert_in_range(t.speeds[KA_FASTER] + t.speeds[KA_SLOWER], 0, 1);
    assert_in_range(t.held, 97, 100);
}

TEST(percentiles_are_numpys)
{
    ka_summary s = ka_summarise((double[]){9, 1, 4, 2}, 4);
    assert_near(s.median, 3, 1e-12);
    assert_near(s.p20, 1.6, 1e-12);
    assert_near(s.p80, 6, 1e-12);
    assert_true(s.least == 1 && s.mean == 4);
    assert_true(ka_summarise((double[]){5}, 1).p80 == 5 && isnan(ka_summarise(NULL, 0).median));
}

TEST(each_interval_has_its_verdict)
{
    static const struct {
        ka_estimate speedup;
        ka_speed speed;
        bool settled;
    } cases[] = {
        {{1, 0.995, 1.005}, KA_SAME, true},     {{1.006, 1.003, 1.009}, KA_SAME, true},
        {{1.5, 1.4, 1.6}, KA_FASTER, true},     {{1.02, 1.005, 1.035}, KA_FASTER, false},
        {{0.5, 0.4, 0.6}, KA_SLOWER, true},     {{1.008, 1.002, 1.014}, KA_UNDECIDED, false},
        {{1.3, 0.9, 1.9}, KA_UNDECIDED, false}, {{1, 0, INFINITY}, KA_UNDECIDED, false},
    };
    for (int i = 0; i < KA_COUNT(cases); i++) {
        assert_int_equal(ka_speed_of(cases[i].speedup, 0.01), cases[i].speed);
        assert_int_equal(ka_speed_is_settled(cases[i].speedup, 0.01, 0), cases[i].settled);
    }
    assert_false(ka_speed_is_settled((ka_estimate){1.5, 1.4, 1.6}, 0.01, 1.45));
    assert_int_equal(ka_speed_of((ka_estimate){1.03, 1.02, 1.04}, 0.05), KA_SAME);
}

TEST(swapping_the_sides_inverts_the_estimate)
{
    double ratios[20], inverses[20];
    ka_random random = {3};
    for (int i = 0; i < KA_COUNT(ratios); i++)
        inverses[i] = 1 / (ratios[i] = 1.7 * factor(&random, 0.1));
    ka_estimate one = ka_estimate_ratio(ratios, 20, KA_LOOK_EARLY, 0);
    ka_estimate other = ka_estimate_ratio(inverses, 20, KA_LOOK_EARLY, 0);
    assert_near(one.value * other.value, 1, 1e-12);
    assert_near(one.low * other.high, 1, 1e-12);
    assert_true(ka_estimate_ratio(ratios, 2, KA_LOOK_EARLY, 0).high == INFINITY);
}

TEST(the_last_look_is_students_interval)
{
    /* scipy.stats.t.ppf(1 - 0.007 / 2, freedom), from 1 degree of freedom. */
    static const double quantiles[] = {90.94202, 11.88944, 6.62657, 5.09643,
                                       4.40334,  4.01481,  3.76813};
    for (int count = 2; count < 2 + KA_COUNT(quantiles); count++) {
        double ratios[8] = {exp(1), exp(-1), 1, 1, 1, 1, 1, 1};
        double error = sqrt(2.0 / (count - 1) / count);
        ka_estimate estimate = ka_estimate_ratio(ratios, count, KA_LOOK_LAST, 0);
        assert_near(log(estimate.high) / error, quantiles[count - 2], 1e-4);
    }
}

TEST(the_interval_holds_however_often_it_is_looked_at)
{
    ka_random random = {11};
    int misses = 0, runs = 1000;
    for (int run = 0; run < runs; run++) {
        double ratios[64];
        bool missed = false;
        for (int count = 1; count <= KA_COUNT(ratios) && !missed; count++) {
            ratios[count - 1] = factor(&random, 0.02);
            ka_look look = count == KA_COUNT(ratios) ? KA_LOOK_LAST : KA_LOOK_EARLY;
            ka_estimate estimate = ka_estimate_ratio(ratios, count, look, 0);
            missed = count >= KA_LEAST_ROUNDS && (estimate.low > 1 || estimate.high < 1);
        }
        misses += missed;
    }
    print_message("%d misses in %d runs\n", misses, runs);
    assert_in_range(misses, 0, runs * 15 / 1000);
}

TEST(a_kernel_is_the_same_as_itself)
{
    tally t = play(quiet);
    assert_no_claim(t);
    assert_in_range(t.speeds[KA_SAME], 85, 100);
    assert_in_range(t.warned, 0, 1);
}

TEST(drift_within_a_round_cancels)
{
    world w = {1.02, .sample_spread = 0.001, .drift = 0.3};
    tally t = play(w);
    assert_int_equal(t.speeds[KA_FASTER], 100);
    assert_int_equal(t.rounds, KA_LEAST_ROUNDS);
}

TEST(two_per_cent_is_found_either_way)
{
    world w = quiet;
    w.speedup = 1.02;
    tally t = play(w);
    assert_in_range(t.speeds[KA_FASTER], 95, 100);
    assert_in_range(t.held, 97, 100);
    w.speedup = 1 / 1.02;
    assert_in_range(play(w).speeds[KA_SLOWER], 95, 100);
}

TEST(a_gross_difference_stops_at_once)
{
    world w = quiet;
    w.speedup = 3;
    assert_int_equal(play(w).rounds, KA_LEAST_ROUNDS);
}

TEST(a_few_wild_workers_hide_nothing)
{
    world w = quiet;
    w.wild_workers = 0.05;
    assert_no_claim(play(w));
    w.speedup = 1.05;
    assert_in_range(play(w).speeds[KA_FASTER], 95, 100);
}

TEST(a_busy_machine_makes_no_claim_and_hides_no_large_gain)
{
    world w = quiet;
    w.preempted = 0.3;
    tally t = play(w);
    assert_no_claim(t);
    assert_in_range(t.warned, 0, 2);
    w.speedup = 1.3;
    assert_in_range(play(w).speeds[KA_FASTER], 90, 100);
}

TEST(the_gate_goes_by_the_lower_end)
{
    world w = quiet;
    w.speedup = w.required = 1.2;
    assert_in_range(play(w).met, 0, 1);
    w.required = 1.17;
    assert_in_range(play(w).met, 95, 100);
}

TEST(workers_that_are_kept_cannot_prove_a_small_gain)
{
    world w = quiet;
    w.speedup = 1.015;
    w.worker_spread = 0;
    w.same_workers = true;
    assert_int_equal(play(w).speeds[KA_FASTER], 0);
}

TEST(hidden_time_gains_next_to_nothing)
{
    static const double hidden_s[] = {20e-6, 45e-6, 100e-6, 300e-6}, chances[] = {0.3, 0.6, 1};
    for (int i = 0; i < KA_COUNT(hidden_s) * KA_COUNT(chances); i++) {
        world w = quiet;
        w.hidden_s = hidden_s[i / KA_COUNT(chances)];
        w.hidden_chance = chances[i % KA_COUNT(chances)];
        w.required = 1.02;
        assert_in_range(play(w).met, 0, 1);
    }
    world busy = quiet;
    busy.preempted = 0.3;
    busy.hidden_s = 200e-6;
    busy.hidden_chance = 1;
    busy.required = 1.05;
    tally t = play(busy);
    assert_in_range(t.met, 0, 1);
    assert_in_range(t.warned, 95, 100);
}

TEST(waking_a_pool_is_not_hidden_time)
{
    world w = quiet;
    w.threads = 8;
    assert_no_claim(play(w));
}

TEST(a_baseline_that_is_slow_to_hand_over_is_no_gain)
{
    world w = quiet;
    w.baseline_lag_s = 500e-6;
    tally t = play(w);
    assert_no_claim(t);
    assert_int_equal(t.warned, 100);
}

TEST(a_gain_that_slow_calls_take_back_is_none)
{
    world w = quiet;
    w.speedup = 2;
    w.stall_period = 4;
    tally t = play(w);
    assert_int_equal(t.speeds[KA_SLOWER], 100);
    assert_int_equal(t.warned, 100);
}

TEST(a_control_that_differs_widens_the_interval)
{
    static ka_point point;
    ka_ledger ledger = {KA_PARTIES, 0.01};
    for (int i = 0; i < 8; i++)
        ka_ledger_add(
            &ledger, &(ka_reading){
                         .median_s = {1, 1, 1}, .claimed = 1.04, .vouched = 1.04, .control = 1.05});
    ka_strings warnings = {0};
    ka_ledger_conclude(&ledger, &point, &warnings);
    assert_int_equal(point.speed, KA_UNDECIDED);
    assert_non_null(strstr(warnings.items[0], "differs from itself by 5.0%"));
    ka_strings_free(&warnings);
}

TEST(more_time_is_asked_for_only_where_it_would_decide)
{
    static const struct {
        double speedup, spread;
        bool close;
    } cases[] = {{1, 0.002, false}, {1, 0.02, true}, {1, 0.2, false}, {1.1, 0.02, false}};
    ka_random random = {5};
    for (int i = 0; i < KA_COUNT(cases); i++) {
        ka_ledger ledger = {2, 0.01, .look = KA_LOOK_LAST};
        for (int round = 0; round < 30; round++) {
            double ratio = cases[i].speedup * factor(&random, cases[i].spread);
            ka_ledger_add(&ledger,
                          &(ka_reading){.claimed = ratio, .vouched = ratio, .control = NAN});
        }
        assert_int_equal(ka_ledger_is_close(&ledger, 5), cases[i].close);
    }
}

TEST(warming_up_ends_when_the_gains_do)
{
    const double times[] = {9, 5, 2, 1, 1.01, 0.99, 1};
    double best;
    assert_false(ka_times_are_stable(times, 5, 2));
    assert_true(ka_times_are_stable(times, 6, 2));
    assert_int_equal(ka_times_settle_after(times, 7, &best), 3);
    assert_true(best == 0.99);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(percentiles_are_numpys),
        cmocka_unit_test(each_interval_has_its_verdict),
        cmocka_unit_test(swapping_the_sides_inverts_the_estimate),
        cmocka_unit_test(the_last_look_is_students_interval),
        cmocka_unit_test(the_interval_holds_however_often_it_is_looked_at),
        cmocka_unit_test(a_kernel_is_the_same_as_itself),
        cmocka_unit_test(drift_within_a_round_cancels),
        cmocka_unit_test(two_per_cent_is_found_either_way),
        cmocka_unit_test(a_gross_difference_stops_at_once),
        cmocka_unit_test(a_few_wild_workers_hide_nothing),
        cmocka_unit_test(a_busy_machine_makes_no_claim_and_hides_no_large_gain),
        cmocka_unit_test(the_gate_goes_by_the_lower_end),
        cmocka_unit_test(workers_that_are_kept_cannot_prove_a_small_gain),
        cmocka_unit_test(hidden_time_gains_next_to_nothing),
        cmocka_unit_test(waking_a_pool_is_not_hidden_time),
        cmocka_unit_test(a_baseline_that_is_slow_to_hand_over_is_no_gain),
        cmocka_unit_test(a_gain_that_slow_calls_take_back_is_none),
        cmocka_unit_test(a_control_that_differs_widens_the_interval),
        cmocka_unit_test(more_time_is_asked_for_only_where_it_would_decide),
        cmocka_unit_test(warming_up_ends_when_the_gains_do),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
