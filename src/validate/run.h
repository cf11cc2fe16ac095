/** The state of one run, which the parts of this folder share. */
#ifndef KA_VALIDATE_RUN_H
#define KA_VALIDATE_RUN_H

#include "base/depot.h"
#include "base/digest.h"
#include "base/file.h"
#include "base/process.h"
#include "report/json.h"
#include "validate/journal.h"
#include "validate/request.h"

typedef enum ka_step { KA_CHECKING, KA_TIMING, KA_STEPS } ka_step;

typedef struct ka_submission {
    const ka_entry *entry;
    json_t *sources, *first_sources; /**< {path: SHA-256}: now, and when the run began */
    char keys[KA_STEPS][KA_DIGEST_SIZE];
    json_t *records[KA_STEPS]; /**< from the journal; NULL until judged as the sources now stand */
    json_t *profile;
    json_t *failed_build; /**< a record that stands in for its check, if its `build` failed */
    int attempts;         /**< how many versions of it have been judged */
} ka_submission;

typedef struct ka_pipeline {
    const ka_validation *request;
    const ka_config *config;
    ka_submission *kernels; /**< config->count of them */
    ka_journal journal;
    char scratch[PATH_MAX];
    double start_s;
    ka_depot depot;
    uint64_t seed; /**< for the kernels in a sandbox that name none */

    json_t *attempts; /**< as in the report */
    bool style_failed;
    json_t *test;        /**< the latest run of the test command, borrowed from `attempts` */
    const char *gave_up; /**< why no further attempt was made, or NULL */
} ka_pipeline;

/** What the check or the bench printed; NULL if it has not run. */
static inline json_t *ka_submission_result(const ka_submission *kernel, ka_step step)
{
    return json_object_get(kernel->records[step], "result");
}

/** A profile is taken at a size that was timed, so it calls for timing too. */
static inline bool ka_pipeline_times(const ka_pipeline *run, const ka_submission *kernel)
{
    return run->request->profile || (!run->request->untimed && ka_entry_is_timed(kernel->entry));
}

static inline bool ka_command_failed(const json_t *command)
{
    return command && !json_is_true(json_object_get(command, "passed"));
}

/* tasks.c */
/** Kernels on their way through one step. */
typedef struct ka_step_queue {
    ka_pipeline *run;
    ka_step step;
    ka_submission **kernels;
    int count, done;
} ka_step_queue;

/** Adds "check" or "bench", and the kernel's arguments. */
void ka_step_add_words(ka_step step, const ka_entry *entry, ka_strings *words);
/** Opens the depot and draws the seed, which all the run's checks and benches then share. So many
 * `depots` may be open on this machine. */
ka_code ka_pipeline_share(ka_pipeline *run, int64_t depots, ka_error *error);
/** Adds the whole command for a step: kassay, those words, any seed of the run's, and --json. */
void ka_step_add_command(const ka_pipeline *run, ka_step step, const ka_entry *entry,
                         ka_strings *words);
/** Runs that, here. `inputs` is a file for KA_INPUTS_VARIABLE, or NULL. Free the
 * process whatever this returns. */
ka_code ka_step_run(const ka_pipeline *run, ka_step step, const ka_entry *entry, const char *inputs,
                    ka_process *process, ka_error *error);
/** What it printed, or else an error that says how it ended; as a new object. */
json_t *ka_step_result(const ka_process *process, double timeout_s);
/** Does that for every kernel of the queue. */
ka_code ka_step_queue_run_here(ka_step_queue *queue, ka_error *error);
/** Records how that program ended for one kernel. `built_from` is as KA_INPUTS_VARIABLE says. */
ka_code ka_step_queue_finish(ka_step_queue *queue, int index, const ka_process *process,
                             const char *built_from, ka_error *error);

/* ahead.c */
/** Builds the kernels that wait in a queue, on the cores that its `jobs` leave free. */
typedef struct ka_builders ka_builders;
/** NULL if there is nothing for them to do; the others take NULL. */
ka_builders *ka_builders_start(const ka_step_queue *queue, int jobs);
/** Takes a kernel from them, and waits if they are building it. */
void ka_builders_claim(ka_builders *builders, int index);
void ka_builders_stop(ka_builders *builders);

/* ray.c */
/** Refuses settings that would read or leave files on a node. */
ka_code ka_ray_check_config(const ka_config *config, ka_error *error);
ka_code ka_step_queue_run_on_ray(ka_step_queue *queue, ka_error *error);

/* builds.c */
/** Runs each of the kernels' `build` commands once, and sets their `failed_build`. */
ka_code ka_pipeline_build(ka_pipeline *run, ka_error *error);
/** Adds the commit that each of the step's revisions now names. `memo` starts as an empty object.
 */
void ka_digest_commits(ka_digest *digest, const ka_entry *entry, ka_step step, json_t *memo);

/* commands.c */
/** Runs one of the project's shell commands, and describes it under `key` in `parent`. `report` is
 * NULL, or a file to hand it. */
ka_code ka_pipeline_command(const ka_pipeline *run, const char *command, const char *report,
                            json_t *parent, const char *key, ka_error *error);
/** The last few thousand bytes of what a program printed, as a new string. */
json_t *ka_output_tail(const ka_text *output);
/** Keeps a copy of every kernel's sources, and returns what ka_pipeline_changes() needs. */
json_t *ka_pipeline_snapshot(const ka_pipeline *run);
/** A new array that describes each source that differs from the snapshot, which is released. */
json_t *ka_pipeline_changes(const ka_pipeline *run, json_t *snapshot);

/* profile.c */
/** Sets the profile of a kernel that was timed. A missing or failing profiler is no error. */
ka_code ka_pipeline_profile(const ka_pipeline *run, ka_submission *kernel, ka_error *error);

/* outcome.c */
/** True if a check, alone or within the bench, has not let the kernel through, and the file does
 * not expect that. */
bool ka_submission_is_rejected(const ka_submission *kernel);
/** A new string that says why the kernel did not pass; null if it did. */
json_t *ka_submission_cause(const ka_submission *kernel);
/** The kernel's new entry for report.json. */
json_t *ka_submission_json(const ka_pipeline *run, const ka_submission *kernel);
/** report.json as things stand, less the plots. */
json_t *ka_pipeline_report(const ka_pipeline *run);

#endif
