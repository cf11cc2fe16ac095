/** The checks of a plug-in's kernels, for people and for programs. */
#ifndef KA_REPORT_PLUGIN_REPORT_H
#define KA_REPORT_PLUGIN_REPORT_H

#include "plugin/plugin.h"
#include "report/json.h"

/** Why a run without a failure is still no pass; NULL if it has a verdict. */
const char *ka_plugin_obstacle(const ka_plugin_run *run);

void ka_plugin_text(const ka_plugin_run *run, bool colour, ka_text *text);
json_t *ka_plugin_json(const ka_plugin_run *run);

#endif
