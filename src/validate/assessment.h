/** What a bench's points come to, taken together. */
#ifndef KA_VALIDATE_ASSESSMENT_H
#define KA_VALIDATE_ASSESSMENT_H

#include "report/json.h"

/** A new object, as docs/agents.md describes; null unless `bench` has points with a baseline. */
json_t *ka_assess(const json_t *bench);
/** Whether such an object shows a speedup that is surely above `factor`. */
bool ka_assessment_beats(const json_t *assessment, double factor);

#endif
