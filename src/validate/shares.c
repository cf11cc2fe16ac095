#include "validate/shares.h"

#include "validate/assessment.h"

#include <math.h>

static const int draws[] = {1, 2, 5, 10, 20, 50, 100, 200, 500, 1000};
/* What pass@k is given for: a kernel's key, and its problem's count of those that have it. */
static const char *const merits[] = {"correct", "correct_and_faster"};

double ka_pass_at_k(int count, int good, int k)
{
    double all_bad = 1;
    for (int i = 0; i < k && all_bad > 0; i++)
        all_bad *= (double)(count - good - i) / (count - i);
    return 1 - all_bad;
}

static bool is_skipped(const json_t *kernel)
{
    return ka_json_says(kernel, "verdict", "skipped");
}

static json_t *factors_json(const json_t *kernels, const ka_validation *request)
{
    json_t *list = json_array();
    int judged = 0;
    KA_JSON_EACH (kernel, kernels)
        judged += !is_skipped(kernel);
    for (int i = 0; i < request->factor_count; i++) {
        int count = 0;
        KA_JSON_EACH (kernel, kernels)
            count +=
                json_is_true(json_object_get(kernel, "correct")) &&
                ka_assessment_beats(json_object_get(kernel, "assessment"), request->factors[i]);
        json_array_append_new(list, json_pack("{s:f, s:i, s:f}", "factor", request->factors[i],
                                              "kernels", count, "share", count / fmax(judged, 1)));
    }
    return list;
}

static int count_of(const json_t *problem, const char *key)
{
    return (int)json_integer_value(json_object_get(problem, key));
}

static void add_to(json_t *problem, const char *key, bool counts)
{
    json_object_set_new(problem, key, json_integer(count_of(problem, key) + counts));
}

static void count_solution(json_t *problem, const json_t *kernel)
{
    add_to(problem, "solutions", true);
    add_to(problem, "partial", json_is_true(json_object_get(kernel, "partial")));
    add_to(problem, "errors", ka_json_says(kernel, "verdict", "error"));
    for (int i = 0; i < KA_COUNT(merits); i++)
        add_to(problem, merits[i], json_is_true(json_object_get(kernel, merits[i])));
    double best = ka_json_figure(problem, "best_speedup");
    if (json_is_true(json_object_get(kernel, "correct")))
        best = fmax(best, ka_json_figure(json_object_get(kernel, "assessment"), "speedup"));
    json_object_set_new(problem, "best_speedup", isnan(best) ? json_null() : ka_json_number(best));
}

/* In the order in which the config first names them. */
static json_t *problems_json(const json_t *kernels, const ka_config *config)
{
    json_t *problems = json_array(), *by_name = json_object();
    KA_JSON_EACH (kernel, kernels) {
        if (is_skipped(kernel))
            continue;
        const char *name = ka_settings_get(&config->entries[kernel_at].settings, "problem");
        json_t *problem = name ? json_object_get(by_name, name) : NULL;
        if (name && !problem && (problem = json_pack("{s:o}", "problem", ka_json_string(name)))) {
            json_object_set_nocheck(by_name, name, problem);
            json_array_append_new(problems, problem);
        }
        if (problem)
            count_solution(problem, kernel);
    }
    json_decref(by_name);
    return problems;
}

/* The mean over the problems, for each k of which all have that many solutions. */
static json_t *pass_at_k_json(const json_t *problems)
{
    json_t *list = json_array();
    int fewest = json_array_size(problems) ? INT32_MAX : 0;
    KA_JSON_EACH (problem, problems)
        fewest = (int)ka_min(fewest, count_of(problem, "solutions"));
    for (int i = 0; i < KA_COUNT(draws) && draws[i] <= fewest; i++) {
        json_t *row = json_pack("{s:i}", "k", draws[i]);
        for (int merit = 0; merit < KA_COUNT(merits); merit++) {
            double sum = 0;
            KA_JSON_EACH (problem, problems)
                sum += ka_pass_at_k(count_of(problem, "solutions"),
                                    count_of(problem, merits[merit]), draws[i]);
            json_object_set_new(row, merits[merit],
                                json_real(sum / (double)json_array_size(problems)));
        }
        json_array_append_new(list, row);
    }
    return list;
}

void ka_shares_add(json_t *report, const ka_validation *request)
{
    const json_t *kernels = json_object_get(report, "kernels");
    json_t *summary = json_object_get(report, "summary");
    json_t *problems = problems_json(kernels, request->config);
    KA_JSON_EACH (problem, problems) {
        json_t *alone = json_pack("[O]", problem);
        json_object_set_new(problem, "pass_at_k", pass_at_k_json(alone));
        json_decref(alone);
    }
    json_object_set_new(summary, "faster", factors_json(kernels, request));
    json_object_set_new(summary, "pass_at_k", pass_at_k_json(problems));
    json_object_set_new(report, "problems", problems);
}
