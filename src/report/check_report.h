/** A check's result, for people and for programs. */
#ifndef KA_REPORT_CHECK_REPORT_H
#define KA_REPORT_CHECK_REPORT_H

#include "check/check.h"
#include "report/json.h"

void ka_check_text(const ka_check_result *result, bool colour, ka_text *text);
json_t *ka_check_json(const ka_check_result *result);
/** For a check that ended in an error; it has `status` if the reference was at fault. */
json_t *ka_check_error_json(const ka_check_result *result, const ka_error *error);

#endif
