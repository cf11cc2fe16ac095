/** The differential oracle: is every output within its bound of the reference? */
#ifndef KA_JUDGE_JUDGE_H
#define KA_JUDGE_JUDGE_H

#include "judge/tally.h"

/** The task holds the inputs and what the kernel wrote. */
ka_code ka_judge_task(ka_judge *judge, const ka_task *task, ka_tally *tally, ka_error *error);

ka_code ka_capture_open(ka_capture *capture, const ka_task *task, int tensor, ka_error *error);
ka_grid ka_capture_grid(const ka_capture *capture, const ka_task *task);
void ka_capture_free(ka_capture *capture);

/** The significant bits that a detailed tally's errors suggest; infinite if it saw none. */
double ka_tally_bits(const ka_tally *tally);

#endif
