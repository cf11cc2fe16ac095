/* The library from several threads at once. -DKASSAY_SANITIZE=thread makes these tests keener. */
#include "base/text.h"
#include "registry/fixture.h"

#include <pthread.h>
#include <sched.h>
#include <stdlib.h>

/* The stack is smaller than any common default. */
enum { THREADS = 4, ADDED_BY_EACH = 3, STACK_BYTES = 512 << 10 };

typedef struct worker {
    pthread_t thread;
    ka_registry *registry;
    atomic_int *writers;
    char *json;
    int number;
    int mistakes; /* cmocka can only fail a test from the main thread */
} worker;

static void start(worker *w, void *(*body)(void *))
{
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_BYTES);
    assert_int_equal(pthread_create(&w->thread, &attributes, body, w), 0);
    pthread_attr_destroy(&attributes);
}

static void finish(worker *workers, int count)
{
    int mistakes = 0;
    for (int i = 0; i < count; i++) {
        pthread_join(workers[i].thread, NULL);
        mistakes += workers[i].mistakes;
    }
    assert_int_equal(mistakes, 0);
}

static void *work_alone(void *context)
{
    worker *w = context;
    ka_registry *registry = ka_registry_new();
    ka_backend right = matmul_backend("right", NULL);
    ka_backend wrong = matmul_backend("wrong", &(specimen){DROPS_TAIL});
    ka_report *report;
    ka_registry_add(registry, &right, NULL);
    ka_registry_add(registry, &wrong, NULL);
    if (ka_registry_validate(registry, OPTIONS(.threads = w->number), &report, NULL) == KA_OK)
        w->json = ka_report_json(report);
    ka_report_free(report);
    ka_registry_free(registry);

    const float one = 1, two = 2;
    const char *small = "--effort quick --dim N=1:64 --set N=64";
    w->mistakes += ka_test_close(&one, &two, KA_F32, 1, 1, NULL).passed;
    w->mistakes += !ka_test_kernel("add", sum_of_two, NULL, small).passed;
    w->mistakes += ka_test_faster("add", sum_of_two, sum_of_two, NULL,
                                  "--effort quick --set N=64 --max-time 0.001")
                       .code != KA_OK;
    return NULL;
}

TEST(registries_side_by_side_give_one_report)
{
    worker workers[THREADS] = {0};
    for (int i = 0; i < THREADS; i++) {
        workers[i].number = i;
        start(&workers[i], work_alone);
    }
    finish(workers, THREADS);
    for (int i = 0; i < THREADS; i++) {
        assert_non_null(workers[i].json);
        assert_string_equal(workers[i].json, workers[0].json);
    }
    for (int i = 0; i < THREADS; i++)
        free(workers[i].json);
}

/* Every other kernel is wrong, and outranks the right ones. */
static void *add_and_validate(void *context)
{
    static specimen wrong = {TRANSPOSED};
    worker *w = context;
    for (int i = 0; i < 2 * ADDED_BY_EACH; i++) {
        char name[32];
        ka_format(name, sizeof name, "%s-%d-%d", i % 2 ? "wrong" : "right", w->number, i);
        ka_backend backend = matmul_backend(name, i % 2 ? &wrong : NULL);
        backend.priority = i % 2 ? 100 : i;
        backend.dims = "M=1:4 K=1:4 N=1:4";
        w->mistakes += ka_registry_add(w->registry, &backend, NULL) != KA_OK;
        w->mistakes += ka_registry_validate(w->registry, NULL, NULL, NULL) != KA_OK;
    }
    --*w->writers;
    return NULL;
}

static void *keep_calling(void *context)
{
    worker *w = context;
    do {
        float a[] = {1, 2}, b[] = {1, 2, 3, 4}, out[2] = {0};
        const ka_arg args[] = {KA_ARG_TENSOR("a", a, KA_F32),
                               KA_ARG_TENSOR("b", b, KA_F32),
                               KA_ARG_TENSOR("out", out, KA_F32),
                               KA_ARG_VALUE("K", 2),
                               KA_ARG_VALUE("N", 2),
                               KA_ARG_END};
        w->mistakes += ka_registry_call(w->registry, "matmul", args, NULL, NULL) != KA_OK ||
                       out[0] != 7 || out[1] != 10;
        sched_yield();
    } while (*w->writers);
    return NULL;
}

TEST(one_registry_serves_calls_while_it_grows)
{
    ka_registry *registry = ka_registry_new();
    atomic_int writers = THREADS;
    worker workers[THREADS + 2];
    for (int i = 0; i < KA_COUNT(workers); i++) {
        workers[i] = (worker){.number = i, .registry = registry, .writers = &writers};
        start(&workers[i], i < THREADS ? add_and_validate : keep_calling);
    }
    finish(workers, KA_COUNT(workers));

    int count = 0, priority = INT32_MAX;
    for (const ka_backend *at = NULL; (at = ka_registry_find(registry, "matmul", NULL, at));) {
        assert_true(at->priority <= priority && !strstr(at->name, "wrong"));
        priority = at->priority;
        count++;
    }
    assert_int_equal(count, THREADS * ADDED_BY_EACH + 1);
    ka_registry_free(registry);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(registries_side_by_side_give_one_report),
        cmocka_unit_test(one_registry_serves_calls_while_it_grows),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
