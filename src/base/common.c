#include "base/common.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

void ka_error_set(ka_error *error, ka_code code, const char *format, ...)
{
    if (!error)
        return;
    va_list args;
    va_start(args, format);
    error->code = code;
    ka_vformat(error->message, sizeof error->message, format, args);
    va_end(args);
}

void ka_error_set_errno(ka_error *error, const char *format, ...)
{
    char reason[128], context[sizeof error->message];
    const char *text = strerror_r(errno, reason, sizeof reason);
    va_list args;
    va_start(args, format);
    ka_vformat(context, sizeof context, format, args);
    va_end(args);
    ka_error_set(error, KA_SYSTEM, "%s: %s", context, text);
}

void ka_error_prefix(ka_error *error, const char *format, ...)
{
    if (!error)
        return;
    char whole[sizeof error->message];
    va_list args;
    va_start(args, format);
    ka_vformat(whole, sizeof whole, format, args);
    va_end(args);
    ka_append(whole, sizeof whole, ": %s", error->message);
    memcpy(error->message, whole, sizeof whole);
}

static double read_s(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

double ka_now_s(void)
{
    return read_s(CLOCK_MONOTONIC);
}

double ka_process_s(void)
{
    return read_s(CLOCK_PROCESS_CPUTIME_ID);
}

double ka_thread_s(void)
{
    return read_s(CLOCK_THREAD_CPUTIME_ID);
}

void *ka_array_extend(void *items, int *count, int *capacity, size_t item_bytes)
{
    char *data;
    memcpy(&data, items, sizeof data);
    if (*count == *capacity) {
        int larger = 2 * *capacity + 16;
        if (!(data = realloc(data, (size_t)larger * item_bytes)))
            return NULL;
        memcpy(items, &data, sizeof data);
        *capacity = larger;
    }
    return data + (size_t)(*count)++ * item_bytes;
}
