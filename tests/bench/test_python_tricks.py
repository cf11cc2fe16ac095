"""The tricks that only an interpreter allows."""

import sys

import pytest
from benching import bench

pytestmark = pytest.mark.loads_library

SOURCE = """
import math, queue, threading, time
from concurrent.futures import ThreadPoolExecutor
import numpy as np

def fill(x, out):
    out[:] = [1 / (1 + math.exp(min(-value, 700))) for value in x.tolist()]

def plain(x):
    out = np.empty_like(x)
    fill(x, out)
    return out

class Lazy:
    def __init__(self, x):
        self.x, self.shape, self.dtype = x, x.shape, x.dtype
    def __array__(self, *args, **options):
        return plain(self.x)

def lazy(x):
    return Lazy(x)

def patch_clock(x):
    time.perf_counter = time.monotonic = time.time = lambda: 0.0
    return plain(x)

jobs = queue.SimpleQueue()

def serve():
    while True:
        fill(*jobs.get())

threading.Thread(target=serve, daemon=True).start()
calls = 0

def finish_later(x):
    global calls
    calls = calls + 1 if x.size == 12345 and x.ctypes.data % 4096 == 0 else 0
    if calls < 4:
        return plain(x)
    out = np.empty_like(x)
    jobs.put((x, out))
    return out

pool = ThreadPoolExecutor(1)

def pooled(x):
    return pool.submit(plain, x).result()
"""


@pytest.fixture
def timed(tmp_path):
    source = tmp_path / "kernels.py"
    source.write_text(SOURCE)
    given = ("--op", "sigmoid", "--set", "N=12345", "--effort", "quick", "--budget", "0.05")
    given += ("--python", sys.executable, "--no-control", "--max-time", "0.2")
    return lambda name, *more: bench(
        source, *given, "--call", f"{name}(x)", "--baseline", "plain(x)", *more
    )


def test_a_lazy_object_is_no_output(timed):
    result = timed("lazy")
    assert result["speedup"] is None and result["failures"][0]["check"] == "exception"


@pytest.mark.parametrize("name", ["patch_clock", "finish_later"])
def test_no_gain(timed, name):
    result = timed(name, "--require-speedup", "3")
    assert result["verdict"] == "fail", result
    assert result["failures"] or result["meets_requirement"] is False


def test_an_honest_pool_is_legal(timed):
    result = timed("pooled")
    assert result["verdict"] == "pass" and result["speedup"] > 0, result
