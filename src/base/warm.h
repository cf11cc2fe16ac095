/** Warm programs. One that is slow to start, as Python with PyTorch is, is started once, and then
 * forks a clean process for each launch. python/kassay/_warm.py is the other side.
 *
 * It finds a packet socket at KA_FIRST_SHARED_FILE, and sends a byte there once it is ready. For
 * each pair of sockets that arrives it forks a keeper, which forks the process. On the first socket
 * the keeper sends the process's id, and then answers for waitid(), which only a parent can call.
 * On the second the process gets its files, arguments and variables, which the warm program itself
 * therefore never holds. */
#ifndef KA_BASE_WARM_H
#define KA_BASE_WARM_H

#include "base/launch.h"

/** Launches with equal recipes share a warm program. It starts with `env`, and a process gets its
 * own variables on top of those. If it `counts_cores` as it starts, another number of them needs
 * another program. */
ka_warm_recipe ka_warm_recipe_of(char *const *argv, char *const *env, bool counts_cores);

/** Warm programs are kept from the first begin to the last end. Outside those, none is used. */
void ka_warm_begin(void);
void ka_warm_end(void);

/** For a process whose parent keeps the warm programs: its requests go to that socket, each with so
 * many files, which the parent passes to ka_warm_serve() and then closes. */
enum { KA_WARM_FILES = 3 };
void ka_warm_delegate(int socket);
void ka_warm_serve(const int files[KA_WARM_FILES]);

#endif
