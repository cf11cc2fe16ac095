#include "cli/progress.h"

#include <stdio.h>
#include <unistd.h>

static const double first_delay_s = 0.5, interval_s = 0.1;

void ka_progress_show(ka_progress *progress, const char *what, int done, int total)
{
    double now = ka_now_s();
    if (progress->next_s == 0)
        progress->next_s = now + first_delay_s;
    if (now < progress->next_s)
        return;
    progress->next_s = now + interval_s;
    if (!isatty(STDERR_FILENO))
        return;
    fprintf(stderr, "\r\033[K%s", what);
    if (total)
        fprintf(stderr, " %d of %d", done, total);
    progress->shown = true;
}

void ka_progress_clear(ka_progress *progress)
{
    if (progress->shown)
        fputs("\r\033[K", stderr);
    progress->shown = false;
}
