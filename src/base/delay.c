#include "base/delay.h"

#include "base/common.h"

#include <glob.h>
#include <stdio.h>
#include <stdlib.h>

double ka_process_delay_s(double *ended_s)
{
    *ended_s = ka_process_s();
    glob_t found;
    if (glob("/proc/self/task/*/schedstat", GLOB_NOSORT, NULL, &found) != 0)
        return -1;
    double delay_ns = 0;
    for (size_t i = 0; i < found.gl_pathc; i++) {
        /* Nanoseconds on a processor, nanoseconds in the queue for one, and time slices. */
        char line[96], *rest = line;
        FILE *file = fopen(found.gl_pathv[i], "re");
        double running_ns = file && fgets(line, sizeof line, file) ? strtod(line, &rest) : 0;
        delay_ns += running_ns > 0 ? strtod(rest, NULL) : 0;
        *ended_s -= 1e-9 * running_ns;
        if (file)
            fclose(file);
    }
    globfree(&found);
    return 1e-9 * delay_ns;
}
