/** One kernel of kassay.yaml. */
#ifndef KA_VALIDATE_ENTRY_H
#define KA_VALIDATE_ENTRY_H

#include "base/settings.h"

typedef struct ka_entry {
    char *name;
    ka_strings files;
    ka_settings settings; /**< of `kassay check` and `kassay bench` together */
    char *lacking;        /**< why it is skipped on this machine, or NULL */
    bool expects_failure;
    char *build; /**< once ka_config_adapt() has taken it from the settings; or NULL */
} ka_entry;

/** The option of `kassay check` or `kassay bench` with that name, or NULL. */
const ka_option *ka_entry_option(const char *key);
/** As ka_settings_add(), for any of those. */
ka_code ka_entry_set(ka_entry *entry, const char *name, const char *value, ka_error *error);
/** Adds --no-diagnosis, unless the entry has its own word on that. */
ka_code ka_entry_skip_diagnosis(ka_entry *entry, ka_error *error);
/** Adds the entry's files, and those of its settings that `groups` has, as a command's words. */
void ka_entry_add_words(const ka_entry *entry, const ka_option_group *const *groups,
                        ka_strings *words);
/** True if it says anything that only `kassay bench` reads, or brings a baseline of its own. */
bool ka_entry_is_timed(const ka_entry *entry);
bool ka_entry_uses_cuda(const ka_entry *entry);
void ka_entry_free(ka_entry *entry);

#endif
