#include "target/tracing_flags.h"

#include <string.h>

/* The user's own build has already met these. */
static bool is_dropped(const char *flag, ka_tracing tracing)
{
    static const char *const starts[] = {"-fsanitize", "-flto", "-fprofile-", "--coverage",
                                         "-Werror="};
    for (int i = 0; i < KA_COUNT(starts); i++)
        if (strncmp(flag, starts[i], strlen(starts[i])) == 0)
            return true;
    return strcmp(flag, "-s") == 0 || (tracing == KA_TRACED_PLAIN && strncmp(flag, "-O", 2) == 0);
}

void ka_tracing_change_cflags(ka_tracing tracing, ka_strings *cflags)
{
    ka_strings kept = {.failed = cflags->failed};
    for (int i = 0; i < cflags->count; i++) {
        const char *flag = cflags->items[i];
        /* nvcc hands the word after -Xptxas or -Xcompiler on, so that one must stay. */
        if ((i && strncmp(cflags->items[i - 1], "-X", 2) == 0) || !is_dropped(flag, tracing))
            ka_strings_add(&kept, flag);
    }
    ka_strings_free(cflags);
    *cflags = kept;
    ka_strings_add_words(cflags,
                         "-fsanitize-coverage=trace-pc -fsanitize-coverage=trace-cmp "
                         "-fno-omit-frame-pointer -Wno-error",
                         NULL);
    if (tracing != KA_TRACED_PLAIN)
        return;
    /* An optimiser merges comparisons, turns branches into selects and blurs the lines. Code that
     * the call cannot reach is dropped, so that it is not reported; the linker then gives its lines
     * addresses from 0, and so the rest starts far above. */
    ka_strings_add_words(
        cflags, "-O0 -gdwarf-4 -g1 -ffunction-sections -fdata-sections -fvisibility=hidden", NULL);
}

void ka_tracing_change_libs(ka_tracing tracing, bool cuda, ka_strings *libs)
{
    if (cuda)
        ka_strings_add(libs, "-Wl,--wrap=cudaLaunchKernel,--wrap=__cudaLaunchKernel,"
                             "--wrap=cudaLaunchKernelExC,--wrap=cudaLaunchCooperativeKernel");
    if (tracing == KA_TRACED_PLAIN)
        ka_strings_add(libs, "-Wl,--gc-sections,-Ttext-segment=0x10000000");
}

void ka_tracing_suit_compiler(const char *version, ka_strings *cflags)
{
    /* Otherwise Clang leaves out blocks that others imply, and the tests of loops. */
    if (strstr(version, "clang"))
        ka_strings_add(cflags, "-fsanitize-coverage=no-prune");
}
