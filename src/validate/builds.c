/* What the kernels are made from, besides their files: the project's own builds, and revisions. */
#include "target/own_build.h"
#include "target/revision.h"
#include "target/source.h"
#include "validate/run.h"

/* Kernels that share a command share one run of it: they are checked side by side, and a second
 * run would rewrite a library that is in use. */
ka_code ka_pipeline_build(ka_pipeline *run, ka_error *error)
{
    json_t *outcomes = json_object();
    ka_code code = KA_OK;
    for (int i = 0; code == KA_OK && i < run->config->count; i++) {
        ka_submission *kernel = &run->kernels[i];
        const char *command = kernel->entry->lacking ? NULL : kernel->entry->build;
        if (command && !json_object_get(outcomes, command)) {
            ka_error failure;
            ka_code built =
                ka_own_build_run(command, ".", run->request->command_timeout_s, &failure);
            if (built != KA_OK && built != KA_BUILD)
                code = ka_fail(error, built, "%s", failure.message);
            json_object_set_new_nocheck(
                outcomes, command,
                built == KA_OK ? json_true()
                               : json_pack("{s:o}", "result", ka_json_error(&failure)));
        }
        json_t *outcome = command ? json_object_get(outcomes, command) : NULL;
        json_decref(kernel->failed_build);
        kernel->failed_build = json_is_object(outcome) ? json_incref(outcome) : NULL;
    }
    json_decref(outcomes);
    return code;
}

static void add_commit(ka_digest *digest, const ka_source *source, json_t *memo)
{
    const char *first = source->files.count && !source->build ? source->files.items[0] : "";
    char place[2 * PATH_MAX];
    ka_format(place, sizeof place, "%.*s\n%s", (int)(ka_path_name(first) - first), first,
              source->rev);
    if (!json_object_get(memo, place)) {
        ka_revision revision;
        bool found = ka_revision_resolve(&revision, source->rev, &source->files, source->build,
                                         NULL) == KA_OK;
        json_object_set_new_nocheck(memo, place, json_string(found ? revision.commit : ""));
    }
    ka_digest_add_string(digest, ka_json_text(memo, place));
}

void ka_digest_commits(ka_digest *digest, const ka_entry *entry, ka_step step, json_t *memo)
{
    static const char *const sides[][2] = {
        {"call", ""}, {"reference", "reference-"}, {"baseline", "baseline-"}};
    ka_source sources[KA_COUNT(sides)] = {{.files = entry->files}};
    for (int i = 0; i < KA_COUNT(sides) - (step == KA_CHECKING); i++) {
        sources[i] = sources[0];
        ka_source_read(&sources[i], &entry->settings, sides[i][0], sides[i][1], NULL);
        if (sources[i].rev)
            add_commit(digest, &sources[i], memo);
    }
}
