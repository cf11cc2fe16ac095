/** The entry points that python/kassay calls through ctypes. They are no part of the C interface,
 * and change with the package. `words` are option names and values in turn, then NULL. */
#ifndef KA_BINDING_BINDING_H
#define KA_BINDING_BINDING_H

#include "check/check.h"
#include "report/json.h"
#include "target/python.h"
#include "tensor/array.h"

/** What the command would print with --json, and without. Start from {0}, and free it whatever the
 * entry point returns. */
typedef struct ka_py_answer {
    char *json, *text;
} ka_py_answer;

typedef struct ka_py_array {
    const char *dtype;
    void *data;
    int64_t swapped, rank;
    const int64_t *shape, *stride_bytes;
} ka_py_array;

KA_API void ka_py_answer_free(ka_py_answer *answer);
/** For a host's answers. */
KA_API void ka_py_text_add(ka_text *text, const char *string);

/** `program` is the kassay program. Unless `replay` is NULL, it is an unfinished Python call, which
 * takes the place of the command in each failure's replay. */
KA_API ka_code ka_py_check(const ka_python_host *host, const char *program, char *const *words,
                           char *const *files, const char *replay, ka_py_answer *answer,
                           ka_error *error);
KA_API ka_code ka_py_bench(const ka_python_host *host, const char *program, char *const *words,
                           char *const *files, const char *replay, ka_py_answer *answer,
                           ka_error *error);

KA_API ka_code ka_py_compare(const ka_py_array *reference, const ka_py_array *candidate,
                             char *const *words, ka_py_answer *answer, ka_error *error);
KA_API ka_code ka_py_compare_record(const char *text, ka_py_answer *answer, ka_error *error);
/** Summarises the samples, which it sorts. */
KA_API ka_code ka_py_timing(double *samples_s, int64_t count, int64_t warmup, int synchronized,
                            ka_py_answer *answer, ka_error *error);

/** Shows `visit` each tensor of a file, dense and in this machine's byte order. */
KA_API ka_code ka_py_tensors_visit(const char *path,
                                   void (*visit)(const char *name, const ka_py_array *array),
                                   ka_error *error);

/** For a cold batch, whose tensors may be a framework's copies of the buffers. */
KA_API void ka_py_evict(const char *memory, int64_t bytes);
/** As in meters.h, for this process. Taken around the calls alone, they leave out those copies. */
KA_API void ka_py_memory_mark(int64_t *mark);
KA_API void ka_py_memory_rise(int64_t mark, int64_t *rise_bytes);

/** Writes what a probe of a Python kernel did into its log. Each comparison is five numbers: the
 * two halves of its site, its operands and its traits. */
KA_API void ka_py_log_fill(struct ka_branch_log *log, const uint32_t *blocks, int block_count,
                           const double *comparisons, int comparison_count, int64_t steps, int cut,
                           int configs, const char *listing);

/** As in worker.h. Without `step`, it reports `failure`. */
KA_API int ka_py_worker_begin(void);
KA_API void ka_py_worker_serve(ka_python_step *step, const char *failure);
/** As in threads.h: tells every library but OpenBLAS the first count, unless it is 0. */
KA_API void ka_py_threads_set(int threads, int openblas_threads);
/** As ka_rules_follow() and ka_memory_limit_bytes(). */
KA_API ka_code ka_py_rules_follow(char *const *words, ka_error *error);
KA_API void ka_py_memory_limit(int64_t *bytes);
/** As ka_cache_note_input(). */
KA_API void ka_py_note_input(const char *path);

/* What the entry points share. */
typedef struct ka_py_request {
    ka_settings settings;
    ka_strings files;
    const ka_python_host *outer; /**< a kernel may itself call kassay */
} ka_py_request;

/** Makes `host` this thread's ka_python_caller. End the request whatever this returns. */
ka_code ka_py_request_begin(ka_py_request *request, const ka_python_host *host,
                            const ka_option_group *const *groups, char *const *words,
                            char *const *files, ka_error *error);
void ka_py_request_end(ka_py_request *request);
ka_code ka_py_settings_read(ka_settings *settings, char *const *words, ka_error *error);
ka_code ka_py_array_view(const ka_py_array *given, ka_array *array, ka_error *error);
/** Takes over `json` and `text`. */
ka_code ka_py_answer_set(ka_py_answer *answer, json_t *json, ka_text *text, ka_error *error);

#endif
