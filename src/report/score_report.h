/** The result of `kassay score`. */
#ifndef KA_REPORT_SCORE_REPORT_H
#define KA_REPORT_SCORE_REPORT_H

#include "report/json.h"
#include "score/score.h"

void ka_score_text(ka_text *text, const ka_score *score, bool colour);
json_t *ka_score_json(const ka_score *score);

#endif
