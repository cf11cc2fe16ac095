/* Describes a kernel and its problem to the Python package. */
#include "target/python.h"

#include "cases/assignment.h"
#include "target/cell.h"
#include "target/outline.h"

#include <ctype.h>
#include <math.h>

/* JSON holds only UTF-8, and a path may be any bytes; so each byte becomes the character of its
 * number, and Python turns it back. */
static json_t *bytes_json(const char *bytes)
{
    if (!bytes)
        return json_null();
    ka_text text = {0};
    for (const unsigned char *at = (const unsigned char *)bytes; *at; at++) {
        const unsigned char pair[] = {0xc0 | *at >> 6, 0x80 | (*at & 0x3f)};
        ka_text_add_bytes(&text, isascii(*at) ? at : pair, isascii(*at) ? 1 : 2);
    }
    json_t *string = json_string(ka_text_string(&text));
    ka_text_free(&text);
    return string;
}

json_t *ka_python_strings(const ka_strings *strings)
{
    json_t *list = json_array();
    for (int i = 0; i < strings->count; i++)
        json_array_append_new(list, bytes_json(strings->items[i]));
    return list;
}

static json_t *dims_json(const ka_signature *signature)
{
    json_t *dims = json_array();
    for (int i = 0; i < signature->dim_count; i++)
        json_array_append_new(dims, json_string(signature->dims[i]));
    return dims;
}

static json_t *outline_json(const ka_op *op, const ka_signature *signature)
{
    json_t *sides[] = {json_array(), json_array()};
    json_t *optional = json_array(), *by_name = json_array(), *attrs = json_array();
    for (int i = 0; i < signature->tensor_count; i++) {
        const ka_tensor_spec *tensor = &signature->tensors[i];
        json_array_append_new(sides[i >= signature->input_count], json_string(tensor->name));
        if (tensor->optional)
            json_array_append_new(optional, json_string(tensor->name));
        if (op && op->by_name >> i & 1)
            json_array_append_new(by_name, json_string(tensor->name));
    }
    for (int i = 0; op && i < ka_op_attr_count(op); i++)
        json_array_append_new(attrs, json_string(op->attrs[i].name));
    return json_pack("{s:o, s:o, s:o, s:o, s:o, s:o}", "inputs", sides[0], "outputs", sides[1],
                     "optional", optional, "dims", dims_json(signature), "attrs", attrs, "by_name",
                     by_name);
}

/* What is wrong with the promised operator is left for ka_problem_init() to say. */
static json_t *forward_outline(const ka_promises *promises)
{
    const char *name = promises->op, *text = promises->signature;
    const ka_op *op = NULL;
    if (name && ka_op_find(name, &op, NULL) == KA_OK)
        text = op->signature;
    ka_signature signature;
    if (!text || ka_signature_parse(text, &signature, NULL) != KA_OK)
        return outline_json(NULL, &(ka_signature){0});
    json_t *outline = outline_json(op, &signature);
    for (int i = 0; i < promises->params.count; i++) {
        char param[KA_NAME_SIZE];
        if (ka_assignment_split(promises->params.items[i], "", param, &text, NULL) == KA_OK)
            json_array_append_new(json_object_get(outline, "attrs"), json_string(param));
    }
    return outline;
}

static json_t *tensor_json(const ka_problem *problem, int index)
{
    const ka_tensor_spec *tensor = &problem->signature.tensors[index];
    json_t *axes = json_array();
    for (int axis = 0; axis < tensor->rank; axis++) {
        int dim = ka_expr_name(&tensor->axes[axis]);
        if (dim < 0 || !problem->dims[dim].rule.batch || !problem->dims[dim].omitted)
            json_array_append_new(axes, json_integer(axis));
    }
    return json_pack("{s:s, s:i, s:s, s:o}", "name", tensor->name, "index", index, "dtype",
                     ka_dtypes[problem->tensors[index].dtype].name, "axes", axes);
}

static json_t *buffers_json(const ka_problem *problem)
{
    static const char *const kinds[] = {
        [KA_ATTR_FLAG] = "flag", [KA_ATTR_INTEGER] = "integer", [KA_ATTR_REAL] = "real"};
    const ka_signature *signature = &problem->signature;
    json_t *sides[] = {json_array(), json_array()}, *attrs = json_object();
    for (int i = 0; i < signature->tensor_count; i++)
        if (problem->tensors[i].present)
            json_array_append_new(sides[i >= signature->input_count], tensor_json(problem, i));
    for (int i = 0; i < problem->attr_count; i++) {
        const ka_attr *attr = &problem->op->attrs[i];
        json_object_set_new(attrs, attr->name, json_string(kinds[attr->kind]));
    }
    return json_pack("{s:o, s:o, s:o, s:o, s:b}", "inputs", sides[0], "outputs", sides[1], "dims",
                     dims_json(signature), "attrs", attrs, "views", problem->views);
}

/* The forward operator's inputs, and those of its attributes that are not left at the default. */
static json_t *definition_json(const ka_problem *problem)
{
    json_t *inputs = json_array(), *attrs = json_array();
    for (int i = 0; i < problem->signature.input_count - 1; i++)
        json_array_append_new(inputs, json_string(problem->signature.tensors[i].name));
    for (int i = 0; i < problem->attr_count; i++)
        if (problem->attrs[i].varies || !isnan(problem->attrs[i].pinned))
            json_array_append_new(attrs, json_string(problem->op->attrs[i].name));
    return json_pack("{s:s, s:o, s:o}", "op", problem->op->forward->name, "inputs", inputs, "attrs",
                     attrs);
}

ka_code ka_python_spec_enclose(json_t *spec, const ka_kernel_cell *cell, int shared_count,
                               ka_error *error)
{
    ka_strings rules = {0};
    ka_cell_add_rules(cell, shared_count, &rules);
    json_t *list = ka_python_strings(&rules);
    bool whole = !rules.failed && json_array_size(list) == (size_t)rules.count;
    ka_strings_free(&rules);
    return json_object_set_new(spec, "cell", list) == 0 && whole ? KA_OK : ka_fail_memory(error);
}

ka_code ka_python_spec(const ka_source *source, const ka_problem *problem, json_t **spec,
                       ka_error *error)
{
    const ka_promises *promises = source->promises;
    *spec = json_pack(
        "{s:o, s:o, s:o, s:o, s:o, s:b, s:o, s:o, s:o, s:o, s:o}", "line",
        bytes_json(source->line ? source->line : ""), "files", ka_python_strings(&source->files),
        "framework", bytes_json(source->framework ? source->framework : "numpy"), "device",
        bytes_json(source->device), "outline", forward_outline(promises), "gradients",
        source->gradients, "problem", bytes_json(source->problem_file), "sizes",
        ka_python_strings(&promises->pins), "dtypes", ka_python_strings(&promises->dtypes),
        "buffers", problem ? buffers_json(problem) : json_null(), "definition",
        source->definition ? definition_json(source->definition) : json_null());
    json_object_set_new(*spec, "writes", ka_python_strings(&promises->writes));
    if (*spec && source->outline)
        json_object_set_new(*spec, "plan", json_copy(source->outline->answer));
    /* A command has no room for what became of the workloads. */
    json_object_del(json_object_get(*spec, "plan"), "judged");
    if (source->makes_inputs)
        json_object_set_new(*spec, "makes_inputs", json_true());
    return *spec ? KA_OK : ka_fail_memory(error);
}
