#include <gtest/gtest.h>
#include <kassay.h>

static ka_code relu(const ka_arg *args, void *)
{
    auto *x = static_cast<const float *>(ka_arg_data(args, "x"));
    auto *out = static_cast<float *>(ka_arg_data(args, "out"));
    for (int64_t i = 0, n = ka_arg_int(args, "N"); i < n; i++)
        out[i] = x[i] < 0 ? 0 : x[i];
    return KA_OK;
}

static ka_code slow_relu(const ka_arg *args, void *user)
{
    for (int i = 0; i < 7; i++)
        relu(args, user);
    return relu(args, user);
}

TEST(Kassay, ComparesTwoTensors)
{
    const float expected[] = {1, 2, 3, 4}, actual[] = {1, 2, 3, 4.000001F};
    EXPECT_STREQ(ka_test_close(expected, actual, KA_F32, 2, 2, nullptr).failure, "");
}

TEST(Kassay, ChecksAKernel)
{
    EXPECT_STREQ(ka_test_kernel("relu", relu, nullptr, "--effort quick").failure, "");
}

TEST(Kassay, TimesTwo)
{
    EXPECT_STREQ(ka_test_faster("relu", relu, slow_relu, nullptr, "--set N=4096").failure, "");
}
