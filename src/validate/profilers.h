/** Reading what profilers write. Each returns a new array of rows, the costliest first, and passes
 * over whatever it does not recognise. `program` is kassay's own file, whose work is left out. */
#ifndef KA_VALIDATE_PROFILERS_H
#define KA_VALIDATE_PROFILERS_H

#include "report/json.h"

/** What to ask Nsight Compute for. */
extern const char ka_ncu_metrics[];

/** From `ncu --csv --print-units base --print-metric-name name`: name, time_s, occupancy, compute
 * and memory, for the last launch of each kernel. */
json_t *ka_ncu_read(const char *csv);
/** From `perf script -F pid,ip,sym,dso`: name and share, outside the process `judge`. */
json_t *ka_perf_read(const char *samples, int64_t judge, const char *program);
/** From callgrind, with names and positions uncompressed: name, share and instructions. */
json_t *ka_callgrind_read(const char *profile, const char *program);

#endif
