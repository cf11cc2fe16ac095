/* Properties of plans, case texts and shrinking, over every operator and several seeds. */
#include "cases/plan.h"
#include "cases/shrink.h"
#include "fixture.h"

#include <string.h>

typedef struct fixture {
    ka_settings settings;
    ka_problem problem;
    ka_plan plan;
} fixture;

/* A kernel that names everything, with one further option unless that is NULL. */
static void open_fixture(fixture *f, const char *op, const char *option, const char *value,
                         ka_effort effort, uint64_t seed)
{
    open_problem(&f->problem, &f->settings, (const char *[]){"op", op, option, value, NULL});
    assert_int_equal(ka_plan_make(&f->problem, effort, seed, &f->plan, NULL), KA_OK);
}

static void close_fixture(fixture *f)
{
    ka_plan_free(&f->plan);
    ka_settings_free(&f->settings);
}

TEST(every_case_survives_its_text)
{
    static fixture f;
    for (int op = 0; ka_ops[op]; op++) {
        open_fixture(&f, ka_ops[op]->name, NULL, NULL, KA_EFFORT_QUICK, (uint64_t)op);
        assert_true(f.plan.count > 50);
        for (int i = 0; i < f.plan.count; i++) {
            ka_text text = {0};
            ka_case again;
            ka_case_write(&f.problem, &f.plan.cases[i], &text);
            if (ka_case_parse(&f.problem, text.data, &again, NULL) != KA_OK ||
                !ka_case_equal(&again, &f.plan.cases[i]))
                fail_msg("%s: %s", ka_ops[op]->name, text.data);
            ka_text_free(&text);
        }
        close_fixture(&f);
    }
}

TEST(a_row_operator_meets_every_short_length_and_every_band)
{
    static fixture f;
    for (uint64_t seed = 1; seed <= 5; seed++) {
        open_fixture(&f, "softmax", NULL, NULL, KA_EFFORT_NORMAL, seed);
        bool lengths[130] = {true}, bands[17][2] = {0};
        for (int i = 0; i < f.plan.count; i++) {
            int64_t rows = f.plan.cases[i].dims[0], n = f.plan.cases[i].dims[1];
            int band = 63 - __builtin_clzll((uint64_t)n);
            if (n < KA_COUNT(lengths))
                lengths[n] = true;
            if (band < KA_COUNT(bands) && (rows > 1 || band > 12))
                bands[band][n % 2] = true;
        }
        assert_true(f.plan.count >= 1000);
        assert_null(memchr(lengths, false, sizeof lengths));
        assert_null(memchr(bands[1], false, sizeof bands - sizeof bands[0]));
        close_fixture(&f);
    }
}

/* Whether one case reaches all of these sizes; a negative one has to be met exactly. */
static bool reaches(const fixture *f, const char *names, const int64_t *sizes)
{
    for (int i = 0; i < f->plan.count; i++) {
        bool all = !f->plan.cases[i].law;
        for (int k = 0; names[k]; k++) {
            int dim = ka_signature_dim(&f->problem.signature, (const char[]){names[k], '\0'});
            int64_t size = f->plan.cases[i].dims[dim];
            all &= sizes[k] < 0 ? size == -sizes[k] : size >= sizes[k];
        }
        if (all)
            return true;
    }
    return false;
}

TEST(dimensions_are_large_together)
{
    static const struct {
        const char *op, *names;
        int64_t sizes[3];
    } wanted[] = {
        {"matmul", "MKN", {129, 129, 129}}, {"matmul", "MKN", {-1, 257, 257}},
        {"matmul", "MN", {257, 513}},       {"attention", "MND", {129, 129, 32}},
        {"attention", "ND", {257, 129}},    {"attention", "MNG", {-1, 257, 2}},
        {"conv2d", "CFR", {32, 32, -3}},    {"conv2d", "CHW", {16, 32, 32}},
        {"softmax", "MN", {64, 2049}},      {"softmax", "MN", {-1, 8193}},
        {"softmax", "MN", {-2048, -2048}},  {"softmax", "MN", {-512, -8192}},
        {"softmax", "MN", {18, -4096}},     {"softmax", "N", {-11008}},
        {"softmax", "N", {-128256}},        {"matmul", "MKN", {-512, -512, -512}},
        {"matmul", "K", {1 << 24}},         {"attention", "N", {1 << 24}},
        {"attention", "DMN", {-80, 8, 8}},  {"attention", "H", {-32}},
    };
    static fixture f;
    for (int i = 0; i < KA_COUNT(wanted); i++) {
        for (uint64_t seed = 1; seed <= 5; seed++) {
            open_fixture(&f, wanted[i].op, NULL, NULL, KA_EFFORT_NORMAL, seed);
            if (!reaches(&f, wanted[i].names, wanted[i].sizes))
                fail_msg("%s of %s, seed %d", wanted[i].names, wanted[i].op, (int)seed);
            close_fixture(&f);
        }
    }
}

TEST(the_core_is_small_and_has_each_dimension_around_tiles_and_long)
{
    static fixture f;
    for (ka_effort effort = KA_EFFORT_QUICK; effort <= KA_EFFORT_NORMAL; effort++) {
        open_fixture(&f, "matmul", NULL, NULL, effort, 1);
        f.plan.count = f.plan.core;
        assert_in_range(f.plan.count, 50, 130);
        for (const char *name = "MKN"; *name; name++) {
            const char names[] = {*name, '\0'};
            for (int64_t tile = 4; tile <= 512; tile *= 2)
                assert_true(reaches(&f, names, (int64_t[]){-tile}) &&
                            reaches(&f, names, (int64_t[]){-tile - 1}));
            assert_true(reaches(&f, names, (int64_t[]){65537}));
        }
        assert_false(reaches(&f, "MN", (int64_t[]){4, 4}));
        close_fixture(&f);
    }
}

TEST(the_few_cases_of_a_vast_product_have_an_exact_probe)
{
    static fixture f;
    for (ka_effort effort = KA_EFFORT_QUICK; effort <= KA_EFFORT_NORMAL; effort++) {
        open_problem(&f.problem, &f.settings,
                     (const char *[]){"op", "matmul", "set", "M=8192", "set", "N=8192", "set",
                                      "K=8192", NULL});
        assert_int_equal(ka_plan_make(&f.problem, effort, 1, &f.plan, NULL), KA_OK);
        unsigned traits = 0;
        for (int i = 0; i < f.plan.count; i++)
            traits |= f.plan.cases[i].values->traits;
        assert_in_range(f.plan.count, 2, 8);
        assert_true(traits & KA_PATTERN_ORDINARY && traits & KA_PATTERN_EXACT);
        close_fixture(&f);
    }
}

TEST(every_listed_size_and_both_ends_are_met)
{
    static const int64_t listed[] = {3, 96, 5000, 70001, 3000000}, ends[] = {24, 4000008};
    static fixture f;
    open_fixture(&f, "softmax", "dim", "N=3,96,5000,70001,3000000", KA_EFFORT_NORMAL, 1);
    for (int i = 0; i < KA_COUNT(listed); i++)
        assert_true(reaches(&f, "N", (int64_t[]){-listed[i]}));
    close_fixture(&f);
    open_fixture(&f, "softmax", "dim", "N=24:4000008:24", KA_EFFORT_QUICK, 1);
    for (int i = 0; i < KA_COUNT(ends); i++)
        assert_true(reaches(&f, "N", (int64_t[]){-ends[i]}));
    close_fixture(&f);
}

TEST(one_shape_meets_every_kind_of_values_or_says_how_many_it_lacks)
{
    static fixture f;
    open_fixture(&f, "softmax", NULL, NULL, KA_EFFORT_QUICK, 1);
    const ka_pattern *patterns[KA_MAX_PATTERNS];
    ka_case shape = ka_case_plainest(&f.problem), cases[KA_MAX_PATTERNS];
    int kinds = ka_patterns_in(&f.problem, shape.generator, patterns), essential, left_out;
    shape.dims[0] = shape.dims[1] = 64;
    assert_int_equal(ka_plan_at_shape(&f.problem, &shape, 1e9, cases, &essential, &left_out),
                     kinds);
    assert_int_equal(left_out, 0);
    assert_int_equal(ka_plan_at_shape(&f.problem, &shape, 0, cases, &essential, &left_out), 2);
    assert_true(cases[1].values->traits & KA_PATTERN_MIXED && left_out < kinds / 2);
    shape.dims[0] = 2;
    assert_int_equal(ka_plan_at_shape(&f.problem, &shape, 0, cases, &essential, &left_out), 1);
    assert_int_equal(left_out, kinds - 1);
    close_fixture(&f);
}

TEST(promises_are_kept)
{
    static fixture f;
    open_fixture(&f, "matmul", "dim", "K=24:960:24", KA_EFFORT_NORMAL, 3);
    int k = ka_signature_dim(&f.problem.signature, "K");
    for (int i = 0; i < f.plan.count; i++) {
        assert_in_range(f.plan.cases[i].dims[k], 24, 960);
        assert_int_equal(f.plan.cases[i].dims[k] % 24, 0);
    }
    close_fixture(&f);

    open_fixture(&f, "softmax", "align", "32", KA_EFFORT_NORMAL, 3);
    for (int i = 0; i < f.plan.count; i++) {
        const ka_layout *layout = &f.plan.cases[i].layouts[0];
        assert_true(layout->offset_bytes == KA_AT_END || layout->offset_bytes % 32 == 0);
        assert_int_equal(layout->pad % 8, 0);
    }
    close_fixture(&f);
}

/* Fails from `*context` columns on, if there are at least three rows and x is padded. */
static ka_attempt attempt(void *context, const ka_case *c, int64_t *wrong_at)
{
    *wrong_at = -1;
    bool fails = c->dims[1] >= *(int64_t *)context && c->dims[0] >= 3 && c->layouts[0].pad;
    return fails ? KA_ATTEMPT_FAILS : KA_ATTEMPT_PASSES;
}

TEST(shrinking_keeps_only_what_the_failure_needs)
{
    static fixture f;
    open_fixture(&f, "softmax", NULL, NULL, KA_EFFORT_NORMAL, 1);
    int shrunk = 0;
    for (int i = 0; i < f.plan.count; i++) {
        ka_case c = f.plan.cases[i];
        int64_t threshold = 1 + i % 300, wrong_at;
        if (c.law || attempt(&threshold, &c, &wrong_at) != KA_ATTEMPT_FAILS)
            continue;
        ka_shrink(&(ka_shrinker){&f.problem, attempt, &threshold}, &c, -1);
        assert_int_equal(c.dims[0], 3);
        assert_int_equal(c.dims[1], threshold);
        assert_int_equal(c.layouts[0].offset_bytes | c.layouts[1].pad, 0);
        assert_string_equal(c.values->name, "normal");
        shrunk++;
    }
    assert_true(shrunk > 100);
    close_fixture(&f);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_case_survives_its_text),
        cmocka_unit_test(a_row_operator_meets_every_short_length_and_every_band),
        cmocka_unit_test(dimensions_are_large_together),
        cmocka_unit_test(the_core_is_small_and_has_each_dimension_around_tiles_and_long),
        cmocka_unit_test(the_few_cases_of_a_vast_product_have_an_exact_probe),
        cmocka_unit_test(every_listed_size_and_both_ends_are_met),
        cmocka_unit_test(one_shape_meets_every_kind_of_values_or_says_how_many_it_lacks),
        cmocka_unit_test(promises_are_kept),
        cmocka_unit_test(shrinking_keeps_only_what_the_failure_needs),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
