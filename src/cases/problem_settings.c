/* Builds a problem from the user's promises and from what the kernel names. */
#include "cases/assignment.h"
#include "cases/contract.h"
#include "cases/gradients.h"
#include "cases/narrow_problem.h"
#include "cases/own_settings.h"
#include "cases/where.h"

#include <math.h>

static ka_code read_op(ka_problem *problem, const ka_promises *promises, ka_error *error)
{
    const char *name = promises->op, *signature = promises->signature;
    if (!name == !signature)
        return ka_fail(error, KA_INVALID,
                       name ? "give --op or --signature, not both"
                            : "say what the kernel computes: --op NAME ('kassay ops' lists them), "
                              "or --signature with --reference");
    problem->own_op = (ka_op){.name = "your operator", .signature = signature};
    if (promises->described)
        problem->own_op = *promises->described;
    problem->op = &problem->own_op;
    if (name)
        KA_TRY(ka_op_find(name, &problem->op, error));
    problem->attr_count = ka_op_attr_count(problem->op);
    ka_code code = ka_signature_parse(problem->op->signature, &problem->signature, error);
    if (code != KA_OK)
        ka_error_prefix(error, "--signature '%s'", problem->op->signature);
    return code;
}

static bool names(const ka_usage *usage, const char *name)
{
    return ka_strings_contain(&usage->names, name);
}

/* A kernel can do without the size of a dimension that indices or offsets point along. */
static bool is_pointed_along(const ka_problem *problem, const char *dim)
{
    for (int i = 0; i < problem->signature.input_count; i++) {
        const ka_input_rule *rule = &problem->op->inputs[i];
        if (rule->dim && rule->kind != KA_INPUT_LENGTH && strcmp(rule->dim, dim) == 0)
            return true;
    }
    return false;
}

static void adopt_names(ka_problem *problem, const ka_usage *usage)
{
    const ka_signature *signature = &problem->signature;
    for (int i = 0; i < signature->tensor_count; i++) {
        const ka_tensor_spec *spec = &signature->tensors[i];
        char stride[KA_NAME_SIZE + 8];
        ka_format(stride, sizeof stride, "%s_stride", spec->name);
        problem->tensors[i].present = !spec->optional || names(usage, spec->name);
        problem->tensors[i].strided = spec->rank >= 2 && names(usage, stride);
        problem->tensors[i].dtype = spec->typed ? spec->dtype : KA_F32;
    }
    for (int i = 0; i < signature->dim_count; i++) {
        ka_dim_rule rule = ka_op_dim_rule(problem->op, signature->dims[i]);
        bool named = names(usage, signature->dims[i]) || (usage->carries_shapes && !rule.batch) ||
                     is_pointed_along(problem, signature->dims[i]);
        int64_t step = ka_max(rule.step, 1);
        problem->dims[i].rule = rule;
        problem->dims[i].divides = rule.divides ? ka_signature_dim(signature, rule.divides) : -1;
        problem->dims[i].omitted = !named && !rule.derived;
        problem->dims[i].follows = !named && rule.divides;
        problem->dims[i].sizes = ka_sizes_only(step);
        if (!problem->dims[i].omitted)
            problem->dims[i].sizes = (ka_sizes){step, KA_LARGEST_SIZE / step * step, step};
    }
    for (int i = 0; i < problem->attr_count; i++) {
        problem->attrs[i].varies = names(usage, problem->op->attrs[i].name);
        problem->attrs[i].pinned = NAN;
    }
}

/* The general type goes in a first pass, so that it never overrides a tensor's own. */
static ka_code read_types(ka_problem *problem, const char *text, bool own, ka_error *error)
{
    for (size_t length; *text; text += length + (text[length] == ',')) {
        char item[2 * KA_NAME_SIZE], name[KA_NAME_SIZE];
        const char *type = item;
        ka_dtype dtype;
        ka_blanks_skip(&text);
        length = strcspn(text, ",");
        ka_format(item, sizeof item, "%.*s", (int)length, text);
        if (!strchr(item, '=') && !own) {
            KA_TRY(ka_dtype_parse(item, &dtype, error));
            KA_TRY(ka_problem_set_general_type(problem, dtype, error));
        } else if (strchr(item, '=') && own) {
            KA_TRY(ka_assignment_split(item, "TENSOR=TYPE", name, &type, error));
            int i = ka_signature_tensor(&problem->signature, name);
            if (i < 0 && problem->gradients)
                i = ka_problem_gradient_of(problem, name);
            if (i < 0)
                return ka_problem_unknown(problem, name, KA_TENSOR_NAMES, error);
            KA_TRY(ka_dtype_parse(type, &dtype, error));
            KA_TRY(ka_problem_set_type(problem, i, dtype, error));
        }
    }
    return KA_OK;
}

static ka_code read_general_type(ka_problem *problem, const char *text, ka_error *error)
{
    return read_types(problem, text, false, error);
}

static ka_code read_own_types(ka_problem *problem, const char *text, ka_error *error)
{
    return read_types(problem, text, true, error);
}

static ka_code state_sizes(ka_problem *problem, int dim, const char *text, ka_error *error)
{
    ka_sizes *sizes = &problem->dims[dim].sizes;
    KA_TRY(ka_sizes_parse(text, sizes, error));
    if (problem->dims[dim].omitted && sizes->least < sizes->most && !problem->carries_shapes)
        return ka_fail(error, KA_INVALID,
                       "the call does not name %s, so the kernel cannot know which size it got",
                       problem->signature.dims[dim]);
    problem->dims[dim].omitted = problem->dims[dim].follows = false;
    return KA_OK;
}

static ka_code read_dim(ka_problem *problem, const char *text, ka_error *error)
{
    char name[KA_NAME_SIZE];
    KA_TRY(ka_assignment_split(text, "NAME=MIN:MAX:STEP or NAME=A,B,C", name, &text, error));
    int dim = ka_signature_dim(&problem->signature, name);
    return dim < 0 ? ka_problem_unknown(problem, name, KA_DIM_NAMES, error)
                   : state_sizes(problem, dim, text, error);
}

static ka_code read_word(const ka_attr *attr, const char *text, double *value, ka_error *error)
{
    char listed[256] = "";
    for (int i = 0; attr->words[i]; i++) {
        if (strcmp(text, attr->words[i]) == 0 || (text[0] == '0' + i && !text[1])) {
            *value = i;
            return KA_OK;
        }
        ka_append(listed, sizeof listed, "%s%s", i ? ", " : "", attr->words[i]);
    }
    return ka_fail(error, KA_INVALID, "%s is one of %s", attr->name, listed);
}

static ka_code read_pin(ka_problem *problem, const char *text, ka_error *error)
{
    char name[KA_NAME_SIZE];
    KA_TRY(ka_assignment_split(text, "NAME=VALUE", name, &text, error));
    int dim = ka_signature_dim(&problem->signature, name), attr = ka_op_attr(problem->op, name);
    if (dim >= 0 && strpbrk(text, ",:"))
        return ka_fail(error, KA_INVALID, "--set pins one value; --dim takes several sizes");
    if (dim >= 0)
        return state_sizes(problem, dim, text, error);
    if (attr < 0)
        return ka_problem_unknown(problem, name, KA_DIM_NAMES | KA_ATTR_NAMES, error);

    problem->attrs[attr].varies = false;
    if (problem->op->attrs[attr].words)
        return read_word(&problem->op->attrs[attr], text, &problem->attrs[attr].pinned, error);
    ka_attr_kind kind = problem->op->attrs[attr].kind;
    double value = strcmp(text, "true") == 0;
    bool word = kind == KA_ATTR_FLAG && (value != 0 || strcmp(text, "false") == 0);
    bool valid = word || (ka_parse_real(text, &value) && isfinite(value));
    if (kind == KA_ATTR_FLAG && !(valid && (value == 0 || value == 1)))
        return ka_fail(error, KA_INVALID, "%s is a flag, so it is 0 or 1", name);
    if (kind == KA_ATTR_INTEGER && !(valid && value == rint(value) && fabs(value) <= 0x1p40))
        return ka_fail(error, KA_INVALID, "%s must be a whole number", name);
    if (!valid)
        return ka_fail(error, KA_INVALID, "%s must be a finite number", name);
    problem->attrs[attr].pinned = value;
    return KA_OK;
}

static ka_code read_range(ka_problem *problem, const char *text, ka_error *error)
{
    char name[KA_NAME_SIZE];
    KA_TRY(ka_assignment_split(text, "TENSOR=LOW:HIGH", name, &text, error));
    int tensor = ka_signature_tensor(&problem->signature, name);
    if (tensor < 0)
        return ka_problem_unknown(problem, name, KA_TENSOR_NAMES, error);
    if (tensor >= problem->signature.input_count)
        return ka_fail(error, KA_INVALID, "%s is an output; only an input has a range", name);
    if (problem->op->inputs[tensor].kind >= KA_INPUT_INDEX)
        return ka_fail(error, KA_INVALID, "%s decides the values of %s", problem->op->name, name);

    ka_range *range = &problem->tensors[tensor].range;
    *range = (ka_range){.set = true, .limits = {-INFINITY, INFINITY}};
    for (int end = 0; end < 2; end++, text++) {
        char *after, closing = end ? '\0' : ':';
        double limit = ka_strtod(text, &after);
        range->open[end] = *text == closing;
        if (after != text && *after == closing && !isnan(limit)) {
            range->limits[end] = limit;
            text = after;
        } else if (*text != closing && (end || strchr(text, ':'))) {
            KA_TRY(ka_expr_parse(&text, ka_problem_find_dim, problem, &range->expressions[end],
                                 error));
        }
        if (*text != closing)
            return ka_fail(error, KA_INVALID, "expected TENSOR=LOW:HIGH");
    }
    if (range->limits[0] > range->limits[1] || range->limits[0] == INFINITY ||
        range->limits[1] == -INFINITY)
        return ka_fail(error, KA_INVALID, "no finite value lies between those limits");
    return KA_OK;
}

static ka_code read_written(ka_problem *problem, const char *name, ka_error *error)
{
    const ka_signature *signature = &problem->signature;
    int tensor = ka_signature_tensor(signature, name);
    /* The gradient of an output is an input of the backward pass alone. */
    if (tensor < 0 && !problem->gradients && strncmp(name, "grad_", 5) == 0 &&
        ka_signature_tensor(signature, name + 5) >= signature->input_count)
        return KA_OK;
    if (tensor < 0)
        return ka_problem_unknown(problem, name, KA_TENSOR_NAMES, error);
    if (tensor >= signature->input_count)
        return ka_fail(error, KA_INVALID, "%s is an output, which is written anyway", name);
    problem->written |= 1U << tensor;
    return KA_OK;
}

static ka_code find_input(const ka_problem *problem, const char *name, int *tensor, ka_error *error)
{
    *tensor = ka_signature_tensor(&problem->signature, name);
    if (*tensor < 0)
        return ka_problem_unknown(problem, name, KA_TENSOR_NAMES, error);
    return *tensor < problem->signature.input_count
               ? KA_OK
               : ka_fail(error, KA_INVALID, "%s is an output, not an input", name);
}

static ka_code read_kept(ka_problem *problem, const char *name, ka_error *error)
{
    int tensor;
    KA_TRY(find_input(problem, name, &tensor, error));
    if (problem->op->reference && problem->op->inputs[tensor].kind >= KA_INPUT_INDEX)
        return ka_fail(error, KA_INVALID, "%s decides the values of %s", problem->op->name, name);
    problem->kept |= 1U << tensor;
    return KA_OK;
}

/* The input stays, but not its gradient among the outputs. */
static ka_code read_constant(ka_problem *problem, const char *name, ka_error *error)
{
    int tensor;
    KA_TRY(find_input(problem, name, &tensor, error));
    if (problem->op->reference || problem->op->forward)
        return ka_fail(error, KA_INVALID, "that is for your own operator, not a built-in one");
    ka_signature *signature = &problem->signature;
    int gradient = problem->gradients ? ka_problem_gradient_of(problem, name) : -1;
    if (gradient < 0)
        return KA_OK;
    size_t later = (size_t)(--signature->tensor_count - gradient);
    memmove(&signature->tensors[gradient], &signature->tensors[gradient + 1],
            later * sizeof *signature->tensors);
    return KA_OK;
}

/* A kernel that carries its shapes returns a NAME_after itself. */
static void find_written(ka_problem *problem, const ka_usage *usage)
{
    for (int i = 0; i < problem->signature.input_count; i++) {
        int after = ka_problem_after(problem, i);
        problem->written |= (unsigned)(after >= 0) << i;
        if (after >= 0 && !usage->carries_shapes &&
            !names(usage, problem->signature.tensors[after].name))
            problem->mirrored |= 1U << i;
    }
}

static ka_code check_mirrors(ka_problem *problem, unsigned *outputs, ka_error *error)
{
    for (int i = 0; i < problem->signature.input_count; i++) {
        if (!(problem->mirrored >> i & 1))
            continue;
        int after = ka_problem_after(problem, i);
        const ka_tensor_spec *input = &problem->signature.tensors[i];
        const ka_tensor_spec *output = &problem->signature.tensors[after];
        if (memcmp(input->axes, output->axes, sizeof input->axes) != 0)
            return ka_fail(error, KA_INVALID, "%s must have the shape of %s", output->name,
                           input->name);
        problem->tensors[after].dtype = problem->tensors[i].dtype;
        problem->tensors[after].present = problem->tensors[i].present;
        *outputs |= 1U << after;
    }
    return KA_OK;
}

/* "16,out=32": for every tensor, and for one. */
static ka_code read_alignments(ka_problem *problem, const char *text, ka_error *error)
{
    for (size_t length;; text += length + 1) {
        char item[2 * KA_NAME_SIZE], name[KA_NAME_SIZE];
        const char *number = item;
        int64_t *bytes = &problem->align_bytes;
        length = strcspn(text, ",");
        ka_format(item, sizeof item, "%.*s", (int)length, text);
        if (strchr(item, '=')) {
            KA_TRY(ka_assignment_split(item, "BYTES or TENSOR=BYTES", name, &number, error));
            int tensor = ka_signature_tensor(&problem->signature, name);
            if (tensor < 0 && problem->gradients)
                tensor = ka_problem_gradient_of(problem, name);
            if (tensor < 0)
                return ka_problem_unknown(problem, name, KA_TENSOR_NAMES, error);
            bytes = &problem->tensors[tensor].align_bytes;
        }
        if (!ka_parse_int(number, bytes) || *bytes < 1 || *bytes > 4096 || *bytes & (*bytes - 1))
            return ka_fail(error, KA_INVALID, "it must be a power of two from 1 to 4096");
        if (!text[length])
            return KA_OK;
    }
}

static ka_code read_each(ka_problem *problem, const char *option, ka_strings texts,
                         ka_code (*read)(ka_problem *problem, const char *text, ka_error *error),
                         ka_error *error)
{
    for (int i = 0; i < texts.count; i++) {
        if (read(problem, texts.items[i], error) != KA_OK) {
            ka_error_prefix(error, "--%s %.300s", option, texts.items[i]);
            return KA_INVALID;
        }
    }
    return KA_OK;
}

/* The ranges come before the sizes, since they may free a dimension that the call does not name. */
static ka_code read_repeated(ka_problem *problem, const ka_promises *promises,
                             const ka_usage *usage, ka_error *error)
{
    KA_TRY(read_each(problem, "dtype", promises->dtypes, read_general_type, error));
    KA_TRY(read_each(problem, "dtype", promises->dtypes, read_own_types, error));
    KA_TRY(read_each(problem, "range", promises->ranges, read_range, error));
    if (problem->declared)
        ka_own_inputs_classify(problem);
    KA_TRY(read_each(problem, "dim", promises->dims, read_dim, error));
    if (!usage->reads_pins)
        KA_TRY(read_each(problem, "set", promises->pins, read_pin, error));
    KA_TRY(read_each(problem, "writes", promises->writes, read_written, error));
    KA_TRY(read_each(problem, "keep", promises->kept, read_kept, error));
    KA_TRY(read_each(problem, "no-grad", promises->constants, read_constant, error));
    KA_TRY(read_each(problem, "where", promises->conditions, ka_where_read, error));
    return read_each(problem, "align", promises->alignments, read_alignments, error);
}

static void choose_arithmetic(ka_problem *problem, const ka_promises *promises)
{
    ka_task task = {.op = problem->op, .signature = &problem->signature};
    for (int i = 0; i < problem->signature.tensor_count; i++)
        task.tensors[i] = (ka_tensor){problem->tensors[i].present, problem->tensors[i].dtype};
    problem->arithmetic = ka_arithmetic_of(&task);

    if (!promises->precision_bits)
        return;
    problem->arithmetic.fp8_cores = promises->precision_is_fp8;
    problem->arithmetic.declared = ldexp(1, -(int)promises->precision_bits);
    if (promises->precision_bits <= 24)
        ka_arithmetic_narrow(&problem->arithmetic, promises->precision_is_f16 ? KA_F16 : KA_F32);
}

static ka_code read_aliasing(ka_problem *problem, const ka_usage *usage, ka_error *error)
{
    int out = problem->signature.input_count;
    const ka_tensor_spec *first = &problem->signature.tensors[0];
    const ka_tensor_spec *output = &problem->signature.tensors[out];
    if (out == 0 || problem->tensors[0].dtype != problem->tensors[out].dtype ||
        memcmp(first->axes, output->axes, sizeof first->axes) != 0)
        return ka_fail(error, KA_INVALID, "--inplace needs %s to have the type and shape of %s",
                       output->name, out ? first->name : "an input");
    bool both = usage->carries_shapes || (names(usage, first->name) && names(usage, output->name));
    problem->aliasing = both ? KA_MAY_ALIAS : KA_ALWAYS_ALIASED;
    problem->tensors[out].present = true;
    problem->tensors[0].align_bytes = problem->tensors[out].align_bytes =
        ka_max(ka_problem_align_bytes(problem, 0), ka_problem_align_bytes(problem, out));
    if (!both)
        problem->tensors[0].strided = problem->tensors[out].strided |= problem->tensors[0].strided;
    return KA_OK;
}

static ka_code check_coverage(ka_problem *problem, const ka_usage *usage, ka_error *error)
{
    const ka_signature *signature = &problem->signature;
    bool any_output = false, any_dim = signature->dim_count == 0;
    unsigned mirrors = 0;
    KA_TRY(check_mirrors(problem, &mirrors, error));
    for (int i = signature->input_count; i < signature->tensor_count; i++) {
        bool named = usage->carries_shapes || mirrors >> i & 1 ||
                     names(usage, signature->tensors[i].name) ||
                     (i == signature->input_count && problem->aliasing == KA_ALWAYS_ALIASED);
        any_output |= named && problem->tensors[i].present;
        if (!named && !signature->tensors[i].optional)
            return ka_fail(error, KA_INVALID,
                           "the call never names the output '%s' of %s (%s); write a returned "
                           "value as '%s[0] = ...', or pass --inplace if the kernel overwrites its "
                           "input",
                           signature->tensors[i].name, problem->op->name, problem->op->signature,
                           signature->tensors[i].name);
    }
    if (!any_output)
        return ka_fail(error, KA_INVALID, "the call names no output of %s (%s)", problem->op->name,
                       problem->op->signature);
    for (int i = 0; i < signature->dim_count; i++)
        any_dim |= !problem->dims[i].omitted && !problem->dims[i].rule.derived;
    if (!any_dim)
        return ka_fail(error, KA_INVALID,
                       "the call names no dimension of %s (%s), so only one element would be "
                       "checked; name the dimensions, or pin them as in --set %s=128",
                       problem->op->name, problem->op->signature,
                       signature->dims[signature->dim_count - 1]);
    return KA_OK;
}

ka_code ka_problem_init(ka_problem *problem, const ka_promises *promises, const ka_usage *usage,
                        ka_error *error)
{
    memset(problem, 0, sizeof *problem);
    problem->align_bytes = ka_max(usage->align_bytes, 1);
    problem->makes_inputs = promises->make_inputs != NULL;
    problem->overread_bytes = promises->overread_bytes;
    problem->zeroed = promises->zeroed;
    problem->nondeterministic = promises->nondeterministic;
    problem->strict = promises->strict;
    problem->exact = promises->exact;
    problem->strict_views = promises->views;
    problem->fixed_tolerance = promises->fixed_tolerance;
    problem->atol = promises->atol;
    problem->rtol = promises->rtol;
    problem->gradients = usage->gradients;
    problem->carries_shapes = usage->carries_shapes;
    problem->views = usage->carries_shapes && !usage->dense;
    problem->compiles_per_shape = usage->compiles_per_shape;
    problem->stretchable =
        !usage->carries_shapes && !usage->copies && !usage->has_setup && !usage->has_workspace;
    problem->has_workspace = usage->has_workspace;
    problem->caveat = usage->caveat;
    KA_TRY(read_op(problem, promises, error));
    problem->declared = promises->signature && !promises->described;
    if (problem->makes_inputs && !problem->declared)
        return ka_fail(error, KA_INVALID,
                       "--make-inputs is for an operator of your own, not for %s",
                       problem->op->name);
    KA_TRY(read_each(problem, "param", promises->params, ka_own_param_read, error));
    KA_TRY(read_each(problem, "offsets", promises->offsets, ka_own_offsets_read, error));
    if (usage->gradients)
        KA_TRY(ka_problem_differentiate(problem, usage, error));
    adopt_names(problem, usage);
    for (int i = 0; promises->described && i < problem->attr_count; i++)
        problem->attrs[i].pinned = problem->attrs[i].varies ? NAN : problem->op->attrs[i].usual;
    KA_TRY(read_repeated(problem, promises, usage, error));
    find_written(problem, usage);
    if (usage->gradients)
        ka_problem_match_gradients(problem);
    KA_TRY(ka_problem_fit_narrow_types(problem, error));
    if (promises->inplace && !usage->gradients)
        KA_TRY(read_aliasing(problem, usage, error));
    KA_TRY(ka_problem_hold_to_ulps(problem, promises->ulps, error));
    choose_arithmetic(problem, promises);
    problem->arithmetic.tensor_cores = usage->tensor_cores;
    problem->arithmetic.keeps_f32 = promises->keeps_f32;
    return check_coverage(problem, usage, error);
}
