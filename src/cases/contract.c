#include "cases/contract.h"

bool ka_problem_is_elementwise(const ka_problem *problem)
{
    const ka_signature *signature = &problem->signature;
    bool alike = signature->dim_count == 1;
    for (int i = 0; i < signature->tensor_count; i++)
        alike &= signature->tensors[i].rank == 1 && ka_expr_name(signature->tensors[i].axes) == 0;
    return problem->op->reference ? problem->op->traits & KA_OP_ELEMENTWISE : alike;
}

bool ka_problem_has_f64_output(const ka_problem *problem)
{
    bool found = false;
    for (int i = problem->signature.input_count; i < problem->signature.tensor_count; i++)
        found |= problem->tensors[i].present && problem->tensors[i].dtype == KA_F64;
    return found;
}

/* A reference in long double takes about as long as this, and the plan should know. */
static double wide_flops(const ka_task *task)
{
    return 200 * (double)task->dims[0];
}

ka_code ka_problem_hold_to_ulps(ka_problem *problem, double ulps, ka_error *error)
{
    if (ulps == 0)
        return KA_OK;
    double roundoff = INFINITY;
    for (int i = problem->signature.input_count; i < problem->signature.tensor_count; i++) {
        ka_dtype dtype = problem->tensors[i].dtype;
        if (!problem->tensors[i].present || !ka_dtype_is_real(dtype))
            continue;
        if (ka_dtypes[dtype].narrow)
            return ka_fail(error, KA_INVALID, "--ulp is for f64, f32, f16 and bf16, but %s is %s",
                           problem->signature.tensors[i].name, ka_dtypes[dtype].name);
        roundoff = fmin(roundoff, ka_dtype_roundoff(dtype));
    }
    if (isinf(roundoff) || problem->gradients)
        return ka_fail(error, KA_INVALID, "--ulp is for real outputs, not for %s",
                       problem->gradients ? "autograd's gradients" : "integers");
    problem->ulps = ulps;
    problem->rtol = ulps * roundoff;
    problem->precise.function =
        problem->op->reference ? ka_elementary_find(problem->op->name) : NULL;
    if (!problem->precise.function)
        return KA_OK;
    if (problem->op != &problem->own_op)
        problem->own_op = *problem->op;
    problem->op = &problem->own_op;
    problem->own_op.reference = ka_precise_reference;
    problem->own_op.state = &problem->precise;
    if (ka_problem_has_f64_output(problem))
        problem->own_op.plain_flops = wide_flops;
    problem->own_op.traits |= KA_OP_ANY_FINITE;
    return KA_OK;
}
