/** Whether a record's two timings were declared to be taken alike. */
#ifndef KA_COMPARE_CONTEXT_H
#define KA_COMPARE_CONTEXT_H

#include "compare/record.h"
#include "formats/json_canonical.h"

/** Sets `contexts_match` and `differing_fields`, and adds each objection to `withheld`. `members`
 * are the record's, read by `json`. */
ka_code ka_contexts_judge(const ka_json_reader *json, const ka_json_members *members,
                          ka_record *record, ka_error *error);

#endif
