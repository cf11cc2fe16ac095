/* GPU MODE's task.yml. */
#include "target/problem_folder.h"

#include <stdlib.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    ka_error error = {0};
    json_t *task = ka_task_parse(size ? (const char *)data : "", size, "task.yml", &error);
    if (!task && !error.message[0])
        abort();
    json_decref(task);
    return 0;
}
