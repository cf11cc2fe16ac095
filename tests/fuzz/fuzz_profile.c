/* What the profilers print. */
#include "validate/profilers.h"

#include <stdlib.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    ka_text text = {0};
    ka_text_add_bytes(&text, data, size);
    const char *all = ka_text_string(&text);
    json_t *lists[] = {ka_ncu_read(all), ka_perf_read(all, 1, "/k"), ka_callgrind_read(all, "/k")};
    for (int i = 0; i < KA_COUNT(lists); i++) {
        KA_JSON_EACH (row, lists[i])
            if (!json_is_string(json_object_get(row, "name")))
                abort();
        json_decref(lists[i]);
    }
    ka_text_free(&text);
    return 0;
}
