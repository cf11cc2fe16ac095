/** In a batch, a problem's own code answers each question once, for all of its solutions: what the
 * problem's outline is, what the reference makes of a case, and what its replays then allow. The
 * answers are kept on a shelf of the depot (base/depot.h), which only judges hold. Outside a batch
 * none of this does anything. */
#ifndef KA_TARGET_MEMO_H
#define KA_TARGET_MEMO_H

#include "target/runner.h"

#include <jansson.h>

/** As ka_python_ask(). An earlier solution's outline goes along as the plan's "known". */
ka_code ka_memo_ask_outline(const ka_source *source, const json_t *spec, json_t **answer,
                            ka_error *error);

/** Stands in for the runner's worker, which then starts only if it is asked something new. The
 * source must be a problem's own; for a source with no problem this does nothing. */
void ka_memo_attach(ka_runner *runner, const ka_source *source, const ka_problem *problem,
                    uint64_t seed);
/** Safe on a runner that has none. */
void ka_memo_detach(ka_runner *runner);

#endif
