/* What validation notices, and how the report says it. */
#include "base/common.h"
#include "registry/fixture.h"

#include <jansson.h>
#include <stdlib.h>

static const ka_report_row *row_at(const ka_report *report, const char *shape)
{
    const ka_report_row *row;
    for (int i = 0; (row = ka_report_shape(report, 0, i)); i++)
        if (strstr(row->shape, shape))
            return row;
    fail_msg("no row has the shape %s", shape);
    abort();
}

static ka_report *examine_flaw(flaw f, const char *takes, const ka_registry_options *options)
{
    specimen kernel = {f};
    ka_backend backend = matmul_backend("mine", &kernel);
    backend.takes = takes;
    return examine(backend, options);
}

static ka_status status_of(flaw f, const ka_registry_options *options)
{
    ka_report *report = examine_flaw(f, NULL, options);
    ka_status status = ka_report_candidate(report, 0)->status;
    ka_report_free(report);
    return status;
}

static int seed_count(void)
{
    const char *seeds = getenv("KASSAY_SEEDS");
    return 3 * (seeds ? (int)strtol(seeds, NULL, 10) : 1);
}

TEST(right_kernels_are_admitted)
{
    for (int seed = 0; seed < seed_count(); seed++) {
        for (flaw f = SOUND; f <= WHOLE_TILES; f++) {
            ka_report *report =
                examine_flaw(f, EVERY_ATTRIBUTE " out_stride", OPTIONS(.seed = (uint64_t)seed));
            assert_contains(ka_report_text(report), "PASS: 1 candidate found, 1 admitted");
            assert_string_equal(ka_report_candidate(report, 0)->warnings, "");
            ka_report_free(report);
        }
    }
}

TEST(the_boot_battery_names_each_flaw)
{
    static const struct {
        flaw flaw;
        ka_status status;
        const char *takes, *says;
    } flaws[] = {
        {TRANSPOSED, KA_STATUS_DRIFT, NULL, "at M=4 K=4 N=4"},
        {DROPS_TAIL, KA_STATUS_DRIFT, NULL, "at M=3 K=5 N=7"},
        {SKIPS_LAST_COLUMN, KA_STATUS_DRIFT, NULL, "out[0,3] is never written"},
        {ACCUMULATES, KA_STATUS_DRIFT, NULL, "what memory held before"},
        {COARSE, KA_STATUS_DRIFT, NULL, "at M=4 K=4 N=4"},
        {ONLY_WIDE_ROWS, KA_STATUS_DRIFT, NULL, "at M=1 K=512 N=512"},
        {IGNORES_ALPHA, KA_STATUS_DRIFT, "alpha", "alpha="},
        {TILES_IGNORING_ALPHA, KA_STATUS_DRIFT, "alpha", "alpha="},
        {IGNORES_TRANSPOSE_A, KA_STATUS_DRIFT, "transpose_a", "transpose_a=1"},
        {IGNORES_TRANSPOSE_B, KA_STATUS_DRIFT, "transpose_b", "transpose_b=1"},
        {IGNORES_N_VALID, KA_STATUS_DRIFT, "n_valid", "never written"},
        {IGNORES_STRIDE, KA_STATUS_KERNEL_ERROR, "out_stride", "padding"},
        {UNSTEADY, KA_STATUS_DRIFT, NULL, "on the same input"},
        {OVERRUNS, KA_STATUS_KERNEL_ERROR, NULL, "past the end of out"},
        {UNDERRUNS, KA_STATUS_KERNEL_ERROR, NULL, "before the start of out"},
        {CHANGES_INPUT, KA_STATUS_KERNEL_ERROR, NULL, "a[0,0] is overwritten"},
        {FAILS, KA_STATUS_KERNEL_ERROR, NULL, "returned the code 3"},
    };
    for (int seed = 0; seed < seed_count(); seed++) {
        for (int i = 0; i < KA_COUNT(flaws); i++) {
            ka_report *report =
                examine_flaw(flaws[i].flaw, flaws[i].takes, OPTIONS(.seed = (uint64_t)seed));
            const ka_report_row *row = ka_report_candidate(report, 0);
            assert_contains(row->line, flaws[i].says);
            assert_contains(row->line, "REJECTED");
            assert_int_equal(row->status, flaws[i].status);
            assert_false(row->admitted || ka_report_summary(report)->passed);
            ka_report_free(report);
        }
    }
}

TEST(the_boot_battery_has_its_shapes_and_each_attribute)
{
    static const char *const wanted[] = {
        "M=4 K=4 N=4",   "M=8 K=16 N=8",  "M=1 K=512 N=512", "M=32 K=64 N=128", "M=9 K=17 N=19",
        "transpose_a=1", "transpose_b=1", "alpha=",          "n_valid=",
    };
    ka_report *report = examine_flaw(SOUND, EVERY_ATTRIBUTE, NULL);
    for (int i = 0; i < KA_COUNT(wanted); i++)
        assert_true(row_at(report, wanted[i])->cases > 0);
    ka_report_free(report);
}

TEST(a_kernel_is_not_called_again_after_a_stray_write)
{
    specimen kernel = {OVERRUNS};
    ka_report_free(examine(matmul_backend("mine", &kernel), NULL));
    assert_int_equal(kernel.calls, 1);
}

TEST(drift_has_the_first_position_and_the_count)
{
    ka_report *report = examine_flaw(ONE_CELL, NULL, NULL);
    const ka_report_row *row = row_at(report, "M=8 K=16 N=8");
    assert_int_equal(row->status, KA_STATUS_DRIFT);
    assert_int_equal(row->first_index, 2 * 8 + 1);
    assert_string_equal(row->first_position, "out[2,1]");
    assert_float_equal(row->max_absolute_error, 1, 1e-4);
    assert_contains(row->line, "1 of 64 elements wrong, first at out[2,1]");
    assert_int_equal(row_at(report, "M=1 K=512 N=512")->status, KA_STATUS_TOLERATED_DRIFT);
    assert_null(ka_report_candidate(report, 1));
    assert_null(ka_report_shape(report, 0, -1));
    ka_report_free(report);
}

TEST(tolerated_drift_has_the_differences_and_the_tolerance)
{
    ka_report *report = examine_flaw(COARSE, NULL, OPTIONS(.preset = KA_PRESET_MATMUL));
    const ka_report_row *row = row_at(report, "M=1 K=1 N=1");
    assert_true(row->admitted && row->fixed_tolerance && row->atol == 1e-3 && row->rtol == 1e-3);
    assert_float_equal(row->max_relative_error, 3e-4, 1e-6);
    double reference = row->max_absolute_error / row->max_relative_error;
    assert_true(fabs(row->tolerance - (1e-3 + 1e-3 * reference)) < 1e-9);
    assert_contains(row->line, "0.0003 relative, tolerance atol 0.001 rtol 0.001");
    ka_report_free(report);

    assert_int_equal(status_of(WIDE, NULL), KA_STATUS_IDENTICAL);
    assert_int_equal(status_of(COARSE, OPTIONS(.atol = 1e-4, .rtol = 1e-4)), KA_STATUS_DRIFT);
    assert_int_equal(status_of(TRANSPOSED, OPTIONS(.preset = KA_PRESET_MATMUL)), KA_STATUS_DRIFT);
}

TEST(declining_is_not_wrong_but_earns_nothing)
{
    ka_report *report = examine_flaw(WHOLE_TILES, NULL, NULL);
    assert_int_equal(row_at(report, "M=4 K=4 N=4")->status, KA_STATUS_UNSUPPORTED);
    ka_report_free(report);
    for (int required = 0; required < 2; required++) {
        report = examine_flaw(DECLINES, NULL, OPTIONS(.require_candidates = required));
        const ka_report_totals *totals = ka_report_summary(report);
        assert_true(totals->candidates == 1 && !totals->admitted && !totals->failed);
        assert_int_equal(totals->passed, !required);
        ka_report_free(report);
    }
}

TEST(no_candidate_can_be_a_failure)
{
    ka_registry *registry = ka_registry_new();
    for (int required = 0; required < 2; required++) {
        ka_report *report = validate(registry, OPTIONS(.require_candidates = required));
        assert_int_equal(ka_report_summary(report)->passed, !required);
        assert_contains(ka_report_text(report), "0 candidates found");
        ka_report_free(report);
    }
    ka_registry_free(registry);
}

TEST(callers_give_their_own_shapes)
{
    const char *shapes = "softmax N=9; matmul M=2 K=3 N=777";
    assert_int_equal(status_of(ONLY_N_777, NULL), KA_STATUS_TOLERATED_DRIFT);
    assert_int_equal(status_of(ONLY_N_777, OPTIONS(.shapes = shapes)), KA_STATUS_DRIFT);
    assert_int_equal(status_of(ONE_CELL, OPTIONS(.shapes = shapes)), KA_STATUS_TOLERATED_DRIFT);

    ka_report *report = examine_flaw(IGNORES_ALPHA, "alpha", OPTIONS(.shapes = shapes));
    assert_contains(ka_report_text(report), "drift at M=2 K=3 N=777 alpha=");
    ka_report_free(report);
}

static ka_code one_cell_off(const ka_arg *args, void *fallback)
{
    const ka_backend *kernel = fallback;
    ka_code code = kernel->function(args, kernel->user);
    ((float *)ka_arg_data(args, "out"))[411 * 820 + 411] += 1;
    return code;
}

TEST(every_output_of_a_large_shape_is_judged)
{
    ka_registry *registry = ka_registry_new();
    const ka_backend *fallback = ka_registry_find(registry, "matmul", NULL, NULL);
    ka_backend backend = {sizeof backend, "matmul", "mine", one_cell_off, (void *)fallback};
    ka_report *report = examine(backend, OPTIONS(.shapes = "matmul M=820 K=820 N=820"));
    assert_contains(ka_report_text(report), "1 of 672400 elements wrong, first at out[411,411]");
    ka_report_free(report);
    ka_registry_free(registry);
}

TEST(the_full_plan_goes_further_and_diagnoses)
{
    ka_report *report = examine_flaw(DROPS_TAIL, NULL, OPTIONS(.battery = KA_BATTERY_FULL));
    assert_contains(ka_report_candidate(report, 0)->message, "diagnosis: ");
    ka_report_free(report);

    ka_backend backend = {sizeof backend, "add", "mine", sum_of_two};
    report = examine(backend, OPTIONS(.battery = KA_BATTERY_FULL, .shapes = "add N=12345"));
    assert_true(ka_report_candidate(report, 0)->cases > 100);
    assert_true(row_at(report, "N=12345")->admitted);
    ka_report_free(report);
}

static ka_report *against(flaw reference, flaw candidate)
{
    specimen kernels[] = {{reference}, {candidate}};
    ka_registry *registry = ka_registry_new();
    add(registry, matmul_backend("trusted", &kernels[0]));
    add(registry, matmul_backend("mine", &kernels[1]));
    ka_report *report = validate(registry, OPTIONS(.reference = "trusted"));
    ka_registry_free(registry);
    assert_int_equal(ka_report_summary(report)->candidates, 1);
    return report;
}

TEST(a_named_backend_is_the_reference)
{
    static const struct {
        flaw reference, candidate;
        ka_status status;
    } pairs[] = {
        {SOUND, SOUND, KA_STATUS_IDENTICAL},          {TRANSPOSED, TRANSPOSED, KA_STATUS_IDENTICAL},
        {SOUND, REVERSED, KA_STATUS_TOLERATED_DRIFT}, {SOUND, TRANSPOSED, KA_STATUS_DRIFT},
        {WHOLE_TILES, DROPS_TAIL, KA_STATUS_DRIFT},   {FAILS, SOUND, KA_STATUS_REFERENCE_ERROR},
        {OVERRUNS, SOUND, KA_STATUS_REFERENCE_ERROR},
    };
    for (int i = 0; i < KA_COUNT(pairs); i++) {
        ka_report *report = against(pairs[i].reference, pairs[i].candidate);
        assert_contains(ka_report_candidate(report, 0)->line, "matmul/mine f32");
        assert_int_equal(ka_report_candidate(report, 0)->status, pairs[i].status);
        assert_int_equal(ka_report_summary(report)->passed,
                         pairs[i].status <= KA_STATUS_TOLERATED_DRIFT);
        ka_report_free(report);
    }
}

TEST(an_operator_of_ones_own_needs_a_reference)
{
    static const char *const names[] = {"trusted", "same", "off"};
    ka_registry *registry = ka_registry_new();
    for (int i = 0; i < KA_COUNT(names); i++)
        add(registry, (ka_backend){sizeof(ka_backend), "norms", names[i], norms,
                                   i == 2 ? registry : NULL, .signature = NORMS_SIGNATURE});
    ka_report *report = validate(registry, NULL);
    assert_int_equal(ka_report_candidate(report, 0)->status, KA_STATUS_REFERENCE_ERROR);
    assert_null(ka_registry_find(registry, "norms", NULL, NULL));
    ka_report_free(report);

    report = validate(registry, OPTIONS(.reference = "trusted"));
    assert_contains(ka_report_text(report), "norms/same f32: admitted, identical");
    assert_contains(ka_report_text(report), "norms/off f32: REJECTED, drift");
    ka_report_free(report);
    ka_registry_free(registry);
}

TEST(json_says_what_the_struct_says)
{
    ka_report *report = examine_flaw(ONE_CELL, NULL, NULL);
    char *text = ka_report_json(report);
    json_t *json = json_loads(text, 0, NULL), *shapes;
    const char *verdict, *backend, *status, *position;
    int version, candidates, admitted, wrong;
    assert_int_equal(json_unpack(json, "{s:i, s:s, s:i, s:[{s:s, s:b, s:s, s:s, s:i, s:o}!]}",
                                 "format_version", &version, "verdict", &verdict, "candidates",
                                 &candidates, "kernels", "backend", &backend, "admitted", &admitted,
                                 "status", &status, "first_position", &position, "wrong_count",
                                 &wrong, "shapes", &shapes),
                     0);
    assert_true(version == 1 && candidates == 1 && !admitted && wrong == 1);
    assert_string_equal(verdict, "fail");
    assert_string_equal(backend, "mine");
    assert_string_equal(status, "drift");
    assert_string_equal(position, "out[2,1]");
    int count = 0;
    for (const ka_report_row *row; (row = ka_report_shape(report, 0, count)); count++) {
        json_t *shape = json_array_get(shapes, count);
        assert_string_equal(json_string_value(json_object_get(shape, "shape")), row->shape);
        assert_true(json_number_value(json_object_get(shape, "max_absolute_error")) ==
                    row->max_absolute_error);
    }
    assert_int_equal(json_array_size(shapes), count);
    json_decref(json);
    free(text);
    ka_report_free(report);
}

TEST(bad_options_are_named)
{
    static const struct {
        ka_registry_options options;
        const char *says;
    } bad[] = {
        {{.reference = "mien"}, "did you mean 'mine'"},
        {{.atol = -1}, "atol is -1"},
        {{.rtol = NAN}, "must be finite"},
        {{.threads = -2}, "threads is -2"},
        {{.battery = (ka_battery)7}, "7 is no ka_battery"},
        {{.shapes = "matmull M=1"}, "did you mean 'matmul'"},
        {{.shapes = "matmul"}, "gives no size"},
        {{.shapes = "matmul Z=1"}, "no argument 'Z'"},
        {{.shapes = "matmul M=1.5"}, "whole number"},
        {{.shapes = "matmul M=2 M=3"}, "twice"},
        {{.shapes = "matmul 4 4 4"}, "NAME=NUMBER"},
        {{.shapes = "softmax Z=1"}, "no argument 'Z'"},
    };
    specimen kernel = {SOUND};
    ka_registry *registry = ka_registry_new();
    add(registry, matmul_backend("mine", &kernel));
    for (int i = 0; i < KA_COUNT(bad); i++) {
        ka_error error = {0};
        ka_report *report;
        ka_registry_options options = bad[i].options;
        options.size = sizeof options;
        ka_code code = ka_registry_validate(registry, &options, &report, &error);
        assert_contains(error.message, bad[i].says);
        assert_int_equal(code, KA_INVALID);
        assert_null(report);
    }
    assert_int_equal(kernel.calls, 0);
    ka_registry_free(registry);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(right_kernels_are_admitted),
        cmocka_unit_test(the_boot_battery_names_each_flaw),
        cmocka_unit_test(the_boot_battery_has_its_shapes_and_each_attribute),
        cmocka_unit_test(a_kernel_is_not_called_again_after_a_stray_write),
        cmocka_unit_test(drift_has_the_first_position_and_the_count),
        cmocka_unit_test(tolerated_drift_has_the_differences_and_the_tolerance),
        cmocka_unit_test(declining_is_not_wrong_but_earns_nothing),
        cmocka_unit_test(no_candidate_can_be_a_failure),
        cmocka_unit_test(callers_give_their_own_shapes),
        cmocka_unit_test(every_output_of_a_large_shape_is_judged),
        cmocka_unit_test(the_full_plan_goes_further_and_diagnoses),
        cmocka_unit_test(a_named_backend_is_the_reference),
        cmocka_unit_test(an_operator_of_ones_own_needs_a_reference),
        cmocka_unit_test(json_says_what_the_struct_says),
        cmocka_unit_test(bad_options_are_named),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
