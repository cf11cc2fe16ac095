#include "validate/entry.h"

#include "bench/bench.h"

#include <stdlib.h>

const ka_option *ka_entry_option(const char *key)
{
    const ka_option *option = ka_option_find(ka_bench_option_groups, key);
    return option ? option : ka_option_find(ka_check_option_groups, key);
}

ka_code ka_entry_set(ka_entry *entry, const char *name, const char *value, ka_error *error)
{
    bool timing = ka_option_find(ka_bench_option_groups, name) != NULL;
    entry->settings.groups = timing ? ka_bench_option_groups : ka_check_option_groups;
    return ka_settings_add(&entry->settings, name, value, error);
}

ka_code ka_entry_skip_diagnosis(ka_entry *entry, ka_error *error)
{
    return ka_settings_get(&entry->settings, "no-diagnosis")
               ? KA_OK
               : ka_entry_set(entry, "no-diagnosis", NULL, error);
}

void ka_entry_add_words(const ka_entry *entry, const ka_option_group *const *groups,
                        ka_strings *words)
{
    for (int i = 0; i < entry->files.count; i++)
        ka_strings_printf(words, "%s%s", entry->files.items[i][0] == '-' ? "./" : "",
                          entry->files.items[i]);
    for (int i = 0; i < entry->settings.count; i++) {
        const ka_setting *item = &entry->settings.items[i];
        const ka_option *option = item->option;
        if (!ka_option_find(groups, option->name) ||
            (!option->value && strcmp(item->value, "true") != 0))
            continue;
        /* On its own, a value such as -h would be taken for an option. */
        bool joined = option->value && item->value[0] == '-';
        ka_strings_printf(words, "--%s%s%s", option->name, joined ? "=" : "",
                          joined ? item->value : "");
        if (option->value && !joined)
            ka_strings_add(words, item->value);
    }
}

bool ka_entry_is_timed(const ka_entry *entry)
{
    for (int i = 0; i < entry->settings.count; i++)
        if (!ka_option_find(ka_check_option_groups, entry->settings.items[i].option->name))
            return true;
    return ka_settings_get(&entry->settings, "problem") != NULL;
}

bool ka_entry_uses_cuda(const ka_entry *entry)
{
    ka_source source = {.files = entry->files};
    ka_source_read(&source, &entry->settings, "call", "", NULL);
    return ka_source_suggests_cuda(&source);
}

void ka_entry_free(ka_entry *entry)
{
    free(entry->name);
    free(entry->lacking);
    free(entry->build);
    ka_strings_free(&entry->files);
    ka_settings_free(&entry->settings);
    entry->name = entry->lacking = entry->build = NULL;
}
