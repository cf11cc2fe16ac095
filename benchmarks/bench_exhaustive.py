"""--exhaustive over the C library's expf, beside a plain loop that calls expf and exp.

With LOW and HIGH as arguments, both try only that slice of the positive inputs.
"""

import json
import math
import os
import subprocess
import sys
import time

from harness import BUILD, KASSAY, report

MOST_TIMES = 3
CHECK = (
    *("check", "--op", "exp", "--ulp", "1", "--exhaustive", "--include", "<math.h>", "--json"),
    *("--call", "for (long i = 0; i < N; i++) out[i] = expf(x[i])"),
)


def measure(*command: object) -> tuple[str, float, float]:
    """What it printed, and its seconds of the clock and of all its processes."""
    before, start = os.times(), time.perf_counter()
    output = subprocess.run(list(map(str, command)), capture_output=True, text=True, check=True)
    wall, after = time.perf_counter() - start, os.times()
    used = after.children_user + after.children_system
    return output.stdout, wall, used - before.children_user - before.children_system


if __name__ == "__main__":
    ends = sys.argv[1:]
    narrowed = ("--range", f"x={ends[0]}:{ends[1]}") if ends else ()
    printed, plain_wall, plain_used = measure(BUILD / "benchmarks/expf_loop", *ends)
    answer, wall, used = measure(KASSAY, *CHECK, *narrowed)
    result = json.loads(answer)
    report(
        f"expf at {result['exhaustive']['inputs']:,} inputs, against a plain loop",
        f"{used / plain_used:.2f}x the processor time ({used:.1f} s against {plain_used:.1f} s), "
        f"and {wall / plain_wall:.2f}x the clock's ({wall:.1f} s against {plain_wall:.1f} s)",
        f"under {MOST_TIMES}x",
        used < MOST_TIMES * plain_used and wall < MOST_TIMES * plain_wall,
    )
    error, argument = float(printed.split()[0]), float.fromhex(printed.split()[1])
    worst, (own_argument,) = result["ulp"]["worst"], result["ulp"]["arguments"]
    report(
        "its worst case",
        f"{worst:.6f} ULP at {own_argument.hex()}",
        f"the loop's {error:.6f} ULP at {argument.hex()}",
        own_argument == argument and math.isclose(worst, error, rel_tol=1e-9),
    )
