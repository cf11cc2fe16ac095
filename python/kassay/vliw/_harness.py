"""`kassay sim test`, from Python."""

from __future__ import annotations

import random
from typing import Any

from . import _simulator
from ._machine import TRACE_FILE
from ._program import SCRATCH_SIZE, build, encode
from ._workload import Input, Tree, build_mem_image


def do_kernel_test(
    forest_height: int,
    rounds: int,
    batch_size: int,
    seed: int = 123,
    trace: bool = False,
    prints: bool = False,
    builder: Any = None,
) -> int:
    """Checks a program against the reference, prints its speedup, and returns its cycles.

    `builder` is a KernelBuilder class or object, or the path of a .py file that has the class or of
    a JSON program. None means the starter. A wrong result raises a Fault that is an AssertionError.
    Seeds Python's `random`. With `trace`, writes trace.json.
    """
    if forest_height < 0 or rounds < 1 or batch_size < 1:
        raise ValueError("forest_height must be 0 or more, and rounds and batch_size 1 or more")
    random.seed(seed)
    tree = Tree.generate(forest_height)
    mem = build_mem_image(tree, Input.generate(tree, batch_size, rounds))
    image = _simulator.words(mem, "the memory")
    program = None
    if builder is not None:
        built = build(builder, forest_height, rounds, batch_size)
        program = _simulator.Program(encode(*built), SCRATCH_SIZE)
        program.warn(stacklevel=2)

    verdict = _simulator.Verdict()
    _simulator.call(
        "test",
        program and program.handle,
        _simulator.address(image),
        len(image),
        TRACE_FILE if trace else None,
        _simulator.printer(prints),
        verdict,
    )
    _simulator.raise_fault(verdict.fault, verdict.message)
    print(f"CYCLES: {verdict.cycles}\nSpeedup over the starter: {verdict.speedup:.2f}")
    return int(verdict.cycles)
