/* The target kind for Python kernels. */
#include "target/python.h"

#include "base/file.h"
#include "target/cell.h"
#include "target/outline.h"

static bool is_named(const char *setting, const char *name)
{
    return setting && strncmp(setting, name, strlen(name)) == 0;
}

static bool claims(const ka_source *source)
{
    for (int i = 0; i < source->files.count; i++)
        if (ka_path_is_among(source->files.items[i], source->problem_file ? "py json yml " : "py "))
            return true;
    return source->files.count == 0 && source->includes.count == 0 &&
           (source->framework || source->python);
}

static ka_code check_settings(const ka_source *source, ka_error *error)
{
    const char *foreign = source->setup       ? "setup"
                          : source->teardown  ? "teardown"
                          : source->workspace ? "workspace"
                                              : NULL;
    if (foreign && !source->role)
        return ka_fail(error, KA_INVALID, "--%s is for C; a Python kernel does that in its file",
                       foreign);
    if (!source->line || !source->line[strspn(source->line, " \t\n;")])
        return ka_fail(error, KA_INVALID, "say how to call the kernel, as in --%s 'my_softmax(x)'",
                       source->line_flag);
    if (source->gradients && !source->role &&
        (!source->framework || is_named(source->framework, "numpy")))
        return ka_fail(error, KA_INVALID,
                       "NumPy has no autograd; gradients need the framework torch or jax");
    return KA_OK;
}

/* An outline without outputs means an operator that ka_problem_init() is about to refuse. */
static ka_code ask_for_survey(const ka_source *source, json_t **answer, ka_error *error)
{
    json_t *spec;
    KA_TRY(ka_python_spec(source, NULL, &spec, error));
    ka_code code = KA_OK;
    if (json_array_size(json_object_get(json_object_get(spec, "outline"), "outputs"))) {
        code = ka_python_ask_host("survey", spec, answer, error);
        if (code == KA_OK && !*answer)
            code = ka_python_ask(source, "survey", spec, answer, error);
    }
    json_decref(spec);
    return code;
}

static ka_code survey(const ka_source *source, ka_usage *usage, ka_error *error)
{
    KA_TRY(check_settings(source, error));
    json_t *answer = NULL, *name;
    if (source->outline)
        answer = json_incref(json_object_get(source->outline->answer, "survey"));
    else
        KA_TRY(ask_for_survey(source, &answer, error));
    size_t index;
    json_array_foreach (json_object_get(answer, "names"), index, name)
        ka_strings_add(&usage->names, json_is_string(name) ? json_string_value(name) : "");
    bool jax = is_named(source->framework, "jax");
    bool guessed = jax || json_is_true(json_object_get(answer, "compiles"));
    json_decref(answer);

    const ka_strings *dtypes = &source->promises->dtypes;
    if (guessed && dtypes->count && is_named(getenv("TRITON_INTERPRET"), "1") &&
        is_named(dtypes->items[dtypes->count - 1], "bf16"))
        usage->caveat = "Triton's interpreter truncates to bf16 where a GPU rounds, which fails a "
                        "right kernel; without a GPU, check f16 or f32";
    usage->carries_shapes = true;
    usage->compiles_per_shape =
        source->compiles ? is_named(source->compiles, "per-shape") : guessed;
    usage->gradients = source->gradients;
    usage->reads_pins = source->problem_file != NULL;
    usage->dense = jax || usage->reads_pins;
    usage->align_bytes = usage->dense ? 256 : 0;
    usage->copies = usage->tensor_cores = is_named(source->device, "cuda");
    return usage->names.failed ? ka_fail_memory(error) : KA_OK;
}

/* The host runs a callable of its own, unless it answers with a parcel for a worker to unpack. */
static ka_code build(const ka_source *source, const ka_problem *problem, ka_target *target,
                     ka_error *error)
{
    json_t *spec, *answer;
    KA_TRY(ka_python_spec(source, problem, &spec, error));
    const char *framework = json_string_value(json_object_get(spec, "framework"));
    ka_text_printf(&target->toolchain, "Python, %s", framework);
    target->copies = is_named(source->device, "cuda");
    target->shadows = strcmp(framework, "torch") == 0;
    target->has_store = target->copies && target->shadows;
    target->cached = true;
    target->branches = KA_BRANCHES_LIVE;

    ka_code code = ka_python_ask_host("open", spec, &answer, error);
    json_t *handle = json_object_get(answer, "handle");
    if (answer && source->sandbox) {
        code = ka_fail(error, KA_INVALID, "--sandbox needs the kernel's file, and not a callable");
    } else if (handle) {
        code = ka_python_kernel_new(ka_python_caller->step, (int)json_integer_value(handle), true,
                                    &target->kernel, error);
    } else if (code == KA_OK) {
        target->usual_start_s = is_named(framework, "numpy") ? 0.15 : 2;
        target->follows_guards = target->has_store;
        json_object_update(spec, answer);
        target->enters_cell = true;
        code = ka_python_spec_enclose(spec, target->cell, KA_MAX_SHARED_FILES, error);
        if (code == KA_OK)
            code = ka_python_command(source, "serve", spec, &target->command, &target->warm_command,
                                     error);
    }
    json_decref(answer);
    json_decref(spec);
    return code;
}

static ka_code load(char *const *arguments, ka_kernel **kernel, ka_error *error)
{
    (void)arguments;
    (void)kernel;
    return ka_fail(error, KA_UNSUPPORTED, "a Python kernel runs only in an interpreter");
}

const ka_target_kind ka_target_python = {"python", claims, survey, build, load};

void ka_source_define(ka_source *reference, const ka_problem *problem)
{
    reference->definition = problem;
    reference->kind = &ka_target_python;
    reference->line = "PyTorch's definition";
    reference->framework = "torch";
    reference->files = (ka_strings){0};
}
