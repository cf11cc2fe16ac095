/* Finds and calls admitted kernels. */
#include "registry/arguments.h"
#include "registry/registry.h"

static const ka_backend *built_in(const ka_registry *registry, const char *op)
{
    for (int i = 0; ka_ops[i]; i++)
        if (strcmp(ka_ops[i]->name, op) == 0)
            return &registry->built_in[i];
    return NULL;
}

static const ka_member *member_for(const ka_member *from, const char *op)
{
    while (from && strcmp(from->backend.op, op) != 0)
        from = from->next_best;
    return from;
}

static bool is_built_in(const ka_backend *kernel)
{
    return kernel && strcmp(kernel->name, KA_BUILT_IN_NAME) == 0;
}

/* Walks the operator's members twice, for the candidates and then for the named reference. */
static const ka_backend *next_kernel(const ka_registry *registry, const char *op,
                                     const ka_arguments *arguments, const ka_backend *after)
{
    if (is_built_in(after))
        return NULL;
    const ka_member *last = (const ka_member *)after;
    ka_standing wanted = last && last->standing == KA_TRUSTED ? KA_TRUSTED : KA_ADMITTED;
    for (; wanted <= KA_TRUSTED; wanted++, last = NULL) {
        const ka_member *member = last ? last->next_best : registry->best;
        for (; (member = member_for(member, op)); member = member->next_best)
            if (member->standing == wanted && ka_arguments_suit(arguments, &member->claim.problem))
                return &member->backend;
    }
    return built_in(registry, op);
}

const ka_backend *ka_registry_find(const ka_registry *registry, const char *op, const ka_arg *args,
                                   const ka_backend *after)
{
    if (!registry || !op)
        return NULL;
    const ka_member *any = member_for(registry->best, op);
    ka_arguments arguments;
    if (!any || ka_arguments_read(&arguments, &any->parameters, args, NULL) != KA_OK)
        return is_built_in(after) ? NULL : built_in(registry, op);
    return next_kernel(registry, op, &arguments, after);
}

static ka_code call_in_turn(const ka_registry *registry, const char *op,
                            const ka_parameters *parameters, const ka_arg *args,
                            const ka_backend **used, ka_error *error)
{
    ka_arguments arguments;
    KA_TRY(ka_arguments_read(&arguments, parameters, args, error));
    KA_TRY(ka_arguments_complete(&arguments, error));
    for (const ka_backend *kernel = NULL;
         (kernel = next_kernel(registry, op, &arguments, kernel));) {
        ka_code code = kernel->function(arguments.args, kernel->user);
        if (code == KA_UNSUPPORTED)
            continue;
        *used = kernel;
        return code == KA_OK ? KA_OK
                             : ka_fail(error, code, "%s/%s returned the code %d", op, kernel->name,
                                       (int)code);
    }
    return ka_fail(error, KA_UNSUPPORTED, "no kernel for %s supports this call", op);
}

/* Out of line, so that only an operator with no kernel pays for this much stack. */
__attribute__((noinline)) static ka_code call_unregistered(const ka_registry *registry,
                                                           const char *name, const ka_arg *args,
                                                           const ka_backend **used, ka_error *error)
{
    const ka_op *op;
    ka_signature signature;
    ka_parameters parameters;
    KA_TRY(ka_op_find(name, &op, error));
    KA_TRY(ka_signature_parse(op->signature, &signature, error));
    ka_parameters_init(&parameters, op, &signature);
    return call_in_turn(registry, name, &parameters, args, used, error);
}

ka_code ka_registry_call(const ka_registry *registry, const char *op, const ka_arg *args,
                         const ka_backend **used, ka_error *error)
{
    const ka_backend *unwanted;
    used = used ? used : &unwanted;
    *used = NULL;
    if (!registry || !op)
        return ka_fail(error, KA_INVALID, "the %s is NULL", registry ? "operator" : "registry");
    const ka_member *any = member_for(registry->best, op);
    return any ? call_in_turn(registry, op, &any->parameters, args, used, error)
               : call_unregistered(registry, op, args, used, error);
}
