/* Lines of text: a backend's op, dtypes, dims, takes, options and signature, then shapes. */
#include "registry/registry.h"
#include "registry/shapes.h"

#include <stdlib.h>

enum { OP, DTYPES, DIMS, TAKES, OPTIONS, SIGNATURE, SHAPES, LINES };

static ka_code decline(const ka_arg *args, void *user)
{
    (void)args, (void)user;
    return KA_UNSUPPORTED;
}

/* The shapes are only read: running them could take any amount of memory. */
static void read_shapes(const char *shapes, const ka_problem *problem)
{
    for (ka_wish wish; ka_wish_next(&shapes, &wish);) {
        ka_case c;
        bool supported;
        ka_error error = {0};
        ka_code code = ka_wish_read(&wish, problem, &c, &supported, &error);
        if (code != ka_wish_check(&wish, problem->op, NULL) || (code != KA_OK && !error.message[0]))
            abort();
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *text = strndup((const char *)data, size), *rest = text;
    const char *lines[LINES];
    for (int i = 0; i < LINES; i++) {
        lines[i] = strsep(&rest, "\n");
        lines[i] = lines[i] && *lines[i] ? lines[i] : NULL;
    }
    ka_backend backend = {sizeof backend,
                          lines[OP],
                          "fuzzed",
                          decline,
                          .dtypes = lines[DTYPES],
                          .dims = lines[DIMS],
                          .takes = lines[TAKES],
                          .options = lines[OPTIONS],
                          .signature = lines[SIGNATURE]};
    ka_error error = {0};
    ka_registry *registry = ka_registry_new();
    if (ka_registry_add(registry, &backend, &error) == KA_OK)
        read_shapes(lines[SHAPES], &registry->first_added->claim.problem);
    else if (!error.message[0] || registry->first_added)
        abort();
    ka_registry_free(registry);
    free(text);
    return 0;
}
