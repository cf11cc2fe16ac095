/** The shapes that a caller asks for: "matmul M=1 K=4096 N=4096; softmax N=32000". */
#ifndef KA_REGISTRY_SHAPES_H
#define KA_REGISTRY_SHAPES_H

#include "cases/case.h"

/** One entry. */
typedef struct ka_wish {
    char op[64];
    char sizes[512]; /**< what follows the operator's name, trimmed */
    bool too_long;
} ka_wish;

/** Reads the entry at `*text` and steps past it. False at the end, and if `*text` is NULL. */
bool ka_wish_next(const char **text, ka_wish *wish);
/** Refuses sizes that the operator cannot have. */
ka_code ka_wish_check(const ka_wish *wish, const ka_op *op, ka_error *error);
/** Also makes the case. `*supported` says whether the problem's kernel claims it. */
ka_code ka_wish_read(const ka_wish *wish, const ka_problem *problem, ka_case *c, bool *supported,
                     ka_error *error);

#endif
