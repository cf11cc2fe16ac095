/** Holds a sandbox to the limits that Linux has no unprivileged way to set on a tree of processes.
 * A thread of the judge's looks at it many times a second, and kills it all if it is past one. */
#ifndef KA_SANDBOX_WARDEN_H
#define KA_SANDBOX_WARDEN_H

#include "base/common.h"

#include <pthread.h>

/* Far above any build or kernel: JAX starts some six threads for each core. */
enum { KA_SANDBOX_PROCESSES = 128, KA_SANDBOX_THREADS = 4096, KA_SANDBOX_FILES = 50000 };
/** In its folders together. A PyTorch extension with debugging information takes about 100 MB. */
#define KA_SANDBOX_FILE_BYTES ((int64_t)4 << 30)

enum { KA_WARDEN_FOLDERS = 3 };

/** Set the first three fields and zero the rest. */
typedef struct ka_warden {
    uint64_t mark; /**< of its processes: see base/marks.h */
    int64_t memory_bytes;
    const char *folders[KA_WARDEN_FOLDERS]; /**< emptied if they hold too much; or NULL */

    pthread_t thread;
    pthread_mutex_t lock;
    pthread_cond_t wake;
    bool watching;
    char breach[160];
} ka_warden;

ka_code ka_warden_start(ka_warden *warden, ka_error *error);
/** If it has killed them since this was last asked, says why in `message`, and returns true. */
bool ka_warden_explain(ka_warden *warden, char *message, size_t size);
void ka_warden_stop(ka_warden *warden);

#endif
