#include "cases/sizes.h"

#include "base/text.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

ka_sizes ka_sizes_only(int64_t size)
{
    return (ka_sizes){.least = size, .most = size, .step = 1};
}

static int by_size(const void *a, const void *b)
{
    return (*(const int64_t *)a > *(const int64_t *)b) -
           (*(const int64_t *)a < *(const int64_t *)b);
}

/* An empty field is -1. */
static ka_code read_fields(const char *text, const char *separator, int64_t *fields, int *count,
                           ka_error *error)
{
    for (*count = 0;; text++) {
        char field[32];
        size_t length = strcspn(text, separator);
        if (*count == KA_MAX_LISTED_SIZES)
            return ka_fail(error, KA_INVALID, "more than the limit of %d sizes", *count);
        int64_t *size = &fields[(*count)++];
        *size = -1;
        ka_format(field, sizeof field, "%.*s", (int)ka_min((int64_t)length, 31), text);
        if (length &&
            (length > 30 || !ka_parse_int(field, size) || *size < 0 || *size > KA_LARGEST_SIZE))
            return ka_fail(error, KA_INVALID, "'%s' is not a whole number from 0 to %" PRId64,
                           field, KA_LARGEST_SIZE);
        text += length;
        if (!*text)
            return KA_OK;
    }
}

ka_code ka_sizes_parse(const char *text, ka_sizes *sizes, ka_error *error)
{
    *sizes = (ka_sizes){.step = 1, .stated = true};
    if (!strchr(text, ':')) {
        KA_TRY(read_fields(text, ",", sizes->listed, &sizes->listed_count, error));
        qsort(sizes->listed, (size_t)sizes->listed_count, sizeof *sizes->listed, by_size);
        sizes->least = sizes->listed[0];
        sizes->most = sizes->listed[sizes->listed_count - 1];
        return sizes->least < 0 ? ka_fail(error, KA_INVALID, "a size is missing") : KA_OK;
    }
    int64_t fields[KA_MAX_LISTED_SIZES] = {0};
    int count = 0;
    KA_TRY(read_fields(text, ":", fields, &count, error));
    if (count > 3)
        return ka_fail(error, KA_INVALID, "a range is MIN:MAX or MIN:MAX:STEP");
    sizes->step = count == 3 && fields[2] >= 0 ? fields[2] : 1;
    sizes->least = fields[0] < 0 ? sizes->step : fields[0];
    sizes->most = fields[1] < 0 ? KA_LARGEST_SIZE : fields[1];
    if (sizes->step == 0)
        return ka_fail(error, KA_INVALID, "the step must be at least 1");
    if (sizes->most < sizes->least)
        return ka_fail(error, KA_INVALID, "the largest size is below the smallest");
    sizes->most -= (sizes->most - sizes->least) % sizes->step;
    return KA_OK;
}

int64_t ka_sizes_snap(const ka_sizes *sizes, int64_t wanted)
{
    if (wanted >= sizes->most)
        return sizes->most;
    for (int i = 0; i < sizes->listed_count; i++)
        if (sizes->listed[i] >= wanted)
            return sizes->listed[i];
    return sizes->least + ka_round_up(ka_max(wanted - sizes->least, 0), sizes->step);
}
