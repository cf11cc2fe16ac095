/** Runs one case, and puts it before the oracles. */
#ifndef KA_JUDGE_TRIAL_H
#define KA_JUDGE_TRIAL_H

#include "cases/part.h"
#include "judge/pace.h"
#include "judge/staging.h"
#include "judge/user_reference.h"

enum { KA_ECHOES = 16 };

/** A kernel, and what it is held to. Zero means the default, apart from the first two fields. */
typedef struct ka_subject {
    const ka_problem *problem;
    ka_runner *candidate;
    /** The user's reference, with an arena of its own, and the problem as its line sees it. */
    ka_runner *reference;
    const ka_problem *reference_problem;
    ka_runner *input_maker; /**< for --make-inputs, which also sees that problem */
    ka_pool *pool;
    unsigned oracles; /**< of ka_oracle; 0 for all. A kernel that does not return always fails. */
    double timeout_s;
    bool extremes;   /**< find each case's largest errors, and the bound at the largest */
    int threads;     /**< that the user has pinned */
    bool concurrent; /**< a fault between two callers fails, and does not just warn */
} ka_subject;

/** A departure from how a case is usually run, for an experiment. Zero changes nothing. */
typedef struct ka_variation {
    int swapped[2]; /**< the kernel is handed these two dimensions the wrong way round */
    int32_t feigned_pads[KA_MAX_TENSORS]; /**< or told of padding that a tensor does not have */
    unsigned clean;                       /**< as in ka_stage */
    const ka_problem *promises;           /**< the buffers are laid out as for this problem */
    bool any_bits;                        /**< as with --nondeterministic */
    bool detailed;                        /**< as in ka_judge */
    bool brief; /**< a wrong output is enough, with no second call to ask what lies behind it */
} ka_variation;

/** Do not copy it. */
typedef struct ka_trial {
    const ka_problem *problem;
    ka_runner *runner;
    ka_stage stage;
    ka_judge judge;
    ka_user_reference user_reference;
    ka_pace pace;
    bool paces; /**< the pace decides which cases run, so it is worth a second call to learn */

    /** The last case's inputs, and the outputs of its first call. */
    ka_task task, spare;
    ka_case last;
    bool spare_ran; /**< the latest call of a law was on `spare` */
    bool given;     /**< the caller put the inputs in `task`, for the next case only */
    bool generated; /**< `task` holds the inputs of `last` */
    bool accepted;  /**< and outputs that passed, with this tally */
    ka_tally accepted_tally;
    /** The caller does not read the task's data, so a large case may stay on the devices. Then it
     * is `sampled`, and `part` holds what was last fetched. */
    bool may_sample, sampled;
    ka_part part;

    struct {
        uint32_t seed;
        uint64_t digest;
    } echoes[KA_ECHOES];
    int echo_count;
    int pinned_threads;

    const ka_variation *variation; /**< of the case that is running; never NULL */
    int64_t calls, printed_bytes;
    char printed[KA_MESSAGE_SIZE];
    char caution[KA_REMARK_SIZE]; /**< the first that any call drew */
    double call_s, kernel_s;      /**< in the latest call, and in all */
    unsigned oracles;
    bool reference_failed;
    bool concurrent;
    bool threaded;    /**< the kernel is known to use threads */
    bool unstallable; /**< it cannot bear protected pages */
} ka_trial;

void ka_trial_open(ka_trial *trial, const ka_subject *subject);
/** `variation` may be NULL. An error means that kassay could not judge. */
ka_code ka_trial_run(ka_trial *trial, const ka_case *c, const ka_variation *variation,
                     ka_finding *finding, ka_error *error);
/** Judges the task's outputs again, keeping each element of one. Free the capture whatever this
 * returns. */
ka_code ka_trial_capture(ka_trial *trial, const ka_case *c, int tensor, ka_capture *capture,
                         ka_finding *finding, ka_error *error);
/** Judges them again in detail, by the built-in reference, as if --precision had declared that
 * roundoff. If they cannot be judged, the tally has one wrong element of none. */
ka_tally ka_trial_weigh(ka_trial *trial, double declared);
/** Makes the next case meet a kernel with no history, where it runs in a worker. */
void ka_trial_restart(ka_trial *trial);
void ka_trial_close(ka_trial *trial);

/* The steps of ka_trial_run(), for the kinds of case that take several. Each leaves the finding
 * alone unless it finds something. */

/** Fills the inputs of a shaped, allocated task, with the user's own line if there is one. */
ka_code ka_trial_draw(ka_trial *trial, ka_task *task, ka_error *error);
/** Shapes, allocates and fills `trial->task`, unless it already holds these inputs. */
ka_code ka_trial_generate(ka_trial *trial, const ka_case *c, ka_error *error);
/** One call on `task`, with the memory checks. The outputs stay on the stage. */
ka_code ka_trial_call(ka_trial *trial, const ka_task *task, const ka_case *c, ka_finding *finding,
                      ka_error *error);
/** The same, for a stage that is already set; `call` is the stage's, or a variation on it. */
ka_code ka_trial_invoke(ka_trial *trial, const ka_task *task, const ka_call *call, double timeout_s,
                        ka_finding *finding, ka_error *error);
/** Judges the outputs in `trial->task`. */
ka_code ka_trial_judge(ka_trial *trial, const ka_case *c, ka_finding *finding, ka_error *error);

/** The same for another task, which may be an excerpt. */
ka_code ka_trial_judge_task(ka_trial *trial, const ka_task *task, const ka_case *c,
                            ka_finding *finding, ka_error *error);
/** Remembers the digest of an echo's outputs, or holds it to the one before. */
void ka_trial_echo(ka_trial *trial, const ka_case *c, uint64_t digest, ka_finding *finding);

/** ka_trial_call() is the first of these, and after a bad address the second. */
ka_code ka_trial_call_once(ka_trial *trial, const ka_task *task, const ka_case *c,
                           ka_finding *finding, ka_error *error);
ka_code ka_trial_find_guard(ka_trial *trial, const ka_task *task, const ka_case *c,
                            ka_finding *finding, ka_error *error);

/** Whether the user's reference can judge such a task on its own device, from drawn inputs. */
bool ka_trial_stays_on_devices(ka_trial *trial, const ka_task *whole, const ka_case *c);
/** If so: judges elements from all over the outputs on a stage, and `wanted` unless that is NULL.
 */
ka_code ka_trial_judge_scattered(ka_trial *trial, ka_stage *stage, const ka_task *whole,
                                 const ka_case *c, const ka_element *wanted, uint64_t key,
                                 ka_finding *finding, ka_error *error);

typedef ka_code ka_trial_step(ka_trial *trial, const ka_case *c, ka_finding *finding,
                              ka_error *error);
/** Has `run` judge a case that has its own count of threads, or two callers. */
ka_code ka_trial_threads(ka_trial *trial, const ka_case *c, ka_trial_step *run, ka_finding *finding,
                         ka_error *error);
/** The count for a case that gives none; 0 where that is left to the kernel's own process. */
int ka_trial_usual_threads(const ka_trial *trial);

ka_code ka_trial_sampled(ka_trial *trial, const ka_case *c, ka_finding *finding, ka_error *error);
ka_code ka_trial_law(ka_trial *trial, const ka_case *c, ka_finding *finding, ka_error *error);
/** How many calls the test of rounding makes with such a task. */
int64_t ka_rounding_calls(const ka_task *task);
ka_code ka_trial_rounding(ka_trial *trial, const ka_case *c, ka_finding *finding, ka_error *error);
ka_code ka_trial_spread(ka_trial *trial, const ka_case *c, ka_finding *finding, ka_error *error);
ka_code ka_trial_stretched(ka_trial *trial, const ka_case *c, ka_finding *finding, ka_error *error);

static inline bool ka_finding_ends_case(const ka_finding *finding)
{
    return finding->fault || finding->declined || finding->unjudged;
}

#endif
