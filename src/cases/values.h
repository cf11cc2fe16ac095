/** The values that inputs take. */
#ifndef KA_CASES_VALUES_H
#define KA_CASES_VALUES_H

#include "cases/portable.h"
#include "cases/problem.h"

enum { KA_MAX_PATTERNS = 64 };

/** The patterns for every operator, ending at a NULL name. Ordinary values come first. */
extern const ka_pattern ka_patterns[];

/** The operator's own pattern that replaces a general one in that version, or NULL. */
const ka_pattern *ka_pattern_override(const ka_op *op, int generator, const ka_pattern *general);

/** Lists those of that version which suit the problem, general ones first, and returns how many. */
int ka_patterns_in(const ka_problem *problem, int generator,
                   const ka_pattern *list[KA_MAX_PATTERNS]);
/** The first of that list with all these traits, or NULL. */
const ka_pattern *ka_pattern_with(const ka_problem *problem, int generator, unsigned traits);

/** Fills the inputs of a shaped, allocated task from its pattern, key and origin. */
void ka_values_generate(const ka_problem *problem, ka_task *task, const ka_rows *rows,
                        ka_pool *pool);

/** Fills `part` with stretches of rows of one input of a whole task, which needs no data. For each
 * row of the part, `start_of` gives the flat index of its first element in the whole. */
void ka_values_generate_rows(const ka_problem *problem, const ka_task *whole, int index,
                             const ka_tensor *part, int64_t (*start_of)(void *context, int64_t row),
                             void *context, const ka_rows *rows, ka_pool *pool);

/** How a device draws that input, as ka_task_input() numbers them; its fill is 0 if none can. */
ka_recipe ka_values_recipe(const ka_problem *problem, const ka_task *task, int index);
/** The device's twin of a pattern's fill, or KA_FILL_ON_HOST. */
ka_fill ka_pattern_portable_fill(const ka_pattern *pattern);

/** The mixed pattern gives that many rows in a row one kind of values each. */
enum { KA_MIXED_KINDS = 18 };
bool ka_pattern_is_in_mixture(const ka_pattern *pattern);

#endif
