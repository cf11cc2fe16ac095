/** --where: conditions on sizes and attributes. In one, dimension i is name i, and attribute i is
 * name KA_MAX_DIMS + i. */
#ifndef KA_CASES_WHERE_H
#define KA_CASES_WHERE_H

#include "cases/case.h"

ka_code ka_where_read(ka_problem *problem, const char *text, ka_error *error);

/** Moves the case's sizes and attributes, as little as it can, until they meet the conditions; so a
 * case that broke an inequality lands on its edge. The names whose bits are set in `kept` stay.
 * Sizes only fall if `lean` is negative, and only grow if it is positive. It may fail, which
 * ka_case_shape() then shows. Returns how many changes it weighed. */
int ka_where_meet(const ka_problem *problem, ka_case *c, unsigned kept, int lean);
/** The same for a case in which one name has just been set. The others give way to it if they can.
 * If not it moves too, and prefers the direction of `lean`; `strictly`, no size moves against that.
 * If it fails, nothing moves. */
int ka_where_follow(const ka_problem *problem, ka_case *c, int name, int lean, bool strictly);

#endif
