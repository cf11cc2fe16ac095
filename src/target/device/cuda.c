/* A CUDA call line is a native one, built by nvcc with the glue, behind a relay. */
#include "base/file.h"
#include "target/compile.h"
#include "target/device/cuda_device.h"
#include "target/device/relay.h"
#include "target/traced.h"

#include <dlfcn.h>
#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

extern const ka_embedded ka_cuda_glue_files[];

/* What build() hands to load(). The first two are a native kernel's. */
enum { LIBRARY, VARIANT, LINE, ORDINAL, FOLDERS, BARE };

enum { HOPPER = 90, BLACKWELL = 100 };

static bool starts_with(const char *text, const char *start)
{
    return text && strncmp(text, start, strlen(start)) == 0;
}

bool ka_source_includes_cuda(const ka_source *source)
{
    static const char *const starts[] = {"cuda",     "cublas", "cudnn",  "cufft",
                                         "cusparse", "cub/",   "thrust/"};
    bool found = false;
    for (int i = 0; i < source->includes.count; i++) {
        const char *name = source->includes.items[i];
        found |= ka_path_is_among(name, "cu cuh ");
        for (int j = 0; j < KA_COUNT(starts); j++)
            found |= starts_with(name + (*name == '<'), starts[j]);
    }
    return found;
}

/* A baseline may share the candidate's files and options, yet be C. */
static bool claims(const ka_source *source)
{
    const char *device = source->device;
    if ((source->line && strstr(source->line, "<<<")) || ka_source_names_callee(source, "cu cuh "))
        return true;
    if (ka_source_names_callee(source, KA_HOST_SOURCES))
        return source->cc && strstr(source->cc, "nvcc");
    if (device && strcmp(device, "cpu") == 0)
        return false;
    return ka_source_has(source, "cu cuh ") || ka_source_includes_cuda(source) ||
           starts_with(device, "cuda");
}

static ka_code survey(const ka_source *source, ka_usage *usage, ka_error *error)
{
    usage->copies = usage->tensor_cores = true;
    usage->align_bytes = KA_DEVICE_ALIGN_BYTES;
    return ka_target_native.survey(source, usage, error);
}

static bool find_in(const char *folder, size_t length, const char *name, char path[PATH_MAX])
{
    ka_format(path, PATH_MAX, "%.*s/%s", (int)length, folder, name);
    return length && access(path, X_OK) == 0;
}

/* On PATH, or where toolkits are usually installed. */
static bool find_tool(const char *name, char path[PATH_MAX])
{
    const char *folders = getenv("PATH");
    for (size_t length; folders && *folders; folders += length + (folders[length] == ':'))
        if (length = strcspn(folders, ":"), find_in(folders, length, name, path))
            return true;
    const char *homes[] = {getenv("CUDA_HOME"), getenv("CUDA_PATH"), "/usr/local/cuda"};
    char within[64];
    ka_format(within, sizeof within, "bin/%s", name);
    for (int i = 0; i < KA_COUNT(homes); i++)
        if (homes[i] && find_in(homes[i], strlen(homes[i]), within, path))
            return true;
    return false;
}

/* --cc names nvcc itself, or else the host's compiler. `folders` gets those of the toolkit's
 * libraries, as ka_cuda_device_open() takes them. */
static bool choose_compiler(const ka_source *source, ka_cuda_build *cuda, char folders[PATH_MAX])
{
    char path[PATH_MAX];
    bool named = source->cc && strstr(source->cc, "nvcc");
    if (named)
        ka_strings_add_words(&cuda->compiler, source->cc, NULL);
    else if (find_tool("nvcc", path))
        ka_strings_add(&cuda->compiler, path);
    if (!cuda->compiler.count)
        return false;
    if (source->cc && !named)
        ka_strings_printf(&cuda->compiler, "-ccbin=%s", source->cc);

    /* nvcc finds cuBLAS and the rest for linking, but the loader may not. */
    char real[PATH_MAX];
    const char *nvcc = cuda->compiler.items[0];
    if (realpath(strchr(nvcc, '/') || !find_tool(nvcc, path) ? nvcc : path, real)) {
        *strrchr(real, '/') = '\0';
        ka_strings_printf(&cuda->library_folders, "%s/../lib64", real);
        ka_strings_printf(&cuda->library_folders, "%s/../lib", real);
        ka_format(folders, PATH_MAX, "%s/../lib64:%s/../lib:%s/../extras/CUPTI/lib64", real, real,
                  real);
    }
    return true;
}

static bool chooses_architecture(const char *cflags)
{
    static const char *const flags[] = {"-arch", "--gpu-architecture", "-gencode",
                                        "--generate-code"};
    for (int i = 0; cflags && i < KA_COUNT(flags); i++)
        if (strstr(cflags, flags[i]))
            return true;
    return false;
}

/* From Hopper on, a card's own instructions need its "a" target. -arch would also build for the
 * plain one, which refuses them. `capability` is 0 for nvcc's default. */
static ka_code compile(const ka_source *source, const ka_problem *problem, int capability,
                       char folders[PATH_MAX], ka_target *target, ka_error *error)
{
    ka_cuda_build cuda = {.glue = ka_cuda_glue_files};
    ka_code code = KA_OK;
    if (!choose_compiler(source, &cuda, folders))
        code = ka_fail(error, KA_UNSUPPORTED,
                       "a CUDA kernel needs nvcc: put it on PATH, set CUDA_HOME, or name it with "
                       "--cc");
    const char *own = capability >= HOPPER ? "a" : "";
    if (capability && !chooses_architecture(source->cflags))
        ka_strings_printf(&cuda.compiler, "-gencode=arch=compute_%d%s,code=sm_%d%s", capability,
                          own, capability, own);
    if (source->sanitize)
        ka_strings_add(&cuda.compiler, "-lineinfo");
    if (code == KA_OK)
        code = cuda.compiler.failed ? ka_fail_memory(error)
                                    : ka_compile(source, problem, &cuda, target, error);
    ka_strings_free(&cuda.compiler);
    ka_strings_free(&cuda.library_folders);
    return code;
}

/* Without a GPU the kernel is still built, which is as much as such a machine can say about it.
 * It may be meant for any recent card, and an old nvcc knows none of them. */
static ka_code refuse(const ka_source *source, const ka_problem *problem,
                      const ka_inventory *inventory, ka_target *target, ka_error *error)
{
    static const int capabilities[] = {HOPPER, BLACKWELL, 0};
    int attempts = chooses_architecture(source->cflags) ? 1 : KA_COUNT(capabilities);
    char folders[PATH_MAX];
    ka_error why = {0};
    bool built = false;
    for (int i = 0; i < attempts && !built; i++) {
        bool unknown = !i || strstr(why.message, "Unsupported gpu architecture");
        built = compile(source, problem, capabilities[i], folders, target, unknown ? &why : NULL) ==
                KA_OK;
        /* Only the assembler's complaints differ from one card to the next. */
        if (!built && !strstr(why.message, "ptxas") && !strstr(why.message, "Unsupported gpu"))
            break;
    }
    return ka_fail(error, built ? KA_UNSUPPORTED : why.code,
                   "there is no CUDA device, so nothing was run: %s\n%.3400s", inventory->absence,
                   built ? "The kernel compiles and links." : why.message);
}

static ka_code build(const ka_source *source, const ka_problem *problem, ka_target *target,
                     ka_error *error)
{
    ka_inventory inventory;
    ka_inventory_cuda(&inventory);
    if (!inventory.count)
        return refuse(source, problem, &inventory, target, error);
    int ordinal = 0;
    KA_TRY(ka_inventory_pick(&inventory, source->device, &ordinal, error));

    char sanitizer[PATH_MAX], folders[PATH_MAX] = "";
    bool sanitize = source->sanitize;
    if (sanitize && !find_tool("compute-sanitizer", sanitizer))
        return ka_fail(error, KA_UNSUPPORTED,
                       "--sanitize needs compute-sanitizer: put it on PATH, or set CUDA_HOME");
    if (sanitize)
        ka_text_add(&target->sanitizer, sanitizer);
    KA_TRY(compile(source, problem, inventory.devices[ordinal].capability, folders, target, error));

    /* --in-process is how the sanitizer's own runs are made. */
    bool bare = sanitize && source->in_process && !problem->overread_bytes;
    ka_strings_printf(&target->arguments, "%" PRId64, source->variant);
    ka_strings_add(&target->arguments, source->line);
    ka_strings_printf(&target->arguments, "%d", ordinal);
    ka_strings_add(&target->arguments, folders);
    ka_strings_add(&target->arguments, bare ? "bare" : "");
    target->copies = true;
    target->has_store = !bare;
    target->follows_guards = !source->in_process;
    return target->sanitizer.failed ? ka_fail_memory(error) : KA_OK;
}

static ka_code load(char *const *arguments, ka_kernel **kernel, ka_error *error)
{
    ka_kernel *inner = NULL;
    KA_TRY(ka_native_load(arguments, &inner, error));
    void (*attach)(ka_device * device, int ordinal) = NULL;
    void *library = dlopen(arguments[LIBRARY], RTLD_NOW | RTLD_NOLOAD);
    void *entry = library ? dlsym(library, KA_CUDA_ATTACH) : NULL;
    memcpy(&attach, &entry, sizeof entry);
    int64_t ordinal = 0;
    ka_parse_int(arguments[ORDINAL], &ordinal);
    ka_device *device = NULL;
    ka_code code = entry ? ka_cuda_device_open((int)ordinal, arguments[FOLDERS], &device, error)
                         : ka_fail(error, KA_BUILD, "the build exports no " KA_CUDA_ATTACH);
    if (code == KA_OK)
        attach(device, (int)ordinal);
    if (code == KA_OK && device->state) {
        code = ka_fail(error, KA_UNSUPPORTED, "cannot use %s: %s", device->name, device->message);
        device->close(device);
    }
    if (code != KA_OK) {
        inner->close(inner);
        return code;
    }
    *kernel = inner;
    KA_TRY(ka_traced_wrap(arguments[LIBRARY], device, kernel, error));
    if (*kernel != inner)
        return KA_OK;
    if (*arguments[BARE])
        ka_append(inner->note, sizeof inner->note,
                  "with --sanitize --in-process the buffers have no canaries: only "
                  "compute-sanitizer, run around this command, sees a stray access\n");
    return ka_relay_new(inner, device, *arguments[BARE], kernel, error);
}

const ka_target_kind ka_target_cuda = {"cuda", claims, survey, build, load};
