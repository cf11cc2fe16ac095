#include "target/linger.h"

#include "base/common.h"

#include <poll.h>

enum { FREE_MISSES = 3, MOST_MISSES = 10 };

static const double lingering_s = 120e-6;

void ka_linger(ka_lingering *lingering, int file)
{
    if (lingering->waits_to_skip > 0) {
        lingering->waits_to_skip--;
        return;
    }
    for (double until_s = ka_now_s() + lingering_s; ka_now_s() < until_s;) {
        if (poll(&(struct pollfd){file, POLLIN}, 1, 0) != 0) {
            lingering->misses = 0;
            return;
        }
    }
    lingering->misses += lingering->misses < MOST_MISSES;
    if (lingering->misses > FREE_MISSES)
        lingering->waits_to_skip = 1 << (lingering->misses - FREE_MISSES);
}
