/* An OpenCL launch as it is typed: --call, --global, --local and --workspace, one to a line. */
#include "target/device/opencl_line.h"

#include <stdlib.h>

static void evaluate_all(const ka_cl_launch *launch)
{
    static const ka_call call = {.dims = {3, INT64_MAX}};
    int64_t value;
    for (int i = 0; i < launch->argument_count; i++)
        if (launch->arguments[i].kind == KA_CL_INTEGER)
            ka_cl_evaluate(&launch->arguments[i].integer, &call, &value);
    for (int axis = 0; axis < launch->global.count; axis++)
        ka_cl_evaluate(&launch->global.axes[axis], &call, &value);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static ka_problem problem;
    static ka_cl_line line;
    ka_error error = {0};
    if (ka_op_find("rmsnorm", &problem.op, &error) != KA_OK ||
        ka_signature_parse(problem.op->signature, &problem.signature, &error) != KA_OK)
        abort();
    problem.attr_count = ka_op_attr_count(problem.op);

    char *typed = strndup((const char *)data, size), *rest = typed;
    const char *parts[4];
    for (int i = 0; i < KA_COUNT(parts); i++)
        parts[i] = rest ? strsep(&rest, "\n") : "";
    ka_cl_text text = {"call", parts[0], parts[1], parts[2], parts[3]};
    bool parsed = ka_cl_line_parse(&text, &problem, &line, &error) == KA_OK;
    if (!parsed && !error.message[0])
        abort();
    for (int i = 0; parsed && i < line.count; i++)
        evaluate_all(&line.launches[i]);
    free(typed);
    return 0;
}
