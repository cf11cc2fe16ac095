"""The VLIW machine and its workload, under the names of the take-home's `problem` module.

`kassay sim` gives this package to the builders that it runs, under any Python from 3.8 on, so it
needs only the standard library. The C library is loaded when something first runs.
"""

from ._harness import do_kernel_test
from ._machine import Core, CoreState, Machine
from ._program import (
    N_CORES,
    SCRATCH_SIZE,
    SLOT_LIMITS,
    VLEN,
    DebugInfo,
    Engine,
    Instruction,
)
from ._simulator import Fault
from ._workload import (
    HASH_STAGES,
    Input,
    Tree,
    build_mem_image,
    cdiv,
    myhash,
    myhash_traced,
    reference_kernel,
    reference_kernel2,
)

__all__ = [
    "HASH_STAGES",
    "N_CORES",
    "SCRATCH_SIZE",
    "SLOT_LIMITS",
    "VLEN",
    "Core",
    "CoreState",
    "DebugInfo",
    "Engine",
    "Fault",
    "Input",
    "Instruction",
    "Machine",
    "Tree",
    "build_mem_image",
    "cdiv",
    "do_kernel_test",
    "myhash",
    "myhash_traced",
    "reference_kernel",
    "reference_kernel2",
]
