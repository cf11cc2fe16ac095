/* `kassay depot` keeps a depot for the tasks of one of Ray's workers: see python/kassay/_ray.py.
 * Its standard input is a socket, to which it sends the depot's own, and with which it ends. */
#include "base/message.h"
#include "cli/command.h"
#include "validate/run.h"

#include <unistd.h>

static int run(ka_invocation *invocation)
{
    ka_error error;
    ka_pipeline pipeline = {0};
    int64_t sharers = 1;
    if (!ka_parse_int(invocation->operands.items[0], &sharers) || sharers < 1)
        sharers = 1;
    if (ka_pipeline_share(&pipeline, sharers, &error) != KA_OK)
        return ka_cli_fail(invocation, &error);
    bool sent = ka_message_send(STDIN_FILENO, "", 1, &pipeline.depot.sockets[1], 1);
    if (sent)
        ka_message_receive(STDIN_FILENO, &(char){0}, 1, NULL, 0);
    else
        ka_error_set(&error, KA_INVALID, "this is for kassay's own use");
    ka_depot_close(&pipeline.depot);
    return sent ? KA_EXIT_PASS : ka_cli_fail(invocation, &error);
}

const ka_command ka_command_depot = {
    .name = "depot",
    .operands = "HOW_MANY_SHARE_THE_MEMORY",
    .least_operands = 1,
    .most_operands = 1,
    .run = run,
};
