"""What `kassay validate` takes for each solution of a small problem, beside a fresh Python that
runs KernelBench's usual five trials on it. Each takes one solution at a time, and pays for its own
start."""

import importlib
import json
import os
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from typing import Any

from harness import KASSAY, ROOT, report

sys.path.insert(0, str(ROOT / "tests"))
grading: Any = importlib.import_module("grading")

PROBLEMS = 5
# A right solution costs most, since it meets every case.
KINDS = ("other", "same", "wide", "scaled")
USUAL = """import runpy, sys, torch
problem, solution = map(runpy.run_path, sys.argv[1:])
models = []
for kind in problem["Model"], solution["ModelNew"]:
    torch.manual_seed(42)
    models.append(kind(*problem["get_init_inputs"]()))
with torch.no_grad():
    for seed in range(5):
        torch.manual_seed(seed)
        inputs = problem["get_inputs"]()
        torch.allclose(models[0](*inputs), models[1](*inputs), atol=1e-2, rtol=1e-2)
"""


def seconds_of(action: Callable[[], object]) -> tuple[float, float]:
    """On the clock, and of the processor."""

    def now() -> tuple[float, float]:
        used = resource.getrusage(resource.RUSAGE_CHILDREN)
        return time.perf_counter(), used.ru_utime + used.ru_stime

    before = now()
    action()
    after = now()
    return after[0] - before[0], after[1] - before[1]


def main() -> None:
    batch = grading.write_batch(".", PROBLEMS, KINDS, python=sys.executable)
    sample = batch.requests[:: len(KINDS)]

    def validate() -> None:
        command = [str(KASSAY), "validate", "--jobs", "1", "--no-bench", "--json"]
        kernels = json.loads(subprocess.run(command, capture_output=True).stdout)["kernels"]
        assert all(kernel["verdict"] == batch.expected[kernel["name"]][0] for kernel in kernels)

    def usual() -> None:
        for request in sample:
            subprocess.check_call(
                [sys.executable, "-c", USUAL, request["problem"], request["source"]]
            )

    ours = [seconds / len(batch.requests) for seconds in seconds_of(validate)]
    theirs = [seconds / len(sample) for seconds in seconds_of(usual)]
    name = f"validate, {len(KINDS)} solutions to each of {PROBLEMS} small problems"
    for clock, ours_s, usual_s in zip(("on the clock", "of processor"), ours, theirs, strict=True):
        measured = f"{ours_s:.2f} s {clock} for each, {ours_s / usual_s:.2f}x the {usual_s:.2f} s"
        report(name, f"{measured} of five trials", "below 1x", ours_s < usual_s)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        main()
