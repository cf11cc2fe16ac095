#include "cli/command.h"

/* One row for each command, in the order of --help. */
#define COMMANDS(ROW)                                                                              \
    /* checking */                                                                                 \
    ROW(describe)                                                                                  \
    ROW(check)                                                                                     \
    ROW(bench)                                                                                     \
    ROW(worker)                                                                                    \
    ROW(confine)                                                                                   \
    ROW(prebuild)                                                                                  \
    ROW(score)                                                                                     \
    ROW(ops)                                                                                       \
    ROW(devices)                                                                                   \
    /* the gated run */                                                                            \
    ROW(init)                                                                                      \
    ROW(validate)                                                                                  \
    ROW(serve)                                                                                     \
    ROW(depot)                                                                                     \
    ROW(report)                                                                                    \
    /* numbers */                                                                                  \
    ROW(compare)                                                                                   \
    /* the simulated machine */                                                                    \
    ROW(sim_run)                                                                                   \
    ROW(sim_test)                                                                                  \
    ROW(sim_submit)                                                                                \
    ROW(sim_watch)                                                                                 \
    ROW(sim_starter)                                                                               \
    ROW(sim_image)

#define DECLARE(name) extern const ka_command ka_command_##name;
#define LIST(name) &ka_command_##name,

COMMANDS(DECLARE)

const ka_command *const ka_commands[] = {COMMANDS(LIST) NULL};
