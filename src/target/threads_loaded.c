/* Apart from threads.c, so that a program that starts no worker links neither dlopen() nor the
 * cache.
 */
#include "target/loaded.h"
#include "target/threads.h"

#include <dlfcn.h>
#include <string.h>

/* The wheels of NumPy and SciPy rename their own copies of OpenBLAS. */
static const struct {
    const char *name;
    bool wide; /* it takes 64 bits */
} setters[] = {
    {"omp_set_num_threads"},
    {"openblas_set_num_threads"},
    {"openblas_set_num_threads64_"},
    {"scipy_openblas_set_num_threads"},
    {"scipy_openblas_set_num_threads64_"},
    {"MKL_Set_Num_Threads"},
    {"bli_thread_set_num_threads", true},
};

static void set_in(void *library, const char *among, int threads)
{
    for (int i = 0; i < KA_COUNT(setters); i++) {
        void *found = strstr(setters[i].name, among) ? dlsym(library, setters[i].name) : NULL;
        void (*narrow)(int);
        void (*wide)(int64_t);
        memcpy(&narrow, &found, sizeof found);
        memcpy(&wide, &found, sizeof found);
        if (found && setters[i].wide)
            wide(threads);
        else if (found)
            narrow(threads);
    }
}

/* With the setters whose names hold `among`. */
static void set_everywhere(const char *among, int threads)
{
    ka_strings paths = {0};
    ka_loaded_list(&paths);
    for (int i = 0; i < paths.count; i++) {
        void *library = dlopen(paths.items[i], RTLD_LAZY | RTLD_NOLOAD);
        if (library) {
            set_in(library, among, threads);
            dlclose(library);
        }
    }
    ka_strings_free(&paths);
}

void ka_threads_set(int threads)
{
    set_everywhere("", threads);
}

void ka_threads_set_openblas(int threads)
{
    set_everywhere("openblas", threads);
}
