#include "bench/bench.h"
#include "cli/command.h"
#include "validate/starter.h"

static const ka_option_group init_options = {
    "The file",
    (const ka_option[]){
        {"add", NULL, "add the kernel to the kassay.yaml that is here"},
        {0},
    },
};

static int report(const ka_invocation *invocation, const ka_strings *written)
{
    if (invocation->json) {
        json_t *result = ka_json_result("pass");
        json_object_set_new(result, "written", ka_json_strings(written));
        return ka_cli_print_json(result, KA_EXIT_PASS);
    }
    ka_text text = {0};
    for (int i = 0; i < written->count; i++)
        ka_text_printf(&text, "wrote %s\n", written->items[i]);
    ka_text_add(&text, "next: kassay validate\n");
    return ka_cli_print_text(&text, KA_EXIT_PASS);
}

static int run(ka_invocation *invocation)
{
    ka_error error;
    ka_strings written = {0};
    bool adding = ka_settings_flag(&invocation->settings, "add");
    ka_settings_remove(&invocation->settings, "add");
    ka_code code =
        ka_starter_write(&invocation->operands, &invocation->settings, adding, &written, &error);
    int status = code == KA_OK ? report(invocation, &written) : ka_cli_fail(invocation, &error);
    ka_strings_free(&written);
    return status;
}

const ka_command ka_command_init = {
    .name = "init",
    .operands = "[FILE...]",
    .most_operands = INT32_MAX,
    .summary = "Write a kassay.yaml, for your kernel or for an example",
    .example = "kassay init softmax.c --op softmax --call 'softmax_avx2(x, out, M, N)'",
    .groups = (const ka_option_group *const[]){&init_options, KA_BENCH_OPTION_GROUPS, NULL},
    .run = run,
};
