#include "tensor/narrow.h"

#include <stdatomic.h>

const ka_narrow_loops *ka_narrow_loops_for(ka_simd level)
{
    extern const ka_narrow_loops ka_narrow_portable;
#if defined(__x86_64__)
    extern const ka_narrow_loops ka_narrow_avx2, ka_narrow_avx512;
    if (level != KA_SIMD_PORTABLE)
        return level == KA_SIMD_AVX512 ? &ka_narrow_avx512 : &ka_narrow_avx2;
#elif defined(__aarch64__)
    extern const ka_narrow_loops ka_narrow_neon;
    if (level != KA_SIMD_PORTABLE)
        return &ka_narrow_neon;
#endif
    (void)level;
    return &ka_narrow_portable;
}

/* Asking for the level costs more than decoding a block. */
const ka_narrow_loops *ka_narrow_loops_best(void)
{
    static _Atomic(const ka_narrow_loops *) best;
    const ka_narrow_loops *loops = best;
    if (!loops)
        best = loops = ka_narrow_loops_for(ka_cpu_simd());
    return loops;
}
