/* The order of the stages, and the loop of attempts. */
#include "validate/validate.h"

#include "bench/machine.h"
#include "report/validate/report.h"
#include "target/cache.h"
#include "validate/run.h"
#include "validate/sources.h"

#include <stdlib.h>

enum { MOST_ATTEMPTS = 3 };

/* What every verdict depends on besides its kernel: kassay, the machine and the usual tools. */
static void digest_surroundings(const ka_validation *request, ka_digest *digest)
{
    static const char *const tools[][2] = {
        {"CC", "cc"}, {"CXX", "c++"}, {"KASSAY_PYTHON", "python3"}};
    static const char *const variables[] = {"CPATH",        "C_INCLUDE_PATH",  "CPLUS_INCLUDE_PATH",
                                            "LIBRARY_PATH", "LD_LIBRARY_PATH", "PYTHONPATH"};
    char hex[KA_DIGEST_SIZE] = "";
    ka_machine machine;
    ka_machine_describe(&machine);
    ka_digest_file(request->program, hex);
    ka_digest_start(digest);
    ka_digest_add_string(digest, hex);
    ka_digest_add_string(digest, request->ray ? "a cluster" : machine.processor);
    for (int i = 0; i < KA_COUNT(tools); i++)
        ka_cache_digest_program(digest, getenv(tools[i][0]) ? getenv(tools[i][0]) : tools[i][1]);
    ka_cache_digest_program(digest, "nvcc");
    for (int i = 0; i < KA_COUNT(variables); i++)
        ka_digest_add_string(digest, getenv(variables[i]) ? getenv(variables[i]) : "");
}

static ka_code make_key(ka_digest digest, ka_submission *kernel, ka_step step, json_t *commits,
                        ka_error *error)
{
    const char *path, *compiler = ka_settings_get(&kernel->entry->settings, "cc");
    json_t *value;
    ka_digest_add_string(&digest, kernel->entry->name);
    ka_digest_commits(&digest, kernel->entry, step, commits);
    if (kernel->failed_build)
        ka_digest_add_string(
            &digest, ka_json_text(json_object_get(kernel->failed_build, "result"), "error"));
    if (compiler)
        ka_cache_digest_program(&digest, compiler);
    json_object_foreach (kernel->sources, path, value) {
        ka_digest_add_string(&digest, path);
        ka_digest_add_string(&digest, ka_json_as_text(value));
    }
    ka_strings words = {0};
    ka_step_add_words(step, kernel->entry, &words);
    for (int i = 0; i < words.count; i++)
        ka_digest_add_string(&digest, words.items[i]);
    ka_digest_finish(&digest, kernel->keys[step]);
    bool failed = words.failed || !kernel->sources;
    ka_strings_free(&words);
    return failed ? ka_fail_memory(error) : KA_OK;
}

/* Reads the sources as they are now. A kernel keeps only the results that belong to those. */
static ka_code take_stock(ka_pipeline *run, ka_error *error)
{
    ka_digest surroundings;
    digest_surroundings(run->request, &surroundings);
    json_t *memo = json_object(), *commits = json_object();
    ka_code code = ka_pipeline_build(run, error);
    for (int i = 0; code == KA_OK && i < run->config->count; i++) {
        ka_submission *kernel = &run->kernels[i];
        json_decref(kernel->sources);
        kernel->sources = ka_sources_find(kernel->entry, memo);
        if (!kernel->first_sources)
            kernel->first_sources = json_incref(kernel->sources);
        for (ka_step step = 0; code == KA_OK && step < KA_STEPS; step++) {
            code = make_key(surroundings, kernel, step, commits, error);
            json_t *record = kernel->records[step];
            if (record && record != ka_journal_find(&run->journal, kernel->keys[step])) {
                json_decref(record);
                kernel->records[step] = NULL;
            }
        }
    }
    json_decref(memo);
    json_decref(commits);
    return code;
}

/* An emulated kernel has no times, but it can be told whether it has changed. */
static bool has_a_bench(const ka_submission *kernel)
{
    const char *revision = ka_settings_get(&kernel->entry->settings, "baseline-rev");
    return !*ka_json_text(ka_submission_result(kernel, KA_CHECKING), "runner") ||
           (revision && *revision);
}

static bool is_due(const ka_pipeline *run, const ka_submission *kernel, ka_step step)
{
    return !kernel->records[step] && !kernel->entry->lacking &&
           (step == KA_CHECKING ||
            (ka_pipeline_times(run, kernel) && has_a_bench(kernel) &&
             ka_json_says(ka_submission_result(kernel, KA_CHECKING), "verdict", "pass")));
}

static int count_due(const ka_pipeline *run, ka_step step)
{
    int count = 0;
    for (int i = 0; i < run->config->count; i++)
        count += is_due(run, &run->kernels[i], step);
    return count;
}

/* The journal answers for any version that it has seen, so not even a repair that goes back to an
 * earlier one gets it a second try. */
static ka_code run_step(ka_pipeline *run, ka_step step, ka_error *error)
{
    ka_step_queue queue = {run, step, calloc((size_t)run->config->count, sizeof(ka_submission *))};
    if (!queue.kernels)
        return ka_fail_memory(error);
    for (int i = 0; i < run->config->count; i++) {
        ka_submission *kernel = &run->kernels[i];
        if (!is_due(run, kernel, step))
            continue;
        kernel->attempts += step == KA_CHECKING;
        kernel->records[step] =
            json_incref(kernel->failed_build ? kernel->failed_build
                                             : ka_journal_find(&run->journal, kernel->keys[step]));
        if (!kernel->records[step])
            queue.kernels[queue.count++] = kernel;
    }
    ka_code code = !queue.count        ? KA_OK
                   : run->request->ray ? ka_step_queue_run_on_ray(&queue, error)
                                       : ka_step_queue_run_here(&queue, error);
    free((void *)queue.kernels);
    return code;
}

/* Runs a command that may rewrite the sources, and says what it did to them. */
static ka_code run_editor(ka_pipeline *run, const char *command, const char *report,
                          json_t *attempt, const char *key, ka_error *error)
{
    json_t *snapshot = ka_pipeline_snapshot(run);
    ka_code code = ka_pipeline_command(run, command, report, attempt, key, error);
    json_object_set_new(json_object_get(attempt, key), "changes",
                        ka_pipeline_changes(run, snapshot));
    return code;
}

static ka_code pass_style(ka_pipeline *run, json_t *attempt, ka_error *error)
{
    const ka_config *config = run->config;
    const char *last = "style_check";
    if (config->style_check)
        KA_TRY(ka_pipeline_command(run, config->style_check, NULL, attempt, last, error));
    if (config->style_fix && ka_command_failed(json_object_get(attempt, last))) {
        last = "style_recheck";
        KA_TRY(run_editor(run, config->style_fix, NULL, attempt, "style_fix", error));
        KA_TRY(ka_pipeline_command(run, config->style_check, NULL, attempt, last, error));
    }
    run->style_failed = ka_command_failed(json_object_get(attempt, last));
    return KA_OK;
}

static bool is_shut(const ka_pipeline *run)
{
    for (int i = 0; i < run->config->count; i++)
        if (ka_submission_is_rejected(&run->kernels[i]))
            return true;
    return ka_command_failed(run->test);
}

static ka_code time_kernels(ka_pipeline *run, ka_error *error)
{
    return run->style_failed || ka_command_failed(run->test) ? KA_OK
                                                             : run_step(run, KA_TIMING, error);
}

static ka_code judge(ka_pipeline *run, json_t *attempt, bool last, ka_error *error)
{
    json_object_set_new(attempt, "checked", json_integer(count_due(run, KA_CHECKING)));
    KA_TRY(run_step(run, KA_CHECKING, error));
    if (run->config->test) {
        KA_TRY(ka_pipeline_command(run, run->config->test, NULL, attempt, "test", error));
        run->test = json_object_get(attempt, "test");
    }
    /* Timing waits for the repairs; but it checks too, at its own sizes, and may call for one. */
    if (last || !is_shut(run))
        KA_TRY(time_kernels(run, error));
    json_t *failed = json_array();
    for (int i = 0; i < run->config->count; i++) {
        const ka_submission *kernel = &run->kernels[i];
        if (ka_submission_is_rejected(kernel))
            json_array_append_new(failed, json_pack("{s:o, s:o}", "name",
                                                    ka_json_string(kernel->entry->name), "cause",
                                                    ka_submission_cause(kernel)));
    }
    json_object_set_new(attempt, "failed", failed);
    return KA_OK;
}

static ka_code repair(ka_pipeline *run, json_t *attempt, ka_error *error)
{
    char path[PATH_MAX];
    KA_TRY(ka_path_join(path, run->scratch, "report.json", error));
    json_t *report = ka_pipeline_report(run);
    ka_text text = {0};
    ka_json_write(&text, report);
    json_decref(report);
    KA_TRY(ka_text_save(&text, path, error));
    KA_TRY(run_editor(run, run->config->repair, path, attempt, "repair", error));
    return take_stock(run, error);
}

static ka_code pass_gates(ka_pipeline *run, ka_error *error)
{
    for (int number = 1;; number++) {
        json_t *attempt = json_pack("{s:i}", "attempt", number);
        if (json_array_append_new(run->attempts, attempt) != 0)
            return ka_fail_memory(error);
        run->test = NULL;
        KA_TRY(pass_style(run, attempt, error));
        if (json_object_get(attempt, "style_fix"))
            KA_TRY(take_stock(run, error));
        if (run->style_failed)
            return KA_OK;
        bool last = !run->config->repair || number == MOST_ATTEMPTS;
        KA_TRY(judge(run, attempt, last, error));
        if (!is_shut(run) || !run->config->repair)
            return KA_OK;
        if (last) {
            run->gave_up = "three attempts did not open the gate";
            return KA_OK;
        }
        KA_TRY(repair(run, attempt, error));
        if (!count_due(run, KA_CHECKING)) {
            run->gave_up = ka_command_failed(json_object_get(attempt, "repair"))
                               ? "the repair failed and changed no kernel, so none was retried"
                               : "the repair changed no kernel, so none was retried";
            return time_kernels(run, error);
        }
    }
}

static ka_code run_stages(ka_pipeline *run, json_t **report, ka_error *error)
{
    ka_validation_remove(run->request->out);
    KA_TRY(take_stock(run, error));
    KA_TRY(pass_gates(run, error));
    for (int i = 0; run->request->profile && i < run->config->count; i++)
        KA_TRY(ka_pipeline_profile(run, &run->kernels[i], error));
    *report = ka_pipeline_report(run);
    return *report ? ka_validation_write(*report, run->request->out, error) : ka_fail_memory(error);
}

static void free_kernels(ka_pipeline *run)
{
    for (int i = 0; run->kernels && i < run->config->count; i++) {
        ka_submission *kernel = &run->kernels[i];
        json_t *owned[] = {
            kernel->sources,      kernel->first_sources,        kernel->profile,
            kernel->failed_build, kernel->records[KA_CHECKING], kernel->records[KA_TIMING]};
        for (int j = 0; j < KA_COUNT(owned); j++)
            json_decref(owned[j]);
    }
    free(run->kernels);
}

ka_code ka_validate(const ka_validation *request, json_t **report, ka_error *error)
{
    ka_pipeline run = {request, request->config, .start_s = ka_now_s()};
    char journal[PATH_MAX];
    *report = NULL;
    KA_TRY(request->ray ? ka_ray_check_config(request->config, error) : KA_OK);
    KA_TRY(ka_folder_make(request->out, error));
    KA_TRY(ka_path_join(journal, request->out, "journal.jsonl", error));
    KA_TRY(ka_path_join(run.scratch, request->out, ".kassay-scratch", error));
    KA_TRY(ka_journal_open(&run.journal, journal, request->fresh, error));

    /* Threads inherit the mask, so each sees the pending signal and ends its own child. */
    sigset_t mask;
    ka_interrupts_hold(&mask);
    ka_folder_remove(run.scratch);
    run.attempts = json_array();
    run.kernels = calloc((size_t)run.config->count, sizeof *run.kernels);
    for (int i = 0; run.kernels && i < run.config->count; i++)
        run.kernels[i].entry = &run.config->entries[i];
    ka_code code = run.kernels ? ka_folder_make(run.scratch, error) : ka_fail_memory(error);
    if (code == KA_OK)
        code = ka_pipeline_share(&run, 1, error);
    if (code == KA_OK)
        code = run_stages(&run, report, error);
    ka_depot_close(&run.depot);
    if (code != KA_OK) {
        json_decref(*report);
        *report = NULL;
    }
    free_kernels(&run);
    json_decref(run.attempts);
    ka_folder_remove(run.scratch);
    ka_journal_close(&run.journal);
    ka_interrupts_release(&mask);
    return code;
}
