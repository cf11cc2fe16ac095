/* One of the machine's vectors is one AVX2 register, so AVX-512 would add nothing. */
#include "vliw/code_loop.h"

bool ka_vliw_code_run_avx2(ka_vliw_machine *machine)
{
    return run_code(machine);
}
