/* How the library behaves in someone else's process. The linker sends its calls for memory, threads
 * and signal handlers through the wrappers here. */
#include "base/common.h"
#include "registry/fixture.h"

#include <fenv.h>
#include <jansson.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

/* Allocations are numbered from 1. Those from `first_refused` to `last_refused` fail. */
static atomic_long allocations, first_refused, last_refused, live_blocks, threads, handlers;

static bool is_refused(void)
{
    long number = ++allocations;
    return first_refused <= number && number <= last_refused;
}

static void *counted(void *block)
{
    live_blocks += block != NULL;
    return block;
}

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl*): the linker chooses these names */
#define WRAP(name) __typeof__(name) __real_##name, __wrap_##name
WRAP(malloc);
WRAP(calloc);
WRAP(realloc);
WRAP(aligned_alloc);
WRAP(strdup);
WRAP(free);
WRAP(pthread_create);
WRAP(sigaction);

void *__wrap_malloc(size_t bytes)
{
    return is_refused() ? NULL : counted(__real_malloc(bytes));
}

void *__wrap_calloc(size_t count, size_t bytes)
{
    return is_refused() ? NULL : counted(__real_calloc(count, bytes));
}

void *__wrap_realloc(void *block, size_t bytes)
{
    if (!block)
        return __wrap_malloc(bytes);
    return is_refused() ? NULL : __real_realloc(block, bytes);
}

void *__wrap_aligned_alloc(size_t alignment, size_t bytes)
{
    return is_refused() ? NULL : counted(__real_aligned_alloc(alignment, bytes));
}

char *__wrap_strdup(const char *string)
{
    return is_refused() ? NULL : counted(__real_strdup(string));
}

void __wrap_free(void *block)
{
    live_blocks -= block != NULL;
    __real_free(block);
}

int __wrap_pthread_create(pthread_t *thread, const pthread_attr_t *attributes,
                          void *(*body)(void *), void *context)
{
    threads++;
    return __real_pthread_create(thread, attributes, body, context);
}

int __wrap_sigaction(int number, const struct sigaction *action, struct sigaction *old)
{
    handlers++;
    return __real_sigaction(number, action, old);
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl*) */

/* Each scenario either reaches the right verdict, or returns the error that stopped it. */
typedef ka_code scenario(void);

static ka_code boot_with(const ka_registry_options *options)
{
    specimen wrong = {TRANSPOSED};
    const ka_backend backends[] = {
        {sizeof(ka_backend), "matmul", "plain", matmul, .dims = "M=1:4 K=1:4 N=1:8",
         .takes = "alpha"},
        {sizeof(ka_backend), "matmul", "wrong", matmul, &wrong, 1, .dims = "M=4 K=4 N=4"},
        {sizeof(ka_backend), "add", "mine", sum_of_two, .dtypes = "f32 f64", .dims = "N=5"},
    };
    ka_error error = {KA_NO_MEMORY};
    ka_report *report = NULL;
    ka_registry *registry = ka_registry_new();
    ka_code code = registry ? KA_OK : KA_NO_MEMORY;
    for (int i = 0; code == KA_OK && i < KA_COUNT(backends); i++)
        code = ka_registry_add(registry, &backends[i], &error);
    if (code == KA_OK)
        code = ka_registry_validate(registry, options, &report, &error);
    if (registry)
        assert_string_equal(ka_registry_find(registry, "matmul", NULL, NULL)->name,
                            code == KA_OK ? "plain" : "reference");
    if (code == KA_OK) {
        assert_contains(ka_report_text(report), "matmul/wrong f32: REJECTED, drift at M=4");
        assert_int_equal(ka_report_summary(report)->failed, 1);
    } else {
        assert_int_equal(error.code, code);
        assert_null(report);
    }
    ka_report_free(report);
    ka_registry_free(registry);
    return code;
}

static ka_code boot(void)
{
    return boot_with(NULL);
}

static ka_code boot_against_a_backend(void)
{
    return boot_with(OPTIONS(.reference = "plain", .shapes = "matmul M=4 K=4 N=4", .threads = 2));
}

static ka_code boot_with_the_full_plan(void)
{
    return boot_with(OPTIONS(.battery = KA_BATTERY_FULL));
}

static ka_code fall_back(void)
{
    float x[] = {1, 1}, out[2] = {0};
    const ka_arg args[] = {KA_ARG_TENSOR("x", x, KA_F32), KA_ARG_TENSOR("out", out, KA_F32),
                           KA_ARG_VALUE("N", 2), KA_ARG_END};
    ka_registry *registry = ka_registry_new();
    ka_code code =
        registry ? ka_registry_call(registry, "softmax", args, NULL, NULL) : KA_NO_MEMORY;
    assert_true(out[1] == (code == KA_OK ? 0.5F : 0));
    ka_registry_free(registry);
    return code;
}

static ka_report *finished_report;
static char *whole_json;

static ka_code write_json(void)
{
    char *json = ka_report_json(finished_report);
    if (!json)
        return KA_NO_MEMORY;
    assert_string_equal(json, whole_json);
    free(json);
    return KA_OK;
}

static ka_code expect(ka_answer answer, bool passed)
{
    assert_int_equal(answer.passed, passed && answer.code == KA_OK);
    assert_int_equal(answer.passed, !answer.failure[0]);
    return answer.code;
}

static ka_code compare_two(void)
{
    const float expected[] = {1, 2, 3, 4}, actual[] = {1, 3, 2, 4};
    return expect(ka_test_close(expected, actual, KA_F32, 2, 2, "--atol 0.1"), false);
}

static ka_code check_one(void)
{
    return expect(ka_test_kernel("matmul", matmul, &(specimen){DROPS_TAIL},
                                 "--effort quick --dim M=1:2 --dim K=1:6 --dim N=1:2"),
                  false);
}

static ka_code time_two(void)
{
    return expect(ka_test_faster("add", sum_of_two, sum_of_two, NULL,
                                 "--effort quick --dim N=64 --set N=64 --max-time 0.001 "
                                 "--require-speedup 1e6"),
                  false);
}

/* Refuses each allocation in turn, or about `most_trials` of them: alone, and with all later ones.
 */
static void starve(scenario *run, long most_trials)
{
    const char *seeds = getenv("KASSAY_SEEDS");
    most_trials *= seeds ? strtol(seeds, NULL, 10) : 1;
    allocations = 0;
    assert_int_equal(run(), KA_OK);
    long total = allocations, before = live_blocks, failures = 0;
    for (long number = 1; number <= total; number += 1 + total / most_trials) {
        for (int lasting = 0; lasting < 2; lasting++) {
            allocations = 0;
            first_refused = number;
            last_refused = lasting ? INT32_MAX : number;
            ka_code code = run();
            last_refused = 0;
            if ((code != KA_OK && code != KA_NO_MEMORY) || live_blocks != before)
                fail_msg("without allocation %ld of %ld, the code is %d and %ld blocks leak",
                         number, total, (int)code, live_blocks - before);
            failures += code == KA_NO_MEMORY;
        }
    }
    assert_true(failures > 0);
}

TEST(the_registry_survives_failed_allocations)
{
    starve(boot, 1000);
    starve(boot_against_a_backend, 1000);
    starve(boot_with_the_full_plan, 20);
    starve(fall_back, 1000);
}

TEST(json_is_whole_or_absent)
{
    json_set_alloc_funcs(malloc, free);
    finished_report = examine(matmul_backend("mine", &(specimen){ONE_CELL}),
                              OPTIONS(.shapes = "matmul M=4 K=4 N=4; matmul M=1"));
    whole_json = ka_report_json(finished_report);
    starve(write_json, 1000);
    free(whole_json);
    ka_report_free(finished_report);
}

TEST(one_line_tests_survive_failed_allocations)
{
    starve(compare_two, 1000);
    starve(check_one, 100);
    starve(time_two, 20);
}

TEST(nothing_is_printed_started_or_installed)
{
    scenario *const scenarios[] = {
        boot, boot_with_the_full_plan, fall_back, compare_two, check_one, time_two};
    FILE *capture = tmpfile();
    int kept[] = {dup(STDOUT_FILENO), dup(STDERR_FILENO)}, errors = 0;
    fflush(NULL);
    for (int i = 0; i < 2; i++)
        dup2(fileno(capture), STDOUT_FILENO + i);
    threads = handlers = 0;
    for (int i = 0; i < KA_COUNT(scenarios); i++)
        errors += scenarios[i]() != KA_OK;
    fflush(NULL);
    for (int i = 0; i < 2; i++) {
        dup2(kept[i], STDOUT_FILENO + i);
        close(kept[i]);
    }
    assert_int_equal(lseek(fileno(capture), 0, SEEK_END), 0);
    fclose(capture);
    assert_true(errors == 0 && threads == 0 && handlers == 0);

    assert_int_equal(boot_against_a_backend(), KA_OK);
    assert_int_equal(threads, 1);
}

TEST(finding_allocates_nothing)
{
    ka_registry *registry = ka_registry_new();
    add(registry, matmul_backend("mine", NULL));
    ka_report_free(validate(registry, NULL));
    allocations = 0;
    const ka_arg args[] = {KA_ARG_VALUE("N", 8), KA_ARG_END};
    assert_string_equal(ka_registry_find(registry, "matmul", args, NULL)->name, "mine");
    assert_int_equal(allocations, 0);
    ka_registry_free(registry);
}

static ka_code note_rounding(const ka_arg *args, void *seen)
{
    *(int *)seen = fegetround();
    return sum_of_two(args, NULL);
}

static ka_code change_rounding(const ka_arg *args, void *user)
{
    sum_of_two(args, user);
    fesetround(FE_DOWNWARD);
    return KA_OK;
}

TEST(the_floating_point_state_is_the_callers)
{
    int seen = -1;
    ka_registry *registry = ka_registry_new();
    add(registry, (ka_backend){sizeof(ka_backend), "add", "changes", change_rounding});
    add(registry, (ka_backend){sizeof(ka_backend), "add", "notes", note_rounding, &seen});
    fesetround(FE_UPWARD);
    feclearexcept(FE_ALL_EXCEPT);
    ka_report *report = validate(registry, NULL);
    int raised = fetestexcept(FE_ALL_EXCEPT), after = fegetround();
    fesetround(FE_TONEAREST);
    assert_true(seen == FE_UPWARD && after == FE_UPWARD && !raised);
    assert_contains(ka_report_candidate(report, 0)->line, "leaves the floating-point mode changed");
    ka_report_free(report);
    ka_registry_free(registry);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_registry_survives_failed_allocations),
        cmocka_unit_test(json_is_whole_or_absent),
        cmocka_unit_test(one_line_tests_survive_failed_allocations),
        cmocka_unit_test(nothing_is_printed_started_or_installed),
        cmocka_unit_test(finding_allocates_nothing),
        cmocka_unit_test(the_floating_point_state_is_the_callers),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
