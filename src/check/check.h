/** One pass of a check: runs a source's cases, then shrinks and diagnoses what failed. */
#ifndef KA_CHECK_CHECK_H
#define KA_CHECK_CHECK_H

#include "check/result.h"
#include "check/source.h"

/** Zero means the default. */
typedef struct ka_check_request {
    ka_subject subject;
    ka_effort effort;
    uint64_t seed;
    double budget_s;
    bool tries_threads; /**< cases that nobody named are followed by those of check/threads.h */
    bool undiagnosed;   /**< it ends at its first failure, which is reported as it was found */
    double deadline_s;  /**< when this pass's share of the budget ends, by ka_now_s() */

    /** Called after each case. Returning false cancels the check. */
    bool (*observe)(void *context, const ka_judged_case *judged);
    void *context;

    /** Called once the result is whole, while the kernel can still be run; `cases` are those that
     * were. It is passed in so that a program that saves nothing links no file formats. */
    ka_code (*follow_up)(const void *owner, ka_trial *trial, const ka_case *cases, int count,
                         ka_check_result *result, ka_error *error);
    const void *owner;
} ka_check_request;

/** Makes a result of one pass. A wrong kernel is KA_OK with failures. A reference that fails is an
 * error, with the status set to KA_STATUS_REFERENCE_ERROR. Free the result whatever this returns.
 */
ka_code ka_check_run(const ka_check_request *request, ka_case_source *source,
                     ka_check_result *result, ka_error *error);

#endif
