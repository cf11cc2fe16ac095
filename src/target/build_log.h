/** Reading what a compiler wrote. */
#ifndef KA_TARGET_BUILD_LOG_H
#define KA_TARGET_BUILD_LOG_H

#include "target/target.h"

/** True if it warned that one of the user's lines turns a real into an integer. */
bool ka_build_log_has_real_for_integer(const char *log);

/** Sets a KA_BUILD error that speaks of the user's text, not of the shim, with advice where the
 * mistake is a known one. Lines that mention `scratch` lose that part. */
ka_code ka_build_log_explain(const ka_source *source, const ka_problem *problem, const char *log,
                             const char *scratch, ka_error *error);

/** Adds the prerequisites of a make rule, as -MD writes it. */
void ka_build_log_read_rule(const char *rule, ka_strings *paths);

#endif
