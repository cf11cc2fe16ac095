#include "report/units.h"

#include "base/text.h"

#include <math.h>

ka_word ka_word_scaled(double value, double step, const char *const *units)
{
    ka_word word = {"-"};
    for (; value >= step - 0.5 && units[1]; units++)
        value /= step;
    int digits = value >= 99.95 ? 0 : value >= 9.995 ? 1 : 2;
    if (value >= 0)
        ka_format(word.text, sizeof word.text, "%.*f%s", digits, value, *units);
    return word;
}

ka_word ka_word_duration(double seconds)
{
    static const char *const units[] = {" ns", " us", " ms", " s", NULL};
    return ka_word_scaled(1e9 * seconds, 1000, units);
}

ka_word ka_word_size(double bytes)
{
    return ka_word_scaled(bytes / 1024, 1024, (const char *const[]){" KiB", " MiB", " GiB", NULL});
}

ka_word ka_word_rate(double per_s, double peak_per_s)
{
    ka_word word = ka_word_scaled(per_s / 1e9, 1, (const char *const[]){"", NULL});
    if (!isnan(per_s / peak_per_s))
        ka_append(word.text, sizeof word.text, " (%.0f%%)", 100 * per_s / peak_per_s);
    return word;
}

ka_word ka_word_speedup(double value, double low, double high)
{
    ka_word word = {"-"};
    int digits = value < 0.02 ? 5 : value < 2 ? 3 : 2;
    if (value >= 0)
        ka_format(word.text, sizeof word.text, "%.*fx (%.*f to %.*f)", digits, value, digits, low,
                  digits, high);
    return word;
}
