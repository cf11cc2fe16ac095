/* The process that runs a kernel for a judge. Only kassay starts it. */
#include "target/worker.h"
#include "cli/command.h"
#include "plugin/host.h"

#include <unistd.h>

static int run(ka_invocation *invocation)
{
    ka_error error;
    const char *name = invocation->operands.items[0];
    const ka_target_kind *kind =
        strcmp(name, ka_target_plugin.name) == 0 ? &ka_target_plugin : ka_target_kind_find(name);
    if (!kind || !ka_worker_begin()) {
        ka_error_set(&error, KA_INVALID, "'kassay worker' is for kassay's own use");
        return ka_cli_fail(invocation, &error);
    }
    ka_kernel *kernel = NULL;
    ka_code code = ka_target_load(kind, invocation->operands.items + 1, &kernel, &error);
    ka_worker_serve(code == KA_OK ? kernel : NULL, error.message);
    /* The kernel's exit handlers could hang, and nobody is listening any more. */
    _exit(KA_EXIT_PASS);
}

const ka_command ka_command_worker = {"worker", "KIND ARGUMENT...", 2, INT32_MAX, .run = run};
