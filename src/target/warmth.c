#include "target/warmth.h"

#include "base/file.h"
#include "target/cache.h"
#include "target/target.h"
#include "target/threads.h"

#include <unistd.h>

/* A project with more modules than this beside its kernel is taken to set a variable somewhere. */
enum { MOST_SCANNED_FILES = 200 };

/* Nothing reads these as it is imported, so each process may have its own. */
static const char *const late_variables[] = {KA_INPUTS_VARIABLE "="};
/* With one of these, OpenMP ties its threads to the cores that the process had when it loaded. */
static const char *const binding_variables[] = {
    "OMP_PROC_BIND=", "OMP_PLACES=", "GOMP_CPU_AFFINITY=", "KMP_AFFINITY="};

static const char name_characters[] =
    "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_0123456789";

static void add_if_there(const char *folder, const char *ending, ka_strings *files)
{
    char path[PATH_MAX];
    ka_format(path, sizeof path, "%s%s", folder, ending);
    if (access(path, R_OK) == 0 && !ka_strings_contain(files, path))
        ka_strings_add(files, path);
}

/* Adds the modules and packages that a line of `file` may import from beside it, or from beside the
 * kernel's own file, which is `first`. */
static void add_imported(const char *line, const char *file, const char *first, ka_strings *files)
{
    for (const char *end = line + strcspn(line, "\n#"); line < end; line++) {
        size_t length = 0;
        while (line[length] && (strchr(name_characters, line[length]) || line[length] == '.'))
            length++;
        for (int i = 0; length && length < NAME_MAX && i < 2; i++) {
            const char *beside = i ? first : file;
            char path[PATH_MAX];
            size_t folder = (size_t)(ka_path_name(beside) - beside);
            ka_format(path, sizeof path, "%.*s%.*s", (int)folder, beside, (int)length, line);
            for (char *dot = path + folder; (dot = strchr(dot, '.')); *dot = '/') {
                *dot = '\0';
                add_if_there(path, "/__init__.py", files);
            }
            add_if_there(path, ".py", files);
            add_if_there(path, "/__init__.py", files);
        }
        line += length;
    }
}

/* A file may set a variable, such as JAX_ENABLE_X64, and only then import the framework. */
static bool may_set_variables(const ka_source *source)
{
    ka_strings files = {0};
    for (int i = 0; i < source->files.count; i++)
        ka_strings_add(&files, source->files.items[i]);
    bool found = false;
    for (int i = 0; i < files.count && !found; i++) {
        ka_text text = {0};
        ka_file_read(files.items[i], KA_SOURCE_LIMIT_BYTES, &text, NULL);
        const char *line = ka_text_string(&text);
        found = i == MOST_SCANNED_FILES || strstr(line, "environ") || strstr(line, "putenv");
        for (; *line && !found; line += strcspn(line, "\n")) {
            line += strspn(line, " \t\r\n");
            if (strncmp(line, "import ", 7) == 0 || strncmp(line, "from ", 5) == 0)
                add_imported(line, files.items[i], files.items[0], &files);
        }
        ka_text_free(&text);
    }
    found |= files.failed;
    ka_strings_free(&files);
    return found;
}

void ka_warmth_modules(const ka_source *source, ka_strings *modules)
{
    const char *framework = source->framework ? source->framework : "";
    if (source->problem_file) {
        /* A problem's files have always come after PyTorch. The outline and the reference would
         * each import the last, which brings SymPy. */
        ka_strings_add(modules, "kassay._problem_outline");
        ka_strings_add(modules, "kassay._kernelbench");
        ka_strings_add(modules, "kassay._shadow.shadow");
        ka_strings_add(modules, "torch.fx.experimental.symbolic_shapes");
    } else if ((strcmp(framework, "torch") == 0 || strcmp(framework, "jax") == 0) &&
               !may_set_variables(source)) {
        ka_strings_add(modules, framework);
    }
}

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
    warmth->recipe = (ka_warm_recipe){command->items, warmth->env.items, env != NULL};
    return cold || warmth->env.failed ? NULL : &warmth->recipe;
}

void ka_warmth_free(ka_warmth *warmth)
{
    ka_strings_free(&warmth->env);
}
