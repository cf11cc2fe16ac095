"""kassay.assert_close beside torch.testing.assert_close on 2^26 elements, for time and memory; and
how long a whole check of a PyTorch operator takes."""

import importlib
import re
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path

from harness import ROOT, report, side_by_side

sys.path.insert(0, str(ROOT / "python"))
import kassay

torch = importlib.import_module("torch")
ELEMENTS = 1 << 26


def resident_bytes(field: str) -> int:
    return 1024 * int(re.findall(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[0])


def extra_bytes(action: Callable[[], object]) -> int:
    Path("/proc/self/clear_refs").write_text("5")  # forgets the peak
    before = resident_bytes("VmRSS")
    action()
    return resident_bytes("VmHWM") - before


def assert_close(dtype: str) -> None:
    expected = torch.randn(ELEMENTS).to(getattr(torch, dtype))
    actual = expected.nextafter(torch.zeros_like(expected))
    actions = [partial(m.assert_close, actual, expected) for m in (kassay, torch.testing)]
    ours_bytes, theirs_bytes = map(extra_bytes, actions)
    ours_s, theirs_s = side_by_side(*actions)
    name = f"assert_close on 2^26 {dtype}"
    measured = f"{1e3 * ours_s:.1f} ms, {theirs_s / ours_s:.0f} times as fast as torch.testing's"
    if dtype == "float32":
        report(name, measured, "30 times", theirs_s >= 30 * ours_s)
    else:
        print(f"        {name}: {measured}")
    measured = f"{ours_bytes / 2**20:.1f} MiB more, against {theirs_bytes / 2**20:.0f} MiB"
    report(name, measured, "no temporary of its size", ours_bytes < expected.nbytes / 16)


def whole_check() -> None:
    def check() -> None:
        kassay.check(lambda x: x.softmax(-1), "softmax", framework="torch").assert_passed()

    (seconds,) = side_by_side(check, rounds=3)
    report("check PyTorch's softmax", f"{seconds:.2f} s", "about a second", seconds < 1.5)


if __name__ == "__main__":
    assert_close("float32")
    assert_close("bfloat16")
    whole_check()
