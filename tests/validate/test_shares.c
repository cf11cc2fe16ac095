#include "unit.h"
#include "validate/shares.h"

#include <math.h>

static void pass_at_k_is_the_share_of_the_draws_that_hold_a_good_one(void **state)
{
    (void)state;
    enum { COUNT = 9 };
    for (int good = 0; good <= COUNT; good++) {
        double draws[COUNT + 1] = {0}, lucky[COUNT + 1] = {0};
        for (unsigned drawn = 1; drawn < 1U << COUNT; drawn++) {
            draws[__builtin_popcount(drawn)]++;
            lucky[__builtin_popcount(drawn)] += (drawn & ((1U << good) - 1)) != 0;
        }
        for (int k = 1; k <= COUNT; k++)
            assert_true(fabs(ka_pass_at_k(COUNT, good, k) - lucky[k] / draws[k]) < 1e-12);
    }
}

static json_t *kernel(bool correct, double low)
{
    return json_pack("{s:b, s:b, s:{s:f, s:[f, f], s:s}}", "correct", correct, "correct_and_faster",
                     correct && low > 1, "assessment", "speedup", low + 0.25, "interval", low,
                     low + 0.5, "speed", low > 1 ? "faster" : "slower");
}

static void shares_count_only_correct_kernels_whose_whole_interval_is_above(void **state)
{
    (void)state;
    static const char *const problems[] = {"a.py", "b.py", "a.py", "b.py", "b.py", NULL};
    ka_entry entries[KA_COUNT(problems)] = {{0}};
    for (int i = 0; problems[i]; i++)
        ka_entry_set(&entries[i], "problem", problems[i], NULL);
    ka_validation request = {&(ka_config){.entries = entries, .count = KA_COUNT(entries)},
                             .factors = {0.5, 1, 2}, .factor_count = 3};
    json_t *report = json_pack("{s:{}, s:[o, o, o, o, o, o]}", "summary", "kernels",
                               kernel(true, 1.875), kernel(false, 9), kernel(false, 9),
                               kernel(true, 0.625), kernel(true, 0.25), kernel(true, 3));
    ka_shares_add(report, &request);

    json_t *summary = json_object_get(report, "summary");
    KA_JSON_EACH (row, json_object_get(summary, "faster"))
        assert_true(ka_json_figure(row, "share") == (double)(3 - row_at) / 6);
    json_t *found = json_object_get(report, "problems"), *second = json_array_get(found, 1);
    assert_int_equal(json_array_size(found), 2);
    assert_true(ka_json_says(second, "problem", "b.py") && ka_json_figure(second, "correct") == 2 &&
                ka_json_figure(second, "solutions") == 3 &&
                ka_json_figure(second, "best_speedup") == 0.875);
    json_t *chances = json_object_get(summary, "pass_at_k");
    assert_int_equal(json_array_size(chances), 2);
    assert_true(fabs(ka_json_figure(json_array_get(chances, 0), "correct") - 7. / 12) < 1e-12);
    assert_true(ka_json_figure(json_array_get(chances, 1), "correct_and_faster") == 0.5);
    json_decref(report);
    for (int i = 0; i < KA_COUNT(entries); i++)
        ka_entry_free(&entries[i]);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(pass_at_k_is_the_share_of_the_draws_that_hold_a_good_one),
        cmocka_unit_test(shares_count_only_correct_kernels_whose_whole_interval_is_above),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
