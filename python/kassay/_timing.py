"""kassay.time_callable."""

from __future__ import annotations

import ctypes
import time
from collections.abc import Callable

from . import _bridge
from ._results import Result


def time_callable(
    fn: Callable[[], object],
    warmup: int = 3,
    repeats: int = 9,
    synchronize: Callable[[], object] | None = None,
) -> Result:
    """Times `fn()`, and gives `samples` and their `median` in seconds, and the `context`.

    `synchronize`, such as torch.cuda.synchronize, is called before the clock starts and before it
    stops. Nothing is checked or compared here; bench() is for claiming a speedup.
    """
    for name, count, least in (("warmup", warmup, 0), ("repeats", repeats, 1)):
        if isinstance(count, bool) or not hasattr(count, "__index__") or count < least:
            raise ValueError(f"{name} is {count!r}, but must be a whole number from {least}")
    for _ in range(warmup):
        fn()
    samples = (ctypes.c_double * repeats)()
    for index in range(repeats):
        if synchronize:
            synchronize()
        start = time.perf_counter()
        fn()
        if synchronize:
            synchronize()
        samples[index] = time.perf_counter() - start
    counts = ctypes.c_int64(repeats), ctypes.c_int64(warmup)
    return Result(*_bridge.ask("timing", samples, *counts, synchronize is not None))
