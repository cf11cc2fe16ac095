/** The program of a worker under a runner. kassay carries this as text: see target/guest.h. Its
 * arguments are those of ka_native_load(). */
#include "target/cache.h"
#include "target/compile.h"
#include "target/traced.h"
#include "target/worker.h"
#include "target/worker_batches.h"

#include <unistd.h>

void ka_worker_serve_batches(ka_kernel *kernel, const ka_request *request, ka_outcome *outcome)
{
    (void)kernel, (void)request;
    outcome->ending = KA_ABORTED;
    ka_format(outcome->message, sizeof outcome->message, "a kernel is never timed under a runner");
}

/* A guest's paths need not be the host's. The build has named the libraries that it linked. */
void ka_cache_note_input(const char *path)
{
    (void)path;
}

static ka_code load(char *const *arguments, ka_kernel **kernel, ka_error *error)
{
    KA_TRY(ka_native_load(arguments, kernel, error));
    return ka_traced_wrap(arguments[0], NULL, kernel, error);
}

int main(int count, char **arguments)
{
    if (count < 2 || !ka_worker_begin())
        return 2;
    ka_error error;
    ka_kernel *kernel = NULL;
    ka_traced_ignore_threads();
    ka_code code = ka_target_load(&(ka_target_kind){.load = load}, arguments + 1, &kernel, &error);
    ka_worker_serve(code == KA_OK ? kernel : NULL, error.message);
    _exit(0);
}
