#include "base/cpu.h"
#include "vliw/code_loop.h"

bool ka_vliw_code_run_portable(ka_vliw_machine *machine)
{
    return run_code(machine);
}

ka_vliw_code_runner *ka_vliw_code_best_runner(void)
{
#ifdef __x86_64__
    if (ka_cpu_simd() >= KA_SIMD_AVX2)
        return ka_vliw_code_run_avx2;
#endif
    return ka_vliw_code_run_portable;
}
