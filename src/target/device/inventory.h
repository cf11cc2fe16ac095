/** The devices of this machine. Asking loads a runtime's library, if it is installed. */
#ifndef KA_TARGET_DEVICE_INVENTORY_H
#define KA_TARGET_DEVICE_INVENTORY_H

#include "base/common.h"

enum { KA_MAX_DEVICES = 32 };

typedef struct ka_device_info {
    char name[128];
    char platform[160]; /**< with its version */
    const char *type;   /**< "gpu", "cpu" or "accelerator" */
    int64_t memory_bytes, compute_units, group_threads, group_memory_bytes;
    int capability; /**< CUDA's, as in 90 for 9.0 */
    void *handle;   /**< OpenCL's */
} ka_device_info;

/** One runtime's devices. The one at index i is known as "RUNTIME:i". */
typedef struct ka_inventory {
    const char *runtime; /**< "opencl" or "cuda" */
    const char *title;   /**< "OpenCL" or "CUDA" */
    int count;
    ka_device_info devices[KA_MAX_DEVICES];
    char absence[512]; /**< why there are none */
} ka_inventory;

void ka_inventory_opencl(ka_inventory *inventory);
void ka_inventory_cuda(ka_inventory *inventory);

/** The first GPU, or failing that the first device. */
int ka_inventory_default(const ka_inventory *inventory);
/** `wish` is as --device takes it: "RUNTIME:i", i, a type, or part of a name. NULL, or the runtime
 * alone, picks the default. */
ka_code ka_inventory_pick(const ka_inventory *inventory, const char *wish, int *index,
                          ka_error *error);

#endif
