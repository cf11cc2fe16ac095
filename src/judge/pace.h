/** Foresees how long a case will take from those before it, so that a slow kernel is neither
 * mistaken for a hung one nor handed sizes that would take it minutes. */
#ifndef KA_JUDGE_PACE_H
#define KA_JUDGE_PACE_H

#include "cases/plan.h"

enum { KA_PACE_TIERS = 64 };

/** Seconds for each unit of cost, beyond what any call takes, by the largest dimension and the
 * cost's power of two: a kernel may be linear in one dimension and quadratic in another. */
typedef struct ka_rates {
    double worst[KA_MAX_DIMS][KA_PACE_TIERS];
} ka_rates;

typedef struct ka_pace {
    double timeout_s; /**< the user's, or 0 */
    bool compiles_per_shape, emulated;
    bool hurried; /**< a hang is already known, so the next need not be waited out */
    double least_timeout_s, most_timeout_s; /**< for one experiment or one budget; 0 for none */
    /** Of all calls, and of those without odd values. Some processors take twenty times as long
     * over subnormals, which is no reason to leave out other cases of that size. */
    ka_rates all, ordinary;
    double least_s;     /**< the shortest call */
    double slow_s;      /**< all the slow calls */
    double preparing_s; /**< what first calls took beyond a second one, to compile or to plan */
} ka_pace;

/** `call_s` should come from a call that did not pay for compiling or warming up. */
void ka_pace_record(ka_pace *pace, const ka_task *task, double call_s);
/** For one call; 0 when there is nothing to go by. */
double ka_pace_expect_s(const ka_pace *pace, const ka_task *task);
/** Whether a call of that length is slower than plain compiled code ever is, on any machine. A
 * kernel that makes no such call gets every case. */
bool ka_pace_is_slow(const ka_pace *pace, const ka_task *task, double call_s);
/** Whether it is also far longer than foreseen, so that only a second call can say why. */
bool ka_pace_is_surprising(const ka_pace *pace, const ka_task *task, double call_s);
double ka_pace_timeout_s(const ka_pace *pace, const ka_task *task);

#endif
