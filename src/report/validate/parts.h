/** What the forms of a validation's report share. */
#ifndef KA_REPORT_VALIDATE_PARTS_H
#define KA_REPORT_VALIDATE_PARTS_H

#include "report/document/document.h"
#include "report/units.h"
#include "report/validate/report.h"

/* words.c */
typedef struct ka_line {
    char text[400];
} ka_line;

/** "candidate" and "baseline", as a point's keys. */
extern const char *const ka_validation_sides[2];

/** The first line of what printf would write, cut at a character's end if it is long. */
ka_line ka_line_of(const char *format, ...) KA_PRINTF(1);
/** A verdict, a speed or a stage's result, in words and with its mood. */
ka_phrase ka_phrase_of(const char *keyword);
/** One sentence for the whole run. */
ka_line ka_validation_headline(const json_t *report);
/** The kernel's verdict for ka_phrase_of(), with a partial pass told apart. */
const char *ka_kernel_keyword(const json_t *kernel);
/** Reports list the kernels that need attention first, then those that a revision's comparison
 * found changed, and then the rest. */
enum { KA_RANKS = 3 };
int ka_kernel_rank(const json_t *kernel);
/** What its bench says of its --baseline-rev; NULL or null without one. */
const json_t *ka_kernel_revision(const json_t *kernel);
/** Why a kernel did not pass, or else how it did. */
ka_line ka_kernel_remark(const json_t *kernel);
/** "M=64 N=256". */
ka_line ka_sizes_line(const json_t *dims);
/** The value of a dimension or an attribute at a point. */
double ka_point_value(const json_t *point, const char *name);
/** Its sizes, and the attributes that its bench sweeps. */
ka_line ka_point_line(const json_t *bench, const json_t *point);
/** For anything with "speedup" and "interval". */
ka_word ka_speedup_word(const json_t *estimate);
/** Those of its check, or else of its bench. */
const json_t *ka_kernel_failures(const json_t *kernel);
/** Whether it passed its check, and then could not be timed. */
bool ka_kernel_bench_erred(const json_t *kernel);
/** Why its check or bench could not judge, or "". */
const char *ka_kernel_error(const json_t *kernel);
/** Adds a failure's replay, as a command for the folder in which kassay was started. */
void ka_validation_add_replay(ka_text *text, const json_t *report, const json_t *failure);
/** The last run of the "style" or the "test" command; NULL if there was none. */
const json_t *ka_validation_last_command(const json_t *report, const char *stage);

/* plots.c */
enum { KA_PLOT_KINDS = 4 };
/** "time", "speedup", "memory" and "roofline". */
extern const char *const ka_plot_names[KA_PLOT_KINDS];
/** False, adding nothing, if the kernel lacks the figures for it. */
bool ka_plot_draw(ka_text *svg, const json_t *kernel, int kind);
/** Where that plot is saved, from the report's folder. `index` is the kernel's place. */
ka_line ka_plot_path(const json_t *kernel, size_t index, int kind);

/* document.c and kernel.c */
typedef struct ka_writer {
    const ka_dialect *as;
    ka_text *text;
    const json_t *report;
} ka_writer;

/** Says that there are `count` more of `what`, unless there are none. */
void ka_write_omission(const ka_writer *w, size_t count, const char *what);
void ka_write_kernel(const ka_writer *w, const json_t *kernel, size_t index, bool open);

/* shares.c. Each gives nothing where the headline has said it all. */
ka_line ka_factors_line(const json_t *report);
ka_line ka_pass_at_k_line(const json_t *report);
void ka_write_shares(const ka_writer *w);

void ka_validation_markdown(ka_text *text, const json_t *report);
void ka_validation_html(ka_text *text, const json_t *report);
void ka_validation_junit(ka_text *text, const json_t *report);
/** A row for each kernel. */
void ka_validation_kernels_csv(ka_text *text, const json_t *report);
/** A row for each measurement, in the columns of `kassay bench --csv`. */
void ka_validation_benchmarks_csv(ka_text *text, const json_t *report);

#endif
