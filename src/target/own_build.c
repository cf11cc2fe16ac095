#include "target/own_build.h"

#include "base/process.h"

#include <string.h>

enum { SHOWN_BYTES = 2500 }; /* leaves room in a ka_error for the command and for advice */

/* In a parallel build, the first error may lie far from the end. */
static const char *telling_part(const ka_text *output)
{
    const char *all = ka_text_string(output), *from = strstr(all, "error:");
    if (output->length <= SHOWN_BYTES)
        return all;
    from = from ? from : all + output->length - SHOWN_BYTES / 2;
    for (const char *least = from - ka_min(from - all, SHOWN_BYTES / 2);
         from > least && from[-1] != '\n';)
        from--;
    return from;
}

ka_code ka_own_build_run(const char *command, const char *folder, double timeout_s, ka_error *error)
{
    char *words[] = {"/bin/sh", "-c",           "cd \"$1\" && exec /bin/sh -c \"$2\"",
                     "sh",      (char *)folder, (char *)command,
                     NULL};
    ka_process process = {{words}, .timeout_s = timeout_s};
    ka_code code = ka_process_run(&process, error);
    while (process.output.length && process.output.data[process.output.length - 1] == '\n')
        process.output.data[--process.output.length] = '\0';
    if (code == KA_OK && process.timed_out)
        code =
            ka_fail(error, KA_BUILD, "--build '%.300s' ran for more than %g s", command, timeout_s);
    else if (code == KA_OK && process.status)
        code = ka_fail(error, KA_BUILD, "--build '%.300s' ended with status %d%s%.*s", command,
                       process.status, process.output.length ? ":\n" : "", SHOWN_BYTES,
                       telling_part(&process.output));
    ka_process_free(&process);
    return code;
}
