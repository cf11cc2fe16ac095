/** Between the parts that propose inputs (core.c, proposals.c and real_sizes.c) and the part that
 * chooses among them, lays them out and orders them (plan.c). */
#ifndef KA_CASES_PLANNER_H
#define KA_CASES_PLANNER_H

#include "cases/case.h"
#include "cases/values.h"

typedef enum ka_effort { KA_EFFORT_QUICK, KA_EFFORT_NORMAL, KA_EFFORT_DEEP } ka_effort;

typedef enum ka_treatment {
    KA_TREAT_LAYOUTS, /**< try it in several layouts */
    KA_TREAT_ONCE,    /**< one call, in a layout chosen at random */
    KA_TREAT_DENSE,   /**< one call, with no padding and no views, against the guard pages */
    KA_TREAT_AS_IS,
    KA_TREAT_HISTORY,  /**< call it, then the loudest case there is, then it again */
    KA_TREAT_REFILLED, /**< call it, then again with other values at the same addresses */
} ka_treatment;

typedef enum ka_plan_part {
    KA_PART_CORE,   /**< always runs */
    KA_PART_WANTED, /**< would be in the core, but for the kernels that it might take minutes */
    KA_PART_USUAL,
    KA_PART_REAL,  /**< sizes that people run */
    KA_PART_LARGE, /**< millions of elements */
    KA_PART_COUNT
} ka_plan_part;

/** A case this cheap gets every layout, and a repeat. */
enum { KA_CHEAP_COST = 100000 };
/** One this dear takes a second or more, so a check has only a few. */
enum { KA_VAST_COST = 1000000000 };

/** Inputs worth trying. */
typedef struct ka_proposal {
    ka_case c;
    double rank; /**< up to 1; the lower, the more telling */
    double cost;
    ka_treatment treatment;
    ka_plan_part part;
    int serial;
} ka_proposal;

typedef struct ka_planner {
    const ka_problem *problem;
    ka_effort effort;
    ka_random random;
    ka_plan_part part; /**< of what is being proposed */
    int varying[KA_MAX_DIMS], varying_count;
    const ka_pattern *patterns[KA_MAX_PATTERNS];
    int pattern_count, turn;
    double least_cost, least_plain_cost;
    double usual_cap, giant_cap; /**< on the cost of a case */
    int64_t searched;            /**< changes weighed, to meet the conditions of --where */

    ka_case loudest; /**< large, with large values */
    ka_proposal *proposals;
    int count, capacity;
    bool failed; /**< an allocation did */
} ka_planner;

/** One with no proposals, whose caps the caller sets. */
ka_planner ka_planner_of(const ka_problem *problem, ka_effort effort, uint64_t seed);

void ka_planner_propose_core(ka_planner *p);
void ka_planner_propose(ka_planner *p);
void ka_planner_propose_real_sizes(ka_planner *p);

/** Adds a proposal, unless its cost is negative. */
void ka_planner_keep(ka_planner *p, const ka_case *c, ka_treatment treatment, double rank,
                     double cost);
/** The first pattern that has all of `traits`, or NULL. */
const ka_pattern *ka_planner_pattern(const ka_planner *p, unsigned traits);
/** The next in turn that has them; ordinary values if none has. */
const ka_pattern *ka_planner_next_pattern(ka_planner *p, unsigned traits);
/** For a new size: an exact probe, which shows one lost term at any length, or else plain noise. */
const ka_pattern *ka_planner_probe(ka_planner *p);
/** The dimension along the first input's rows, or else the last that varies; -1 if none does. */
int ka_planner_inner_dim(const ka_planner *p);
/** The case's ka_task_plain_cost(); negative if the kernel has no such case. */
double ka_planner_plain_cost(const ka_planner *p, const ka_case *c);

/** Brings the case's sizes to the nearest supported ones, gives it a seed and, if `vary`,
 * attributes; then cuts dimensions other than `kept` (-1 for none) until it costs at most `cap`.
 * Returns its cost, or a negative number if it cannot be made to fit. */
double ka_planner_settle(ka_planner *planner, ka_case *c, int kept, double cap, bool vary);
/** Leaves the proposals, which are in order of rank, with about 8, 32 or 128 shapes between them,
 * by effort. It may raise the rank of some. */
void ka_planner_limit_shapes(ka_planner *p);

#endif
