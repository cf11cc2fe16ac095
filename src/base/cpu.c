#include "base/cpu.h"

#include "base/cgroup.h"

#include <sched.h>
#include <stdlib.h>
#include <string.h>

static ka_simd hardware_simd(void)
{
#if defined(__x86_64__)
    if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma"))
        return KA_SIMD_PORTABLE;
    bool wide = __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq") &&
                __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512vl");
    return wide ? KA_SIMD_AVX512 : KA_SIMD_AVX2;
#elif defined(__aarch64__)
    return KA_SIMD_NEON;
#else
    return KA_SIMD_PORTABLE;
#endif
}

/* The highest level that KASSAY_SIMD allows, or -1 if it names none. */
static int cap_named(const char *name)
{
    if (!name || !*name || strcmp(name, "avx512") == 0)
        return KA_SIMD_AVX512;
    if (strcmp(name, "avx2") == 0 || strcmp(name, "neon") == 0)
        return KA_SIMD_AVX2;
    return strcmp(name, "scalar") == 0 || strcmp(name, "portable") == 0 ? KA_SIMD_PORTABLE : -1;
}

ka_code ka_cpu_check_cap(ka_error *error)
{
    const char *name = getenv("KASSAY_SIMD");
    if (cap_named(name) >= 0)
        return KA_OK;
    return ka_fail(error, KA_INVALID,
                   "KASSAY_SIMD is '%s', but must be scalar, portable, neon, avx2 or avx512", name);
}

ka_simd ka_cpu_simd(void)
{
    int best = (int)hardware_simd(), cap = cap_named(getenv("KASSAY_SIMD"));
    return (ka_simd)(cap >= 0 && cap < best ? cap : best);
}

int ka_cpu_count(void)
{
    cpu_set_t allowed;
    int count = sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? CPU_COUNT(&allowed) : 1;
    double quota = ka_cgroup_own().cores;
    return quota < count ? (int)quota + ((int)quota < quota) : count;
}

typedef struct mode_field {
    uint64_t bits;
    const char *name;
} mode_field;

#if defined(__x86_64__)
/* MXCSR in the low half, the x87 control word in the high half. */
enum { MXCSR_FLAGS = 0x3f };
static const mode_field fields[] = {
    {0x8000, "flush-to-zero"},
    {0x40, "denormals-are-zero"},
    {0x6000 | 0xc00ULL << 32, "the rounding mode"},
    {0x1f80 | 0x3fULL << 32, "exception traps"},
    {0x300ULL << 32, "x87 precision"},
};

uint64_t ka_fp_mode_get(void)
{
    uint16_t x87 = 0;
    __asm__ volatile("fnstcw %0" : "=m"(x87));
    return (__builtin_ia32_stmxcsr() & ~MXCSR_FLAGS) | (uint64_t)x87 << 32;
}

void ka_fp_mode_set(uint64_t mode)
{
    uint16_t x87 = (uint16_t)(mode >> 32);
    __asm__ volatile("fnclex; fldcw %0" : : "m"(x87));
    __builtin_ia32_ldmxcsr((uint32_t)mode);
}

uint64_t ka_fp_mode_default(void)
{
    return 0x1f80 | 0x37fULL << 32;
}
#elif defined(__aarch64__)
static const mode_field fields[] = {
    {1 << 24 | 1 << 19, "flush-to-zero"},
    {3 << 22, "the rounding mode"},
    {1 << 25, "default NaN"},
    {0x9f00, "exception traps"},
};

uint64_t ka_fp_mode_get(void)
{
    uint64_t fpcr;
    __asm__ volatile("mrs %0, fpcr" : "=r"(fpcr));
    return fpcr;
}

void ka_fp_mode_set(uint64_t mode)
{
    __asm__ volatile("msr fpcr, %0" : : "r"(mode));
}

uint64_t ka_fp_mode_default(void)
{
    return 0;
}
#else
static const mode_field fields[] = {{UINT64_MAX, "the rounding mode"}};

uint64_t ka_fp_mode_get(void)
{
    return (uint64_t)fegetround();
}

void ka_fp_mode_set(uint64_t mode)
{
    fesetround((int)mode);
}

uint64_t ka_fp_mode_default(void)
{
    return FE_TONEAREST;
}
#endif

void ka_fp_mode_describe(uint64_t before, uint64_t after, char *buffer, size_t size)
{
    buffer[0] = '\0';
    for (int i = 0; i < KA_COUNT(fields); i++)
        if ((before ^ after) & fields[i].bits)
            ka_append(buffer, size, "%s%s", buffer[0] ? ", " : "", fields[i].name);
    if (before != after && !buffer[0])
        ka_format(buffer, size, "other control bits");
}

ka_fp_guard ka_fp_enter(void)
{
    ka_fp_guard guard = {ka_fp_mode_get()};
    fegetenv(&guard.environment);
    ka_fp_mode_set(ka_fp_mode_default());
    return guard;
}

void ka_fp_leave(const ka_fp_guard *guard)
{
    fesetenv(&guard->environment);
}
