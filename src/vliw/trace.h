/** A run in Chrome's trace event format, where one cycle is one microsecond. */
#ifndef KA_VLIW_TRACE_H
#define KA_VLIW_TRACE_H

#include "vliw/analysis.h"

#include <stdio.h>

/* Both take a finished analysis that kept its values. */
/** The caller checks the stream for errors. */
ka_code ka_vliw_trace_write(const ka_vliw_analysis *analysis, FILE *stream, ka_error *error);
ka_code ka_vliw_trace_save(const ka_vliw_analysis *analysis, const char *path, ka_error *error);

#endif
