/* A call line of C or C++, built into a shared object. */
#include "target/compile.h"
#include "target/convention.h"
#include "target/guest.h"
#include "target/shim.h"
#include "target/traced.h"

#include <dlfcn.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

typedef struct native {
    ka_kernel kernel;
    void (*run)(ka_frame *frame);
    int64_t (*workspace)(ka_frame *frame);
    int64_t variant;
    ka_watch *watch;          /* NULL if it has no function to watch */
    const unsigned *prepared; /* as KA_SHIM_PREPARED; NULL without a --prepare line */
} native;

typedef struct session {
    ka_frame frame;
    ka_driver *driver;
    int64_t strides[KA_MAX_TENSORS];
    void **pointers;
    int room; /* calls that `pointers` can hold */
    bool started, exhausted;
    const unsigned *prepared;
    bool preparing;
    char *withheld; /* meanwhile, the tensors that --prepare may not see */
} session;

static void describe(session *s, const ka_call *call, int64_t variant)
{
    for (int i = 0; i < call->tensor_count; i++)
        s->strides[i] = ka_buffer_row_stride(&call->buffers[i]);
    s->frame = (ka_frame){
        .dims = call->dims, .strides = s->strides, .attrs = call->attrs, .variant = variant};
}

static bool gather_pointers(session *s)
{
    const ka_driver *driver = s->driver;
    /* Reading a long list of calls again would push the timed data out of the cache. */
    int known = driver->timed && !driver->moves && driver->count <= s->room ? s->room : 0;
    if (driver->count > s->room) {
        free(s->pointers);
        s->pointers = malloc((size_t)driver->count * KA_MAX_BUFFERS * sizeof *s->pointers);
        s->room = s->pointers ? driver->count : 0;
        s->exhausted = !s->pointers;
    }
    for (int call = known; !s->exhausted && call < driver->count; call++)
        for (int i = 0; i < KA_MAX_BUFFERS; i++)
            s->pointers[call * KA_MAX_BUFFERS + i] = driver->calls[call].buffers[i].data;
    s->frame.pointers = s->pointers;
    s->frame.count = driver->count;
    return !s->exhausted;
}

/* Returns the bytes that those tensors take. If there is a copy, it exchanges them for zeros, or
 * puts them back. */
static size_t withhold(const session *s, bool restore)
{
    const ka_call *call = s->driver->calls;
    size_t total = 0;
    for (int i = 0; i < call->tensor_count; i++) {
        const ka_buffer *buffer = &call->buffers[i];
        if (!buffer->data || *s->prepared >> i & 1 || ka_call_owner(call, i) != i)
            continue;
        size_t bytes = (size_t)buffer->region_bytes;
        if (s->withheld && restore) {
            memcpy(buffer->region, s->withheld + total, bytes);
        } else if (s->withheld) {
            memcpy(s->withheld + total, buffer->region, bytes);
            memset(buffer->region, 0, bytes);
        }
        total += bytes;
    }
    return total;
}

/* A probe's tensors may be vast, and its answer is never judged. */
static int begin_preparing(session *s)
{
    if (!s->driver->calls->log) {
        s->withheld = malloc(withhold(s, false) + 1);
        s->exhausted = !s->withheld;
        withhold(s, false);
    }
    s->preparing = !s->exhausted;
    return s->preparing ? KA_STEP_PREPARE : KA_STEP_NONE;
}

static void end_preparing(session *s)
{
    withhold(s, true);
    free(s->withheld);
    s->withheld = NULL;
    s->preparing = false;
}

/* A timing driver asks for the preparation as a batch of its own, since its judge keeps the other
 * inputs out of the worker's reach until then. Any other batch is one call. */
static int next_batch(ka_frame *frame)
{
    session *s = (session *)frame;
    if (s->started)
        s->driver->stop(s->driver, -1);
    s->started = false;
    if (s->preparing)
        end_preparing(s);
    else if (!s->driver->next(s->driver) || !gather_pointers(s))
        return KA_STEP_NONE;
    else if (s->prepared && !s->driver->timed)
        return begin_preparing(s);
    s->started = true;
    s->driver->start(s->driver);
    return s->driver->preparing ? KA_STEP_PREPARE : KA_STEP_CALLS;
}

static ka_ending run(ka_kernel *kernel, ka_driver *driver)
{
    native *self = (native *)kernel;
    session s = {.driver = driver, .prepared = self->prepared};
    describe(&s, driver->calls, self->variant);
    s.frame.next = next_batch;
    /* A second caller would share the record. */
    ka_watch *watch = driver->timed || driver->calls->crew.company ? NULL : self->watch;
    if (watch)
        ka_watch_begin(watch);
    if (gather_pointers(&s))
        self->run(&s.frame);
    if (watch)
        ka_watch_end(watch, driver->breach, driver->caution, KA_REMARK_SIZE);
    /* A line may leave by `return`. */
    if (s.started)
        driver->stop(driver, -1);
    if (s.preparing)
        end_preparing(&s);
    free(s.pointers);
    if (s.exhausted)
        ka_format(driver->message, sizeof driver->message, "out of memory");
    return s.exhausted ? KA_ABORTED : KA_RETURNED;
}

static int64_t workspace_bytes(ka_kernel *kernel, const ka_call *call)
{
    native *self = (native *)kernel;
    session s = {0};
    describe(&s, call, self->variant);
    return self->workspace(&s.frame);
}

/* The library stays loaded: threads that the kernel started may still be running its code. */
static void close_kernel(ka_kernel *kernel)
{
    free(kernel);
}

/* Whether a library of the kernel's defines this, and the worker already has another by that name,
 * as it has expf. The loader would give the kernel the worker's. */
static bool is_hidden(void *library, const char *path, const char *name)
{
    Dl_info about;
    void *own = dlsym(library, name), *first = dlsym(RTLD_DEFAULT, name);
    return own && first && own != first && dladdr(own, &about) &&
           strcmp(about.dli_fname, path) != 0 && !strstr(about.dli_fname, "/libc.so") &&
           !strstr(about.dli_fname, "/libm.so");
}

/* RTLD_DEEPBIND is kept for where it is needed, since it defeats sanitizers and other mallocs. */
static void *open_library(const char *path, const char *line)
{
    void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    ka_strings called = {0};
    bool hidden = false;
    if (library && line)
        ka_line_scan(line, NULL, &called);
    for (int i = 0; i < called.count; i++)
        hidden |= is_hidden(library, path, called.items[i]);
    ka_strings_free(&called);
    if (!hidden)
        return library;
    dlclose(library);
    return dlopen(path, RTLD_NOW | RTLD_LOCAL | RTLD_DEEPBIND);
}

ka_code ka_native_load(char *const *arguments, ka_kernel **kernel, ka_error *error)
{
    void *library = open_library(arguments[0], arguments[1] ? arguments[2] : NULL);
    void *entry = library ? dlsym(library, KA_SHIM_RUN) : NULL;
    if (!entry) {
        /* The loader's message starts with the cache's file, which means nothing to the user. */
        const char *why = dlerror(), *own = why ? strstr(why, arguments[0]) : NULL;
        return ka_fail(error, KA_BUILD, "cannot load the kernel: %s",
                       own   ? own + strlen(arguments[0]) + 2
                       : why ? why
                             : "unknown reason");
    }
    native *self = calloc(1, sizeof *self);
    if (!self)
        return ka_fail_memory(error);
    void *workspace = dlsym(library, KA_SHIM_WORKSPACE);
    const char *note = dlsym(library, KA_SHIM_NOTE);
    memcpy(&self->run, &entry, sizeof entry);
    memcpy(&self->workspace, &workspace, sizeof workspace);
    self->kernel = (ka_kernel){run, workspace ? workspace_bytes : NULL, close_kernel,
                               dlsym(library, KA_SHIM_HAS_SETUP) != NULL};
    self->prepared = dlsym(library, KA_SHIM_PREPARED);
    self->kernel.twin = &self->kernel;
    self->watch = dlsym(library, KA_WATCH_RECORD);
    ka_format(self->kernel.note, sizeof self->kernel.note, "%s", note ? note : "");
    if (arguments[1])
        ka_parse_int(arguments[1], &self->variant);
    *kernel = &self->kernel;
    return KA_OK;
}

static bool claims(const ka_source *source)
{
    (void)source;
    return true;
}

static ka_code survey(const ka_source *source, ka_usage *usage, ka_error *error)
{
    if (!source->line || !source->line[strspn(source->line, " \t\n;")])
        return ka_fail(error, KA_INVALID,
                       "say how to call the kernel, as in --%s 'my_softmax(x, out, M, N)'",
                       source->line_flag);
    ka_shim_names(source, &usage->names);
    usage->has_setup = source->setup || source->prepare;
    usage->has_workspace = source->workspace != NULL;
    return usage->names.failed ? ka_fail_memory(error) : KA_OK;
}

/* With every input it could compute the answer, off the clock. */
static ka_code check_preparing(const ka_source *source, const ka_problem *problem, ka_error *error)
{
    const ka_signature *signature = &problem->signature;
    unsigned named = ka_line_tensors(source->prepare, problem);
    bool all = source->prepare && !source->role;
    for (int i = 0; i < signature->input_count; i++)
        all &= named >> i & 1 || !problem->tensors[i].present;
    if (all)
        return ka_fail(error, KA_INVALID,
                       "--prepare '%.300s' names every input, so it could compute the answer "
                       "untimed. Name only the weights there, and do the rest in the call",
                       source->prepare);
    for (int i = signature->input_count; i < signature->tensor_count; i++)
        if (named >> i & 1)
            return ka_fail(error, KA_INVALID,
                           "--prepare '%.300s' names %s, which only the call may write. Pack into "
                           "'workspace', with --workspace BYTES, or into memory from --setup",
                           source->prepare, signature->tensors[i].name);
    return KA_OK;
}

static ka_code build(const ka_source *source, const ka_problem *problem, ka_target *target,
                     ka_error *error)
{
    KA_TRY(check_preparing(source, problem, error));
    KA_TRY(ka_compile(source, problem, NULL, target, error));
    ka_strings_printf(&target->arguments, "%" PRId64, source->variant);
    ka_strings_add(&target->arguments, source->line);
    return ka_guest_prepare(source, target, error);
}

static ka_code load_on_host(char *const *arguments, ka_kernel **kernel, ka_error *error)
{
    KA_TRY(ka_native_load(arguments, kernel, error));
    return ka_traced_wrap(arguments[0], NULL, kernel, error);
}

const ka_target_kind ka_target_native = {"native", claims, survey, build, load_on_host};
