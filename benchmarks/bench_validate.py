"""What `kassay validate` adds to the checks that it runs, and what a resumed run costs."""

import json
import os
import subprocess
import tempfile
from pathlib import Path

from harness import KASSAY, ROOT, report, side_by_side

KERNELS = 100
SOURCE = str(ROOT / "examples/softmax/softmax.c")
FLAGS = {"op": "softmax", "call": "softmax(x, out, M, N)", "effort": "quick", "dim": "N=1:64"}


def main() -> None:
    seeds = range(1, KERNELS + 1)
    with tempfile.TemporaryDirectory() as folder:
        config = {"defaults": {"source": SOURCE, **FLAGS}, "kernels": [{"seed": s} for s in seeds]}
        Path(folder, "kassay.yaml").write_text(json.dumps(config))

        def validate(*flags: str) -> None:
            subprocess.run([KASSAY, "validate", folder, *flags], capture_output=True, check=True)

        def xargs() -> None:
            each = ["xargs", "-n1", f"-P{len(os.sched_getaffinity(0))}"]
            flags = [f"--{name}={value}" for name, value in FLAGS.items()]
            subprocess.run(
                [*each, str(KASSAY), "check", SOURCE, *flags, "--json", "--seed"],
                input=" ".join(map(str, seeds)).encode(),
                capture_output=True,
                check=True,
            )

        bare, fresh, resumed = side_by_side(xargs, lambda: validate("--fresh"), validate, rounds=3)
    name = f"validate, {KERNELS} kernels"
    measured = f"{fresh:.2f} s, {fresh / bare:.2f}x the same checks under xargs"
    report(name, measured, "at most 1.1x", fresh <= 1.1 * bare)
    measured = f"{resumed:.3f} s, {resumed / fresh:.1%} of a fresh run"
    report(f"{name}, none changed", measured, "at most 10%", resumed <= 0.1 * fresh)


if __name__ == "__main__":
    main()
