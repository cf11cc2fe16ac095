#include "target/warmth.h"

#include "target/cache.h"
#include "target/threads.h"

/* Nothing reads these as it is imported, so each process may have its own. */
static const char *const late_variables[] = {KA_INPUTS_VARIABLE "="};
/* With one of these, OpenMP ties its threads to the cores that the process had when it loaded. */
static const char *const binding_variables[] = {
    "OMP_PROC_BIND=", "OMP_PLACES=", "GOMP_CPU_AFFINITY=", "KMP_AFFINITY="};

static bool starts_with_any(const char *entry, const char *const *starts, int count)
{
    for (int i = 0; i < count; i++)
        if (strncmp(entry, starts[i], strlen(starts[i])) == 0)
            return true;
    return false;
}

const ka_warm_recipe *ka_warmth_recipe(ka_warmth *warmth, const ka_strings *command,
                                       char *const *env)
{
    if (!command->count)
        return NULL;
    ka_strings checking = {0};
    if (!env)
        ka_threads_environment(NULL, 0, true, &checking);
    bool cold = checking.failed || command->failed;
    for (char *const *entry = env ? env : checking.items; !cold && *entry; entry++) {
        cold = starts_with_any(*entry, binding_variables, KA_COUNT(binding_variables));
        if (!starts_with_any(*entry, late_variables, KA_COUNT(late_variables)))
            ka_strings_add(&warmth->env, *entry);
    }
    ka_strings_free(&checking);
    warmth->recipe = ka_warm_recipe_of(command->items, warmth->env.items, env != NULL);
    return cold || warmth->env.failed || !warmth->env.count ? NULL : &warmth->recipe;
}

void ka_warmth_free(ka_warmth *warmth)
{
    ka_strings_free(&warmth->env);
}
