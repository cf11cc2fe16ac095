"""What the benchmarks share: where the build is, timing, and one way to print a target."""

import os
import statistics
import time
from collections.abc import Callable
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
BUILD = Path(os.environ.get("KASSAY_BUILD", ROOT / "build"))
KASSAY = BUILD / "kassay"


def side_by_side(*actions: Callable[[], object], rounds: int = 5) -> list[float]:
    """Each action's median seconds. They take turns, so that drift falls on all alike."""
    samples: list[list[float]] = [[] for _ in actions]
    for _ in range(rounds):
        for action, times in zip(actions, samples, strict=True):
            start = time.perf_counter()
            action()
            times.append(time.perf_counter() - start)
    return [statistics.median(times) for times in samples]


def report(name: str, measured: str, target: str, met: bool) -> None:
    print(f"{'met   ' if met else 'MISSED'}  {name}: {measured} (target: {target})", flush=True)
