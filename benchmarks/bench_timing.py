"""How often `kassay bench` is right about ratios that are known, beside the usual method: all of
one kernel, then all of the other, and a difference between the medians of more than 1%."""

import argparse
import ctypes
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from harness import KASSAY, ROOT, report

SOURCE = ROOT / "benchmarks/kernels/repeated.c"
CFLAGS = "-O3"
TIMES = 50
USUAL_SAMPLES = 30
BUSY_SECONDS = "0.5"
NEIGHBOUR = "data = bytearray(1 << 24)\nwhile True: bytes(data)"


@dataclass(frozen=True)
class Kernel:
    function: str
    op: str
    dims: str
    size: int

    def line(self, times: int) -> str:
        return f"{self.function}(a, b, out, N, {times})"


KERNELS = (Kernel("streaming", "add", "N", 1 << 16), Kernel("cache_bound", "matmul", "MKN", 48))


@dataclass(frozen=True)
class Answer:
    speed: str
    usual_speed: str
    holds_truth: bool
    elapsed_s: float


def usual_method(library: ctypes.CDLL, kernel: Kernel, baseline_times: int) -> str:
    shape = (kernel.size,) * min(len(kernel.dims), 2)
    tensors = [np.random.default_rng(i).standard_normal(shape, np.float32) for i in range(3)]
    arguments = [*(ctypes.c_void_p(t.ctypes.data) for t in tensors), ctypes.c_int64(kernel.size)]
    function = getattr(library, kernel.function)

    def median_s(times: int) -> float:
        samples = []
        for _ in range(5 + USUAL_SAMPLES):
            start = time.perf_counter()
            function(*arguments, times)
            samples.append(time.perf_counter() - start)
        return statistics.median(samples[-USUAL_SAMPLES:])

    speedup = median_s(baseline_times) / median_s(TIMES)
    return "faster" if speedup > 1.01 else "slower" if speedup < 1 / 1.01 else "same"


def ask(library: ctypes.CDLL, kernel: Kernel, baseline_times: int, *options: str) -> Answer:
    command = [str(KASSAY), "bench", str(SOURCE), "--op", kernel.op, f"--cflags={CFLAGS}", "--json"]
    command += ["--call", kernel.line(TIMES), "--baseline", kernel.line(baseline_times)]
    command += ["--budget", "0.01", *(f"--set={name}={kernel.size}" for name in kernel.dims)]
    result = json.loads(subprocess.check_output([*command, *options]))
    low, high = map(float, result["interval"])
    holds_truth = low <= baseline_times / TIMES <= high
    usual_speed = usual_method(library, kernel, baseline_times)
    return Answer(result["speed"], usual_speed, holds_truth, result["elapsed_s"])


def report_share(name: str, answers: list[Answer], speeds: set[str], bounds: range) -> None:
    """`bounds` is the target, in runs of 100."""
    ours = sum(answer.speed in speeds for answer in answers)
    usual = sum(answer.usual_speed in speeds for answer in answers)
    measured = f"{ours} of {len(answers)}; by the usual method, {usual}"
    target = f"at least {bounds[0]}%" if bounds[0] else f"at most {bounds[-1]}%"
    report(name, measured, target, bounds[0] <= 100 * ours / len(answers) <= bounds[-1])


def measure(library: ctypes.CDLL, kernel: Kernel, runs: int, *, quiet: bool) -> None:
    name = f"{kernel.function}, {'quiet' if quiet else 'busy'}"
    # The busy targets ask for no verdict, only for no wrong one, so those runs can be short.
    limit = ["--max-time", "2" if quiet else BUSY_SECONDS]
    equal = [ask(library, kernel, TIMES, *([] if quiet else limit)) for _ in range(runs)]
    unequal = [ask(library, kernel, TIMES + 1, *limit) for _ in range(runs if quiet else runs // 4)]
    report_share(f"{name}: differs from itself", equal, {"faster", "slower"}, range(2))
    if quiet:
        report_share(f"{name}: the same as itself", equal, {"same"}, range(90, 101))
        print(f"        in a median of {statistics.median(a.elapsed_s for a in equal):.2f} s")
        report_share(f"{name}: finds 2%", unequal, {"faster"}, range(90, 101))
        times = [answer.elapsed_s for answer in unequal]
        measured = f"median {statistics.median(times):.2f} s, longest {max(times):.2f} s"
        report(f"{name}: time to find 2%", measured, "2 s", max(times) <= 2)
    else:
        same = sum(answer.speed == "same" for answer in equal)
        found = sum(answer.speed == "faster" for answer in unequal)
        print(f"        the same in {same} of {len(equal)}; finds 2% in {found} of {len(unequal)}")
    held, total = sum(answer.holds_truth for answer in equal + unequal), len(equal + unequal)
    report(f"{name}: interval holds the truth", f"{held} of {total}", "95%", held >= 0.95 * total)


@contextmanager
def busy_neighbour() -> Iterator[None]:
    """A process that takes a core, and empties the shared cache."""
    with subprocess.Popen([sys.executable, "-c", NEIGHBOUR]) as process:
        try:
            yield
        finally:
            process.kill()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=100, help="for each quiet figure")
    parser.add_argument("--busy-runs", type=int, default=100, help="beside a busy process")
    parser.add_argument("--kernel", choices=[k.function for k in KERNELS], help="only this one")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "repeated.so"
        compiler = os.environ.get("CC", "cc")
        subprocess.run([compiler, CFLAGS, "-shared", "-fPIC", SOURCE, "-o", path], check=True)
        library = ctypes.CDLL(str(path))
    for kernel in KERNELS:
        if options.kernel not in (None, kernel.function):
            continue
        if options.runs:
            measure(library, kernel, options.runs, quiet=True)
        if options.busy_runs:
            with busy_neighbour():
                measure(library, kernel, options.busy_runs, quiet=False)


if __name__ == "__main__":
    main()
