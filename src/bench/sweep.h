/** The shapes to time. */
#ifndef KA_BENCH_SWEEP_H
#define KA_BENCH_SWEEP_H

#include "bench/result.h"
#include "check/job.h"

enum { KA_MOST_SHAPES = 256 };

/** Every combination of the listed values; without --sweep, one shape. */
typedef struct ka_sweep {
    int count, shapes;
    struct {
        char name[KA_NAME_SIZE];
        double values[KA_MOST_SHAPES];
        int count;
    } axes[KA_MOST_SWEPT];
} ka_sweep;

ka_code ka_sweep_read(ka_sweep *sweep, const ka_settings *settings, ka_error *error);
/** The value on one axis of shape number `shape`. The last axis moves fastest. */
double ka_sweep_value(const ka_sweep *sweep, int shape, int axis);
/** That shape for the first `sides` of `jobs`, which must all support it. A dimension that nothing
 * settles gets a middling size; or, if `like` is not NULL, the size that it has there. */
ka_code ka_sweep_case(const ka_sweep *sweep, int shape, const ka_job *jobs, int sides,
                      const ka_task *like, ka_case *c, ka_error *error);

#endif
