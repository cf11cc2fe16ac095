/* What validate works out from other programs' output, on figures chosen here. */
#include "unit.h"
#include "validate/assessment.h"
#include "validate/profilers.h"

#include <math.h>

typedef struct measured {
    const char *speed;
    double speedup, spread, mebibytes; /* the baseline takes 10 MiB */
} measured;

static json_t *assess(const measured *points)
{
    json_t *list = json_array();
    for (const measured *p = points; p->speed; p++)
        json_array_append_new(
            list, json_pack("{s:s, s:f, s:[f, f], s:{s:f}, s:{s:i}}", "speed", p->speed, "speedup",
                            p->speedup, "interval", p->speedup / p->spread, p->speedup * p->spread,
                            "candidate", "peak_memory_bytes", p->mebibytes * (1 << 20), "baseline",
                            "peak_memory_bytes", 10 << 20));
    json_t *bench = json_pack("{s:o}", "points", list), *assessment = ka_assess(bench);
    json_decref(bench);
    return assessment;
}

static void assessments(void **state)
{
    (void)state;
    static const struct {
        measured points[3];
        const char *speed, *improved, *far_worse;
        bool beats;
    } cases[] = {
        {{{"faster", 2, 1.1, 10}}, "faster", "speed", "", true},
        {{{"faster", 2, 1.1, 5}}, "faster", "both", "", true},
        {{{"faster", 2, 1.1, 20}}, "faster", "speed", "memory", true},
        {{{"slower", 0.5, 1.1, 5}}, "slower", "memory", "speed", false},
        {{{"same", 1.005, 1.001, 10.5}}, "same", "", "", false},
        {{{"faster", 8, 1.1, 10}, {"slower", 0.5, 1.1, 10}}, "mixed", "", "speed", true},
        {{{"faster", 1.1, 1.01, 10}, {"undecided", 1, 2, 10}}, "undecided", "", "", false},
    };
    for (int i = 0; i < KA_COUNT(cases); i++) {
        json_t *found = assess(cases[i].points);
        assert_string_equal(ka_json_text(found, "speed"), cases[i].speed);
        assert_string_equal(ka_json_text(found, "improved"), cases[i].improved);
        assert_string_equal(ka_json_text(found, "far_worse"), cases[i].far_worse);
        assert_int_equal(ka_assessment_beats(found, 1), cases[i].beats);
        json_decref(found);
    }
}

static void a_factor_is_beaten_by_the_geometric_means_lower_end(void **state)
{
    (void)state;
    json_t *found =
        assess((const measured[]){{"faster", 2, 1.25, 10}, {"faster", 8, 1.25, 10}, {0}});
    assert_true(fabs(ka_json_figure(found, "speedup") - 4) < 1e-12);
    assert_true(ka_assessment_beats(found, 3.19));
    assert_false(ka_assessment_beats(found, 3.21));
    json_decref(found);
}

static void perf_leaves_out_the_judge_and_kassay(void **state)
{
    (void)state;
    json_t *rows = ka_perf_read("    7   7f01 exp (/lib/libm.so.6)\n"
                                "    8   55aa serve (/opt/kassay)\n"
                                "    8   7f02 [unknown] (/a (b)/libblas.so)\n"
                                "    8   7f03 add<f (*)()> (/cache/1.so)\n"
                                "    8   7f04 add<f (*)()> (/cache/1.so)\n"
                                "    8   7f05 add<f (*)()> (/cache/1.so)\n",
                                7, "/opt/kassay");
    assert_int_equal(json_array_size(rows), 2);
    assert_string_equal(ka_json_text(json_array_get(rows, 0), "name"), "add<f (*)()>");
    assert_true(ka_json_figure(json_array_get(rows, 0), "share") == 0.75);
    assert_string_equal(ka_json_text(json_array_get(rows, 1), "name"), "libblas.so");
    json_decref(rows);
}

static void callgrind_counts_a_callee_once(void **state)
{
    (void)state;
    json_t *rows = ka_callgrind_read("ob=/1.so\nfn=outer\n3 10\ncfn=inner\ncalls=1 9\n4 30\n5 10\n"
                                     "fn=inner\n9 30\nob=/opt/kassay\nfn=next\n1 99\n",
                                     "/opt/kassay");
    assert_int_equal(json_array_size(rows), 2);
    assert_true(ka_json_figure(json_array_get(rows, 0), "instructions") == 30);
    assert_true(ka_json_figure(json_array_get(rows, 1), "share") == 0.4);
    json_decref(rows);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(assessments),
        cmocka_unit_test(a_factor_is_beaten_by_the_geometric_means_lower_end),
        cmocka_unit_test(perf_leaves_out_the_judge_and_kassay),
        cmocka_unit_test(callgrind_counts_a_callee_once),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
