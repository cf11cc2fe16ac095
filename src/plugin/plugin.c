#include "plugin/plugin.h"

#include "plugin/host.h"

#include <math.h>
#include <stdlib.h>
#include <unistd.h>

static const ka_option_group *const job_groups[] = {
    &ka_problem_options,
    &ka_function_options,
    &ka_reference_options,
    &ka_run_options,
    &ka_replay_options,
    &ka_thread_options,
    NULL,
};

/* These choose among the kernels. The user's other options go to each kernel's check. */
enum { OP, BACKEND, DTYPE, FILTERS };
static const char *const filters[FILTERS] = {"op", "backend", "dtype"};

static const char *filtered_field(const ka_backend *backend, int filter)
{
    return filter == OP ? backend->op : filter == BACKEND ? backend->name : backend->dtypes;
}

bool ka_plugin_is_meant(const ka_settings *settings, const ka_strings *files)
{
    const char *name = files->count ? strrchr(files->items[0], '/') : NULL;
    name = name ? name : files->count ? files->items[0] : "";
    bool library = false;
    for (const char *at = name; (at = strstr(at, ".so")); at++)
        library |= !at[3] || (at[3] == '.' && !at[3 + strspn(at + 3, ".0123456789")]);
    return ka_settings_get(settings, "backend") || (library && !ka_settings_get(settings, "call"));
}

static ka_code check_arguments(const ka_settings *settings, const ka_strings *files,
                               ka_error *error)
{
    if (files->count != 1)
        return ka_fail(error, KA_INVALID, "give one plug-in, such as libbackends.so, not %d files",
                       files->count);
    if (access(files->items[0], R_OK) != 0)
        return ka_fail_errno(error, "cannot read %s", files->items[0]);
    for (int i = 0; i < settings->count; i++) {
        const char *name = settings->items[i].option->name;
        bool ours = ka_option_find(ka_check_option_groups, name);
        if (ours && (!ka_option_find(job_groups, name) || strcmp(name, "signature") == 0 ||
                     strncmp(name, "reference-", strlen("reference-")) == 0))
            return ka_fail(error, KA_INVALID,
                           "--%s does not apply to a plug-in, which describes its own kernels",
                           name);
    }
    return KA_OK;
}

static bool is_chosen(const ka_settings *settings, const ka_backend *backend)
{
    const char *reference = ka_settings_get(settings, "reference");
    bool chosen = !reference || strcmp(reference, backend->name) != 0;
    for (int i = 0; i < FILTERS; i++) {
        const char *wanted = ka_settings_get(settings, filters[i]);
        chosen &= !wanted || strcmp(wanted, filtered_field(backend, i)) == 0;
    }
    return chosen;
}

static ka_code refuse_choice(const ka_registry *registry, ka_error *error)
{
    char listed[2048] = "";
    for (const ka_member *member = registry->first_added; member; member = member->next_added)
        ka_append(listed, sizeof listed, "%s%s/%s %s", listed[0] ? ", " : "", member->backend.op,
                  member->backend.name, member->backend.dtypes);
    return ka_fail(error, KA_INVALID, "0 candidates found: it adds %s%s",
                   listed[0] ? listed : "no kernel",
                   listed[0] ? ", and --op, --backend, --dtype and --reference leave none" : "");
}

/* The user's options follow the kernel's claims, and so override them. */
static ka_code gather_settings(ka_plugin_check *check, const ka_settings *user,
                               const ka_member *member, bool has_reference, ka_error *error)
{
    ka_settings *settings = &check->settings;
    settings->groups = job_groups;
    KA_TRY(ka_settings_inherit(settings, user, error));
    for (int i = 0; i < FILTERS; i++)
        ka_settings_remove(settings, filters[i]);
    if (!has_reference)
        ka_settings_remove(settings, "reference");
    ka_settings wishes = *settings;
    *settings = (ka_settings){job_groups};
    ka_code code = ka_settings_inherit(settings, &member->claim.settings, error);
    if (code == KA_OK)
        code = ka_settings_inherit(settings, &wishes, error);
    ka_settings_free(&wishes);
    return code;
}

/* Kernels would overwrite each other's saved cases. */
static ka_code give_own_folder(ka_plugin_check *check, ka_error *error)
{
    const char *folder = ka_settings_get(&check->settings, "save");
    if (!folder)
        return KA_OK;
    ka_text own = {0};
    ka_text_printf(&own, "%s/%s-%s-%s", folder, check->backend->op, check->backend->name,
                   check->backend->dtypes);
    ka_code code = own.failed ? ka_fail_memory(error)
                              : ka_settings_add(&check->settings, "save", own.data, error);
    ka_text_free(&own);
    return code;
}

static ka_code write_replay(ka_plugin_check *check, const ka_settings *user,
                            const ka_strings *files, ka_error *error)
{
    ka_settings replay = {job_groups};
    ka_code code = ka_settings_inherit(&replay, user, error);
    for (int i = 0; code == KA_OK && i < FILTERS; i++) {
        ka_settings_remove(&replay, filters[i]);
        code = ka_settings_add(&replay, filters[i], filtered_field(check->backend, i), error);
    }
    if (code == KA_OK)
        code = ka_job_set_command(&check->job, &replay, files, error);
    ka_settings_free(&replay);
    return code;
}

static bool sizes_within(const ka_sizes *asked, const ka_sizes *claimed)
{
    for (int i = 0; i < asked->listed_count; i++)
        if (!ka_sizes_admit(claimed, asked->listed[i]))
            return false;
    /* Two neighbours settle it for a range, and more than a list can hold for a list. */
    for (int64_t i = 0, size = asked->least;
         !asked->listed_count && i <= KA_MAX_LISTED_SIZES && size <= asked->most;
         i++, size += ka_max(asked->step, 1))
        if (!ka_sizes_admit(claimed, size))
            return false;
    return asked->most <= claimed->most;
}

/* --set and --dim may narrow what a kernel claims, but it is not blamed for anything beyond. */
static ka_code check_claimed(const ka_problem *asked, const ka_problem *claimed, ka_error *error)
{
    const char *name = NULL;
    for (int i = 0; i < claimed->signature.dim_count; i++)
        if (asked->dims[i].follows != claimed->dims[i].follows ||
            !sizes_within(&asked->dims[i].sizes, &claimed->dims[i].sizes))
            name = claimed->signature.dims[i];
    for (int i = 0; i < claimed->attr_count; i++) {
        const ka_attr *attr = &claimed->op->attrs[i];
        double pinned = claimed->attrs[i].pinned, wanted = asked->attrs[i].pinned;
        if (!claimed->attrs[i].varies && !isnan(wanted) && wanted != pinned &&
            !(isnan(pinned) && !attr->usual_for && wanted == attr->usual))
            name = attr->name;
    }
    return name ? ka_fail(error, KA_UNSUPPORTED, "it does not claim the %s that is asked for", name)
                : KA_OK;
}

static ka_code check_member(ka_plugin_run *run, ka_plugin_check *check, const ka_member *member,
                            const ka_settings *user, const ka_strings *files)
{
    ka_error *error = &check->error;
    ka_job *job = &check->job;
    const ka_member *reference =
        ka_member_rival(run->registry, member, ka_settings_get(user, "reference"));
    if (!reference && !member->claim.problem.op->reference) {
        check->result.status = KA_STATUS_REFERENCE_ERROR;
        return ka_fail(
            error, KA_INVALID,
            "an operator of your own needs --reference BACKEND, with a kernel of its type");
    }
    KA_TRY(gather_settings(check, user, member, reference, error));
    KA_TRY(give_own_folder(check, error));
    *job = *run->model;
    job->kind = &ka_target_plugin;
    KA_TRY(ka_job_open(job, &check->settings, files, error));
    /* The result is reported once the settings that the job borrows from are gone. */
    job->candidate.problem.own_op.name = member->claim.problem.own_op.name;
    job->candidate.problem.own_op.signature = member->claim.problem.own_op.signature;
    KA_TRY(check_claimed(&job->candidate.problem, &member->claim.problem, error));
    KA_TRY(write_replay(check, user, files, error));
    KA_TRY(ka_plugin_choose(&job->candidate.target, member, false, error));
    if (reference) {
        KA_TRY(ka_plugin_choose(&job->reference.target, reference, true, error));
        job->request.subject.reference_problem = &reference->claim.problem;
    }
    return run->check(run->context, job, &check->result, error);
}

static ka_code add_check(ka_plugin_run *run, const ka_member *member, const ka_settings *user,
                         const ka_strings *files, ka_error *error)
{
    ka_plugin_check **grown = realloc(run->checks, (size_t)(run->count + 1) * sizeof(void *));
    run->checks = grown ? grown : run->checks;
    ka_plugin_check *check = grown ? calloc(1, sizeof *check) : NULL;
    if (!check)
        return ka_fail_memory(error);
    run->checks[run->count++] = check;
    check->backend = &member->backend;
    check->code = check_member(run, check, member, user, files);
    /* The result needs only the problem, which outlives the workers and their buffers. */
    ka_job_close(&check->job);

    bool judged = check->code == KA_OK || check->result.status == KA_STATUS_REFERENCE_ERROR;
    if (!judged && check->code != KA_UNSUPPORTED)
        return ka_fail(error, check->code, "%s/%s: %s", member->backend.op, member->backend.name,
                       check->error.message);
    check->status = judged ? check->result.status : KA_STATUS_UNSUPPORTED;
    run->admitted += check->status <= KA_STATUS_TOLERATED_DRIFT;
    run->failed += check->code == KA_OK && check->result.failure_count;
    run->unjudged += check->status == KA_STATUS_REFERENCE_ERROR;
    return KA_OK;
}

static ka_code check_members(ka_plugin_run *run, const ka_settings *settings,
                             const ka_strings *files, ka_error *error)
{
    run->registry = ka_registry_new();
    if (!run->registry)
        return ka_fail_memory(error);
    KA_TRY(ka_plugin_list(files->items[0], run->registry, error));
    const char *reference = ka_settings_get(settings, "reference");
    if (reference && strcmp(reference, KA_BUILT_IN_NAME) != 0)
        KA_TRY(ka_registry_expect_backend(run->registry, reference, error));
    for (const ka_member *member = run->registry->first_added; member; member = member->next_added)
        if (is_chosen(settings, &member->backend))
            KA_TRY(add_check(run, member, settings, files, error));
    return run->count ? KA_OK : refuse_choice(run->registry, error);
}

ka_code ka_plugin_run_all(ka_plugin_run *run, const ka_settings *settings, const ka_strings *files,
                          ka_error *error)
{
    KA_TRY(check_arguments(settings, files, error));
    if (ka_settings_flag(settings, "sandbox"))
        return ka_fail(error, KA_INVALID, "--sandbox does not cover a library of backends");
    ka_code code = check_members(run, settings, files, error);
    if (code != KA_OK)
        ka_error_prefix(error, "%s", files->items[0]);
    return code;
}

void ka_plugin_run_free(ka_plugin_run *run)
{
    for (int i = 0; i < run->count; i++) {
        ka_check_result_free(&run->checks[i]->result);
        ka_settings_free(&run->checks[i]->settings);
        free(run->checks[i]);
    }
    free(run->checks);
    ka_registry_free(run->registry);
}
