#include "binding/binding.h"

#include "base/cgroup.h"
#include "base/cpu.h"
#include "base/warm.h"
#include "bench/machine.h"
#include "bench/meters.h"
#include "sandbox/follow.h"
#include "target/branch_log.h"
#include "target/cache.h"
#include "target/threads.h"
#include "target/worker.h"

#include <inttypes.h>
#include <malloc.h>
#include <stdlib.h>

void ka_py_answer_free(ka_py_answer *answer)
{
    free(answer->json);
    free(answer->text);
    *answer = (ka_py_answer){0};
}

ka_code ka_py_answer_set(ka_py_answer *answer, json_t *json, ka_text *text, ka_error *error)
{
    ka_text written = {0};
    if (json)
        ka_json_write(&written, json);
    answer->json = ka_text_take(&written);
    answer->text = ka_text_take(text);
    bool whole = json && answer->json && answer->text;
    json_decref(json);
    return whole ? KA_OK : ka_fail_memory(error);
}

void ka_py_text_add(ka_text *text, const char *string)
{
    ka_text_add(text, string);
}

ka_code ka_py_settings_read(ka_settings *settings, char *const *words, ka_error *error)
{
    KA_TRY(ka_cpu_check_cap(error));
    for (; *words; words += 2)
        KA_TRY(ka_settings_add(settings, words[0], words[1], error));
    return KA_OK;
}

ka_code ka_py_request_begin(ka_py_request *request, const ka_python_host *host,
                            const ka_option_group *const *groups, char *const *words,
                            char *const *files, ka_error *error)
{
    *request = (ka_py_request){.settings.groups = groups, .outer = ka_python_caller};
    ka_python_caller = host;
    ka_warm_begin();
    for (; *files; files++)
        ka_strings_add(&request->files, *files);
    return request->files.failed ? ka_fail_memory(error)
                                 : ka_py_settings_read(&request->settings, words, error);
}

void ka_py_request_end(ka_py_request *request)
{
    ka_warm_end();
    ka_python_caller = request->outer;
    ka_settings_free(&request->settings);
    ka_strings_free(&request->files);
}

ka_code ka_py_array_view(const ka_py_array *given, ka_array *array, ka_error *error)
{
    if (given->rank > KA_ARRAY_MAX_RANK)
        return ka_fail(error, KA_INVALID, "rank %" PRId64 " is above the limit of %d", given->rank,
                       KA_ARRAY_MAX_RANK);
    *array = (ka_array){.rank = (int)given->rank, .data = given->data, .swapped = given->swapped};
    for (int axis = 0; axis < array->rank; axis++) {
        array->shape[axis] = given->shape[axis];
        array->stride_bytes[axis] = given->stride_bytes[axis];
    }
    KA_TRY(ka_dtype_parse(given->dtype, &array->dtype, error));
    return ka_dtype_is_packed(array->dtype) ? ka_array_retype_bytes(array, array->dtype, error)
                                            : KA_OK;
}

void ka_py_evict(const char *memory, int64_t bytes)
{
    ka_cache_evict(memory, bytes);
}

void ka_py_memory_mark(int64_t *mark)
{
#ifdef __GLIBC__
    /* Memory that this process has freed but kept would hide the kernel's use of it. */
    malloc_trim(0);
#endif
    *mark = ka_memory_mark(0);
}

void ka_py_memory_rise(int64_t mark, int64_t *rise_bytes)
{
    *rise_bytes = ka_memory_rise(0, mark, 0);
}

void ka_py_memory_limit(int64_t *bytes)
{
    *bytes = ka_memory_limit_bytes();
}

ka_code ka_py_rules_follow(char *const *words, ka_error *error)
{
    return ka_rules_follow(words, error);
}

void ka_py_note_input(const char *path)
{
    ka_cache_note_input(path);
}

void ka_py_log_fill(ka_branch_log *log, const uint32_t *blocks, int block_count,
                    const double *comparisons, int comparison_count, int64_t steps, int cut,
                    int configs, const char *listing)
{
    ka_record_begin(log, NULL);
    for (int i = 0; i < block_count; i++)
        ka_record_block(blocks[i]);
    for (const double *one = comparisons; one < comparisons + 5 * (ptrdiff_t)comparison_count;
         one += 5) {
        log->steps++; /* which keeps them in order */
        ka_record_comparison((uint64_t)one[0] << 32 | (uint64_t)one[1], one[2], one[3],
                             (int)one[4]);
    }
    ka_record_end();
    log->steps = steps;
    log->cut = cut;
    log->configs = configs;
    ka_format(log->listing, sizeof log->listing, "%s", listing);
}

void ka_py_threads_set(int threads, int openblas_threads)
{
    if (threads)
        ka_threads_set(threads);
    ka_threads_set_openblas(openblas_threads);
}

int ka_py_worker_begin(void)
{
    return ka_worker_begin();
}

void ka_py_worker_serve(ka_python_step *step, const char *failure)
{
    ka_kernel *kernel = NULL;
    ka_error error = {0};
    if (step)
        ka_python_kernel_new(step, 0, false, &kernel, &error);
    ka_worker_serve(kernel, failure ? failure : error.message);
    if (kernel)
        kernel->close(kernel);
}
