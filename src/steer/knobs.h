/** A knob is a number in a case that steering may turn: a dimension, or an attribute. */
#ifndef KA_STEER_KNOBS_H
#define KA_STEER_KNOBS_H

#include "cases/case.h"

enum { KA_MAX_KNOBS = KA_MAX_DIMS + KA_MAX_ATTRS, KA_MOST_CHOICES = KA_MAX_PARAM_VALUES };

typedef struct ka_knob {
    int dim, attr; /**< one of them is -1 */
    bool real;     /**< so it is only ever set to a choice, or to what it is compared with */
    bool minor;    /**< small in practice, as a batch or a filter is */
    double least, most;
    double choices[KA_MOST_CHOICES]; /**< what callers pass for an attribute */
    int choice_count;
} ka_knob;

typedef struct ka_knobs {
    const ka_problem *problem;
    ka_knob items[KA_MAX_KNOBS];
    int count;
} ka_knobs;

/** Those that the problem lets vary. */
void ka_knobs_find(ka_knobs *knobs, const ka_problem *problem);
double ka_knob_get(const ka_knobs *knobs, const ka_case *c, int knob);
/** Sets it to the nearest value that the kernel claims, below if `lean` is negative and otherwise
 * above; and moves other dimensions where the operator or --where ties them to it. */
void ka_knob_set(const ka_knobs *knobs, ka_case *c, int knob, double value, int lean);

/** A case whose dimensions are unequal primes from about `size` up, or else powers of two, as far
 * as the kernel's conditions allow. False if none can be found. */
bool ka_knobs_start(const ka_knobs *knobs, int64_t size, bool aligned, ka_case *c);
/** Whether a dimension is above the largest that the operator thinks worth trying. */
bool ka_knobs_overreach(const ka_knobs *knobs, const ka_case *c);

#endif
