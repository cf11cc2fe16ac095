"""What --sandbox adds to a whole check."""

import json
import subprocess
import sys

from harness import KASSAY, ROOT, report, side_by_side

PROBLEM = ["check", "examples/python/solution.py", "--problem", "examples/python/problem.py"]
PROBLEM += ["--python", sys.executable, "--seed", "1"]
NATIVE = ["check", "examples/softmax/softmax.c", "--op", "softmax", "--seed", "1"]
NATIVE += ["--call", "softmax(x, out, M, N)"]
MOST_ADDED = 0.05


def check(*words: str) -> None:
    result = json.loads(subprocess.check_output([KASSAY, *words, "--json"], cwd=ROOT))
    assert result["sandboxed"] == ("--sandbox" in words)


def compare(name: str, words: list[str], rounds: int) -> None:
    actions = (lambda: check(*words), lambda: check(*words, "--sandbox"))
    side_by_side(*actions, rounds=1)
    free_s, confined_s = side_by_side(*actions, rounds=rounds)
    added = confined_s / free_s - 1
    measured = f"{added:+.1%}, {confined_s:.2f} s against {free_s:.2f} s"
    report(f"--sandbox on {name}", measured, f"under {MOST_ADDED:.0%}", added < MOST_ADDED)


if __name__ == "__main__":
    compare("a PyTorch problem", PROBLEM, 7)
    compare("a C kernel", NATIVE, 15)
