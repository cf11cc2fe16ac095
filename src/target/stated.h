/** What a problem's own test makes of a solution: see python/kassay/_formats/stated.py. */
#ifndef KA_TARGET_STATED_H
#define KA_TARGET_STATED_H

#include "target/source.h"

#include <jansson.h>

/** `judged` has an object for each workload: its "number", whether kassay "reached" it, and any
 * "fault" with its "message". The solution runs again only if it `can_run`. The caller owns the
 * answer, which has "stated", "workloads" and "trace". */
ka_code ka_stated_ask(const ka_source *solution, json_t *judged, bool can_run, json_t **answer,
                      ka_error *error);

#endif
