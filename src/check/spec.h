/** A check as the user described it. Settings are read here, once; the rest works on the structs.
 */
#ifndef KA_CHECK_SPEC_H
#define KA_CHECK_SPEC_H

#include "check/check.h"

/** It borrows from the settings and the files, so a related check is a copy with some changes. */
typedef struct ka_check_spec {
    ka_source kernel, reference; /**< the latter has no line if there is none */
    ka_promises promises;
    ka_check_request run; /**< the run's options, with no kernels yet */
    bool backward;        /**< a pass over the gradients follows */
    bool unsteered, exhaustive;
    ka_strings cases, input_files;
    const char *load_folder, *save_folder;
} ka_check_spec;

/** --effort, --seed and the like; and those that only make sense for `kassay check` itself. */
extern const ka_option_group ka_run_options, ka_replay_options;
/** --threads and --concurrent. */
extern const ka_option_group ka_thread_options;
/** Reads those of ka_run_options that the settings hold, and gives the rest their defaults. */
ka_code ka_run_read(ka_check_request *request, const ka_settings *settings, ka_error *error);
/** Every group that a check reads, then NULL. */
extern const ka_option_group *const ka_check_option_groups[];

ka_code ka_check_spec_read(ka_check_spec *spec, const ka_settings *settings,
                           const ka_strings *files, ka_error *error);
/** The check of that one's gradients alone. */
ka_check_spec ka_check_spec_of_gradients(ka_check_spec spec);

/** Adds a command line with the settings that `groups` know, but for the `omitted` names, which end
 * at NULL. */
void ka_command_write(ka_text *command, const char *program_name, const char *verb,
                      const ka_strings *files, const ka_settings *settings,
                      const ka_option_group *const *groups, const char *const *omitted);

#endif
