/** How many threads a kernel's libraries use: OpenMP, the BLAS libraries, Numba and Rayon. */
#ifndef KA_TARGET_THREADS_H
#define KA_TARGET_THREADS_H

#include "base/text.h"

/** Makes `env` a copy of `inherited`, or of this process's if that is NULL, that asks for that many
 * threads, unless it is 0. If `checking`, nothing else in it limits them, and they sleep as they
 * wait: spinning would starve the rest whenever there are more threads than free cores. */
void ka_threads_environment(char *const *inherited, int threads, bool checking, ka_strings *env);

/** Tells each such library in this process. Unlike the environment, this passes the count of cores.
 */
void ka_threads_set(int threads);
/** Tells OpenBLAS alone, which starts that many threads at once. */
void ka_threads_set_openblas(int threads);

#endif
