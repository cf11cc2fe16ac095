/** What the sim commands share: their options, and doing what those ask for. */
#ifndef KA_CLI_SIM_REQUEST_H
#define KA_CLI_SIM_REQUEST_H

#include "cli/command.h"
#include "vliw/builder.h"
#include "vliw/harness.h"

extern const ka_option_group ka_sim_memory_options, ka_sim_workload_options, ka_sim_verdict_options,
    ka_sim_run_options, ka_sim_detail_options, ka_sim_machine_options, ka_sim_builder_options;

/** Replaces each part of `workload` that the settings give. */
ka_code ka_sim_read_workload(const ka_settings *settings, ka_vliw_workload *workload,
                             ka_error *error);

typedef struct ka_sim_request {
    const ka_settings *settings;
    const char *program_path, *memory_path, *trace_path;
    bool watching; /**< the files may be rewritten while they are read */
    ka_vliw_job job;
    ka_vliw_limits limits;
    ka_vliw_builder builder;

    /* Of the latest ka_sim_request_do(). */
    ka_vliw_program *program;
    ka_vliw_words memory;
    ka_vliw_result result;
} ka_sim_request;

/** Checks the options. Borrows the invocation, and leaves nothing to free. */
ka_code ka_sim_request_read(ka_sim_request *request, const ka_invocation *invocation,
                            ka_vliw_mode mode, ka_error *error);
/** Reads the files, judges the program and saves any trace. May be called again. */
ka_code ka_sim_request_do(ka_sim_request *request, ka_error *error);
void ka_sim_request_free(ka_sim_request *request);

#endif
