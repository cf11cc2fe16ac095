/** Python kernels. The package in python/kassay runs them, in a worker that is the user's
 * interpreter, or in the process that called the library. */
#ifndef KA_TARGET_PYTHON_H
#define KA_TARGET_PYTHON_H

#include "target/target.h"

#include <jansson.h>

/** A buffer's addresses; all 0 if it is absent. */
typedef struct ka_python_place {
    int64_t data, region, bytes;
} ka_python_place;

/** A batch of calls, in the form that python/kassay/_bridge.py mirrors. */
typedef struct ka_python_batch {
    int64_t count;
    ka_python_place (*places)[KA_MAX_TENSORS];
    int64_t dims[KA_MAX_DIMS];
    double attrs[KA_MAX_ATTRS];
    int64_t shapes[KA_MAX_TENSORS][KA_MAX_AXES], strides[KA_MAX_TENSORS][KA_MAX_AXES];
    int64_t cold, whole; /**< as in ka_driver */
    int64_t lap;         /**< counts the timed batches of the same work from 1; 0 for any other */
    ka_nudge nudge;
    int64_t threads; /**< as in ka_crew */
    int64_t config;  /**< as in ka_case */
    /** Of a probe, which does not need finishing: the address of its ka_branch_log, and that one's
     * `step_limit` and `every_thread`. */
    int64_t log, step_limit, replayed;
    int64_t duty; /**< as in ka_call */

    ka_python_place block; /**< to allocate, which sets its `data`; or to release */

    /* Python sets these. */
    int64_t ordinal;            /**< on opening: of the CUDA device whose memory it takes, or -1 */
    int64_t has_pool, has_twin; /**< likewise; the twin's handle is the next one */
    int64_t ending;
    int64_t peak_bytes; /**< beyond the tensors of one call; -1 if it is not known */
    char device[128];
    char message[KA_MESSAGE_SIZE];
} ka_python_batch;

/** A batch takes the first three, and only the second is timed. Opening leaves in the message the
 * folders that may hold CUDA's libraries, with ':' between them. */
enum {
    KA_PYTHON_PREPARE,
    KA_PYTHON_EXECUTE,
    KA_PYTHON_FINISH,
    KA_PYTHON_OPEN,
    KA_PYTHON_ALLOCATE,
    KA_PYTHON_RELEASE,
    KA_PYTHON_SHADOW /**< the block's data is a ka_shadow_query */
};
typedef void ka_python_step(int handle, int step, ka_python_batch *batch);

/** In the user's own process, tensors may outlive a call, so Python allocates a device's memory. */
ka_code ka_python_kernel_new(ka_python_step *step, int handle, bool in_process, ka_kernel **kernel,
                             ka_error *error);

/** The Python program that has called the library. */
typedef struct ka_python_host {
    /** Answers "survey" or "open" in JSON, if the spec's line is the name of one of its callables,
     * and otherwise adds nothing. */
    void (*ask)(const char *question, const char *spec, ka_text *answer);
    ka_python_step *step;
    int (*interrupted)(void);
} ka_python_host;

/** NULL except while such a program's call lasts. */
extern _Thread_local const ka_python_host *ka_python_caller;

/** What python/kassay/_spec.py reads. `problem` is NULL before there is one. The caller owns it. */
ka_code ka_python_spec(const ka_source *source, const ka_problem *problem, json_t **spec,
                       ka_error *error);
/** Strings that need not be UTF-8, with a character for each byte. */
json_t *ka_python_strings(const ka_strings *strings);
/** The command that puts `question` to the package, in the source's interpreter; and the one for a
 * warm interpreter that can run it, unless there is none. */
ka_code ka_python_command(const ka_source *source, const char *question, const json_t *spec,
                          ka_strings *command, ka_strings *warm_command, ka_error *error);
/** Gives the spec the rules that its process is to follow in the cell, with `shared_count` as in
 * ka_cell_add_rules(). They differ from run to run. */
ka_code ka_python_spec_enclose(json_t *spec, const struct ka_kernel_cell *cell, int shared_count,
                               ka_error *error);
/** Runs that command, in a cell of its own. The caller owns the answer; one that holds "error"
 * becomes an error. */
ka_code ka_python_ask(const ka_source *source, const char *question, const json_t *spec,
                      json_t **answer, ka_error *error);
/** The same, but of the host; `*answer` is NULL if there is none, or the kernel is not its own. */
ka_code ka_python_ask_host(const char *question, const json_t *spec, json_t **answer,
                           ka_error *error);

#endif
