/** Loads a plug-in in a worker, so that nothing of it ever runs in the judge. */
#ifndef KA_PLUGIN_HOST_H
#define KA_PLUGIN_HOST_H

#include "registry/registry.h"
#include "target/target.h"

/** Its source is the plug-in's file. No source claims it: a side is given this kind and its usage,
 * and once it is open, ka_plugin_choose() says which kernel. */
extern const ka_target_kind ka_target_plugin;

/** As a reference, the kernel has the built-in one behind it. */
ka_code ka_plugin_choose(ka_target *target, const ka_member *member, bool as_reference,
                         ka_error *error);

/** Adds what the plug-in registers. The kernels added here only decline. */
ka_code ka_plugin_list(const char *path, ka_registry *registry, ka_error *error);

#endif
