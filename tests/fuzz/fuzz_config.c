/* kassay.yaml, from its bytes to each kernel's command; and the search of a source for names. */
#include "check/job.h"
#include "formats/input.h"
#include "validate/sources.h"

#include <stdlib.h>

static void parse(const char *text, size_t size)
{
    ka_config config;
    ka_error error = {0};
    ka_code code = ka_config_parse(&config, text, size, "kassay.yaml", &error);
    if (code == KA_OK ? !config.count : !error.message[0])
        abort();
    for (int i = 0; code == KA_OK && i < config.count; i++) {
        ka_strings words = {0};
        ka_entry_add_words(&config.entries[i], ka_check_option_groups, &words);
        ka_strings_free(&words);
    }
    ka_config_free(&config);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    ka_input input = {.data = size ? (const char *)data : "", .size = size};
    /* Without a slash, a glob cannot wander over the machine; without a backslash, none is spelt.
     */
    if (ka_input_decode(&input, NULL) == KA_OK && !memchr(input.data, '/', input.size) &&
        !(memchr(input.data, '\\', input.size) && memchr(input.data, '*', input.size)))
        parse(input.data, input.size);
    ka_input_close(&input);

    ka_text source = {0};
    json_t *names = json_array();
    ka_text_add_bytes(&source, data, size);
    ka_sources_mentioned(ka_text_string(&source), true, names);
    json_decref(names);
    ka_text_free(&source);
    return 0;
}
