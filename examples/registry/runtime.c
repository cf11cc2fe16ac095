/* Validates every backend at start-up, then carries on with those that were admitted.
 * With --ci it runs the full plan, and a wrong kernel fails the program. */
#include <kassay.h>

#include <stdio.h>

static ka_code boot(ka_registry *registry, bool ci, bool *passed, ka_error *error)
{
    ka_registry_options options = {
        .size = sizeof options,
        .battery = ci ? KA_BATTERY_FULL : KA_BATTERY_BOOT,
        .require_candidates = true,
    };
    ka_report *report;
    ka_code code = ka_plugin_register(registry, ka_registry_add, error);
    if (code == KA_OK)
        code = ka_registry_validate(registry, &options, &report, error);
    if (code != KA_OK)
        return code;
    fputs(ka_report_text(report), stdout);
    *passed = ka_report_summary(report)->passed;
    ka_report_free(report);
    return KA_OK;
}

/* Multiplies (1, 2) by a matrix of `n` columns, whose rows are 0, 1, 2, ... and all ones. */
static ka_code layer(const ka_registry *registry, int n, ka_error *error)
{
    _Alignas(32) float a[2] = {1, 2}, b[2 * 8], out[8];
    for (int j = 0; j < n; j++) {
        b[j] = (float)j;
        b[n + j] = 1;
    }
    const ka_arg args[] = {
        KA_ARG_TENSOR("a", a, KA_F32),
        KA_ARG_TENSOR("b", b, KA_F32),
        KA_ARG_TENSOR("out", out, KA_F32),
        KA_ARG_VALUE("M", 1),
        KA_ARG_VALUE("K", 2),
        KA_ARG_VALUE("N", n),
        KA_ARG_END,
    };
    const ka_backend *used;
    ka_code code = ka_registry_call(registry, "matmul", args, &used, error);
    if (code != KA_OK)
        return code;
    printf("N=%d ran on %s:", n, used->name);
    for (int j = 0; j < n; j++)
        printf(" %g", out[j]);
    putchar('\n');
    return KA_OK;
}

int main(int argc, char **argv)
{
    bool ci = argc > 1 && strcmp(argv[1], "--ci") == 0, passed = false;
    ka_error error = {KA_NO_MEMORY, "out of memory"};
    ka_registry *registry = ka_registry_new();
    bool ran = registry && boot(registry, ci, &passed, &error) == KA_OK &&
               layer(registry, 8, &error) == KA_OK && layer(registry, 5, &error) == KA_OK;
    ka_registry_free(registry);
    if (!ran)
        fprintf(stderr, "runtime: %s\n", error.message);
    return !ran ? 2 : ci && !passed;
}
