/* A case's text: the generator's version, then NAME=VALUE for dimensions and attributes and
 * KEY:VALUE for the rest, between commas. What is left out is as in ka_case_plainest(). */
#include "cases/case.h"

#include "cases/contract.h"
#include "cases/examples.h"
#include "cases/values.h"
#include "ops/elementwise/functions.h"
#include "ops/law.h"
#include "ops/positions.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

static const char *const kinds[] = {"plain", "echo", "rounding", "stretched", "spread"};
static const char *const poisons[] = {"nan", "large"};

static void list_sizes(const ka_problem *problem, const ka_case *c, const char *between,
                       char *buffer, size_t size)
{
    char real[32];
    for (int i = 0; i < problem->signature.dim_count; i++)
        if (!problem->dims[i].omitted && !problem->dims[i].rule.derived)
            ka_append(buffer, size, "%s%s=%" PRId64, buffer[0] ? between : "",
                      problem->signature.dims[i], c->dims[i]);
    for (int i = 0; i < problem->attr_count; i++)
        if (!isnan(c->attrs[i]))
            ka_append(buffer, size, "%s%s=%s", buffer[0] ? between : "", problem->op->attrs[i].name,
                      ka_real_text(real, c->attrs[i]));
}

/* Where no size has a name, the inputs' shapes say what they are. */
static void list_shapes(const ka_signature *signature, char *buffer, size_t size)
{
    for (int i = 0; !signature->dim_count && i < signature->input_count; i++) {
        const ka_tensor_spec *tensor = &signature->tensors[i];
        ka_append(buffer, size, "%s%s[", i ? " " : "", tensor->name);
        for (int axis = 0; axis < tensor->rank; axis++) {
            int64_t length = 0;
            ka_expr_value(&tensor->axes[axis], NULL, &length);
            ka_append(buffer, size, "%s%" PRId64, axis ? "," : "", length);
        }
        ka_append(buffer, size, "]");
    }
}

void ka_case_describe(const ka_problem *problem, const ka_case *c, char *buffer, size_t size)
{
    buffer[0] = '\0';
    list_shapes(&problem->signature, buffer, size);
    list_sizes(problem, c, " ", buffer, size);
    if (c->config)
        ka_append(buffer, size, "%sconfig=%d", buffer[0] ? " " : "", c->config);
    if (c->threads)
        ka_append(buffer, size, "%sthreads=%d", buffer[0] ? " " : "", c->threads);
}

void ka_case_write(const ka_problem *problem, const ka_case *c, ka_text *text)
{
    char sizes[1280] = "";
    list_sizes(problem, c, ",", sizes, sizeof sizes);
    ka_text_printf(text, "v%d%s%s,values:%s,seed:%" PRIu32, c->generator, sizes[0] ? "," : "",
                   sizes, c->values->name, c->seed);
    if (c->origin)
        ka_text_printf(text, ",origin:%" PRId64, c->origin);
    for (int i = 0; i < problem->signature.tensor_count; i++) {
        const char *name = problem->signature.tensors[i].name;
        const ka_layout *layout = &c->layouts[i];
        if (c->in_order >> i & 1)
            ka_text_printf(text, ",%s.in_order:1", name);
        if (layout->pad)
            ka_text_printf(text, ",%s.pad:%" PRId32, name, layout->pad);
        if (layout->offset_bytes == KA_AT_END)
            ka_text_printf(text, ",%s.offset:end", name);
        else if (layout->offset_bytes)
            ka_text_printf(text, ",%s.offset:%d", name, layout->offset_bytes);
        if (layout->transposed)
            ka_text_printf(text, ",%s.transposed:1", name);
    }
    if (c->even)
        ka_text_add(text, ",even:1");
    if (c->inplace)
        ka_text_add(text, ",inplace:1");
    if (c->poison)
        ka_text_printf(text, ",poison:%s", poisons[c->poison]);
    if (c->repeats)
        ka_text_printf(text, ",repeats:%d", c->repeats);
    if (c->threads)
        ka_text_printf(text, ",threads:%d", c->threads);
    if (c->config)
        ka_text_printf(text, ",config:%d", c->config);
    if (c->two_callers)
        ka_text_add(text, ",callers:2");
    if (c->kind)
        ka_text_printf(text, ",kind:%s", kinds[c->kind]);
    if (c->law)
        ka_text_printf(text, ",law:%s", c->law->name);
}

static bool whole(const char *text, int64_t most, int64_t *value)
{
    return ka_parse_int(text, value) && *value >= 0 && *value <= most;
}

static bool one_of(const char *text, const char *const *choices, int count, int64_t *index)
{
    for (*index = 0; *index < count; ++*index)
        if (strcmp(text, choices[*index]) == 0)
            return true;
    return false;
}

static bool read_size(const ka_problem *problem, const char *name, const char *value, ka_case *c)
{
    int dim = ka_signature_dim(&problem->signature, name), attr = ka_op_attr(problem->op, name);
    if (dim >= 0)
        return whole(value, KA_LARGEST_SIZE, &c->dims[dim]);
    if (attr < 0 || !ka_parse_real(value, &c->attrs[attr]) || !(fabs(c->attrs[attr]) <= 0x1p40))
        return false;
    return problem->op->attrs[attr].kind == KA_ATTR_REAL || c->attrs[attr] == rint(c->attrs[attr]);
}

static bool read_layout(const ka_problem *problem, int tensor, const char *key, const char *value,
                        ka_layout *layout)
{
    int64_t number = KA_AT_END;
    bool rows = problem->signature.tensors[tensor].rank >= 2;
    if (strcmp(key, "pad") == 0 && rows && whole(value, 1 << 24, &number)) {
        layout->pad = (int32_t)number;
        return problem->tensors[tensor].strided || problem->views;
    }
    if (strcmp(key, "offset") == 0 && (strcmp(value, "end") == 0 || whole(value, 4096, &number))) {
        layout->offset_bytes = (int16_t)number;
        return true;
    }
    if (strcmp(key, "transposed") != 0 || !rows || !problem->views || !whole(value, 1, &number))
        return false;
    layout->transposed = number;
    return true;
}

static const ka_pattern *pattern_named(const ka_problem *problem, int generator, const char *name)
{
    const ka_pattern *list[KA_MAX_PATTERNS];
    for (int i = 0, count = ka_patterns_in(problem, generator, list); i < count; i++)
        if (strcmp(list[i]->name, name) == 0)
            return list[i];
    for (int i = 0; i < KA_COUNT(ka_consecutive_patterns) && ka_problem_is_elementwise(problem);
         i++)
        if (strcmp(ka_consecutive_patterns[i].name, name) == 0)
            return &ka_consecutive_patterns[i];
    for (int i = 0; i < problem->example_count; i++)
        if (strcmp(problem->examples[i].name, name) == 0)
            return &problem->examples[i].pattern;
    return NULL;
}

static bool read_setting(const ka_problem *problem, char *key, const char *value, ka_case *c)
{
    int64_t number = 0;
    char *dot = strchr(key, '.');
    if (dot) {
        *dot = '\0';
        int tensor = ka_signature_tensor(&problem->signature, key);
        if (tensor >= 0 && strcmp(dot + 1, "in_order") == 0) {
            c->in_order |= 1U << tensor;
            return ka_input_is_positions(&problem->op->inputs[tensor]) && strcmp(value, "1") == 0;
        }
        return tensor >= 0 && read_layout(problem, tensor, dot + 1, value, &c->layouts[tensor]);
    }
    if (strcmp(key, "values") == 0)
        return (c->values = pattern_named(problem, c->generator, value)) != NULL;
    if (strcmp(key, "origin") == 0)
        return whole(value, KA_LARGEST_SIZE, &c->origin);
    if (strcmp(key, "law") == 0) {
        for (const ka_law *law = problem->op->laws; law && law->name; law++)
            if (strcmp(law->name, value) == 0)
                c->law = law;
        return c->law != NULL;
    }
    if (strcmp(key, "seed") == 0 && whole(value, UINT32_MAX, &number))
        c->seed = (uint32_t)number;
    else if (strcmp(key, "inplace") == 0 && problem->aliasing && strcmp(value, "1") == 0)
        c->inplace = true;
    else if (strcmp(key, "even") == 0 && strcmp(value, "1") == 0)
        c->even = true;
    else if (strcmp(key, "repeats") == 0 && whole(value, 1000000, &number))
        c->repeats = (int)number;
    else if (strcmp(key, "threads") == 0 && whole(value, KA_MOST_THREADS, &number))
        c->threads = (int)number;
    else if (strcmp(key, "config") == 0 && whole(value, KA_MOST_CONFIGS, &number))
        c->config = (int)number;
    else if (strcmp(key, "callers") == 0 && strcmp(value, "2") == 0)
        c->two_callers = true;
    else if (strcmp(key, "poison") == 0 && one_of(value, poisons, KA_COUNT(poisons), &number))
        c->poison = (ka_poison)number;
    else if (strcmp(key, "kind") == 0 && one_of(value, kinds, KA_COUNT(kinds), &number))
        c->kind = (ka_case_kind)number;
    else
        return false;
    return true;
}

static ka_code read_version(const char *text, size_t length, ka_case *c, ka_error *error)
{
    if (text[0] != 'v' || length < 2 || text[1] == '0' ||
        strspn(text + 1, "0123456789") != length - 1)
        return ka_fail(
            error, KA_INVALID,
            "the case '%s' does not start with the version of its generator, such as v%d", text,
            KA_GENERATOR_VERSION);
    long version = strtol(text + 1, NULL, 10);
    if (version > KA_GENERATOR_VERSION)
        return ka_fail(error, KA_INVALID,
                       "the case '%s' needs a newer kassay: this one generates values up to v%d",
                       text, KA_GENERATOR_VERSION);
    c->generator = (int)version;
    return KA_OK;
}

ka_code ka_case_parse(const ka_problem *problem, const char *text, ka_case *c, ka_error *error)
{
    char item[128];
    *c = ka_case_plainest(problem);
    size_t length = strcspn(text, ",");
    KA_TRY(read_version(text, length, c, error));

    for (const char *at = text + length; *at; at += length) {
        length = strcspn(++at, ",");
        ka_format(item, sizeof item, "%.*s", (int)ka_min((int64_t)length, sizeof item), at);
        char *value = item + strcspn(item, "=:"), sign = *value;
        if (sign)
            *value++ = '\0';
        if (length >= sizeof item || !(sign == '=' ? read_size(problem, item, value, c)
                                                   : read_setting(problem, item, value, c)))
            return ka_fail(error, KA_INVALID,
                           "'%.*s' in the case '%s' does not fit %s as it is called", (int)length,
                           at, text, problem->op->name);
    }
    ka_task task = {0};
    if (!ka_case_shape(problem, c, &task))
        return ka_fail(error, KA_INVALID,
                       "the case '%s' has sizes or attributes that %s, or the call and its --set "
                       "and --dim, rule out",
                       text, problem->op->name);
    return KA_OK;
}
