/* Becomes a compiler or a worker, inside a sandbox. Only kassay starts it. */
#include "cli/command.h"
#include "sandbox/follow.h"

#include <string.h>
#include <unistd.h>

static int run(ka_invocation *invocation)
{
    ka_error error;
    char **rules = invocation->operands.items, **command = rules;
    while (*command && strcmp(*command, "--") != 0)
        command++;
    if (!*command || !command[1]) {
        ka_error_set(&error, KA_INVALID, "'kassay confine' is for kassay's own use");
        return ka_cli_fail(invocation, &error);
    }
    *command = NULL;
    if (ka_rules_follow(rules, &error) == KA_OK) {
        execvp(command[1], command + 1);
        ka_error_set_errno(&error, "cannot run %s in the sandbox", command[1]);
    }
    ka_cli_fail(invocation, &error);
    _exit(KA_EXIT_ERROR);
}

const ka_command ka_command_confine = {"confine", "RULE... -- COMMAND...", 1, INT32_MAX,
                                       .run = run};
