/* A plug-in. $KERNELS names the backends that it adds, or how its registration goes wrong. */
#include "specimens.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define SMALL "M=1:9 K=1:9 N=1:17"

static ka_code crashes(const ka_arg *args, void *user)
{
    (void)args, (void)user;
    raise(SIGSEGV);
    return KA_OK;
}

static ka_code hangs(const ka_arg *args, void *user)
{
    (void)args, (void)user;
    pause();
    return KA_OK;
}

static ka_code overreads(const ka_arg *args, void *user)
{
    (void)((volatile float *)ka_arg_data(args, "a"))[ka_arg_int(args, "N")];
    return sum_of_two(args, user);
}

static bool is_wanted(const char *name)
{
    const char *wanted = getenv("KERNELS");
    return wanted && strstr(wanted, name);
}

ka_code ka_plugin_register(ka_registry *registry, ka_adder *add, ka_error *error)
{
    static specimen transposed = {TRANSPOSED}, idle = {DECLINES}, tiles = {WHOLE_TILES};
    static const ka_backend backends[] = {
        {sizeof(ka_backend), "matmul", "plain", matmul, .dims = SMALL, .takes = "alpha"},
        {sizeof(ka_backend), "add", "plain", sum_of_two, .dtypes = "f32 f64", .dims = "N=1:99"},
        {sizeof(ka_backend), "matmul", "tiles", matmul, &tiles, .dims = SMALL},
        {sizeof(ka_backend), "matmul", "transposed", matmul, &transposed, .dims = SMALL},
        {sizeof(ka_backend), "matmul", "idle", matmul, &idle, .dims = SMALL},
        {sizeof(ka_backend), "add", "crashes", crashes},
        {sizeof(ka_backend), "add", "hangs", hangs, .dims = "N=1"},
        {sizeof(ka_backend), "add", "overreads", overreads},
        {sizeof(ka_backend), "norms", "trusted", norms, .signature = NORMS_SIGNATURE},
        {sizeof(ka_backend), "norms", "same", norms, .signature = NORMS_SIGNATURE},
        {sizeof(ka_backend), "norms", "off", norms, &idle, .signature = NORMS_SIGNATURE},
        {sizeof(ka_backend), "matmull", "misspelt", matmul},
    };
    puts("a plug-in may print");
    if (is_wanted("dies"))
        raise(SIGSEGV);
    ka_code code = KA_OK;
    for (size_t i = 0; code == KA_OK && i < sizeof backends / sizeof backends[0]; i++)
        if (is_wanted(backends[i].name))
            code = add(registry, &backends[i], error);
    return code;
}
