#include "sandbox/warden.h"

#include "base/file.h"
#include "base/marks.h"

#include <errno.h>
#include <fts.h>
#include <sys/stat.h>

/* A process fills about 100 MB between two looks. On a machine where a look is dear, they are
 * spaced so that the warden takes a hundredth of a core. */
static const double least_pause_s = 0.05, pause_factor = 100;

typedef struct contents {
    int64_t files, bytes;
} contents;

/* What cannot be measured, as behind a folder that shuts its owner out, counts as too much. */
static contents measure(const ka_warden *warden)
{
    enum { STAT_BLOCK_BYTES = 512 };
    char *roots[KA_WARDEN_FOLDERS + 1] = {0};
    for (int i = 0; i < KA_WARDEN_FOLDERS; i++)
        roots[i] = (char *)warden->folders[i];
    contents found = {0};
    FTS *tree = fts_open(roots, FTS_PHYSICAL | FTS_NOCHDIR, NULL);
    for (FTSENT *item; tree && found.files <= KA_SANDBOX_FILES && (item = fts_read(tree));) {
        bool hidden =
            item->fts_info == FTS_DNR || item->fts_info == FTS_NS || item->fts_info == FTS_ERR;
        if (hidden) {
            found.files += item->fts_errno == ENOENT ? 0 : KA_SANDBOX_FILES + 1;
        } else if (item->fts_info != FTS_DP) {
            found.files++;
            found.bytes += item->fts_statp->st_blocks * STAT_BLOCK_BYTES;
        }
    }
    if (tree)
        fts_close(tree);
    return found;
}

static void inspect(ka_warden *warden)
{
    ka_headcount found = ka_marked_count(warden->mark);
    contents held = found.living ? measure(warden) : (contents){0};
    const struct {
        double used, most;
        const char *unit;
        bool on_disk;
    } limits[] = {
        {(double)found.memory_bytes / 0x1p30, (double)warden->memory_bytes / 0x1p30,
         "GiB of memory (--sandbox-memory)"},
        {found.processes, KA_SANDBOX_PROCESSES, "processes"},
        {found.threads, KA_SANDBOX_THREADS, "threads"},
        {(double)held.files, KA_SANDBOX_FILES, "files", true},
        {(double)held.bytes / 0x1p30, (double)KA_SANDBOX_FILE_BYTES / 0x1p30, "GiB of files", true},
    };
    int broken = 0;
    while (broken < KA_COUNT(limits) && limits[broken].used <= limits[broken].most)
        broken++;
    if (broken == KA_COUNT(limits))
        return;
    ka_format(warden->breach, sizeof warden->breach,
              "the sandbox ended it for using more than %g %s", limits[broken].most,
              limits[broken].unit);
    ka_marked_kill(warden->mark);
    for (int i = 0; limits[broken].on_disk && i < KA_WARDEN_FOLDERS && warden->folders[i]; i++) {
        ka_folder_remove(warden->folders[i]);
        ka_folder_make(warden->folders[i], NULL);
    }
}

static void *watch(void *context)
{
    ka_warden *warden = context;
    double pause_s = least_pause_s;
    pthread_mutex_lock(&warden->lock);
    while (warden->watching) {
        double until_s = ka_now_s() + pause_s;
        struct timespec until = {.tv_sec = (time_t)until_s};
        until.tv_nsec = (long)(1e9 * (until_s - (double)until.tv_sec));
        if (pthread_cond_clockwait(&warden->wake, &warden->lock, CLOCK_MONOTONIC, &until) == 0)
            continue;
        double began_s = ka_thread_s();
        inspect(warden);
        pause_s = pause_factor * (ka_thread_s() - began_s);
        pause_s = pause_s < least_pause_s ? least_pause_s : pause_s > 1 ? 1 : pause_s;
    }
    pthread_mutex_unlock(&warden->lock);
    return NULL;
}

ka_code ka_warden_start(ka_warden *warden, ka_error *error)
{
    warden->lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    warden->wake = (pthread_cond_t)PTHREAD_COND_INITIALIZER;
    warden->watching = true;
    /* Ctrl-C must go to a thread that may be holding it back. */
    sigset_t mask;
    ka_interrupts_hold(&mask);
    int failure = pthread_create(&warden->thread, NULL, watch, warden);
    ka_interrupts_release(&mask);
    if (!failure)
        return KA_OK;
    warden->watching = false;
    errno = failure;
    return ka_fail_errno(error, "--sandbox: cannot start a thread");
}

bool ka_warden_explain(ka_warden *warden, char *message, size_t size)
{
    if (!warden->watching)
        return false;
    pthread_mutex_lock(&warden->lock);
    bool breached = warden->breach[0];
    if (breached)
        ka_format(message, size, "%s", warden->breach);
    warden->breach[0] = '\0';
    pthread_mutex_unlock(&warden->lock);
    return breached;
}

void ka_warden_stop(ka_warden *warden)
{
    if (!warden->watching)
        return;
    pthread_mutex_lock(&warden->lock);
    warden->watching = false;
    pthread_cond_signal(&warden->wake);
    pthread_mutex_unlock(&warden->lock);
    pthread_join(warden->thread, NULL);
}
