/** An operator's tensors, as in "x[M,N] weight?[N] target:i64[M] -> out[M,N/2]". */
#ifndef KA_OPS_SIGNATURE_H
#define KA_OPS_SIGNATURE_H

#include "ops/expr.h"
#include "tensor/dtype.h"

enum { KA_MAX_TENSORS = 16, KA_MAX_DIMS = 12, KA_MAX_ATTRS = 8, KA_MAX_AXES = 6 };

typedef struct ka_tensor_spec {
    char name[KA_NAME_SIZE];
    bool optional; /**< written with '?': absent unless the kernel names it */
    bool typed;    /**< written with a type, which --dtype then leaves alone */
    ka_dtype dtype;
    int rank;
    ka_expr axes[KA_MAX_AXES];
} ka_tensor_spec;

/** Tensors are numbered as written, inputs first; dimensions, in order of first appearance. */
typedef struct ka_signature {
    int tensor_count, input_count, dim_count;
    ka_tensor_spec tensors[KA_MAX_TENSORS];
    char dims[KA_MAX_DIMS][KA_NAME_SIZE];
} ka_signature;

ka_code ka_signature_parse(const char *text, ka_signature *signature, ka_error *error);
/** The index, or -1. */
int ka_signature_tensor(const ka_signature *signature, const char *name);
int ka_signature_dim(const ka_signature *signature, const char *name);

#endif
