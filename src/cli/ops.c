#include "cli/command.h"
#include "report/ops_report.h"

static int run(ka_invocation *invocation)
{
    ka_error error = {0};
    const ka_op *named[2] = {0};
    bool one = invocation->operands.count > 0;
    if (one && ka_op_find(invocation->operands.items[0], named, &error) != KA_OK)
        return ka_cli_fail(invocation, &error);
    const ka_op *const *ops = one ? named : ka_ops;

    if (invocation->json) {
        json_t *result = NULL;
        return ka_ops_json(ops, &result, &error) == KA_OK ? ka_cli_print_json(result, KA_EXIT_PASS)
                                                          : ka_cli_fail(invocation, &error);
    }
    ka_text text = {0};
    ka_ops_text(&text, ops, one, invocation->colour);
    return ka_cli_print_text(&text, KA_EXIT_PASS);
}

const ka_command ka_command_ops = {
    .name = "ops",
    .operands = "[NAME]",
    .most_operands = 1,
    .summary = "List the operators, with the names that a call line can use",
    .example = "kassay ops layernorm",
    .run = run,
};
