/* Steps that the registry's tests share. Each fails the test on an error. */
#include "registry/specimens.h"
#include "unit.h"

#define OPTIONS(...) (&(ka_registry_options){sizeof(ka_registry_options), __VA_ARGS__})

static inline void add(ka_registry *registry, ka_backend backend)
{
    ka_error error;
    if (ka_registry_add(registry, &backend, &error) != KA_OK)
        fail_msg("%s", error.message);
}

static inline ka_report *validate(ka_registry *registry, const ka_registry_options *options)
{
    ka_error error;
    ka_report *report;
    if (ka_registry_validate(registry, options, &report, &error) != KA_OK)
        fail_msg("%s", error.message);
    return report;
}

/* The report on one backend, which outlives its registry. */
static inline ka_report *examine(ka_backend backend, const ka_registry_options *options)
{
    ka_registry *registry = ka_registry_new();
    add(registry, backend);
    ka_report *report = validate(registry, options);
    ka_registry_free(registry);
    return report;
}

#define assert_contains(text, part)                                                                \
    do {                                                                                           \
        if (!strstr((text), (part)))                                                               \
            fail_msg("'%s' is not in: %s", (part), (text));                                        \
    } while (0)
