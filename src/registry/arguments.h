/** A caller's arguments, read against an operator. */
#ifndef KA_REGISTRY_ARGUMENTS_H
#define KA_REGISTRY_ARGUMENTS_H

#include "target/function.h"

typedef struct ka_arguments {
    const ka_parameters *parameters;
    ka_arg args[KA_MAX_ARGS + 1]; /**< all of them, in order, with defaults for those left out */
    bool given[KA_MAX_ARGS];
    bool any_tensor;
    ka_task task; /**< the sizes, attributes, types and shapes, without data */
    bool shaped;  /**< the operator has such a task */
} ka_arguments;

/** Refuses an unknown name, and a value that its argument cannot have. `args` may be NULL. */
ka_code ka_arguments_read(ka_arguments *arguments, const ka_parameters *parameters,
                          const ka_arg *args, ka_error *error);
/** Refuses arguments that no kernel could be called with; otherwise the defaults count as given. */
ka_code ka_arguments_complete(ka_arguments *arguments, ka_error *error);
/** Whether nothing that was given lies outside what the problem's kernel supports. */
bool ka_arguments_suit(const ka_arguments *arguments, const ka_problem *problem);

/** Elements between the tensor's stored rows. */
int64_t ka_arguments_stride(const ka_arguments *arguments, int tensor);

#endif
