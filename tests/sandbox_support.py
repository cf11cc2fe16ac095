"""Small kernels for the tests of cells and of the sandbox."""

import ctypes
import sys
import time
from pathlib import Path

import pytest
from support import run_json

LANDLOCK_CREATE_RULESET = 444
NEEDS_SANDBOX = pytest.mark.skipif(
    ctypes.CDLL(None).syscall(LANDLOCK_CREATE_RULESET, None, ctypes.c_size_t(0), 1) < 3,
    reason="needs Landlock",
)
CASE = ("--case", "v2,N=64,values:normal,seed:1", "--no-steer")
C_RELU = ("--op", "relu", "--call", "relu(x, out, N)", *CASE)


def relu_source(before="", first=""):
    loop = "for (long i = 0; i < n; i++) y[i] = x[i] < 0 ? 0 : x[i];"
    return f"{before}\nvoid relu(const float *x, float *y, long n)\n{{\n{first}\n{loop}\n}}\n"


def python_kernel(folder, at_import, in_call="pass", name="k.py"):
    # A program that a confined kernel starts has no /proc/self, which a preloaded ASan needs.
    at_import = f"import os; os.environ.pop('LD_PRELOAD', None)\n{at_import}"
    (folder / name).write_text(f"{at_import}\ndef f(x):\n    {in_call}\n    return x.clip(0)\n")


def python_flags(name="k.py"):
    return ("check", name, "--op", "relu", "--call", "f(x)", *CASE, "--python", sys.executable)


def check_python(folder, *flags, name="k.py", **options):
    return run_json(*python_flags(name), *flags, cwd=folder, **options)


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    except OSError:
        return False


def eventually(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)
