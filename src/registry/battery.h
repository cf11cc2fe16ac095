/** The cases that a registry tries at boot. */
#ifndef KA_REGISTRY_BATTERY_H
#define KA_REGISTRY_BATTERY_H

#include "cases/plan.h"

/** A growing list of cases; start from {0}, and free `cases`. Failure is sticky, as in ka_text. */
typedef struct ka_case_list {
    ka_case *cases;
    int count, capacity;
    bool failed;
} ka_case_list;

/** Does nothing if the list has that case, whatever its seed. */
void ka_case_list_add(ka_case_list *list, const ka_case *c);

/** Adds a caller's case; and if the reference would only sample it, an exact probe of every output
 * where the operator has one. */
void ka_battery_add_given(ka_case_list *list, const ka_problem *problem, const ka_case *c);
/** Adds the usual shapes and the ragged ones, each moved to the nearest that is supported. */
void ka_battery_add_shapes(ka_case_list *list, const ka_problem *problem, uint64_t seed);
/** Adds cases for each attribute and layout that the kernel takes, and for telling values: at the
 * sizes of `given`, or if that is NULL at small ragged ones. */
void ka_battery_add_variations(ka_case_list *list, const ka_problem *problem, uint64_t seed,
                               const ka_case *given);

#endif
