/** The catalogue of operators, for `kassay ops`. */
#ifndef KA_REPORT_OPS_REPORT_H
#define KA_REPORT_OPS_REPORT_H

#include "ops/op.h"
#include "report/json.h"

/** `ops` is NULL-terminated. `in_full` adds each operator's own inputs and its laws. */
void ka_ops_text(ka_text *text, const ka_op *const *ops, bool in_full, bool colour);
ka_code ka_ops_json(const ka_op *const *ops, json_t **result, ka_error *error);

#endif
