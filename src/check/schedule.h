/** Which cases there is time for. The clock can take nothing from the core without making the
 * pass a partial one. */
#ifndef KA_CHECK_SCHEDULE_H
#define KA_CHECK_SCHEDULE_H

#include "check/source.h"

/** Set the first three fields, and zero the rest. The source may change between cases. */
typedef struct ka_schedule {
    const ka_case_source *source;
    ka_effort effort;
    double deadline_s; /**< by ka_now_s(); 0 for none */

    bool judged, failed; /**< whether any case has been, and has; for the caller to keep */
    double slow_s;       /**< what slow calls outside the core have taken */
    double spent_s, work;
} ka_schedule;

typedef enum ka_turn { KA_TURN_TAKEN, KA_TURN_TOO_SLOW, KA_TURN_OVER_BUDGET } ka_turn;

/** Runs the source's current case as ka_trial_run() does, if `turn` then says so. */
ka_code ka_schedule_run(ka_schedule *schedule, ka_trial *trial, const ka_case *c,
                        const ka_variation *variation, ka_finding *finding, ka_turn *turn,
                        ka_error *error);

#endif
