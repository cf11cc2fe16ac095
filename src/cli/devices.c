#include "cli/command.h"
#include "report/devices_report.h"

static int run(ka_invocation *invocation)
{
    ka_inventory inventories[2];
    ka_inventory_opencl(&inventories[0]);
    ka_inventory_cuda(&inventories[1]);
    if (invocation->json)
        return ka_cli_print_json(ka_devices_json(inventories, KA_COUNT(inventories)), KA_EXIT_PASS);
    ka_text text = {0};
    ka_devices_text(&text, inventories, KA_COUNT(inventories), invocation->colour);
    return ka_cli_print_text(&text, KA_EXIT_PASS);
}

const ka_command ka_command_devices = {
    .name = "devices",
    .operands = "",
    .summary = "List the OpenCL and CUDA devices that --device can pick",
    .example = "kassay devices",
    .run = run,
};
