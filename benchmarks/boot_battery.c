/* Prints microseconds: of this process's first boot battery for a plain matmul; then the medians of
 * a battery, of the kernel within it, and of one triple loop over its four named shapes. Then
 * the nanoseconds of a look-up, and those that a call adds to its kernel. */
#include "base/common.h"

#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum { ROUNDS = 101, MOST_ELEMENTS = 512 * 512 };

static const int64_t shapes[][3] = {{4, 4, 4}, {8, 16, 8}, {1, 512, 512}, {32, 64, 128}};

typedef struct product {
    const float *a, *b;
    float *out;
    int64_t m, k, n, n_valid;
    bool transpose_a, transpose_b;
    float alpha;
} product;

__attribute__((noinline)) static void triple_loop(const product *p)
{
    int64_t a_row = p->transpose_a ? 1 : p->k, a_depth = p->transpose_a ? p->m : 1;
    int64_t b_column = p->transpose_b ? p->k : 1, b_depth = p->transpose_b ? 1 : p->n;
    for (int64_t i = 0; i < p->m; i++) {
        for (int64_t j = 0; j < p->n_valid; j++) {
            float sum = 0;
            for (int64_t k = 0; k < p->k; k++)
                sum += p->a[i * a_row + k * a_depth] * p->b[j * b_column + k * b_depth];
            p->out[i * p->n + j] = p->alpha * sum;
        }
    }
}

/* Everything here runs on one thread, so this clock leaves out only what other programs take. */
static double processor_s(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

static double kernel_s;

static ka_code backend(const ka_arg *args, void *user)
{
    (void)user;
    double began_s = processor_s();
    triple_loop(&(product){ka_arg_data(args, "a"), ka_arg_data(args, "b"), ka_arg_data(args, "out"),
                           ka_arg_int(args, "M"), ka_arg_int(args, "K"), ka_arg_int(args, "N"),
                           ka_arg_int(args, "n_valid"), ka_arg_int(args, "transpose_a"),
                           ka_arg_int(args, "transpose_b"), (float)ka_arg_real(args, "alpha")});
    kernel_s += processor_s() - began_s;
    return KA_OK;
}

static double boot_s(void)
{
    double began_s = processor_s();
    ka_registry *registry = ka_registry_new();
    ka_backend plain = {sizeof plain, "matmul", "plain", backend,
                        .takes = "transpose_a transpose_b alpha n_valid"};
    ka_report *report = NULL;
    if (ka_registry_add(registry, &plain, NULL) != KA_OK ||
        ka_registry_validate(registry, NULL, &report, NULL) != KA_OK ||
        ka_report_summary(report)->admitted != 1)
        exit(1);
    ka_report_free(report);
    ka_registry_free(registry);
    return processor_s() - began_s;
}

static double loop_s(const float *inputs, float *out)
{
    double began_s = processor_s();
    for (int i = 0; i < KA_COUNT(shapes); i++)
        triple_loop(&(product){inputs, inputs, out, shapes[i][0], shapes[i][1], shapes[i][2],
                               shapes[i][2], .alpha = 1});
    return processor_s() - began_s;
}

static ka_code unless_skipped(const ka_arg *args, void *skipped)
{
    return *(bool *)skipped ? KA_OK : backend(args, NULL);
}

static void print_dispatch_ns(float *inputs, float *out)
{
    enum { CALLS = 100000 };
    bool skipped = false;
    ka_registry *registry = ka_registry_new();
    ka_backend plain = {sizeof plain, "matmul", "plain", unless_skipped, &skipped};
    if (ka_registry_add(registry, &plain, NULL) != KA_OK ||
        ka_registry_validate(registry, NULL, NULL, NULL) != KA_OK)
        exit(1);
    skipped = true;
    const ka_arg args[] = {KA_ARG_TENSOR("a", inputs, KA_F32),
                           KA_ARG_TENSOR("b", inputs, KA_F32),
                           KA_ARG_TENSOR("out", out, KA_F32),
                           KA_ARG_VALUE("M", 8),
                           KA_ARG_VALUE("K", 8),
                           KA_ARG_VALUE("N", 8),
                           KA_ARG_END};
    for (int calling = 0; calling < 2; calling++) {
        double began_s = processor_s();
        for (int i = 0; i < CALLS; i++)
            if (calling ? ka_registry_call(registry, "matmul", args, NULL, NULL) != KA_OK
                        : ka_registry_find(registry, "matmul", args, NULL)->user != &skipped)
                exit(1);
        printf("%.0f\n", 1e9 * (processor_s() - began_s) / CALLS);
    }
    ka_registry_free(registry);
}

static int by_value(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static double median_us(double *seconds)
{
    qsort(seconds, ROUNDS, sizeof *seconds, by_value);
    return 1e6 * seconds[ROUNDS / 2];
}

int main(void)
{
    static float inputs[MOST_ELEMENTS], out[MOST_ELEMENTS];
    for (int i = 0; i < MOST_ELEMENTS; i++)
        inputs[i] = (float)(i % 17) - 8;
    double boots[ROUNDS], kernels[ROUNDS], loops[ROUNDS];
    for (int round = 0; round < ROUNDS; round++) {
        kernel_s = 0;
        boots[round] = boot_s();
        kernels[round] = kernel_s;
        loops[round] = loop_s(inputs, out);
    }
    double first_us = 1e6 * boots[0];
    printf("%.0f %.0f %.0f %.0f\n", first_us, median_us(boots), median_us(kernels),
           median_us(loops));
    print_dispatch_ns(inputs, out);
    return 0;
}
