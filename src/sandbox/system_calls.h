/** Which system calls a confined process can make: seccomp. */
#ifndef KA_SANDBOX_SYSTEM_CALLS_H
#define KA_SANDBOX_SYSTEM_CALLS_H

#include "base/common.h"

/** Unless Landlock already `guards_signals`, the process may signal only itself. */
ka_code ka_system_calls_confine(bool guards_signals, ka_error *error);

#endif
