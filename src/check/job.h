/** From settings to a verdict: everything that `kassay check` does but printing. */
#ifndef KA_CHECK_JOB_H
#define KA_CHECK_JOB_H

#include "check/rungs.h"
#include "check/spec.h"
#include "steer/head_start.h"

/** One kernel, from its description to its runner. It points into itself: do not copy it. */
typedef struct ka_side {
    ka_source source;
    ka_promises promises;
    ka_usage usage;
    ka_problem problem;
    ka_target target;
    ka_arena arena;
    ka_runner runner;
    ka_head_start head_start;
    bool steered; /**< set it before opening a kernel whose branches will be followed */
    bool open;
} ka_side;

/** Builds and readies a kernel. The side starts as {0}; or, for a function that is already in this
 * process, with `target.kernel` set, which it then owns. `program` is as in ka_runner. Close the
 * side whatever this returns. */
ka_code ka_side_open(ka_side *side, ka_source spec, const ka_promises *promises,
                     const char *program, ka_error *error);
void ka_side_close(ka_side *side);

/** Start from {0}; the sides may be prepared as ka_side_open() says. Do not copy it. */
typedef struct ka_job {
    ka_side candidate, reference;
    ka_side input_maker;      /**< it has no problem of its own, but the reference's */
    const char *program;      /**< as in ka_runner */
    const char *program_name; /**< for replay commands; NULL for "kassay" */
    bool single_thread;
    bool unrepeatable;          /**< no command could reach its kernel */
    const ka_target_kind *kind; /**< of both sides; NULL to go by their sources */
    ka_check_request request;

    ka_settings settings; /**< those given, and what a --problem adds */
    ka_outline outline;
    ka_check_spec spec;
    ka_rungs rungs; /**< of the kernel's outline, if it has one */
    struct ka_job *gradient_pass;
    ka_case_list cases; /**< to replay, in place of a plan */
    ka_text command;    /**< what `--case TEXT` completes into a replay; may be empty */
} ka_job;

/** Readies both sides and fills in `request`, keeping its observer. Then adjust it as needed, and
 * call ka_job_run(). Close the job, after the result is freed, whatever this returns. */
ka_code ka_job_open(ka_job *job, const ka_settings *settings, const ka_strings *files,
                    ka_error *error);
/** The same for one pass, with no replays. What the spec borrows must outlive the job. */
ka_code ka_job_open_spec(ka_job *job, ka_check_spec spec, ka_error *error);
/** Completes the signature in the settings with the inputs that the reference is seen to overwrite,
 * among those that --writes names. `program` is as in ka_runner. */
ka_code ka_settings_expand_writes(ka_settings *settings, const ka_strings *files,
                                  const char *program, ka_error *error);
/** Makes the spec one of the outlined problem, at its own sizes, if there is such a problem. */
void ka_check_spec_outline(ka_check_spec *spec, const ka_outline *outline);
/** Checks the replayed cases, or else the plan; and if they pass, the gradients. As with
 * ka_check_run(), free the result whatever this returns. */
ka_code ka_job_run(ka_job *job, ka_check_result *result, ka_error *error);
/** Makes replays start with these arguments, less those that chose the cases. Opening a job does so
 * with its own. */
ka_code ka_job_set_command(ka_job *job, const ka_settings *settings, const ka_strings *files,
                           ka_error *error);
/** Loads the open job's candidate into this process. Its buffers keep their guard pages. */
ka_code ka_job_bring_in(ka_job *job, ka_error *error);
void ka_job_close(ka_job *job);

#endif
