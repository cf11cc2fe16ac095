/** A check's result, for people and for programs. */
#ifndef KA_REPORT_CHECK_REPORT_H
#define KA_REPORT_CHECK_REPORT_H

#include "check/result.h"
#include "report/json.h"
#include "report/style.h"

void ka_check_text(const ka_check_result *result, bool colour, ka_text *text);
json_t *ka_check_json(const ka_check_result *result);
/** For a check that ended in an error; it has `status` if the reference was at fault. */
json_t *ka_check_error_json(const ka_check_result *result, const ka_error *error);

/** These add a line for each thing that was not covered: by one pass, and by any. `lead` starts
 * each line of a check that is itself part of something. */
void ka_pass_gaps(const ka_pass *pass, ka_effort effort, ka_strings *list);
void ka_check_gaps(const ka_check_result *result, const char *lead, ka_strings *list);

/** What following the kernel's branches left out; what it found, in a line; and both. */
void ka_branches_gaps(const ka_branches *branches, ka_strings *list);
void ka_branches_text(const ka_branches *branches, ka_text *line);
json_t *ka_branches_json(const ka_branches *branches);

/* For other reports too. */
/** Also frees the lines. */
json_t *ka_gaps_json(ka_strings *gaps);
json_t *ka_dims_json(const ka_task *shape);
json_t *ka_attributes_json(const ka_task *shape);
/** An indented label and its value. Prose is wrapped; a command never is. */
void ka_text_add_field(ka_text *text, bool colour, ka_tone tone, const char *label,
                       const char *value, bool wrap);

/* workloads.c: each takes a result's `workloads`, which may be NULL. */
/** Adds its keys to a check's or a bench's JSON. */
void ka_workloads_json(const json_t *workloads, json_t *json);
void ka_workloads_text(const json_t *workloads, bool colour, ka_text *text);
/** Adds a line for each record of --trace. `bench` is the JSON of a timing of them, or NULL. */
void ka_trace_add(const json_t *workloads, const json_t *bench, ka_text *lines);

#endif
