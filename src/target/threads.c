#include "target/threads.h"

#include "cases/case.h"

#include <string.h>
#include <unistd.h>

static const char *const counts[] = {"OMP_NUM_THREADS",   "OPENBLAS_NUM_THREADS",
                                     "BLIS_NUM_THREADS",  "MKL_NUM_THREADS",
                                     "RAYON_NUM_THREADS", "POCL_MAX_PTHREAD_COUNT"};

static const char *const manners[] = {"OMP_DYNAMIC=false", "MKL_DYNAMIC=false",
                                      "OMP_WAIT_POLICY=passive", "KMP_BLOCKTIME=0",
                                      "OPENBLAS_THREAD_TIMEOUT=4"};

/* Each of these would override one of the above. */
static const char *const overriders[] = {
    "OMP_THREAD_LIMIT", "GOMP_SPINCOUNT", "MKL_DOMAIN_NUM_THREADS",
    "BLIS_JC_NT",       "BLIS_PC_NT",     "BLIS_IC_NT",
    "BLIS_JR_NT",       "BLIS_IR_NT"};

static bool same_name(const char *entry, const char *other)
{
    size_t length = strcspn(other, "=");
    return strncmp(entry, other, length) == 0 && entry[length] == '=';
}

void ka_threads_environment(char *const *inherited, int threads, bool checking, ka_strings *env)
{
    for (int i = 0; threads && i < KA_COUNT(counts); i++)
        ka_strings_printf(env, "%s=%d", counts[i], threads);
    /* Numba's is only a ceiling, below which a check sets the count for each call. */
    if (threads)
        ka_strings_printf(env, "NUMBA_NUM_THREADS=%d",
                          checking ? (int)ka_max(threads, KA_MANY_THREADS) : threads);
    for (int i = 0; checking && i < KA_COUNT(manners); i++)
        ka_strings_add(env, manners[i]);
    int own = env->count;
    for (char *const *entry = inherited ? inherited : environ; *entry; entry++) {
        bool replaced = false;
        for (int i = 0; i < own; i++)
            replaced |= same_name(*entry, env->items[i]);
        for (int i = 0; checking && i < KA_COUNT(overriders); i++)
            replaced |= same_name(*entry, overriders[i]);
        if (!replaced)
            ka_strings_add(env, *entry);
    }
}
