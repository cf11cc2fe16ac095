/* The functions that a unit test calls. */
#include "registry/fixture.h"

static void assert_unjudged(ka_answer answer, const char *says)
{
    assert_contains(answer.failure, says);
    assert_false(answer.passed);
    assert_int_equal(answer.code, KA_INVALID);
}

TEST(two_tensors_are_compared)
{
    const float expected[] = {1, 2, 3, 4, 5, 6}, near[] = {1, 2, 3, 4.000001F, 5, 6},
                far[] = {1, 2, 3, 4, 5.5F, 6}, nan[] = {NAN};
    assert_string_equal(ka_test_close(expected, near, KA_F32, 2, 3, NULL).failure, "");
    assert_int_equal(ka_test_close(near, near, KA_F32, 2, 3, NULL).status, KA_STATUS_IDENTICAL);

    ka_answer answer = ka_test_close(expected, far, KA_F32, 2, 3, NULL);
    assert_true(!answer.passed && answer.code == KA_OK && answer.max_absolute_error == 0.5);
    assert_contains(answer.failure, "[1,1] is 5.5, but should be 5");
    assert_true(ka_test_close(expected, far, KA_F32, 2, 3, "--atol 0.5").passed);
    assert_false(ka_test_close(nan, nan, KA_F32, 1, 1, NULL).passed);
    assert_true(ka_test_close(nan, nan, KA_F32, 1, 1, "--equal-nan").passed);

    assert_unjudged(ka_test_close(expected, far, KA_F32, 0, 3, NULL), "empty");
    assert_unjudged(ka_test_close(expected, far, KA_F32, -2, 3, NULL), "cannot judge");
    assert_unjudged(ka_test_close(expected, far, KA_F32, INT64_MAX, 3, NULL), "cannot judge");
    assert_unjudged(ka_test_close(expected, NULL, KA_F32, 2, 3, NULL), "NULL");
    assert_unjudged(ka_test_close(expected, far, (ka_dtype)99, 2, 3, NULL), "no ka_dtype");
    assert_unjudged(ka_test_close(expected, far, KA_F32, 2, 3, "--atoll 1"), "did you mean");
}

TEST(one_kernel_is_checked)
{
    assert_string_equal(ka_test_kernel("add", sum_of_two, NULL, "--effort quick").failure, "");

    specimen unscaled = {IGNORES_ALPHA}, idle = {DECLINES};
    assert_true(ka_test_kernel("matmul", matmul, &unscaled, "--effort quick").passed);
    ka_answer answer = ka_test_kernel("matmul", matmul, &unscaled, "--effort quick --takes alpha");
    assert_true(!answer.passed && answer.code == KA_OK && answer.status == KA_STATUS_DRIFT);
    assert_contains(answer.failure, "alpha");

    answer = ka_test_kernel("matmul", matmul, &idle, "--effort quick");
    assert_true(!answer.passed && answer.code == KA_UNSUPPORTED);
    assert_unjudged(ka_test_kernel("ad", sum_of_two, NULL, NULL), "did you mean 'add'");
    assert_unjudged(ka_test_kernel("add", NULL, NULL, NULL), "the function is NULL");
    assert_unjudged(ka_test_kernel("add", sum_of_two, NULL, "--cflags -O2"), "cflags");
}

static ka_code twenty_times(const ka_arg *args, void *user)
{
    ka_function *volatile function = sum_of_two;
    for (int i = 0; i < 20; i++)
        function(args, user);
    return KA_OK;
}

static ka_code subtracts(const ka_arg *args, void *user)
{
    return sum_of_two(args, &user);
}

#define TIMING "--dtype f64 --effort quick --set N=2048 "

TEST(two_kernels_are_timed)
{
    ka_answer answer = ka_test_faster("add", sum_of_two, twenty_times, NULL, TIMING);
    assert_string_equal(answer.failure, "");
    assert_true(answer.passed && 1 < answer.interval[0] && answer.interval[0] <= answer.speedup &&
                answer.speedup <= answer.interval[1]);

    answer = ka_test_faster("add", twenty_times, sum_of_two, NULL, TIMING);
    assert_true(!answer.passed && answer.code == KA_OK && answer.speedup < 1);
    assert_contains(answer.failure, "slower at N=2048");

    answer = ka_test_faster("add", sum_of_two, twenty_times, NULL, TIMING "--require-speedup 1e4");
    assert_contains(answer.failure, "but 10000 is required");
    assert_true(
        ka_test_faster("add", twenty_times, sum_of_two, NULL, TIMING "--require-speedup 1e-4")
            .passed);
}

TEST(a_wrong_kernel_earns_no_speedup)
{
    ka_answer answer = ka_test_faster("add", subtracts, twenty_times, NULL, TIMING);
    assert_true(!answer.passed && answer.status == KA_STATUS_DRIFT && answer.speedup == 0);
    assert_unjudged(ka_test_faster("add", sum_of_two, subtracts, NULL, TIMING),
                    "the baseline is wrong");
    assert_unjudged(ka_test_faster("add", sum_of_two, NULL, NULL, TIMING), "the function is NULL");
    assert_unjudged(ka_test_faster("add", sum_of_two, sum_of_two, NULL, "--threads 2"), "worker");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(two_tensors_are_compared),
        cmocka_unit_test(one_kernel_is_checked),
        cmocka_unit_test(two_kernels_are_timed),
        cmocka_unit_test(a_wrong_kernel_earns_no_speedup),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
