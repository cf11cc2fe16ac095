/* What one call's time says about the next case. */
#include "fixture.h"
#include "judge/pace.h"

static ka_task task_with(const ka_problem *problem, const char *text)
{
    ka_case c;
    ka_task task = {0};
    assert_int_equal(ka_case_parse(problem, text, &c, NULL), KA_OK);
    assert_true(ka_case_shape(problem, &c, &task));
    return task;
}

TEST(a_call_that_is_slow_on_subnormals_costs_other_values_no_case)
{
    static ka_settings settings;
    static ka_problem problem;
    static ka_pace pace;
    open_problem(&problem, &settings, (const char *[]){"op", "relu", NULL});
    ka_task plain = task_with(&problem, "v2,N=1000000"),
            wide = task_with(&problem, "v2,N=1000000,values:wide"),
            odd = task_with(&problem, "v2,N=1000000,values:subnormal");

    ka_pace_record(&pace, &plain, 0.1);
    double timeout_s = ka_pace_timeout_s(&pace, &plain);
    assert_float_equal(ka_pace_expect_s(&pace, &odd), 0.1, 1e-3);

    ka_pace_record(&pace, &odd, 2);
    assert_float_equal(ka_pace_expect_s(&pace, &wide), 0.1, 1e-3);
    assert_float_equal(ka_pace_expect_s(&pace, &odd), 2, 1e-3);
    /* Other values may underflow too, and must not then look like a hang. */
    assert_true(ka_pace_timeout_s(&pace, &wide) > timeout_s + 2);

    ka_pace_record(&pace, &wide, 3);
    assert_float_equal(ka_pace_expect_s(&pace, &plain), 3, 1e-3);
    ka_settings_free(&settings);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_call_that_is_slow_on_subnormals_costs_other_values_no_case),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
