/** Where one kernel's code runs, from its build to its last call: folders that no other kernel
 * uses, a keeper for whatever it leaves behind, and with --sandbox its confinement. */
#ifndef KA_TARGET_CELL_H
#define KA_TARGET_CELL_H

#include "base/keeper.h"
#include "base/process.h"
#include "sandbox/warden.h"
#include "target/source.h"

typedef struct ka_kernel_cell {
    ka_keeper keeper;
    ka_warden warden;
    bool sandboxed;
    double build_timeout_s;
    ka_strings rules;        /**< for its processes: see sandbox/rules.h */
    char scratch[PATH_MAX];  /**< its caches, which are kept from run to run */
    char fleeting[PATH_MAX]; /**< the sandbox's $TMPDIR, which is not */
} ka_kernel_cell;

/** Close `*opened` whatever this returns. */
ka_code ka_cell_open(const ka_source *source, ka_kernel_cell **opened, ka_error *error);
/** Ends its processes. `cell` may be NULL. */
void ka_cell_close(ka_kernel_cell *cell);

/** Runs one step of a build there, as ka_process_run() does, and fails if a limit ends it. The
 * others are as in ka_cell_wrap(). */
ka_code ka_cell_build(ka_kernel_cell *cell, const char *program, const char *folder,
                      ka_process *process, ka_error *error);

/* cell_command.c, which needs only the C library. */
/** Adds its rules for a process that is given `shared_count` files beyond the standard three. */
void ka_cell_add_rules(const ka_kernel_cell *cell, int shared_count, ka_strings *rules);
/** Adds a command that runs `argv` in the cell; `program` is as in ka_runner. It may also write in
 * `folder`, unless that is NULL. Only a sandbox needs this, so without one it adds `argv` alone. */
void ka_cell_wrap(const ka_kernel_cell *cell, const char *program, int shared_count,
                  const char *folder, char *const *argv, ka_strings *command);

#endif
