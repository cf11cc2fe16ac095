#include "validate/request.h"

enum { MOST_JOBS = 100000 };

/* Those at which KernelBench reports its fast_p. */
static const char usual_factors[] = "0.5,0.8,1,1.5,2";

static ka_code read_factors(ka_validation *request, const char *given, ka_error *error)
{
    for (const char *at = given ? given : usual_factors;; at++) {
        char word[64];
        double factor;
        size_t length = strcspn(at, ",");
        ka_format(word, sizeof word, "%.*s", (int)ka_min((int64_t)length, sizeof word), at);
        if (length >= sizeof word || !ka_parse_real(word, &factor) ||
            !(factor >= 0 && factor <= 1e9) || request->factor_count == KA_MOST_FACTORS)
            return ka_fail(error, KA_INVALID,
                           "--faster-than is '%.100s', but must be a number from 0 to 1e9, or up "
                           "to %d of them with commas",
                           given, KA_MOST_FACTORS);
        request->factors[request->factor_count++] = factor;
        if (!*(at += length))
            break;
    }
    request->faster_than = given ? request->factors[0] : 1;
    return KA_OK;
}

ka_code ka_validation_read(ka_validation *request, const ka_settings *settings, ka_error *error)
{
    int64_t jobs = 0;
    request->command_timeout_s = 1800;
    KA_TRY(ka_settings_int(settings, "jobs", 1, MOST_JOBS, &jobs, error));
    KA_TRY(read_factors(request, ka_settings_get(settings, "faster-than"), error));
    KA_TRY(ka_settings_real(settings, "command-timeout", 1e-3, 1e6, &request->command_timeout_s,
                            error));
    request->jobs = (int)jobs;
    request->untimed = ka_settings_flag(settings, "no-bench");
    request->diagnoses = ka_settings_flag(settings, "diagnose");
    return KA_OK;
}
