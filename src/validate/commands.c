/* The project's own commands, and what they do to its sources. */
#include "base/keeper.h"
#include "validate/run.h"
#include "validate/sources.h"

#include <unistd.h>

enum { TAIL_BYTES = 3500, DIFF_LIMIT_BYTES = 20000, COPY_LIMIT_BYTES = 1 << 20, MOST_DIFFS = 200 };

json_t *ka_output_tail(const ka_text *output)
{
    const char *all = ka_text_string(output);
    size_t start = output->length > TAIL_BYTES ? output->length - TAIL_BYTES : 0;
    const char *line = start ? memchr(all + start, '\n', TAIL_BYTES / 2) : NULL;
    ka_text tail = {0};
    ka_text_add(&tail, start ? "[...]\n" : "");
    for (const char *at = line ? line + 1 : all + start; at < all + output->length; at++)
        ka_text_add_bytes(&tail, *at ? at : " ", 1);
    while (tail.length && tail.data[tail.length - 1] == '\n')
        tail.data[--tail.length] = '\0';
    json_t *string = ka_json_string(ka_text_string(&tail));
    ka_text_free(&tail);
    return string;
}

ka_code ka_pipeline_command(const ka_pipeline *run, const char *command, const char *report,
                            json_t *parent, const char *key, ka_error *error)
{
    /* A bare program gets the report as its argument; a longer command can ask for it as "$1". */
    ka_strings words = {0}, env = {0};
    ka_strings_add(&words, "/bin/sh");
    ka_strings_add(&words, "-c");
    ka_strings_printf(&words, "%s%s", command,
                      report && !strpbrk(command, " \t\n;&|<>()") ? " \"$1\"" : "");
    ka_strings_add(&words, "sh");
    if (report) {
        ka_strings_add(&words, report);
        ka_environment_with(&env, "KASSAY_REPORT", report);
    }
    double start_s = ka_now_s();
    ka_process process = {{words.items, .env = env.items, .input = report},
                          .timeout_s = run->request->command_timeout_s};
    ka_keeper keeper = {0};
    ka_code code =
        words.failed || env.failed ? ka_fail_memory(error) : ka_keeper_open(&keeper, error);
    process.policy.mark = keeper.mark;
    if (code == KA_OK)
        code = ka_process_run(&process, error);
    ka_keeper_close(&keeper);
    if (process.timed_out)
        ka_text_printf(&process.output, "\n[stopped after %g s (--command-timeout)]",
                       process.timeout_s);
    if (code == KA_OK)
        json_object_set_new(parent, key,
                            json_pack("{s:o, s:b, s:i, s:o, s:f}", "command",
                                      ka_json_string(command), "passed",
                                      !process.status && !process.timed_out, "exit_status",
                                      process.status, "output", ka_output_tail(&process.output),
                                      "elapsed_s", ka_now_s() - start_s));
    ka_process_free(&process);
    ka_strings_free(&words);
    ka_strings_free(&env);
    return code;
}

static json_t *all_sources(const ka_pipeline *run)
{
    json_t *all = json_object(), *memo = json_object();
    for (int i = 0; i < run->config->count; i++) {
        json_t *sources = ka_sources_find(&run->config->entries[i], memo);
        json_object_update(all, sources);
        json_decref(sources);
    }
    json_decref(memo);
    return all;
}

static void name_copy(const ka_pipeline *run, const json_t *digest, char copy[PATH_MAX])
{
    ka_format(copy, PATH_MAX, "%s/%s", digest ? run->scratch : "/dev",
              digest ? ka_json_as_text(digest) : "null");
}

json_t *ka_pipeline_snapshot(const ka_pipeline *run)
{
    json_t *snapshot = all_sources(run), *digest;
    const char *path;
    json_object_foreach (snapshot, path, digest) {
        char copy[PATH_MAX];
        ka_text text = {0};
        name_copy(run, digest, copy);
        if (access(copy, F_OK) != 0 && ka_file_read(path, COPY_LIMIT_BYTES, &text, NULL) == KA_OK)
            ka_file_write(copy, text.data, text.length, NULL);
        ka_text_free(&text);
    }
    return snapshot;
}

/* null without a copy, or without diff(1). */
static json_t *difference(const ka_pipeline *run, const char *path, const json_t *before,
                          bool exists)
{
    char copy[PATH_MAX], *name = (char *)path;
    name_copy(run, before, copy);
    char *words[] = {"diff", "-U2", "-L", name, "-L", name, "--", copy, exists ? name : "/dev/null",
                     NULL};
    ka_process process = {{words}, .timeout_s = 60};
    bool differs = ka_process_run(&process, NULL) == KA_OK && process.status == 1;
    if (process.output.length > DIFF_LIMIT_BYTES) {
        process.output.length = DIFF_LIMIT_BYTES;
        ka_text_add(&process.output, "\n[...]\n");
    }
    json_t *diff = ka_json_string(differs ? ka_text_string(&process.output) : NULL);
    ka_process_free(&process);
    return diff;
}

json_t *ka_pipeline_changes(const ka_pipeline *run, json_t *snapshot)
{
    json_t *now = all_sources(run), *changes = json_array(), *digest;
    const char *path;
    json_object_update_missing(now, snapshot);
    json_object_foreach (now, path, digest) {
        json_t *before = json_object_get(snapshot, path);
        bool exists = access(path, F_OK) == 0;
        if (exists && json_equal(before, digest))
            continue;
        json_t *diff = json_array_size(changes) < MOST_DIFFS ? difference(run, path, before, exists)
                                                             : json_null();
        json_array_append_new(changes,
                              json_pack("{s:o, s:s, s:o}", "path", ka_json_string(path), "change",
                                        !exists  ? "removed"
                                        : before ? "modified"
                                                 : "added",
                                        "diff", diff));
    }
    json_decref(now);
    json_decref(snapshot);
    return changes;
}
