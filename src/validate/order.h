/** One request to `kassay serve`: a JSON object with a kernel's keys, as in kassay.yaml, and a few
 * of its own. */
#ifndef KA_VALIDATE_ORDER_H
#define KA_VALIDATE_ORDER_H

#include "report/json.h"
#include "validate/config.h"

enum { KA_REQUEST_LIMIT_BYTES = 16 << 20 };

/** The strings are borrowed from `json`, and NULL if they were not given. */
typedef struct ka_grading_order {
    json_t *json;
    ka_entry entry;
    const char *code, *filename, *problem_code; /**< sources that come in the request itself */
    bool bench, diagnose;
} ka_grading_order;

/** Set `bench` and `diagnose` to their defaults and zero the rest. The entry gets each of
 * `defaults` that the request has no key for. Free the order whatever this returns. */
ka_code ka_grading_order_read(ka_grading_order *order, const char *line, size_t length,
                              const ka_settings *defaults, ka_error *error);
void ka_grading_order_free(ka_grading_order *order);

#endif
