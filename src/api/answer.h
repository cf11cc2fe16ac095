/** What the one-line tests share. */
#ifndef KA_API_ANSWER_H
#define KA_API_ANSWER_H

#include "check/job.h"

/** The answer when kassay could not judge. */
ka_answer ka_answer_error(ka_code code, const ka_error *error);
/** Takes the verdict of a finished check. */
ka_answer ka_answer_check(const ka_check_result *result);

/** Adds the operator and a caller's options, which may only be those in `settings->groups`. */
ka_code ka_test_read_options(ka_settings *settings, const char *op, const char *options,
                             ka_error *error);
/** Makes the function the job's candidate, to be checked on this thread. */
ka_code ka_test_prepare(ka_job *job, const ka_settings *settings, ka_function *function, void *user,
                        uint64_t fp_mode, ka_error *error);

#endif
