/** Judges solutions as they arrive, with all that a batch shares kept from one to the next. */
#ifndef KA_VALIDATE_SERVE_H
#define KA_VALIDATE_SERVE_H

#include "report/json.h"
#include "validate/request.h"

typedef struct ka_service {
    ka_validation run; /**< with no config, folder or report */
    const ka_settings *defaults;
    int input; /**< a file with a request on each line: see order.h */
    /** Given each answer as it is ready; from any thread, but from one at a time. Returns false if
     * nobody is listening any more. */
    bool (*answer)(const json_t *answer);
} ka_service;

/** Returns once the input has ended and each request has its answer. A bad request is no error. */
ka_code ka_serve(const ka_service *service, ka_error *error);

#endif
