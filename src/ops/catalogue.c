#include "ops/op.h"

/* One row for each operator, in the order of `kassay ops`. */
#define OPERATORS(ROW)                                                                             \
    ROW(matmul)                                                                                    \
    ROW(softmax)                                                                                   \
    ROW(log_softmax)

#define DECLARE(name) extern const ka_op ka_op_##name;
#define LIST(name) &ka_op_##name,

OPERATORS(DECLARE)

const ka_op *const ka_ops[] = {OPERATORS(LIST) NULL};
