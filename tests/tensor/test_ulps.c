#include "tensor/ulps.h"
#include "unit.h"

#include <math.h>

TEST(errors_at_the_edges_of_f32)
{
    static const struct {
        double got, value, ulps;
    } rows[] = {
        {1.5, 1.5 + 0x1p-25, 0.25},
        {1 + 0x1p-23, 1 - 0x1p-26, 1.125}, /* it rounds to 1, so the gap is that above 1 */
        {1 - 0x1p-24, 1 - 0x1p-26, 0.75},  /* but this is not the nearest */
        {1 - 0x1p-24, 1, 1},
        {0, 0x1p-151, 0.25},
        {-0x1p-149, 0x1p-149, 2},
        {INFINITY, 1e300, 0},
        {INFINITY, FLT_MAX, 1},
        {FLT_MAX, 0x1p129, 0x1p24 + 1},
        {-INFINITY, -INFINITY, 0},
        {-INFINITY, 1, INFINITY},
        {1, INFINITY, INFINITY},
        {NAN, NAN, 0},
    };
    double error;
    for (int i = 0; i < KA_COUNT(rows); i++)
        if (ka_ulps_between(KA_F32, &rows[i].got, &rows[i].value, NULL, 1, &error) !=
                rows[i].ulps ||
            error != rows[i].ulps)
            fail_msg("row %d: %a", i, error);
}

TEST(one_nan_is_the_largest_error)
{
    const double got[] = {1, NAN, 1, 1, 1}, value[] = {2, 1, 1, 1, 1};
    double errors[KA_COUNT(got)];
    assert_true(isinf(ka_ulps_between(KA_F32, got, value, NULL, KA_COUNT(got), errors)));
    assert_true(isnan(errors[1]) && errors[0] == 0x1p22);
}

TEST(f64_counts_the_low_part)
{
    const double got[] = {1.5, 1.5 + 0x1p-52, -1.5 - 0x1p-52}, value[] = {1.5, 1.5, -1.5};
    const double low[] = {0.25, 0.25, 0.25};
    double errors[KA_COUNT(got)];
    ka_ulps_between(KA_F64, got, value, low, KA_COUNT(got), errors);
    assert_true(errors[0] == 0.25 && errors[1] == 0.75 && errors[2] == 1.25);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(errors_at_the_edges_of_f32),
        cmocka_unit_test(one_nan_is_the_largest_error),
        cmocka_unit_test(f64_counts_the_low_part),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
