/* Starts the package in an interpreter that need not have it installed: the library carries its
 * source, and unpacks that into the cache. */
#include "base/digest.h"
#include "base/embedded.h"
#include "base/file.h"
#include "base/process.h"
#include "target/cell.h"
#include "target/imports.h"
#include "target/python.h"
#include "target/warmth.h"

#include <dlfcn.h>
#include <glob.h>
#include <stdlib.h>
#include <unistd.h>

extern const ka_embedded ka_python_files[];

enum { ANSWER_TIMEOUT_S = 600, QUOTED_BYTES = 1500 };

static const char launcher[] =
    "import sys\n"
    "if sys.version_info < (3, 10):\n"
    "    sys.exit('kassay needs Python 3.10 or later; name one with --python')\n"
    "from kassay._worker import main\n"
    "main()\n";

static ka_code unpack_file(const char *folder, const ka_embedded *file, ka_error *error)
{
    char path[PATH_MAX];
    KA_TRY(ka_path_join(path, folder, file->name, error));
    if (access(path, R_OK) == 0)
        return KA_OK;
    char *slash = strrchr(path, '/');
    *slash = '\0';
    KA_TRY(ka_folder_make(path, error));
    *slash = '/';
    return ka_file_write(path, file->bytes, file->size, error);
}

/* The folder is named after its contents, so commands that share the cache write the same bytes. */
static ka_code unpack(char folder[PATH_MAX], ka_error *error)
{
    ka_digest digest;
    char cache[PATH_MAX], key[KA_DIGEST_SIZE], name[32];
    ka_digest_start(&digest);
    ka_digest_add_string(&digest, launcher);
    for (const ka_embedded *file = ka_python_files; file->name; file++) {
        ka_digest_add_string(&digest, file->name);
        ka_digest_add_string(&digest, file->bytes);
    }
    ka_digest_finish(&digest, key);
    ka_format(name, sizeof name, "python-%.20s", key);
    KA_TRY(ka_cache_folder(cache, error));
    KA_TRY(ka_path_join(folder, cache, name, error));
    for (const ka_embedded *file = ka_python_files; file->name; file++)
        KA_TRY(unpack_file(folder, file, error));
    return unpack_file(folder, &(ka_embedded){"__main__.py", launcher, strlen(launcher)}, error);
}

/* The shared library that this code is in; or, since the program links statically, the one that
 * was built or installed with the program. */
static ka_code find_library(char path[PATH_MAX], ka_error *error)
{
    static const char *const places[] = {"libkassay.so", "../lib*/libkassay.so",
                                         "../lib/*/libkassay.so", "../lib*/libkassay.so.*",
                                         "../lib/*/libkassay.so.*"};
    Dl_info about;
    if (dladdr(launcher, &about) && strstr(about.dli_fname, "libkassay.so") &&
        realpath(about.dli_fname, path))
        return KA_OK;

    char self[PATH_MAX];
    ka_own_program(self);
    if (!*self)
        return ka_fail_errno(error, "cannot find the kassay program");
    *strrchr(self, '/') = '\0';
    *path = '\0';
    for (int i = 0; i < KA_COUNT(places) && !*path; i++) {
        ka_text pattern = {0};
        for (const char *at = self; *at; at++)
            ka_text_printf(&pattern, "%s%c", strchr("*?[\\", *at) ? "\\" : "", *at);
        ka_text_printf(&pattern, "/%s", places[i]);
        glob_t found = {0};
        if (glob(ka_text_string(&pattern), 0, NULL, &found) == 0)
            ka_format(path, PATH_MAX, "%s", found.gl_pathv[0]);
        globfree(&found);
        ka_text_free(&pattern);
    }
    if (!*path)
        return ka_fail(error, KA_UNSUPPORTED,
                       "a Python kernel needs libkassay.so, which is neither in %s nor in a lib "
                       "folder beside that",
                       self);
    return KA_OK;
}

/* A file may set a variable, such as JAX_ENABLE_X64, and only then import the framework. */
static bool may_set_variables(const ka_source *source)
{
    ka_strings files = {0};
    for (int i = 0; i < source->files.count; i++)
        ka_strings_add(&files, source->files.items[i]);
    bool found = ka_imports_mention(&files, (const char *const[]){"environ", "putenv", NULL});
    ka_strings_free(&files);
    return found;
}

/* Adds the modules that may be imported before the source's own code runs; none if that code might
 * notice, or if there would be little to gain. */
static void list_warm_modules(const ka_source *source, ka_strings *modules)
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

ka_code ka_python_command(const ka_source *source, const char *question, const json_t *spec,
                          ka_strings *command, ka_strings *warm_command, ka_error *error)
{
    char folder[PATH_MAX], library[PATH_MAX];
    KA_TRY(unpack(folder, error));
    KA_TRY(find_library(library, error));
    const char *python = source->python, *usual = getenv("KASSAY_PYTHON");
    char *text = json_dumps(spec, JSON_COMPACT | JSON_ENSURE_ASCII);
    if (!text)
        return ka_fail_memory(error);
    ka_strings_add(command, python ? python : usual && *usual ? usual : "python3");
    ka_strings_add(command, "-u");
    ka_strings_add(command, folder);
    ka_strings_add(command, question);
    ka_strings_add(command, library);
    ka_strings_add(command, text);
    free(text);
    if (command->failed)
        return ka_fail_memory(error);

    ka_strings modules = {0};
    list_warm_modules(source, &modules);
    const char *const start[] = {command->items[0], "-u", folder, "warm", library};
    for (int i = 0; modules.count && i < KA_COUNT(start); i++)
        ka_strings_add(warm_command, start[i]);
    for (int i = 0; i < modules.count; i++)
        ka_strings_add(warm_command, modules.items[i]);
    ka_strings_free(&modules);
    return KA_OK;
}

static ka_code read_answer(const ka_text *text, json_t **answer, ka_error *error)
{
    *answer = json_loads(ka_text_string(text), 0, NULL);
    const char *complaint = json_string_value(json_object_get(*answer, "error"));
    if (json_is_object(*answer) && !complaint)
        return KA_OK;
    ka_error_set(error, KA_BUILD, "%s", complaint ? complaint : "Python's answer is not JSON");
    json_decref(*answer);
    *answer = NULL;
    return KA_BUILD;
}

static ka_code explain_silence(const ka_process *process, ka_error *error)
{
    const char *said = ka_text_string(&process->errors);
    int64_t end = (int64_t)process->errors.length;
    while (end && said[end - 1] == '\n')
        end--;
    int64_t start = ka_max(end - QUOTED_BYTES, 0);
    return ka_fail(error, KA_BUILD, "%s %s (exit status %d)%s%.*s", process->policy.argv[0],
                   process->timed_out ? "never finished loading the kernel" : "gave no answer",
                   process->status, end ? ":\n" : "", (int)(end - start), said + start);
}

ka_code ka_python_ask(const ka_source *source, const char *question, const json_t *spec,
                      json_t **answer, ka_error *error)
{
    ka_strings command = {0}, warm_command = {0};
    ka_warmth warmth = {0};
    ka_process process = {.separate = true};
    ka_kernel_cell *cell;
    json_t *enclosed = json_copy((json_t *)spec);
    ka_code code = ka_cell_open(source, &cell, error);
    if (code == KA_OK)
        code = ka_python_spec_enclose(enclosed, cell, 0, error);
    if (code == KA_OK) {
        process.timeout_s = ANSWER_TIMEOUT_S + cell->build_timeout_s;
        code = ka_python_command(source, question, enclosed, &command, &warm_command, error);
    }
    json_decref(enclosed);
    process.policy.argv = command.items;
    process.policy.warm = ka_warmth_recipe(&warmth, &warm_command, NULL);
    if (code == KA_OK && (code = ka_process_run(&process, error)) == KA_SYSTEM)
        ka_error_prefix(error, "the kernel needs Python, which --python can name");
    char breach[KA_MESSAGE_SIZE];
    if (code == KA_OK && ka_warden_explain(&cell->warden, breach, sizeof breach))
        code = ka_fail(error, KA_BUILD, "cannot load the kernel: %s", breach);
    ka_cell_close(cell);
    if (code == KA_OK) {
        /* The interpreter's own start-up files may print before the package can stop them. */
        const char *last = strrchr(ka_text_string(&process.output), '\n');
        ka_text line = {0};
        ka_text_add(&line, last ? last : "");
        code = process.status || !last ? explain_silence(&process, error)
                                       : read_answer(&line, answer, error);
        ka_text_free(&line);
    }
    ka_process_free(&process);
    ka_warmth_free(&warmth);
    ka_strings_free(&warm_command);
    ka_strings_free(&command);
    return code;
}

_Thread_local const ka_python_host *ka_python_caller;

ka_code ka_python_ask_host(const char *question, const json_t *spec, json_t **answer,
                           ka_error *error)
{
    *answer = NULL;
    if (!ka_python_caller)
        return KA_OK;
    char *text = json_dumps(spec, JSON_COMPACT | JSON_ENSURE_ASCII);
    if (!text)
        return ka_fail_memory(error);
    ka_text reply = {0};
    ka_python_caller->ask(question, text, &reply);
    ka_code code = reply.length ? read_answer(&reply, answer, error) : KA_OK;
    ka_text_free(&reply);
    free(text);
    return code;
}
