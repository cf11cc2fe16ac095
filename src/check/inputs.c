#include "check/inputs.h"

#include "base/file.h"
#include "formats/tensor_file.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

typedef struct reading {
    const ka_problem *problem;
    ka_tensor_file file;
    ka_saved_tensor *found[KA_MAX_TENSORS];
    ka_error *error;
} reading;

static ka_saved_tensor *find(const ka_tensor_file *file, const char *name)
{
    for (int i = 0; i < file->count; i++)
        if (file->tensors[i].name && strcmp(file->tensors[i].name, name) == 0)
            return &file->tensors[i];
    return NULL;
}

static ka_code refuse_missing(const reading *r, const char *name)
{
    enum { MOST_LISTED = 8 };
    char listed[512] = "";
    ka_suggestion near = {.typed = name};
    for (int i = 0; i < r->file.count && r->file.tensors[i].name; i++) {
        if (i <= MOST_LISTED)
            ka_append(listed, sizeof listed, "%s%.48s", i ? ", " : "",
                      i < MOST_LISTED ? r->file.tensors[i].name : "...");
        ka_suggestion_offer(&near, r->file.tensors[i].name);
    }
    return ka_fail(r->error, KA_INVALID, "it has no tensor called %s (it has %s)%s", name,
                   listed[0] ? listed : "one without a name", ka_suggestion_hint(&near, ""));
}

/* The gradient of an output may be left to be drawn. */
static ka_code find_inputs(reading *r)
{
    const ka_signature *signature = &r->problem->signature;
    for (int i = 0, number = 0; i < signature->input_count; i++) {
        const char *name = signature->tensors[i].name;
        char numbered[16];
        if (!r->problem->tensors[i].present)
            continue;
        ka_format(numbered, sizeof numbered, "arr_%d", number);
        r->found[i] = find(&r->file, name);
        if (!r->found[i])
            r->found[i] =
                number || r->file.tensors->name ? find(&r->file, numbered) : r->file.tensors;
        if (!r->found[i] && !(r->problem->gradients && strncmp(name, "grad_", 5) == 0))
            return refuse_missing(r, name);
        if (r->found[i] && r->found[i]->unreadable)
            return ka_saved_tensor_load(&r->file, r->found[i], r->error);
        number++;
    }
    return KA_OK;
}

/* The array's length along an axis of a tensor of that rank. The first takes in any further leading
 * axes, as the rows of a matrix take in a batch, and those that the array lacks have length 1. */
static int64_t length_along(const ka_array *array, int rank, int axis)
{
    int64_t length = 1;
    int last = array->rank - rank + axis;
    for (int i = axis ? last : 0; i >= 0 && i <= last; i++)
        length *= array->shape[i];
    return length;
}

/* An axis grows with its dimension, so the least size that reaches the length is found by halving.
 */
static void solve(const ka_expr *axis, int64_t length, int64_t *size, const int64_t *dims)
{
    int64_t low = 0, high = KA_LARGEST_SIZE, value;
    while (low < high) {
        *size = low + (high - low) / 2;
        if (ka_expr_value(axis, dims, &value) ? value < length : *size < length)
            low = *size + 1;
        else
            high = *size;
    }
    *size = low;
}

/* Axes that are simply a dimension go first, and then any that have one dimension left. */
static void read_sizes(const reading *r, int64_t *dims)
{
    const ka_signature *signature = &r->problem->signature;
    unsigned known = 0;
    for (int round = 0; round <= signature->dim_count; round++) {
        for (int i = 0; i < signature->input_count; i++) {
            const ka_tensor_spec *spec = &signature->tensors[i];
            for (int axis = 0; r->found[i] && axis < spec->rank; axis++) {
                unsigned unknown = 0;
                for (int dim = 0; dim < signature->dim_count; dim++)
                    unknown |= (unsigned)ka_expr_uses(&spec->axes[axis], dim) << dim & ~known;
                if (__builtin_popcount(unknown) != 1 ||
                    (!round && ka_expr_name(&spec->axes[axis]) < 0))
                    continue;
                solve(&spec->axes[axis], length_along(&r->found[i]->array, spec->rank, axis),
                      &dims[__builtin_ctz(unknown)], dims);
                known |= unknown;
            }
        }
    }
}

static ka_code refuse_shapes(const reading *r, const char *reason)
{
    char shapes[1024] = "", text[KA_SHAPE_TEXT_SIZE];
    for (int i = 0; i < r->problem->signature.input_count; i++)
        if (r->found[i])
            ka_append(shapes, sizeof shapes, "%s%s%s", shapes[0] ? " " : "",
                      r->problem->signature.tensors[i].name,
                      ka_shape_text(text, r->found[i]->array.shape, r->found[i]->array.rank));
    return ka_fail(r->error, KA_INVALID, "the shapes %s do not fit %s%s", shapes,
                   r->problem->op->signature, reason);
}

static bool has_shape(const ka_array *array, const ka_tensor *tensor)
{
    bool same = ka_array_count(array) == tensor->count;
    for (int axis = 0; same && axis < tensor->rank; axis++)
        same = length_along(array, tensor->rank, axis) == tensor->shape[axis];
    return same;
}

/* A real value is rounded to the kernel's type. Any other has to survive the change. */
static ka_code convert(const reading *r, const char *name, const ka_array *array, ka_tensor *tensor)
{
    if (array->dtype == tensor->dtype) {
        ka_array_pack_range(array, 0, tensor->count, tensor->data);
        return KA_OK;
    }
    if (ka_dtypes[array->dtype].block_elements > 1 || ka_dtypes[tensor->dtype].block_elements > 1)
        return ka_fail(r->error, KA_INVALID, "%s is %s, but the kernel takes %s", name,
                       ka_dtypes[array->dtype].name, ka_dtypes[tensor->dtype].name);
    for (int64_t i = 0; i < tensor->count; i++) {
        uint64_t element;
        char text[32];
        ka_array_pack_range(array, i, 1, &element);
        double value = ka_element_load(array->dtype, &element, 0);
        ka_tensor_set(tensor, i, value);
        double stored = ka_tensor_get(tensor, i);
        if (ka_dtype_is_real(tensor->dtype) ? isfinite(value) && !isfinite(stored)
                                            : stored != value)
            return ka_fail(r->error, KA_INVALID, "%s holds %s, which is no value of %s", name,
                           ka_real_text(text, value), ka_dtypes[tensor->dtype].name);
    }
    return KA_OK;
}

static ka_code read_values(reading *r, ka_task *task)
{
    for (int i = 0; i < task->signature->input_count; i++) {
        ka_tensor *tensor = &task->tensors[i];
        if (!r->found[i])
            continue;
        KA_TRY(ka_saved_tensor_load(&r->file, r->found[i], r->error));
        tensor->capacity_bytes = ka_tensor_bytes(tensor);
        if (!(tensor->data = malloc(tensor->capacity_bytes + 1)))
            return ka_fail_memory(r->error);
        KA_TRY(convert(r, task->signature->tensors[i].name, &r->found[i]->array, tensor));
        ka_saved_tensor_unload(r->found[i]);
    }
    return KA_OK;
}

static ka_code read_example(reading *r, ka_example *example)
{
    const ka_problem *problem = r->problem;
    ka_task *task = &example->task;
    if (r->file.format > KA_FILE_SAFETENSORS)
        return ka_fail(r->error, KA_INVALID, "it is not safetensors, npz or npy");
    KA_TRY(find_inputs(r));
    ka_case c = ka_case_plainest(problem);
    c.values = &example->pattern;
    read_sizes(r, c.dims);
    if (!ka_case_shape(problem, &c, task))
        return refuse_shapes(r, ", with the sizes that the call, --set and --dim allow");
    bool whole = true;
    for (int i = 0; i < problem->signature.input_count; i++) {
        if (r->found[i] && !has_shape(&r->found[i]->array, &task->tensors[i]))
            return refuse_shapes(r, "");
        whole &= r->found[i] || !problem->tensors[i].present;
    }
    memcpy(example->dims, task->dims, sizeof example->dims);
    KA_TRY(read_values(r, task));
    /* A built-in reference follows its indices wherever they lead. */
    if (problem->op->reference && whole && !ka_problem_admits(problem, task, true))
        return ka_fail(r->error, KA_INVALID,
                       "its values are outside --range, or are positions that %s does not have",
                       problem->op->name);
    return KA_OK;
}

ka_code ka_inputs_read(ka_problem *problem, const ka_strings *paths, ka_error *error)
{
    if (!paths->count)
        return problem->kept ? ka_fail(error, KA_INVALID, "--keep needs --inputs") : KA_OK;
    if (paths->count > KA_MOST_INPUT_FILES)
        return ka_fail(error, KA_INVALID, "--inputs is given %d times, and the limit is %d",
                       paths->count, KA_MOST_INPUT_FILES);
    if (!(problem->examples = calloc((size_t)paths->count, sizeof *problem->examples)))
        return ka_fail_memory(error);
    for (int i = 0; i < paths->count; i++) {
        ka_example *example = &problem->examples[problem->example_count++];
        ka_format(example->name, sizeof example->name, "given%.0d", i ? i + 1 : 0);
        example->pattern = (ka_pattern){example->name, "the given values", "what real data does"};
        reading r = {problem, .error = error};
        ka_code code = ka_tensor_file_open(&r.file, paths->items[i], &(ka_read_options){0}, error);
        if (code == KA_OK && (code = read_example(&r, example)) != KA_OK)
            ka_error_prefix(error, "--inputs %s", paths->items[i]);
        ka_tensor_file_close(&r.file);
        KA_TRY(code);
    }
    return KA_OK;
}

void ka_inputs_free(ka_problem *problem)
{
    for (int i = 0; i < problem->example_count; i++)
        for (int j = 0; j < KA_MAX_TENSORS; j++)
            free(problem->examples[i].task.tensors[j].data);
    free(problem->examples);
    problem->examples = NULL;
    problem->example_count = 0;
}

ka_code ka_inputs_check(const ka_check_request *request, ka_check_result *result, ka_error *error)
{
    const ka_problem *problem = request->subject.problem;
    if (!problem->example_count || result->failure_count)
        return KA_OK;
    ka_case *cases = calloc((size_t)problem->example_count, sizeof *cases);
    if (!cases)
        return ka_fail_memory(error);
    for (int i = 0; i < problem->example_count; i++) {
        cases[i] = ka_case_plainest(problem);
        memcpy(cases[i].dims, problem->examples[i].dims, sizeof cases[i].dims);
        cases[i].values = &problem->examples[i].pattern;
        cases[i].seed = (uint32_t)request->seed;
    }
    ka_list_source list = ka_list_source_of(cases, problem->example_count);
    ka_check_request unhurried = *request;
    unhurried.budget_s = unhurried.deadline_s = 0;
    ka_check_result more;
    ka_code code = ka_check_run(&unhurried, &list.source, &more, error);
    if (code == KA_OK)
        code = ka_result_merge(result, &more, KA_PASS_INPUTS, error);
    ka_check_result_free(&more);
    free(cases);
    return code;
}
