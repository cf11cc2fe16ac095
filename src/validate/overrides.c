/* What a run changes in the kernels of its file. */
#include "validate/config.h"

#include <string.h>

static bool has(const ka_entry *entry, const char *name)
{
    const char *value = ka_settings_get(&entry->settings, name);
    return value && *value;
}

/* What a kernel has to gain on a baseline of its own says nothing of its history. */
static ka_code compare_with(ka_entry *entry, const char *revision, ka_error *error)
{
    ka_settings *settings = &entry->settings;
    if (!has(entry, "call") || has(entry, "problem"))
        return KA_OK;
    bool has_its_own = has(entry, "baseline") && !has(entry, "baseline-rev");
    for (int i = 0; has_its_own && i < settings->count;) {
        const char *name = settings->items[i].option->name;
        bool dropped = strncmp(name, "baseline", 8) == 0 || strcmp(name, "require-speedup") == 0;
        if (dropped)
            ka_settings_remove(settings, name);
        i += !dropped;
    }
    return ka_entry_set(entry, "baseline-rev", revision, error);
}

static ka_code take_build(ka_entry *entry, ka_error *error)
{
    if (!has(entry, "build") || has(entry, "rev"))
        return KA_OK;
    entry->build = strdup(ka_settings_get(&entry->settings, "build"));
    if (!entry->build)
        return ka_fail_memory(error);
    ka_settings_remove(&entry->settings, "build");
    if (has(entry, "baseline-rev") && !ka_settings_get(&entry->settings, "baseline-build"))
        KA_TRY(ka_entry_set(entry, "baseline-build", entry->build, error));
    if (has(entry, "reference-rev") && !ka_settings_get(&entry->settings, "reference-build"))
        KA_TRY(ka_entry_set(entry, "reference-build", entry->build, error));
    return KA_OK;
}

ka_code ka_config_adapt(ka_config *config, const char *revision, const char *speedup,
                        ka_error *error)
{
    int compared = 0;
    for (ka_entry *entry = config->entries; entry < config->entries + config->count; entry++) {
        if (revision && *revision)
            KA_TRY(compare_with(entry, revision, error));
        bool compares =
            has(entry, "baseline") || has(entry, "baseline-rev") || has(entry, "problem");
        compared += compares;
        if (speedup && compares)
            KA_TRY(ka_entry_set(entry, "require-speedup", speedup, error));
        KA_TRY(take_build(entry, error));
    }
    return speedup && !compared
               ? ka_fail(error, KA_INVALID,
                         "--require-speedup needs --baseline-rev, or a kernel with a baseline")
               : KA_OK;
}
