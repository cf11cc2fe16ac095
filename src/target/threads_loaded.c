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

enum { MOST_FOUND = 64 };

/* Searching PyTorch's libraries takes milliseconds, so each is searched once, and stays loaded if
 * it has a setter. A fork of a warm interpreter finds that done. */
static ka_strings searched;
static struct {
    void *function;
    int setter;
} found[MOST_FOUND];
static int found_count;

static void search(const char *path)
{
    void *library = dlopen(path, RTLD_LAZY | RTLD_NOLOAD);
    int before = found_count;
    for (int i = 0; library && i < KA_COUNT(setters) && found_count < MOST_FOUND; i++) {
        void *function = dlsym(library, setters[i].name);
        for (int j = 0; j < found_count; j++)
            function = found[j].function == function ? NULL : function;
        found[found_count].function = function;
        found[found_count].setter = i;
        found_count += function != NULL;
    }
    if (library && found_count == before)
        dlclose(library);
    ka_strings_add(&searched, path);
}

/* With the setters whose names hold `among`. */
static void set_everywhere(const char *among, int threads)
{
    ka_strings paths = {0};
    ka_loaded_list(&paths);
    for (int i = 0; i < paths.count; i++)
        if (!ka_strings_contain(&searched, paths.items[i]))
            search(paths.items[i]);
    ka_strings_free(&paths);
    for (int i = 0; i < found_count; i++) {
        void (*narrow)(int);
        void (*wide)(int64_t);
        memcpy(&narrow, &found[i].function, sizeof narrow);
        memcpy(&wide, &found[i].function, sizeof wide);
        if (!strstr(setters[found[i].setter].name, among))
            continue;
        if (setters[found[i].setter].wide)
            wide(threads);
        else
            narrow(threads);
    }
}

void ka_threads_set(int threads)
{
    set_everywhere("", threads);
}

void ka_threads_set_openblas(int threads)
{
    set_everywhere("openblas", threads);
}
