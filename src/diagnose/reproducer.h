/** Runs a kernel again, to learn whether a case fails as a known failure did. */
#ifndef KA_DIAGNOSE_REPRODUCER_H
#define KA_DIAGNOSE_REPRODUCER_H

#include "diagnose/failure.h"
#include "judge/trial.h"

enum { KA_MOST_RECORDED = 256 };

/** What a run leaves for a diagnosis. Its other failures can refute a condition at no cost. */
typedef struct ka_run_record {
    const ka_case *cases; /**< that the trial has run */
    struct {
        int index;
        ka_fault fault;
    } failed[KA_MOST_RECORDED];
    int failed_count;
    double deadline_s; /**< of --budget, by ka_now_s(); 0 for none */
} ka_run_record;

/** Set the first five fields and zero the rest. */
typedef struct ka_reproducer {
    ka_trial *trial;
    ka_failure *failure; /**< each attempt follows its history, and has what else it takes */
    ka_fault fault;      /**< what counts as failing again, with the other faults of its family */
    ka_error *error;
    const ka_run_record *run;

    ka_code code;      /**< once this is an error, no attempt fails */
    ka_finding latest; /**< from the latest attempt */
    double work;       /**< spent so far; zero it for a new allowance */
    int starts;        /**< of new workers, likewise */
    double busy_s;     /**< the kernel's and the user's reference's, in all its attempts */
} ka_reproducer;

/** Runs the history and then the case, and says whether that fails in the same way. */
bool ka_reproducer_fails(ka_reproducer *repro, const ka_case *c);
/** The same for that many seeds in turn, since a case may pass by the luck of its values. Here and
 * below, `variation` may be NULL. */
bool ka_reproducer_can_fail(ka_reproducer *repro, ka_case c, int seeds,
                            const ka_variation *variation);
/** Whether the case is valid, and runs without any fault at all. */
bool ka_reproducer_passes(ka_reproducer *repro, const ka_case *c, const ka_variation *variation);
/** Judges the latest attempt's wrong output again, element by element. If this returns true, free
 * the capture. */
bool ka_reproducer_capture(ka_reproducer *repro, ka_capture *capture);
/** The next case of the run that failed in the same way, from `*at`, which starts at 0; or NULL. */
const ka_case *ka_reproducer_witness(const ka_reproducer *repro, int *at);
/** False once the allowance is spent, so that a lack of evidence is not taken for evidence. */
bool ka_reproducer_is_open(const ka_reproducer *repro);

#endif
